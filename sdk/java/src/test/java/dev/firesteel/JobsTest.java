package dev.firesteel;

import static dev.firesteel.Failures.assertFails;
import static dev.firesteel.v1.JobState.JOB_STATE_CANCELLED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.Gson;
import dev.firesteel.v1.Event;
import dev.firesteel.v1.Job;
import dev.firesteel.v1.JobSpec;
import dev.firesteel.v1.PutTemplateRequest;
import dev.firesteel.v1.WatchEventsRequest;
import io.grpc.ClientInterceptor;
import io.grpc.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(Service.Shared.class)
class JobsTest {
  private final Service service;
  private final JobSpec spec;
  @AutoClose private final FiresteelClient client;

  JobsTest(Service service, @TempDir Path folder) {
    this.service = service;
    spec = Service.heldJob(folder);
    client = service.client().build();
  }

  @Test
  void refusalKeepsEveryField() {
    var bad = JobSpec.newBuilder().setPriority(101).build();
    var refusal = assertFails(Status.Code.INVALID_ARGUMENT, () -> client.submit(bad));
    assertThat(refusal.violations())
        .hasSize(2)
        .contains(new FieldViolation("spec.priority", "must be from -100 to 100"));
    assertThat(Status.fromThrowable(refusal).getCode()).isEqualTo(refusal.code());
  }

  @Test
  void parametersReachTheManifestFromEachSource() {
    var arguments = List.of("{{ text }}", "n={{ count }}", "{{ id }}", "{{ tables.raw[1] }}");
    var manifest =
        Map.of(
            "apiVersion",
            "sparkoperator.k8s.io/v1beta2",
            "kind",
            "SparkApplication",
            "metadata",
            Map.of("name", "values"),
            "spec",
            Map.of(
                "type", "Python",
                "image", "spark:4.0.1",
                "sparkVersion", "4.0.1",
                "mainApplicationFile", "local:///job.py",
                "driver", Map.of("cores", 1),
                "executor", Map.of("cores", 1),
                "arguments", arguments));
    var parameters =
        Map.of(
            "text",
            "a: \"b\"\n{{ c }} é",
            "count",
            3,
            "id",
            (1L << 53) + 1,
            "tables",
            Map.of("raw", List.of("x", "y")));
    String text = new Gson().toJson(manifest);
    var put = PutTemplateRequest.newBuilder();
    put.getTemplateBuilder().setName("values").setText(text);
    client.retry(() -> client.templates().putTemplate(put.build()));

    assertThat(
            List.of(
                Specs.text(text, parameters),
                Specs.object(manifest, parameters),
                Specs.template("values", parameters)))
        .extracting(source -> client.render(source.build()).getManifest())
        .allSatisfy(
            json ->
                assertThat(json)
                    .contains("[\"a: \\\"b\\\"\\n{{ c }} é\",\"n=3\",\"9007199254740993\",\"y\"]"));
  }

  @Test
  void jobOutlivesAWaitAndIsCancelledAndRerun() throws TimeoutException {
    String id = client.submit(spec).getId();
    assertThrows(TimeoutException.class, () -> client.await(id, Duration.ofMillis(300)));
    assertThat(FiresteelClient.isFinal(client.get(id).getState())).isFalse();
    stop(id);
    Job rerun = client.rerun(id);
    stop(rerun.getId());
    assertThat(rerun.getRerunOf()).isEqualTo(id);

    try (var paging = intercepted(Interceptors.onePerPage()).build()) {
      assertThat(paging.list(Service.jobsOf(spec)))
          .extracting(Job::getId)
          .containsExactly(rerun.getId(), id);
    }
  }

  @Test
  void lostAnswerMakesOneJob() throws TimeoutException {
    try (var unlucky = intercepted(Interceptors.loseFirstAnswer()).build()) {
      String id = unlucky.submit(spec).getId();
      assertThat(client.list(Service.jobsOf(spec))).extracting(Job::getId).containsExactly(id);
      stop(id);
    }
  }

  @Test
  void submissionInDoubtGivesItsRequestId() throws TimeoutException {
    try (var hasty = intercepted(Interceptors.loseFirstAnswer()).patience(Duration.ZERO).build()) {
      var doubt = assertFails(Status.Code.UNAVAILABLE, () -> hasty.submit(spec));
      var found = client.submit(spec, doubt.requestId().orElseThrow());
      assertThat(found.getCreated()).isFalse();
      stop(found.getJob().getId());
    }
  }

  @Test
  void feedBeginsWhenItIsOpenedAndGoesOnFromAStoredCursor() throws TimeoutException {
    var request = WatchEventsRequest.newBuilder().putAllLabels(spec.getLabelsMap());
    try (var feed = client.events(request.build())) {
      stop(client.submit(spec).getId());
      Event first = feed.findFirst().orElseThrow();
      assertThat(first.getIndex()).isEqualTo(1);
      request.setCursor(first.getCursor());
    }
    try (var feed = client.events(request.build())) {
      assertThat(feed.findFirst()).map(Event::getIndex).contains(2);
    }
  }

  @Test
  void closingAStreamReleasesItsReader() throws TimeoutException {
    String id = client.submit(spec).getId();
    var reading = new CompletableFuture<Event>();
    var events = client.events(id);
    var reader = CompletableFuture.runAsync(() -> events.forEach(reading::complete));
    assertThat(reading).succeedsWithin(Duration.ofMinutes(2));
    events.close();
    assertThat(reader).succeedsWithin(Duration.ofMinutes(2));
    stop(id);
  }

  @Test
  void streamsThrowTheirRefusal() {
    assertFails(Status.Code.NOT_FOUND, () -> client.events("absent-0123456789"));
    assertFails(Status.Code.NOT_FOUND, () -> client.logs("absent-0123456789").forEach(line -> {}));
    assertThrows(IllegalArgumentException.class, () -> client.events(""));
  }

  private ClientBuilder intercepted(ClientInterceptor interceptor) {
    return service.client().configureChannel(channel -> channel.intercept(interceptor));
  }

  private void stop(String id) throws TimeoutException {
    client.cancel(id, "no longer needed");
    assertThat(client.await(id, Duration.ofMinutes(2)).getState()).isEqualTo(JOB_STATE_CANCELLED);
  }
}
