package dev.firesteel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.google.protobuf.TextFormat;
import com.google.protobuf.Value;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.DayOfWeek;
import java.time.LocalDate;
import java.time.ZonedDateTime;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class ValuesTest {
  static Stream<Arguments> good() {
    return Stream.of(
        arguments(null, "null_value: NULL_VALUE"),
        arguments(true, "bool_value: true"),
        arguments(0.1f, "number_value: 0.1"),
        arguments((1L << 53) - 1, "number_value: 9007199254740991"),
        arguments(-1L << 53, "string_value: '-9007199254740992'"),
        arguments(new BigDecimal("1.50"), "number_value: 1.5"),
        arguments(
            new BigDecimal("0.12345678901234567891"), "string_value: '0.12345678901234567891'"),
        arguments(LocalDate.of(2024, 2, 29), "string_value: '2024-02-29'"),
        arguments(
            ZonedDateTime.parse("2024-02-29T12:00+01:00[Europe/Paris]"),
            "string_value: '2024-02-29T12:00:00+01:00'"),
        arguments(DayOfWeek.MONDAY, "string_value: 'MONDAY'"),
        arguments(new int[] {7}, "list_value {values {number_value: 7}}"),
        arguments(
            Map.of("a", List.of()), "struct_value {fields {key: 'a' value {list_value {}}}}"));
  }

  static Stream<Arguments> bad() {
    return Stream.of(
        arguments(List.of(1, Double.NaN), "spec.parameters.x[1]: is not a finite number"),
        arguments(Map.of("a\n", Path.of("b")), "spec.parameters.x.a?: is a "),
        arguments(Map.of(1, 2), "spec.parameters.x: has a key that is not a string"),
        arguments(new byte[1], "spec.parameters.x: is a byte[]"));
  }

  @ParameterizedTest
  @MethodSource("good")
  void valueKeepsItsMeaning(Object given, String expected) throws TextFormat.ParseException {
    assertThat(Values.toStruct(Collections.singletonMap("x", given)).getFieldsOrThrow("x"))
        .isEqualTo(TextFormat.parse(expected, Value.class));
  }

  @ParameterizedTest
  @MethodSource("bad")
  void badValueIsRefusedByPlace(Object given, String expected) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Specs.template("any", Map.of("x", given)))
        .withMessageStartingWith(expected);
  }

  @Test
  void mapThatHoldsItselfIsRefused() {
    var loop = new HashMap<String, Object>();
    loop.put("x", List.of(loop));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Values.toStruct(loop))
        .withMessageEndingWith("deeper than the limit of 30");
  }
}
