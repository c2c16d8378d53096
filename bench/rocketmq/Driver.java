import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.client.producer.TransactionSendResult;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.topic.TopicValidator;

/**
 * Drives RocketMQ with its own client. internal/load/driver.go describes stdin and stdout.
 */
public class Driver implements TransactionListener {
    private static final int QUEUES = 4;
    private static final int BATCH = 32;
    private static final int TIMEOUT_MILLIS = 30_000;
    private static final int SEQ_DIGITS = 16;

    private final int producers = Integer.getInteger("producers");
    private final int bodyBytes = Integer.getInteger("bodyBytes");
    private final double rate = Double.parseDouble(System.getProperty("rate"));
    private final long coldNanos = Long.getLong("coldNanos");
    private final boolean keys = Boolean.getBoolean("keys");
    private final String[] topics = System.getProperty("topics").split(",");
    // A commit gets no answer, so without this bound halves would crowd out their own commits.
    private final Semaphore undelivered = new Semaphore(producers + Integer.getInteger("window"));

    private final DataOutputStream events =
        new DataOutputStream(new BufferedOutputStream(new FileOutputStream(FileDescriptor.out), 1 << 16));
    private final TransactionMQProducer producer = new TransactionMQProducer("producers");
    private final byte[] noise = new byte[16 << 20];
    private final AtomicLong begun = new AtomicLong();
    // When transaction 0 was due, in an open loop.
    private final AtomicLong origin = new AtomicLong();
    private volatile boolean stopping;

    private record Turn(long seq, long late) {}

    private interface Work {
        void run() throws Exception;
    }

    public static void main(String[] args) {
        System.setOut(System.err);
        spawn(() -> new Driver().run());
    }

    private static Thread spawn(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Throwable failure) {
                failure.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
        });
        thread.start();
        return thread;
    }

    private void run() throws Exception {
        ThreadLocalRandom.current().nextBytes(noise);
        startProducer();
        startConsumer();
        spawn(this::keepFlushing);
        emit('R', 0, 0);

        System.in.read();
        long began = System.nanoTime();
        origin.set(began);
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < producers; i++) {
            threads.add(spawn(() -> produce(began)));
        }
        System.in.read();
        stopping = true;
        for (Thread thread : threads) {
            thread.join();
        }
        emit('S', 0, 0);
    }

    private void startProducer() throws Exception {
        producer.setTransactionListener(this);
        producer.setSendMsgTimeout(TIMEOUT_MILLIS);
        producer.setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
        producer.start();
        var admin = producer.getDefaultMQProducerImpl().getMqClientFactory().getMQClientAPIImpl();
        for (String topic : topics) {
            admin.createTopic(System.getProperty("broker"), TopicValidator.AUTO_CREATE_TOPIC_KEY_TOPIC,
                new TopicConfig(topic, QUEUES, QUEUES), TIMEOUT_MILLIS);
        }
        for (String topic : topics) {
            awaitRoute(topic);
        }
    }

    private void awaitRoute(String topic) throws InterruptedException {
        while (true) {
            try {
                producer.fetchPublishMessageQueues(topic);
                return;
            } catch (MQClientException notYet) {
                Thread.sleep(100);
            }
        }
    }

    private void startConsumer() throws MQClientException {
        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("consumers");
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.setConsumeMessageBatchMaxSize(BATCH);
        consumer.setConsumeThreadMin(QUEUES);
        consumer.setConsumeThreadMax(QUEUES);
        for (String topic : topics) {
            consumer.subscribe(topic, "*");
        }
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            long now = System.nanoTime();
            for (MessageExt message : messages) {
                String seq = new String(message.getBody(), 0, SEQ_DIGITS, StandardCharsets.US_ASCII);
                emit('A', HexFormat.fromHexDigitsToLong(seq), now);
            }
            undelivered.release(messages.size());
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
    }

    private void produce(long began) throws Exception {
        byte[] body = new byte[bodyBytes];
        while (!stopping) {
            undelivered.acquire();
            long seq = begun.getAndIncrement();
            long late = rate == 0 ? 0 : awaitTurn(seq, began);
            long sent = System.nanoTime();
            System.arraycopy(noise, ThreadLocalRandom.current().nextInt(noise.length - bodyBytes), body, 0, bodyBytes);
            byte[] digits = HexFormat.of().toHexDigits(seq).getBytes(StandardCharsets.US_ASCII);
            System.arraycopy(digits, 0, body, 0, SEQ_DIGITS);
            Message message = new Message(topics[(int) (seq % topics.length)], body);
            if (keys) {
                message.setKeys("order-" + seq);
            }
            TransactionSendResult result = producer.sendMessageInTransaction(message, new Turn(seq, late));
            if (result.getSendStatus() != SendStatus.SEND_OK) {
                throw new IllegalStateException("a half was refused: " + result);
            }
            emit('F', seq, System.nanoTime() - sent + late);
        }
    }

    /** Returns how late the turn is. While the code is cold the schedule slips, so that no debt outlasts the warm-up. */
    private long awaitTurn(long seq, long began) {
        long offset = (long) (seq / rate * 1e9);
        if (System.nanoTime() - began < coldNanos) {
            origin.accumulateAndGet(System.nanoTime() - offset, Math::max);
        }
        long due = origin.get() + offset;
        long late = System.nanoTime() - due;
        for (long wait = -late; wait > 0; wait = due - System.nanoTime()) {
            LockSupport.parkNanos(wait);
        }
        return Math.max(0, late);
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object argument) {
        Turn turn = (Turn) argument;
        emit('C', turn.seq(), System.nanoTime() - turn.late());
        return LocalTransactionState.COMMIT_MESSAGE;
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return LocalTransactionState.COMMIT_MESSAGE;
    }

    private synchronized void emit(char kind, long seq, long nanos) {
        try {
            events.writeByte(kind);
            events.writeLong(seq);
            events.writeLong(nanos);
        } catch (IOException benchmarkGone) {
            Runtime.getRuntime().halt(1);
        }
    }

    private void keepFlushing() throws Exception {
        while (true) {
            synchronized (this) {
                events.flush();
            }
            Thread.sleep(10);
        }
    }
}
