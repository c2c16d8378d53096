import java.util.List;
import java.util.Map;
import org.openapitools.client.ApiClient;
import org.openapitools.client.ApiException;
import org.openapitools.client.api.*;
import org.openapitools.client.model.*;

/** Runs half, commit, pull and ack through a generated client. Arguments: URL TOKEN TOPIC. */
public class RoundTrip {
  public static void main(String[] args) throws ApiException {
    ApiClient client = new ApiClient();
    client.updateBaseUri(args[0]);
    client.setRequestInterceptor(request -> request.header("Authorization", "Bearer " + args[1]));
    String topic = args[2];
    TransactionsApi transactions = new TransactionsApi(client);
    ConsumingApi consuming = new ConsumingApi(client);

    // Java's models fill unset lists with empty ones, which the gateway must not hold against them.
    Group group = new TopicsApi(client).putGroup(topic, "inventory", new GroupSettings().maxAttempts(5), false);
    expect(5, group.getMaxAttempts());
    expect(0, new TopicsApi(client).redrive(topic, "inventory", new Redrive()).getRedriven());

    for (Object body : List.of(Map.of("sku", "A1", "qty", 2), List.of(1, "two", Map.of("three", 3)), "naïve 注文")) {
      Transaction half = transactions.createHalf(new Half().topic(topic).body(body));
      expect(State.PENDING, half.getState());
      expect(List.of(), consuming.pull(topic, "inventory", new Pull().wait("0s")).getMessages());

      expect(State.COMMITTED, transactions.decide(half.getTxId(), new Verdict().decision(Decision.COMMIT)).getState());

      Delivery message = consuming.pull(topic, "inventory", new Pull()).getMessages().get(0);
      expect(half.getTxId(), message.getTxId());
      expect(body, message.getBody());
      consuming.ack(topic, "inventory", new Receipts().addReceiptsItem(message.getReceipt()));

      TransactionMessage shown = transactions.getTransaction(half.getTxId()).getMessages().get(0);
      expect(StandingState.ACKED, shown.getGroups().get(0).getState());
    }
  }

  private static void expect(Object wanted, Object got) {
    if (!wanted.equals(got)) {
      throw new AssertionError("wanted " + wanted + ", got " + got);
    }
  }
}
