package dev.firesteel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.grpc.Status;
import org.junit.jupiter.api.function.Executable;

final class Failures {
  private Failures() {}

  static FiresteelException assertFails(Status.Code code, Executable call) {
    var failure = assertThrows(FiresteelException.class, call);
    assertThat(failure.code()).as(failure.getMessage()).isEqualTo(code);
    return failure;
  }
}
