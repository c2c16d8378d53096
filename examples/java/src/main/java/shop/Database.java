package shop;

import com.zaxxer.hikari.HikariDataSource;
import java.util.Objects;
import javax.sql.DataSource;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.annotation.EnableTransactionManagement;

/** What Spring Boot would set up by itself. */
@Configuration(proxyBeanMethods = false)
@EnableTransactionManagement
class Database {
  @Bean
  DataSource dataSource() {
    var pool = new HikariDataSource();
    pool.setJdbcUrl(Objects.requireNonNull(System.getenv("JDBC_URL"), "Set JDBC_URL."));
    return pool;
  }

  @Bean
  JdbcClient jdbcClient(DataSource dataSource) {
    return JdbcClient.create(dataSource);
  }

  @Bean
  JdbcTransactionManager transactionManager(DataSource dataSource) {
    return new JdbcTransactionManager(dataSource);
  }
}
