// Wrote jackson.jsonl, with Jackson's databind, core and annotations on the class path:
//   java -cp 'JARS/*' Jackson.java > jackson.jsonl
import com.fasterxml.jackson.annotation.JsonTypeInfo;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.math.BigDecimal;
import java.util.Date;
import java.util.List;

public class Jackson {
  enum Type { RESERVE, HOLD, CONFIRM, RELEASE, ADJUST, COUNT }

  record Line(long sku, BigDecimal units, String location, BigDecimal unitPrice) {}

  /** One class for every type of event, so most of its fields are null. */
  record Event(long eventId, Type type, String holdId, Integer ttlSeconds, Long expected,
      List<Line> lines, String sku, Integer units, String location, Date occurredAt) {}

  @JsonTypeInfo(use = JsonTypeInfo.Id.CLASS)
  record Tagged(String eventId, Type type, String holdId) {}

  public static void main(String[] args) throws Exception {
    long id = 1874312097451233281L;
    Date at = new Date(1_800_000_000_000L);
    var lines = List.of(new Line(4006381333931L, new BigDecimal("2.00"), null, new BigDecimal("9.90")));
    var events = List.of(
        new Event(id, null, null, null, null, null, "théière", 3, null, at),
        new Event(id + 1, Type.HOLD, "cart-7", null, null, lines, null, null, null, at),
        new Event(id + 2, Type.CONFIRM, "cart-7", null, null, null, null, null, null, at),
        new Event(id + 3, Type.ADJUST, null, null, null, List.of(), "mug", -4, "york", at),
        new Event(id + 4, Type.COUNT, null, null, 12L, null, "mug", 9, null, at),
        new Tagged("last", Type.RELEASE, "cart-7"));
    var ascii = JsonWriteFeature.ESCAPE_NON_ASCII;
    List<ObjectMapper> mappers = List.of(
        JsonMapper.builder().build(),
        JsonMapper.builder().propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE).build(),
        JsonMapper.builder().propertyNamingStrategy(PropertyNamingStrategies.UPPER_CAMEL_CASE).build(),
        JsonMapper.builder().propertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE).build(),
        JsonMapper.builder().enable(ascii, JsonWriteFeature.WRITE_NUMBERS_AS_STRINGS).build());
    for (ObjectMapper mapper : mappers) {
      for (Object event : events) {
        System.out.write(mapper.writeValueAsBytes(event));
        System.out.println();
      }
    }
  }
}
