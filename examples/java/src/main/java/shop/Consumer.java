package shop;

import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.annotation.Transactional;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Keeps a timeline of each order. It pulls its messages, and does the work of each one once. */
public class Consumer {
  private static final Logger LOG = LoggerFactory.getLogger(Consumer.class);

  record Event(String order, String step) {}

  record Message(String id, String receipt, JsonNode body) {}

  record Pulled(List<Message> messages) {}

  private final JdbcClient database;

  Consumer(JdbcClient database) {
    this.database = database;
  }

  /** A message can come twice. Its id commits with the work, so a repeat finds the id and does nothing. */
  @Transactional
  public void handle(String id, Event event) {
    if (database.sql("INSERT INTO consumed (message_id) VALUES (?) ON CONFLICT DO NOTHING").param(id).update() == 1) {
      database.sql("INSERT INTO timeline (order_id, step) VALUES (?, ?)").params(event.order(), event.step()).update();
    }
    LOG.info("handled {}", event);
  }

  private static String call(String action, Object body) {
    var answer = Halfway.post("/topics/orders/groups/timeline/" + action, body, 30).join();
    if (answer.statusCode() >= 300) throw new IllegalStateException(answer.body());
    return answer.body();
  }

  private static void pull(Consumer consumer) {
    for (var message : JsonMapper.shared().readValue(call("pull", Map.of("wait", "20s")), Pulled.class).messages()) {
      var receipts = List.of(message.receipt());
      try {
        consumer.handle(message.id(), JsonMapper.shared().treeToValue(message.body(), Event.class));
      } catch (RuntimeException error) {
        LOG.error("{} failed, and will come again", message.id(), error);
        call("nack", Map.of("receipts", receipts, "reason", error.getClass().getSimpleName()));
        continue;
      }
      call("ack", Map.of("receipts", receipts));
    }
  }

  public static void main(String[] args) throws InterruptedException {
    var consumer = new AnnotationConfigApplicationContext(Database.class, Consumer.class).getBean(Consumer.class);
    while (true) {
      try {
        pull(consumer);
      } catch (RuntimeException error) {
        LOG.warn("cannot use the gateway: {}", error.toString());
        Thread.sleep(1000);
      }
    }
  }
}
