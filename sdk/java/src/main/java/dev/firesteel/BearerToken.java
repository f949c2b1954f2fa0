package dev.firesteel;

import io.grpc.CallCredentials;
import io.grpc.Metadata;
import io.grpc.Status;
import java.util.concurrent.Executor;
import java.util.function.Supplier;

/** Sends the present token with each call. */
final class BearerToken extends CallCredentials {
  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  private final Supplier<String> source;

  /** Reads the token once, so that a bad one is refused before any call. */
  BearerToken(Supplier<String> source) {
    this.source = source;
    headers();
  }

  @Override
  public void applyRequestMetadata(RequestInfo request, Executor executor, MetadataApplier call) {
    executor.execute(
        () -> {
          try {
            call.apply(headers());
          } catch (IllegalArgumentException e) {
            call.fail(Status.UNAUTHENTICATED.withDescription(e.getMessage()));
          }
        });
  }

  private Metadata headers() {
    String token = source.get().strip();
    if (token.isEmpty()) {
      throw new IllegalArgumentException("token: is blank; `firesteel token new` makes one");
    }
    if (token.chars().anyMatch(c -> c <= ' ' || c > '~')) {
      throw new IllegalArgumentException(
          "token: holds a space or a character that no token has; pass the token alone");
    }
    var headers = new Metadata();
    headers.put(AUTHORIZATION, "Bearer " + token);
    return headers;
  }
}
