package shop;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import tools.jackson.databind.json.JsonMapper;

/** All that a producer needs of Halfway. Copy this file. */
final class Halfway {
  private static final String URL = System.getenv().getOrDefault("HALFWAY_URL", "http://127.0.0.1:8080");
  private static final String TOKEN = System.getenv().getOrDefault("HALFWAY_TOKEN", "");
  private static final String FENCE = "INSERT INTO halfway_fence (tx_id, outcome, key, half) VALUES (?, 'commit', ?, ?)";
  private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  /** Sends the message if, and only if, the caller's transaction commits. With no transaction, it throws. */
  static void send(JdbcClient database, String topic, String key, Object body) {
    var txId = UUID.randomUUID().toString();
    // The gateway reads the outcome from the table. If this call is lost, it does so a few seconds later.
    TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
      @Override public void afterCompletion(int status) { post("/tx/" + txId + "/recheck", Map.of(), 2); }
    });
    var half = Map.of("txId", txId, "producer", "orders", "topic", topic, "key", key, "orderingKey", key, "body", body);
    var answer = post("/half", half, 2).exceptionally(noAnswer -> null).join();
    var down = answer == null || answer.statusCode() >= 500 || answer.statusCode() == 429;
    if (!down && answer.statusCode() >= 300) throw new IllegalArgumentException("Halfway refuses the message: " + answer.body());
    // While the gateway is down the row carries the message, and the gateway publishes it later.
    database.sql(FENCE).params(txId, key, down ? JsonMapper.shared().writeValueAsString(half) : null).update();
  }

  static CompletableFuture<HttpResponse<String>> post(String path, Object body, int seconds) {
    var json = HttpRequest.BodyPublishers.ofString(JsonMapper.shared().writeValueAsString(body));
    var request = HttpRequest.newBuilder(URI.create(URL + path)).POST(json).timeout(Duration.ofSeconds(seconds));
    if (!TOKEN.isEmpty()) request.header("Authorization", "Bearer " + TOKEN);
    return HTTP.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString());
  }
}
