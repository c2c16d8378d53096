package shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.concurrent.Executors;
import org.slf4j.LoggerFactory;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.annotation.Transactional;

/** An order service. POST /orders/order-1/paid records that step, and tells the topic "orders". */
public class Producer {
  private static final String TAKE_STEP = "INSERT INTO order_steps (order_id, step) VALUES (:order, :step) ON CONFLICT DO NOTHING";

  @SuppressWarnings("serial")
  static class AlreadyTaken extends RuntimeException {}

  private final JdbcClient database;

  Producer(JdbcClient database) {
    this.database = database;
  }

  @Transactional
  public void takeStep(String order, String step) {
    var event = Map.of("order", order, "step", step);
    Halfway.send(database, "orders", order, event);
    if (database.sql(TAKE_STEP).params(event).update() == 0) {
      throw new AlreadyTaken(); // rolls back, so nothing is sent
    }
  }

  private static int answer(Producer producer, HttpExchange exchange) {
    var path = exchange.getRequestURI().getPath().split("/");
    if (!exchange.getRequestMethod().equals("POST") || path.length != 4) return 404;
    try {
      producer.takeStep(path[2], path[3]);
      return 201;
    } catch (AlreadyTaken taken) {
      return 409;
    } catch (RuntimeException error) {
      LoggerFactory.getLogger(Producer.class).error("the step failed", error);
      return 500;
    }
  }

  public static void main(String[] args) throws IOException {
    var producer = new AnnotationConfigApplicationContext(Database.class, Producer.class).getBean(Producer.class);
    var port = Integer.parseInt(System.getenv().getOrDefault("PORT", "9000"));
    var server = HttpServer.create(new InetSocketAddress(System.getenv().getOrDefault("HOST", "127.0.0.1"), port), 0);
    server.createContext("/orders/", exchange -> {
      try (exchange) {
        exchange.sendResponseHeaders(answer(producer, exchange), -1);
      }
    });
    server.setExecutor(Executors.newFixedThreadPool(10));
    server.start();
  }
}
