package dev.firesteel;

import static java.time.format.DateTimeFormatter.ISO_LOCAL_DATE_TIME;
import static java.time.format.DateTimeFormatter.ISO_OFFSET_DATE_TIME;

import com.google.protobuf.ListValue;
import com.google.protobuf.NullValue;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZonedDateTime;
import java.time.temporal.Temporal;
import java.util.Collection;
import java.util.Map;
import java.util.UUID;

/** Converts plain Java values to those of parameters and manifests. */
public final class Values {
  /** The service's limit. It also ends the walk of a map that holds itself. */
  private static final int MAX_NESTING = 30;

  /** From here on, a double no longer holds every whole number. */
  private static final double INEXACT = 0x1p53;

  private Values() {}

  /**
   * Converts nulls, booleans, numbers, strings, collections, arrays and maps with string keys.
   * Enums, UUIDs, and the dates and instants of {@code java.time} are sent as text. So is a number
   * that a double cannot hold, so that it loses no digits.
   *
   * @throws IllegalArgumentException for any other value, naming its place
   */
  public static Struct toStruct(Map<String, ?> values) {
    return toStruct("values", values);
  }

  static Struct toStruct(String path, Map<String, ?> values) {
    return struct(path, values, 0);
  }

  private static Value value(String path, Object given, int depth) {
    if (depth > MAX_NESTING) {
      throw refusal(path, "the nesting is deeper than the limit of " + MAX_NESTING);
    }
    var value = Value.newBuilder();
    if (given == null) {
      value.setNullValue(NullValue.NULL_VALUE);
    } else if (given instanceof Boolean flag) {
      value.setBoolValue(flag);
    } else if (given instanceof Number number) {
      return number(path, number);
    } else if (given instanceof Map<?, ?> map) {
      value.setStructValue(struct(path, map, depth));
    } else if (given instanceof Collection<?> items) {
      value.setListValue(list(path, items.toArray(), depth));
    } else if (given.getClass().isArray() && !(given instanceof byte[])) {
      value.setListValue(list(path, given, depth));
    } else {
      value.setStringValue(text(path, given));
    }
    return value.build();
  }

  /** Starts from digits, so that a float's 0.1 does not become 0.10000000149. */
  private static Value number(String path, Number number) {
    BigDecimal exact;
    try {
      exact = new BigDecimal(number.toString());
    } catch (NumberFormatException e) {
      throw refusal(path, "is not a finite number");
    }
    double near = exact.doubleValue();
    return Math.abs(near) < INEXACT && BigDecimal.valueOf(near).compareTo(exact) == 0
        ? Value.newBuilder().setNumberValue(near).build()
        : Value.newBuilder().setStringValue(number.toString()).build();
  }

  private static String text(String path, Object given) {
    if (given instanceof CharSequence
        || given instanceof Character
        || given instanceof UUID
        || given instanceof LocalDate
        || given instanceof Instant) {
      return given.toString();
    } else if (given instanceof Enum<?> constant) {
      return constant.name();
    } else if (given instanceof LocalDateTime time) {
      return ISO_LOCAL_DATE_TIME.format(time);
    } else if (given instanceof OffsetDateTime || given instanceof ZonedDateTime) {
      return ISO_OFFSET_DATE_TIME.format((Temporal) given);
    }
    String type = given.getClass().getTypeName();
    throw refusal(path, "is a " + type + "; pass a string, number, boolean, collection or map");
  }

  private static ListValue list(String path, Object array, int depth) {
    var list = ListValue.newBuilder();
    for (int i = 0; i < Array.getLength(array); i++) {
      list.addValues(value(path + "[" + i + "]", Array.get(array, i), depth + 1));
    }
    return list.build();
  }

  private static Struct struct(String path, Map<?, ?> map, int depth) {
    var struct = Struct.newBuilder();
    for (var entry : map.entrySet()) {
      if (!(entry.getKey() instanceof String key)) {
        throw refusal(path, "has a key that is not a string; convert its keys");
      }
      struct.putFields(key, value(path + "." + key, entry.getValue(), depth + 1));
    }
    return struct.build();
  }

  private static IllegalArgumentException refusal(String path, String problem) {
    return new IllegalArgumentException(path.replaceAll("\\p{Cc}", "?") + ": " + problem);
  }
}
