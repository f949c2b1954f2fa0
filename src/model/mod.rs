//! Jobs, targets and the rules that move a job through its life. No I/O happens here.

mod access;
mod application;
mod attempt;
mod audit;
pub mod balance;
mod cause;
mod change;
mod clock;
mod create;
pub mod cron;
mod dimension;
#[cfg(test)]
mod doc_tables;
mod duty;
mod event;
mod fault;
mod file;
mod filter;
mod findings;
#[cfg(test)]
pub mod fixtures;
mod job;
mod kind;
pub mod limits;
mod mark;
mod node;
mod notification;
mod observation;
pub mod pattern;
mod phase;
mod pod;
mod problem;
pub mod quantity;
pub mod queue;
mod reason;
mod retry;
pub mod schedule;
mod schema;
pub mod secrets;
mod serde_helpers;
mod session;
mod settings;
mod size;
mod spec;
pub mod sql;
mod target;
mod template;
pub mod text;
mod time_limits;
mod turn;
pub mod usage;

use std::collections::BTreeMap;

pub use access::{Caller, Grant, Role, Scope};
pub use application::{Application, Language, PodSize};
pub use attempt::{Attempt, AttemptId, Claim, Observed, Presence, Resource, RestartPolicy, Traits};
pub use audit::{AuditEntry, AuditFilter};
pub use cause::{Cause, Diagnosis, OwnRule};
pub use change::{Change, Update};
pub use clock::{cluster_time, follow_clock, new_id, now};
pub use create::{CLAIM_LEASE, CreateOutcome, Refusal, backoff};
pub use dimension::Dimension;
pub use duty::{Assignee, ClusterDuty, Duty, PICKUP_PATIENCE, Swept};
pub use event::{Event, EventSource, EventType, NewEvent};
pub use fault::{Fault, Faults, did_you_mean, nearest};
pub use file::{FILE_KEY_PATTERN, FILES_PATH, File, FileContent, FileKey, FileSettings};
pub use filter::JobFilter;
pub use findings::{Findings, Path};
pub use job::{Documents, Job, JobRef, RequestKey, Submission};
pub use kind::{Collection, Identity, Kind};
pub use mark::{Mark, Standing, StoredMark};
pub use node::{Content, Entries, Node};
pub use notification::{Address, Audience, Channel, Format, Topic};
pub use observation::{
    Bookmark, Continuity, Effect, Observation, Outcome, RunEnd, Snapshot, SparkInfo, Transition,
};
pub use phase::{Ending, Failure, FinalState, JobState, LiveState, Phase, Stop, StopCause};
pub use pod::{Driver, LogLine, PodWarning, Pods, Run, SavedLog, Stall, WarningReason};
pub use problem::{Problem, ProblemKind};
pub use reason::{Explanation, Reason};
pub use retry::{RequestedRetry, Retry, RetryPolicy, SettingChange};
pub use schema::Schema;
pub use session::{SESSION_LIFETIME, Session, new_secret};
pub use settings::{AuthSettings, ClusterSettings, Issuer, Settings, SettingsWatch, TokenDigest};
pub use size::Size;
pub use spec::{JobSpec, RequestedSource, Source};
pub use target::{Defaults, Hold, Limits, Pausable, PerRole, PodRole, Policy, Target};
pub use template::{Parameter, ParameterType, Template, TemplateRef};
pub use time_limits::TimeLimits;
pub use turn::{Newcomer, Overlap, Turn};

/// The label that ties a resource, and its pods, to a job.
pub const JOB_LABEL: &str = "firesteel.dev/job-id";
/// The label that tells the pods of a later attempt from those of the first, which lack it.
pub const ATTEMPT_LABEL: &str = "firesteel.dev/attempt";
/// The label that ties a resource, and its pods, to one database.
pub const INSTALLATION_LABEL: &str = "firesteel.dev/installation";

/// Keeps a resource, if someone deletes it, until its job's outcome has been stored.
pub const FINALIZER: &str = "firesteel.dev/outcome";
/// The label of a job, not of its resource, that names the backfill which it is part of.
pub const BACKFILL_LABEL: &str = "backfill";
/// The words by which a backfill tells that a request id is spent because its job has expired.
pub const HAS_EXPIRED: &str = "has run and expired";

pub type Labels = BTreeMap<String, String>;
