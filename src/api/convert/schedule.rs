//! Schedules, both ways, and the request that one makes for each of its times.

use std::time::Duration;

use jiff::Timestamp;
use prost::Message;

use super::{
    fields::{Fields, timestamp},
    job::masked_spec,
    parameters, spec,
};
use crate::{
    model::{
        Faults, Overlap,
        cron::{self, Cron},
        limits,
        schedule::{Schedule, Tick, TickOutcome, Timing},
        text,
    },
    proto,
    service::{ScheduleRequest, ScheduleView, SubmitRequest},
};

const MOST_PREVIEWED: i32 = 1000;

pub fn schedule_name(name: &str) -> Result<&str, Faults> {
    text::is_plain_name(name).then_some(name).ok_or_else(|| Faults::one("name", text::PLAIN_NAME))
}

pub fn new_schedule(given: Option<proto::Schedule>) -> Result<ScheduleRequest, Faults> {
    let given = given.ok_or_else(|| Faults::one("schedule", "is required"))?;
    let mut fields = Fields { faults: schedule_name(&given.name).err().unwrap_or_default() };
    let timing = timing(&given, &mut fields);
    if given.owners.len() > limits::OWNERS {
        return Err(Faults::one("schedule.owners", "are more than the limit of 64"));
    }
    let owners =
        given.owners.iter().filter_map(|owner| fields.identifier("owners", owner)).collect();
    let Some(spec) = given.spec else { return Err(Faults::one("schedule.spec", "is required")) };
    check_spec(&spec, &timing, &mut fields.faults);
    let (encoded_spec, serial_key) =
        (spec.encode_to_vec(), Some(spec.serial_key).filter(|key| !key.is_empty()));
    fields.faults.within("schedule").or(ScheduleRequest {
        name: given.name,
        timing,
        owners,
        encoded_spec,
        serial_key,
    })
}

fn timing(given: &proto::Schedule, fields: &mut Fields) -> Timing {
    let expression = fields.identifier("cron", given.cron.trim()).unwrap_or_default();
    let timing = Timing {
        cron: if expression.eq_ignore_ascii_case(cron::ALWAYS) {
            cron::ALWAYS.to_owned()
        } else {
            expression
        },
        time_zone: fields.identifier("time_zone", given.time_zone.trim()).unwrap_or_default(),
        overlap: spec::overlap(given.overlap, fields).unwrap_or(Overlap::Skip),
        catch_up: fields.duration("catch_up", given.catch_up).unwrap_or(Duration::from_hours(1)),
    };
    if timing.is_always() {
        fields.faults.check("time_zone", cron::time_zone(&timing.time_zone));
        if timing.overlap != Overlap::Skip {
            fields.faults.add(
                "overlap",
                "does not go with @always, which has one job at a time; leave it out",
            );
        }
    } else if fields.faults.0.is_empty() {
        fields.faults.0.extend(timing.parse().err().unwrap_or_default().0);
    }
    timing
}

/// What is wrong with a spec only because it is a schedule's.
fn check_spec(spec: &proto::JobSpec, timing: &Timing, faults: &mut Faults) {
    let replaces_others = timing.overlap == Overlap::Replace && !spec.serial_key.is_empty();
    for (field, is_wrong, problem) in [
        (
            "logical_time",
            spec.logical_time.is_some(),
            "is set by the schedule, to each of its times; leave it out",
        ),
        (
            "interval_end",
            spec.interval_end.is_some(),
            "is set by the schedule, to its next time; leave it out",
        ),
        ("overlap", spec.overlap != 0, "is the schedule's to decide; set it there"),
        (
            "parallel",
            spec.parallel > 1 && timing.is_always(),
            "does not go with @always; leave it out",
        ),
        (
            "serial_key",
            replaces_others,
            "would let the schedule replace jobs that are not its own; leave it out",
        ),
    ] {
        if is_wrong {
            faults.add(format!("spec.{field}"), problem);
        }
    }
}

/// The job's spec shows all that its schedule has filled in. A schedule that is being put has no target yet.
pub fn scheduled_request(
    encoded_spec: &[u8],
    schedule: &Schedule,
    time: Timestamp,
) -> SubmitRequest {
    let timing = &schedule.definition.timing;
    let spec = proto::JobSpec::decode(encoded_spec).ok().map(|mut spec| {
        spec.logical_time = Some(timestamp(time));
        spec.interval_end = timing.next_after(time).map(timestamp);
        spec.serial_key.clone_from(&schedule.definition.serial_key);
        if !schedule.target.is_empty() {
            spec.target.clone_from(&schedule.target);
        }
        if timing.overlap == Overlap::Replace {
            spec.set_overlap(proto::Overlap::Replace);
        }
        if timing.is_always() {
            // A target's timeout is meant for jobs that end.
            spec.timeout.get_or_insert_default();
        }
        spec
    });
    spec::submit_request(String::new(), proto::SubmitJobRequest { spec, ..Default::default() })
}

pub fn schedule(ScheduleView { schedule, spec, spec_mask }: ScheduleView) -> proto::Schedule {
    let Schedule { name, creator, definition, progress, .. } = schedule;
    let spec = proto::JobSpec::decode(spec.as_slice()).ok().filter(|_| !spec.is_empty());
    let overlap = match definition.timing.overlap {
        Overlap::Wait => proto::Overlap::Wait,
        Overlap::Skip => proto::Overlap::Skip,
        Overlap::Replace => proto::Overlap::Replace,
    };
    proto::Schedule {
        name,
        cron: definition.timing.cron,
        time_zone: definition.timing.time_zone,
        spec: match spec_mask {
            Some(mask) => {
                spec.and_then(|spec| masked_spec(parameters::with_both_forms(spec), &mask))
            }
            None => spec,
        },
        overlap: overlap.into(),
        catch_up: definition.timing.catch_up.try_into().ok(),
        paused: progress.hold.is_some(),
        owners: definition.owners,
        creator,
        next_time: progress.next_time.map(timestamp),
        recent: progress.recent.into_iter().map(tick).collect(),
        version: definition.version,
    }
}

pub fn tick(Tick { time, outcome }: Tick) -> proto::Tick {
    let tick = proto::Tick { time: Some(timestamp(time)), ..proto::Tick::default() };
    match outcome {
        TickOutcome::Job(id) => proto::Tick { job_id: id.to_string(), ..tick },
        TickOutcome::NoJob(reason, message) => {
            proto::Tick { reason: <&str>::from(reason).to_owned(), message, ..tick }
        }
    }
}

pub fn trigger_time(request: &proto::TriggerScheduleRequest) -> Result<Option<Timestamp>, Faults> {
    let mut fields = Fields::default();
    let time = fields.time("logical_time", request.logical_time);
    fields.faults.or(time)
}

/// The expression, the time after which to begin, and how many times are wanted.
pub fn preview(
    request: &proto::PreviewScheduleRequest,
) -> Result<(Cron, Option<Timestamp>, usize), Faults> {
    let mut fields = Fields::default();
    fields.identifier("cron", &request.cron);
    let after = fields.time("after", request.after);
    if !(0..=MOST_PREVIEWED).contains(&request.count) {
        fields.faults.add("count", "must be from 1 to 1,000");
    }
    fields.faults.or(())?;
    let count = if request.count == 0 { 5 } else { request.count as usize };
    Ok((Cron::parse(&request.cron, request.time_zone.trim())?, after, count))
}
