package acklast.bench;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.util.backoff.FixedBackOff;

@SpringBootApplication
public class Peers {
  /** The default handler would skip a record after ten failures. */
  @Bean
  DefaultErrorHandler retryForEver() {
    return new DefaultErrorHandler(new FixedBackOff(100, FixedBackOff.UNLIMITED_ATTEMPTS));
  }

  /**
   * Runs the application once for each line of tab-separated arguments, until the next line, so
   * that compiled code outlives a change of settings.
   */
  public static void main(String[] args) throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      try (var context = SpringApplication.run(Peers.class, line.split("\t"))) {
        input.readLine();
      }
      System.out.println("stopped");
    }
  }
}
