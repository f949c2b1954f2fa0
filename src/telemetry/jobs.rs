//! Reports each committed change of a job as logs, spans and metrics.
//!
//! A job's spans are made after the fact, from its stored times and under its stored
//! `traceparent`, so they join one trace whichever replica commits each change.

use std::collections::HashMap;

use jiff::Timestamp;
use opentelemetry::{
    KeyValue, global,
    metrics::{Counter, Histogram},
    trace::{Span, Status, Tracer},
};

use crate::{
    diagnosis,
    model::{Change, EventSource, Job},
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
        trace(before, change);
    }

    fn measure(&self, before: &Job, change: &Change, target: KeyValue) {
        let (job, labels) = (&change.job, std::slice::from_ref(&target));
        if let (None, Some(time)) = (before.submit_time, job.submit_time) {
            self.time_to_create.record(seconds(job.submission.create_time, time), labels);
        }
        if let (None, Some(time), Some(submitted)) =
            (before.start_time, job.start_time, job.submit_time)
        {
            self.time_to_start.record(seconds(submitted, time), labels);
        }
        if change
            .events
            .iter()
            .any(|event| event.reason == "WatchGap" && event.source == EventSource::Service)
        {
            self.gaps.add(
                1,
                &[KeyValue::new("cluster", job.resource.cluster.clone().unwrap_or_default())],
            );
        }
        for (what, was_removed) in
            [("resource", change.is_deletion()), ("record", job.expired && !before.expired)]
        {
            if was_removed && before.state.is_final() {
                self.swept.add(1, &[KeyValue::new("what", what)]);
            }
        }
        if change.ends_job() {
            let cause =
                diagnosis::of_job(job).map_or("none".to_owned(), |diagnosis| diagnosis.cause);
            self.ended.add(
                1,
                &[
                    target,
                    KeyValue::new("state", <&str>::from(job.state)),
                    KeyValue::new("cause", cause),
                ],
            );
        }
    }
}

fn trace(before: &Job, change: &Change) {
    let job = &change.job;
    let traceparent = job.submission.traceparent.as_ref();
    let trace_id = traceparent.and_then(|parent| parent.split('-').nth(1));
    for event in &change.events {
        let state = <&str>::from(event.state);
        tracing::info!(job = %job.id, reason = event.reason, state, trace_id, "event");
    }
    let Some(traceparent) = traceparent else { return };
    let carrier = HashMap::from([("traceparent".to_owned(), traceparent.clone())]);
    let parent = global::get_text_map_propagator(|propagator| propagator.extract(&carrier));
    let tracer = global::tracer("firesteel");
    let span = |name: &str, start: Timestamp, is_error: bool| {
        let attributes = [
            KeyValue::new("firesteel.job.id", job.id.to_string()),
            KeyValue::new("firesteel.job.state", <&str>::from(job.state)),
            KeyValue::new("firesteel.target", job.submission.target.clone()),
        ];
        let builder = tracer
            .span_builder(name.to_owned())
            .with_start_time(start.min(change.now))
            .with_attributes(attributes);
        let mut span = builder.start_with_context(&tracer, &parent);
        if is_error {
            span.set_status(Status::error(job.reason.clone()));
        }
        span.end_with_timestamp(change.now.into());
    };

    if change.is_claim() && before.notes.tries == 0 {
        span("queue", job.submission.create_time, false);
    }
    if before.submit_time.is_none() && job.submit_time.is_some() {
        span(
            "create",
            before.notes.claim_until.map_or(change.now, |end| end - crate::model::CLAIM_LEASE),
            false,
        );
    }
    // A state's span is known once the state has been left, or is the last.
    let mut current = (&before.operator_state, before.notes.state_time.unwrap_or(change.now));
    for event in change.events.iter().filter(|event| event.source == EventSource::Operator) {
        if !current.0.is_empty() && !before.state.is_final() {
            span(current.0, current.1, false);
        }
        current = (&event.reason, change.now);
    }
    if change.ends_job() {
        if !current.0.is_empty() {
            span(current.0, current.1, false);
        }
        let has_failed = job.state == crate::model::JobState::Failed;
        span("end", change.now, has_failed);
    }
}

fn seconds(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64().max(0.0)
}
