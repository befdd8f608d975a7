package acklast.bench;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.Profile;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.DataClassRowMapper;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.RowMapper;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;
import tools.jackson.databind.json.JsonMapper;

/** The usual listener: a transaction for each record, and then its acknowledgement. */
@Component
@Profile("record")
class RecordListener {
  private static final RowMapper<Reservation> STORED = new DataClassRowMapper<>(Reservation.class);

  private final JdbcTemplate jdbc;
  private final TransactionTemplate transaction;
  private final JsonMapper json;

  RecordListener(JdbcTemplate jdbc, TransactionTemplate transaction, JsonMapper json) {
    this.jdbc = jdbc;
    this.transaction = transaction;
    this.json = json;
  }

  @KafkaListener(topics = "${topic}")
  void listen(ConsumerRecord<String, String> record, Acknowledgment acknowledgment) {
    var event = Reservation.read(json, record);
    if (event == null || !settle(event)) {
      jdbc.update("INSERT INTO rejected (payload) VALUES (?)", record.value());
    }
    acknowledgment.acknowledge();
  }

  /** False if the ID is on record with other content. */
  private boolean settle(Reservation event) {
    try {
      transaction.executeWithoutResult(status -> reserve(event));
      return true;
    } catch (DuplicateKeyException seenBefore) {
      var find = "SELECT event_id, sku, units FROM processed WHERE event_id = ?";
      return event.equals(jdbc.queryForObject(find, STORED, event.eventId()));
    }
  }

  private void reserve(Reservation event) {
    jdbc.update(
        "INSERT INTO processed (event_id, sku, units) VALUES (?, ?, ?)",
        event.eventId(), event.sku(), event.units());
    int debited = jdbc.update(
        "UPDATE stock SET available = available - ? WHERE sku = ? AND available >= ?",
        event.units(), event.sku(), event.units());
    if (debited == 0) {
      jdbc.update("UPDATE processed SET refused = true WHERE event_id = ?", event.eventId());
    }
  }
}
