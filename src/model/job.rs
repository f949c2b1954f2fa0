//! The record of one job. [`Change`](super::Change) holds the rules that alter it.

use jiff::Timestamp;
use uuid::Uuid;

use super::{
    Attempt, AttemptId, Explanation, JobState, Labels, Overlap, Phase, PodWarning, Reason,
    RetryPolicy, Size, TemplateRef, TimeLimits, Turn, WarningReason,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: Uuid,
    /// Counts writes. A write is refused unless it was computed from the latest revision.
    pub revision: i32,
    pub submission: Submission,
    pub time_limits: TimeLimits,

    pub phase: Phase,
    /// Why the job is in its phase, if there is more to say.
    pub reason: Option<Reason>,
    pub message: String,
    /// The latest attempt.
    pub attempt: Attempt,
    /// The operator's own word for the resource's state. Empty until it has picked the job up.
    pub operator_state: String,
    /// The operator's own count of its runs of the resource. Zero while there is no resource.
    pub operator_run: i32,
    pub turn: Option<Turn>,
    /// What it has yet to do about earlier jobs with its key. Once that is done, it only waits.
    pub overlap: Overlap,
    /// When its `warn_after` runs out, until that has been told.
    pub overdue_time: Option<Timestamp>,

    /// No worker takes the job up before this time.
    pub retry_time: Option<Timestamp>,
    pub last_event_time: Timestamp,
    pub event_count: i32,

    /// What the job's queue waited for when the job was read. Never written back.
    pub queue_wait: Option<Explanation>,
}

impl Job {
    /// When its latest attempt joined the queue.
    pub fn queue_time(&self) -> Timestamp {
        self.attempt.observed.queue_time.unwrap_or(self.submission.create_time)
    }

    pub fn state(&self) -> JobState {
        self.phase.state()
    }

    pub fn attempt_id(&self) -> AttemptId {
        AttemptId { job: self.id, number: self.attempt.number }
    }

    pub fn next_attempt_id(&self) -> AttemptId {
        AttemptId { job: self.id, number: self.attempt.number + 1 }
    }

    /// The current run, whoever started it. A job has either a `retry` or an operator's restarts.
    pub fn run(&self) -> i32 {
        if self.attempt.number > 1 { self.attempt.number } else { self.operator_run }
    }

    /// Whether the latest attempt is over, although the job may not be.
    pub fn has_attempt_ended(&self) -> bool {
        self.has_ended() || self.phase.failure().is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.phase.ending().is_some()
    }

    pub fn end_time(&self) -> Option<Timestamp> {
        Some(self.phase.ending()?.time)
    }

    pub fn is_expired(&self) -> bool {
        matches!(self.phase, Phase::Expired(_))
    }

    /// Whether `warning` keeps the whole job from its work. Some executors are enough to get on.
    pub fn is_held_up_by(&self, warning: &PodWarning) -> bool {
        let Attempt { pods, start_time, .. } = &self.attempt;
        // The operator may know of the driver's start before the pods' watch does.
        let is_outdated = start_time.is_some() && pods.driver.is_none();
        let is_looping = warning.reason == WarningReason::CrashLoopBackOff;
        !warning.is_overcome
            && !warning.is_end()
            && (is_looping || !(pods.has_had_executor || is_outdated))
    }

    /// Since when the job has been stuck, if it is.
    pub fn stall_time(&self) -> Option<Timestamp> {
        let pods = &self.attempt.pods;
        let warnings = pods.warnings.iter().filter(|warning| self.is_held_up_by(warning));
        warnings
            .filter_map(|warning| warning.since)
            .chain(pods.stall.as_ref().map(|stall| stall.since))
            .min()
    }

    /// Whether the operator has written a status.
    pub fn is_picked_up(&self) -> bool {
        !self.operator_state.is_empty()
    }

    /// Why the job waits or has ended. What its whole queue waits for comes first.
    pub fn explanation(&self) -> (Option<&Reason>, &str) {
        match &self.queue_wait {
            Some(wait) => (Some(&wait.reason), &wait.message),
            None => (self.reason.as_ref(), &self.message),
        }
    }
}

/// What is fixed when a job is accepted, but for its priority and its size.
#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub name: String,
    pub target: String,
    pub creator: String,
    pub request: Option<RequestKey>,
    pub rerun_of: Option<Uuid>,
    /// Of these, a job can have only one.
    pub is_bulk_rerun: bool,
    pub labels: Labels,
    pub template: Option<TemplateRef>,
    pub priority: i32,
    pub serial_key: Option<String>,
    /// How many jobs of its key may run once it has started.
    pub parallel: u32,
    pub schedule: Option<String>,
    /// The channels that it has asked for.
    pub notify: Vec<String>,
    pub retry: Option<RetryPolicy>,
    /// That of the latest attempt.
    pub size: Size,
    pub logical_time: Timestamp,
    pub create_time: Timestamp,
    /// The W3C trace context that the job's whole life is reported under.
    pub traceparent: Option<String>,
    /// Who wrote the spec, if that is not the creator, as in a rerun.
    pub author: Option<String>,
    pub may_hold_secrets: bool,
}

impl Submission {
    /// Whose secrets the job holds.
    pub fn author(&self) -> &str {
        self.author.as_ref().unwrap_or(&self.creator)
    }

    pub fn trace_id(&self) -> Option<&str> {
        self.traceparent.as_ref()?.split('-').nth(1)
    }
}

/// A request id, with a digest of what was asked, to tell a repeat from another use of the id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestKey {
    pub id: String,
    pub fingerprint: String,
}

impl RequestKey {
    /// Stored fingerprints must go on matching, so neither the digest nor its input may change.
    pub fn new(id: &str, request: &[u8]) -> Self {
        let digest = ring::digest::digest(&ring::digest::SHA256, request);
        Self { id: id.to_owned(), fingerprint: hex::encode(digest) }
    }
}

/// The large parts of a job, which are kept apart from its busy row.
#[derive(Clone, Debug, Default)]
pub struct Documents {
    /// The spec as the API received it.
    pub spec: Vec<u8>,
    /// The very bytes that are sent to Kubernetes for the latest attempt.
    pub manifest: String,
    pub warnings: Vec<String>,
    /// Those that cannot be told from the manifest.
    pub secrets: Vec<String>,
}

/// How a caller names a job.
#[derive(Clone, Debug)]
pub enum JobRef {
    Id(Uuid),
    ResourceName(String),
}

impl std::fmt::Display for JobRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::ResourceName(name) => name.fmt(f),
        }
    }
}
