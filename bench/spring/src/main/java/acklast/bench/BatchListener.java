package acklast.bench;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.RowCallbackHandler;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;
import tools.jackson.databind.json.JsonMapper;

/**
 * An expert's listener: one transaction for each poll, which reads the known IDs, locks the stock in
 * order, decides in memory and writes each balance once. If another consumer records one of the IDs
 * meanwhile, the insert fails and the poll is tried again.
 */
@Component
@Profile("batch")
class BatchListener {
  private record Decision(Reservation event, boolean refused) {}

  private final JdbcTemplate jdbc;
  private final JsonMapper json;

  BatchListener(JdbcTemplate jdbc, JsonMapper json) {
    this.jdbc = jdbc;
    this.json = json;
  }

  @KafkaListener(topics = "${topic}")
  @Transactional
  public void listen(List<ConsumerRecord<String, String>> records) {
    var events = records.stream().map(record -> Reservation.read(json, record)).toList();
    var valid = events.stream().filter(Objects::nonNull).toList();
    var known = findKnown(valid);
    var available = lockStock(valid);

    var decisions = new ArrayList<Decision>(events.size());
    var balances = new HashMap<String, Long>();
    var rejected = new ArrayList<Object[]>();
    for (int index = 0; index < events.size(); index++) {
      var event = events.get(index);
      var first = event == null ? null : known.putIfAbsent(event.eventId(), event);
      if (event == null || (first != null && !first.equals(event))) {
        rejected.add(new Object[] {records.get(index).value()});
      } else if (first == null) {
        long left = available.getOrDefault(event.sku(), 0L) - event.units();
        decisions.add(new Decision(event, left < 0));
        if (left >= 0) {
          available.put(event.sku(), left);
          balances.put(event.sku(), left);
        }
      }
    }
    write(decisions, balances);
    if (!rejected.isEmpty()) jdbc.batchUpdate("INSERT INTO rejected (payload) VALUES (?)", rejected);
  }

  private Map<String, Reservation> findKnown(List<Reservation> events) {
    var known = new HashMap<String, Reservation>(events.size() * 2);
    select(
        "SELECT event_id, sku, units FROM processed WHERE event_id = ANY (?::text[])",
        events.stream().map(Reservation::eventId),
        row -> known.put(
            row.getString(1), new Reservation(row.getString(1), row.getString(2), row.getInt(3))));
    return known;
  }

  private Map<String, Long> lockStock(List<Reservation> events) {
    var available = new HashMap<String, Long>();
    select(
        "SELECT sku, available FROM stock WHERE sku = ANY (?::text[]) ORDER BY sku FOR NO KEY UPDATE",
        events.stream().map(Reservation::sku).distinct(),
        row -> available.put(row.getString(1), row.getLong(2)));
    return available;
  }

  private void select(String sql, Stream<String> keys, RowCallbackHandler onRow) {
    jdbc.query(sql, statement -> statement.setObject(1, keys.toArray(String[]::new)), onRow);
  }

  private void write(List<Decision> decisions, Map<String, Long> balances) {
    jdbc.batchUpdate(
        "INSERT INTO processed (event_id, sku, units, refused) VALUES (?, ?, ?, ?)",
        decisions,
        decisions.size(),
        (statement, decision) -> {
          statement.setString(1, decision.event().eventId());
          statement.setString(2, decision.event().sku());
          statement.setInt(3, decision.event().units());
          statement.setBoolean(4, decision.refused());
        });
    jdbc.batchUpdate(
        "UPDATE stock SET available = ? WHERE sku = ?",
        balances.entrySet(),
        balances.size(),
        (statement, balance) -> {
          statement.setLong(1, balance.getValue());
          statement.setString(2, balance.getKey());
        });
  }
}
