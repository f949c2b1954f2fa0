//! Why a job failed or does not start, from its record, its pods and its driver's log. No I/O.

mod cause;
mod log;
mod pod;

pub use pod::{is_worth_telling, warnings};

use crate::model::{Diagnosis, Job, JobState, LogLine, PodWarning, Wait};
use cause::Cause;

/// How a driver's Spark container ended.
pub struct Exit<'a> {
    pub pod: &'a str,
    pub code: i32,
    pub reason: &'a str,
}

/// What a driver's end shows, if it failed and shows anything.
pub fn of_driver(exit: &Exit, log: &[LogLine]) -> Option<Diagnosis> {
    let ending = format!("pod {} ended with exit code {} ({})", exit.pod, exit.code, exit.reason);
    match exit {
        Exit { code: 0, .. } => None,
        Exit { reason: "OOMKilled", .. } => Some(Cause::ContainerMemory.shown_by([ending])),
        _ => {
            let lines = Vec::from_iter(log.iter().map(|line| line.text.as_str()));
            let last_lines =
                lines[lines.len().saturating_sub(5)..].iter().map(|line| (*line).to_owned());
            log::diagnose(&lines)
                .or_else(|| Some(Cause::Unknown.shown_by(last_lines.chain([ending]))))
        }
    }
}

/// The diagnosis of a job that has failed, or has not started and shows why.
pub fn of_job(job: &Job) -> Option<Diagnosis> {
    let has_failed = job.state == JobState::Failed;
    let is_stalled = !job.state.is_final() && job.start_time.is_none();
    if !has_failed && !is_stalled {
        return None;
    }
    let Wait { reason, message } = job.explanation();
    let from_record =
        record_cause(&reason, &message, job).map(|cause| cause.shown_by([message.clone()]));
    let from_driver = job.diagnosis.clone().filter(|_| has_failed);
    let from_warning = |applies: fn(Cause) -> bool| {
        let caused = |warning: &'_ PodWarning| {
            Some((pod::cause(warning).filter(|c| applies(*c))?, warning.to_string()))
        };
        let (cause, evidence) = job.notes.pod_warnings.iter().rev().find_map(caused)?;
        Some(cause.shown_by([evidence]))
    };
    // An eviction explains whatever its victim logged. Other warnings may long have been overcome.
    let evicted = from_warning(|cause| cause == Cause::Evicted).filter(|_| has_failed);
    let is_specific = |diagnosis: &Diagnosis| diagnosis.cause != <&str>::from(Cause::Unknown);
    let diagnosis = from_record
        .or(from_driver.clone().filter(is_specific))
        .or(evicted)
        .or(from_warning(|cause| cause == Cause::ContainerMemory))
        .or(from_warning(|_| true)
            .filter(|_| job.notes.driver.is_none() || reason.contains("ExecutorsStart")));
    let unexplained = match reason.as_str() {
        "StartTimeout" | "QueueTimeout" => Cause::Timeout,
        _ => Cause::Unknown,
    };
    let fallback = || from_driver.unwrap_or_else(|| unexplained.shown_by([message]));
    diagnosis.or_else(|| has_failed.then(fallback))
}

/// The causes that the job's own reason, or its operator's message, gives away.
fn record_cause(reason: &str, message: &str, job: &Job) -> Option<Cause> {
    Some(match reason {
        _ if message.contains("driver pod already exist") => Cause::DriverAlreadyExists,
        _ if message.contains("exceeded quota") => Cause::Quota,
        "QuotaExceeded" => Cause::Quota,
        "NotPickedUp" | "KindNotServed" => Cause::NoOperator,
        "StartTimeout" if job.operator_state.is_empty() => Cause::NoOperator,
        "DriverEvicted" => Cause::Evicted,
        "Timeout" => Cause::Timeout,
        "Rejected" | "NameTaken" => Cause::Rejected,
        "ResourceLost" | "ClusterAbandoned" => Cause::ResourceLost,
        _ if message.contains("driver pod not found") || message.contains("Driver removed") => {
            Cause::Evicted
        }
        _ => return log::diagnose_submission(message),
    })
}
