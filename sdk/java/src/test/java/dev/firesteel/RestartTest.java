package dev.firesteel;

import static dev.firesteel.v1.JobState.JOB_STATE_RUNNING;
import static dev.firesteel.v1.JobState.JOB_STATE_SUCCEEDED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.firesteel.v1.Event;
import dev.firesteel.v1.Job;
import dev.firesteel.v1.JobSpec;
import dev.firesteel.v1.ListEventsRequest;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(Service.Shared.class)
class RestartTest {
  @AutoClose("shutdownNow")
  private final ExecutorService callers = Executors.newCachedThreadPool();

  @Test
  void killedServiceGivesOneJobAndEveryEventOnce(Service service, @TempDir Path folder)
      throws Exception {
    try (var client = service.client().build()) {
      JobSpec spec = Service.heldJob(folder);
      Job job = client.submit(spec);
      String id = job.getId();
      var ended = callers.submit(() -> client.await(id));
      var events = followPast(client.events(id), event -> event.getState() == JOB_STATE_RUNNING);
      var lines = followPast(client.logs(id), "line before"::equals);

      service.kill();
      var again = callers.submit(() -> client.submit(spec, job.getRequestId()));
      awaitRefusal((ManagedChannel) client.channel());
      Files.createFile(folder.resolve("go-on"));
      service.start();

      assertThat(ended.get().getState()).isEqualTo(JOB_STATE_SUCCEEDED);
      assertThat(again.get().getCreated()).isFalse();
      assertThat(client.list(Service.jobsOf(spec))).extracting(Job::getId).containsExactly(id);
      assertThat(folder.resolve("runs")).hasContent("run");

      var stored = client.jobs().listEvents(ListEventsRequest.newBuilder().setJobId(id).build());
      assertThat(stored.getEventsList()).startsWith(events.get().toArray(Event[]::new));
      assertThat(events.get()).last().extracting(Event::getState).isEqualTo(JOB_STATE_SUCCEEDED);
      assertThat(lines.get())
          .filteredOn(line -> line.startsWith("line "))
          .containsExactly("line before", "line after");
    }
  }

  /** Reads the whole stream in the background, and returns when the milestone has passed. */
  private <T> Future<List<T>> followPast(Stream<T> stream, Predicate<T> milestone)
      throws InterruptedException {
    var passed = new CountDownLatch(1);
    Future<List<T>> all =
        callers.submit(
            () -> {
              try (stream) {
                return stream
                    .peek(
                        item -> {
                          if (milestone.test(item)) {
                            passed.countDown();
                          }
                        })
                    .toList();
              } finally {
                passed.countDown();
              }
            });
    passed.await();
    assertThat(all).as("the stream, before the service is killed").isNotDone();
    return all;
  }

  private static void awaitRefusal(ManagedChannel channel) throws InterruptedException {
    ConnectivityState state;
    while ((state = channel.getState(false)) != ConnectivityState.TRANSIENT_FAILURE) {
      var changed = new CountDownLatch(1);
      channel.notifyWhenStateChanged(state, changed::countDown);
      changed.await();
    }
  }
}
