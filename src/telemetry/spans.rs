//! A job's spans are made after the fact, from its stored times and under its stored
//! `traceparent`, so they join one trace whichever replica commits each change. A `tracing` span
//! can only begin now, so these are made with OpenTelemetry itself.

use std::collections::HashMap;

use jiff::Timestamp;
use opentelemetry::{
    KeyValue, global,
    trace::{Span, Status, Tracer},
};

use crate::model::{CLAIM_LEASE, Change, EventSource, Job, JobState};

/// Reports the spans that `change` ends.
pub fn report(before: &Job, change: &Change) {
    let job = &change.job;
    let Some(traceparent) = &job.submission.traceparent else { return };
    let carrier = HashMap::from([("traceparent".to_owned(), traceparent.clone())]);
    let parent = global::get_text_map_propagator(|propagator| propagator.extract(&carrier));
    let tracer = global::tracer("firesteel");
    let span = |name: &str, start: Timestamp, is_error: bool| {
        let attributes = [
            KeyValue::new("firesteel.job.id", job.id.to_string()),
            KeyValue::new("firesteel.job.state", <&str>::from(job.state())),
            KeyValue::new("firesteel.target", job.submission.target.clone()),
        ];
        let builder = tracer
            .span_builder(name.to_owned())
            .with_start_time(start.min(change.now))
            .with_attributes(attributes);
        let mut span = builder.start_with_context(&tracer, &parent);
        if is_error {
            span.set_status(Status::error(
                job.reason.clone().map(String::from).unwrap_or_default(),
            ));
        }
        span.end_with_timestamp(change.now.into());
    };

    if change.is_claim() && before.attempt.claim.tries == 0 {
        span("queue", job.queue_time(), false);
    }
    if before.attempt.submit_time.is_none() && job.attempt.submit_time.is_some() {
        span(
            "create",
            before.attempt.claim.expire_time.map_or(change.now, |end| end - CLAIM_LEASE),
            false,
        );
    }
    // A state's span is known once the state has been left, or is the last.
    let mut current =
        (&before.operator_state, before.attempt.observed.state_time.unwrap_or(change.now));
    for event in change.events.iter().filter(|event| event.source == EventSource::Operator) {
        if !current.0.is_empty() && !before.has_ended() {
            span(current.0, current.1, false);
        }
        current = (&event.reason, change.now);
    }
    if change.ends_job() {
        if !current.0.is_empty() {
            span(current.0, current.1, false);
        }
        let has_failed = job.state() == JobState::Failed;
        span("end", change.now, has_failed);
    }
}
