package dev.firesteel;

import io.grpc.Context;
import io.grpc.StatusRuntimeException;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Spliterator;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Reads a call's messages, and after a failure calls again from the cursor of the last one. */
final class ResumingStream<M, T> implements Spliterator<T> {
  private final Context.CancellableContext context = Context.current().withCancellation();
  private final Outage outage;
  private final Function<String, Iterator<M>> open;
  private final Function<M, List<T>> itemsOf;
  private final Function<M, String> cursorOf;
  private String cursor;
  private Iterator<M> messages;
  private Iterator<T> items = Collections.emptyIterator();
  private volatile boolean closed;

  ResumingStream(
      Outage outage,
      String cursor,
      Function<String, Iterator<M>> open,
      Function<M, List<T>> itemsOf,
      Function<M, String> cursorOf) {
    this.outage = outage;
    this.cursor = cursor;
    this.open = open;
    this.itemsOf = itemsOf;
    this.cursorOf = cursorOf;
  }

  /** Waits for the next message, and keeps its items. At the end, it closes. */
  void receive() {
    Context previous = context.attach();
    try {
      while (!tryReceive()) {
        messages = null;
      }
    } catch (FiresteelException e) {
      context.close();
      // Closing cancels the call, which is no failure for a reader on another thread.
      if (!closed) {
        throw e;
      }
    } finally {
      context.detach(previous);
    }
  }

  Stream<T> stream() {
    return StreamSupport.stream(this, false).onClose(this::close);
  }

  private boolean tryReceive() {
    try {
      if (messages == null) {
        messages = open.apply(cursor);
      }
      if (messages.hasNext()) {
        M message = messages.next();
        cursor = cursorOf.apply(message);
        items = itemsOf.apply(message).iterator();
        outage.end();
      } else {
        close();
      }
      return true;
    } catch (StatusRuntimeException failure) {
      outage.pause(failure);
      return false;
    }
  }

  private void close() {
    closed = true;
    context.close();
  }

  @Override
  public boolean tryAdvance(Consumer<? super T> action) {
    while (!closed) {
      if (items.hasNext()) {
        action.accept(items.next());
        return true;
      }
      receive();
    }
    return false;
  }

  /** Never splits, since that would hold items back until a batch is full. */
  @Override
  public Spliterator<T> trySplit() {
    return null;
  }

  @Override
  public long estimateSize() {
    return Long.MAX_VALUE;
  }

  @Override
  public int characteristics() {
    return ORDERED | NONNULL;
  }
}
