//! Where a job's time has gone.

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{JobState, NewEvent};

/// A time for which a job has stayed in one state.
#[derive(Serialize)]
pub struct Stretch {
    state: &'static str,
    attempt: i32,
    start: Timestamp,
    end: Timestamp,
    /// Where it begins and how long it is, in percent of all.
    offset: f64,
    width: f64,
}

/// `now` ends the last one of a job that goes on. It is not given where later events are missing.
pub fn stretches(
    events: &[&NewEvent],
    now: Option<Timestamp>,
    end_time: Option<Timestamp>,
) -> Vec<Stretch> {
    let mut changes = events.to_vec();
    changes.dedup_by_key(|event| (event.state, event.operator_run));
    let ends = changes.iter().skip(1).map(|next| next.time).chain(now);
    // A job's end is recorded later than it has come.
    let ends = ends.map(|end| end.min(end_time.unwrap_or(end)));
    let spans = Vec::from_iter(
        changes.iter().zip(ends).filter(|(event, _)| !JobState::is_final(event.state)),
    );
    let (Some((first, _)), Some((_, last))) = (spans.first(), spans.last()) else {
        return Vec::new();
    };

    let whole = last.duration_since(first.time).as_secs_f64().max(0.001);
    let percent = |from: Timestamp, to: Timestamp| {
        (100.0 * to.duration_since(from).as_secs_f64() / whole).clamp(0.0, 100.0)
    };
    let stretch = |&(event, end): &(&&NewEvent, Timestamp)| Stretch {
        state: event.state.into(),
        // It is zero until the first has begun.
        attempt: event.operator_run.max(1),
        start: event.time,
        end,
        offset: percent(first.time, event.time),
        width: percent(event.time, end),
    };
    spans.iter().map(stretch).collect()
}
