import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.module.blackbird.BlackbirdModule;
import java.io.IOException;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.StreamPartitioner;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;

/**
 * The benchmark's peer: the rules of flights.yaml, hand-coded in Kafka Streams.
 *
 * <p>It uses the Processor API, parses each record once into a typed object, and forwards the
 * original bytes. Arguments: BROKERS GROUP BRONZE SILVER QUARANTINE STATE_DIR
 */
public final class FlightGate implements Processor<byte[], byte[], byte[], FlightGate.Routed> {
  /** A value, and the partition that it came from and goes to. */
  public record Routed(byte[] value, Optional<Set<Integer>> partition) {}

  /** Blackbird speeds up setters, not public fields. */
  public static final class Flight {
    private Long depTime, schedDepTime, depDelay, arrDelay, flight, airTime, distance, hour, minute;
    private String carrier, tailnum, origin, timeHour;

    public void setYear(long unused) {}
    public void setMonth(long unused) {}
    public void setDay(long unused) {}
    public void setArr_time(long unused) {}
    public void setSched_arr_time(long unused) {}
    public void setDest(String unused) {}
    public void setDep_time(Long v) { depTime = v; }
    public void setSched_dep_time(Long v) { schedDepTime = v; }
    public void setDep_delay(Long v) { depDelay = v; }
    public void setArr_delay(Long v) { arrDelay = v; }
    public void setFlight(Long v) { flight = v; }
    public void setAir_time(Long v) { airTime = v; }
    public void setDistance(Long v) { distance = v; }
    public void setHour(Long v) { hour = v; }
    public void setMinute(Long v) { minute = v; }
    public void setCarrier(String v) { carrier = v; }
    public void setTailnum(String v) { tailnum = v; }
    public void setOrigin(String v) { origin = v; }
    public void setTime_hour(String v) { timeHour = v; }
  }

  private static final ObjectReader READER = JsonMapper.builder()
      .addModule(new BlackbirdModule())
      .disable(DeserializationFeature.ACCEPT_FLOAT_AS_INT)
      .build()
      .readerFor(Flight.class);
  private static final Set<String> ORIGINS = Set.of("EWR", "JFK", "LGA");
  private static final byte[] LATE = "on_time".getBytes(UTF_8);

  private final Matcher tail = Pattern.compile("N[1-9][0-9A-Z]{1,4}").matcher("");
  private final StringBuilder violations = new StringBuilder();
  private ProcessorContext<byte[], Routed> context;
  private Optional<Set<Integer>> partition;
  private String sourcePrefix;

  @Override
  public void init(ProcessorContext<byte[], Routed> context) {
    this.context = context;
    partition = Optional.of(Set.of(context.taskId().partition()));
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    long now = context.currentSystemTimeMs();
    violations.setLength(0);
    boolean late = false;
    try {
      Flight f = READER.readValue(record.value());
      if (f == null || f.carrier == null || f.flight == null) {
        check("_schema", false);
      } else {
        if (f.origin == null || !ORIGINS.contains(f.origin)) {
          throw new IllegalStateException("known_origin failed");
        }
        if (f.depTime == null) {
          return;
        }
        check("plausible_delay", f.depDelay != null && f.depDelay >= -30 && f.depDelay <= 600);
        check("airborne", f.airTime != null && f.airTime > 0);
        check("tail_format", f.tailnum != null && tail.reset(f.tailnum).matches());
        check("carrier_code", f.carrier.length() == 2);
        check("plausible_speed", f.distance == null || f.airTime == null
            || f.airTime != 0 && (double) f.distance / f.airTime * 60 < 601);
        check("not_in_future", f.timeHour != null && epochSeconds(f.timeHour) * 1000 <= now);
        check("schedule_agrees", f.schedDepTime != null && f.hour != null && f.minute != null
            && f.schedDepTime == f.hour * 100 + f.minute);
        late = f.arrDelay == null || f.arrDelay > 180;
      }
    } catch (IOException | DateTimeException | IllegalArgumentException e) {
      check("_decode", false);
    }

    RecordMetadata source = context.recordMetadata().orElseThrow();
    if (sourcePrefix == null) {
      sourcePrefix = source.topic() + "/" + source.partition() + "/";
    }
    Record<byte[], Routed> out = record.withValue(new Routed(record.value(), partition));
    out.headers().add("assay.source", (sourcePrefix + source.offset()).getBytes(UTF_8));
    if (violations.length() > 0) {
      String envelope = "{\"timestamp\":" + record.timestamp() + ",\"violations\":[" + violations + "]}";
      out.headers().add("assay.quarantine", envelope.getBytes(UTF_8));
      context.forward(out.withTimestamp(now), "quarantine");
      return;
    }
    if (late) {
      out.headers().add("assay.warnings", LATE);
    }
    context.forward(out, "silver");
  }

  private void check(String rule, boolean passed) {
    if (!passed) {
      violations.append(violations.length() > 0 ? "," : "").append("{\"rule\":\"").append(rule).append("\"}");
    }
  }

  /** java.time's parser costs as much as all the rules, so the usual form is read by hand. */
  private static long epochSeconds(String t) {
    if (t.length() != 20 || t.charAt(19) != 'Z') {
      return OffsetDateTime.parse(t).toEpochSecond();
    }
    long days = LocalDate.of(number(t, 0, 4), number(t, 5, 7), number(t, 8, 10)).toEpochDay();
    return days * 86400 + number(t, 11, 13) * 3600 + number(t, 14, 16) * 60 + number(t, 17, 19);
  }

  private static int number(String text, int from, int to) {
    return Integer.parseInt(text, from, to, 10);
  }

  public static void main(String[] args) {
    Serializer<Routed> values = (topic, routed) -> routed.value();
    StreamPartitioner<byte[], Routed> samePartition = (topic, key, routed, count) -> routed.partition();
    Topology topology = new Topology()
        .addSource("bronze", new ByteArrayDeserializer(), new ByteArrayDeserializer(), args[2])
        .addProcessor("gate", FlightGate::new, "bronze")
        .addSink("silver", args[3], new ByteArraySerializer(), values, samePartition, "gate")
        .addSink("quarantine", args[4], new ByteArraySerializer(), values, samePartition, "gate");

    Properties p = new Properties();
    p.put("bootstrap.servers", args[0]);
    p.put("application.id", args[1]);
    p.put("state.dir", args[5]);
    p.put("processing.guarantee", "exactly_once_v2");
    p.put("commit.interval.ms", "100");
    p.put("num.stream.threads", Runtime.getRuntime().availableProcessors());
    p.put("buffered.records.per.partition", "20000"); // above a poll, or partitions are paused and fetched again
    p.put("enable.metrics.push", "false");
    p.put("consumer.max.poll.records", "5000");
    p.put("consumer.receive.buffer.bytes", "-1"); // sized by the kernel
    p.put("producer.send.buffer.bytes", "-1");
    p.put("producer.compression.type", "snappy");
    p.put("producer.batch.size", "262144");
    p.put("producer.linger.ms", "100");

    KafkaStreams streams = new KafkaStreams(topology, p);
    streams.setStateListener((now, before) -> {
      if (now == KafkaStreams.State.ERROR) {
        Runtime.getRuntime().halt(1);
      }
    });
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }
}
