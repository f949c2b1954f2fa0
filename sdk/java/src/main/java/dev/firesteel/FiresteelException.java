package dev.firesteel;

import com.google.protobuf.Any;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Message;
import com.google.rpc.BadRequest;
import com.google.rpc.RetryInfo;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** A call that failed. Its cause is gRPC's own exception, so {@link Status#fromThrowable} works. */
public final class FiresteelException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final com.google.rpc.Status received;
  private String requestId;

  FiresteelException(StatusRuntimeException cause) {
    super(describe(cause), cause);
    received = StatusProto.fromStatusAndTrailers(cause.getStatus(), cause.getTrailers());
  }

  /** Returns the gRPC status code. */
  public Status.Code code() {
    return Status.fromCodeValue(received.getCode()).getCode();
  }

  /** Returns the fields of the request that were refused. */
  public List<FieldViolation> violations() {
    return detail(BadRequest.class).stream()
        .flatMap(details -> details.getFieldViolationsList().stream())
        .map(violation -> new FieldViolation(violation.getField(), violation.getDescription()))
        .toList();
  }

  /** Returns how long the service has asked the caller to wait before another try. */
  public Optional<Duration> retryDelay() {
    return detail(RetryInfo.class)
        .map(RetryInfo::getRetryDelay)
        .map(delay -> Duration.ofSeconds(delay.getSeconds(), delay.getNanos()));
  }

  /**
   * Returns the request id of a call that makes a job. If the service was away, the job may exist
   * all the same; repeating the call with this id finds it or makes it.
   */
  public Optional<String> requestId() {
    return Optional.ofNullable(requestId);
  }

  FiresteelException withRequestId(String id) {
    requestId = id;
    return this;
  }

  private <T extends Message> Optional<T> detail(Class<T> type) {
    for (Any detail : received.getDetailsList()) {
      if (detail.is(type)) {
        try {
          return Optional.of(detail.unpack(type));
        } catch (InvalidProtocolBufferException unreadable) {
          // The code and the message still tell what happened.
          return Optional.empty();
        }
      }
    }
    return Optional.empty();
  }

  /** A transport's status says only "io exception"; the reason is at the end of its causes. */
  private static String describe(StatusRuntimeException failure) {
    Throwable root = failure;
    while (root.getCause() != null) {
      root = root.getCause();
    }
    return failure.getCause() == null ? failure.getMessage() : failure.getMessage() + ": " + root;
  }
}
