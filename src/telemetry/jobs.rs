//! Reports each committed change of a job as logs, spans and metrics.

use jiff::Timestamp;
use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Histogram},
};

use super::spans;
use crate::{
    diagnosis,
    model::{Change, EventSource, Job, NewEvent, Reason},
};

pub struct JobReporter {
    submitted: Counter<u64>,
    ended: Counter<u64>,
    gaps: Counter<u64>,
    swept: Counter<u64>,
    time_to_create: Histogram<f64>,
    time_to_start: Histogram<f64>,
}

impl JobReporter {
    pub fn new() -> Self {
        let meter = global::meter("firesteel");
        let counter =
            |name, description| meter.u64_counter(name).with_description(description).build();
        let histogram = |name, description| {
            let bounds = vec![
                0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 14_400.0,
            ];
            meter
                .f64_histogram(name)
                .with_description(description)
                .with_unit("s")
                .with_boundaries(bounds)
                .build()
        };
        Self {
            submitted: counter("firesteel.jobs.submitted", "Jobs accepted"),
            ended: counter("firesteel.jobs.ended", "Jobs ended, by outcome and cause"),
            gaps: counter("firesteel.watch.gaps", "Jobs that may have missed a transition"),
            swept: counter(
                "firesteel.swept",
                "Resources and records of ended jobs that were removed",
            ),
            time_to_create: histogram(
                "firesteel.job.time_to_create",
                "From acceptance to the resource",
            ),
            time_to_start: histogram(
                "firesteel.job.time_to_start",
                "From the resource to the first run",
            ),
        }
    }

    pub fn report(&self, change: &Change) {
        let target = KeyValue::new("target", change.job.submission.target.clone());
        let Some(before) = &change.before else { return self.submitted.add(1, &[target]) };
        self.measure(before, change, target);
        log_events(change);
        spans::report(before, change);
    }

    fn measure(&self, before: &Job, change: &Change, target: KeyValue) {
        let (job, labels) = (&change.job, std::slice::from_ref(&target));
        if let (None, Some(time)) = (before.attempt.submit_time, job.attempt.submit_time) {
            let queued = job.queue_time();
            self.time_to_create.record(seconds(queued, time), labels);
        }
        if let (None, Some(time), Some(submitted)) =
            (before.attempt.start_time, job.attempt.start_time, job.attempt.submit_time)
        {
            self.time_to_start.record(seconds(submitted, time), labels);
        }
        let is_gap = |event: &NewEvent| {
            event.source == EventSource::Service && event.reason == Reason::WatchGap.as_ref()
        };
        if change.events.iter().any(is_gap) {
            let cluster = job.attempt.resource.cluster.clone().unwrap_or_default();
            self.gaps.add(1, &[KeyValue::new("cluster", cluster)]);
        }
        for (what, was_removed) in
            [("resource", change.is_deletion()), ("record", change.is_expiry())]
        {
            if was_removed && before.has_ended() {
                self.swept.add(1, &[KeyValue::new("what", what)]);
            }
        }
        if change.ends_job() {
            let cause = diagnosis::of_job(job)
                .map_or("none".to_owned(), |diagnosis| diagnosis.cause.into());
            self.ended.add(
                1,
                &[
                    target,
                    KeyValue::new("state", <&str>::from(job.state())),
                    KeyValue::new("cause", cause),
                ],
            );
        }
    }
}

fn log_events(Change { job, events, .. }: &Change) {
    let trace_id = job.submission.trace_id();
    for event in events {
        let state = <&str>::from(event.state);
        tracing::info!(job = %job.id, reason = event.reason, state, trace_id, "event");
    }
}

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64().max(0.0)
}
