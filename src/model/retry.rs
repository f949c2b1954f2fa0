//! When the service follows a failed attempt with another.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cause, Diagnosis, Faults, OwnRule, limits, quantity, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RetryPolicy {
    /// The first included.
    pub max_attempts: i32,
    pub backoff: Duration,
    pub max_backoff: Duration,
    /// Empty for the default. `*` is any.
    pub causes: Vec<Cause>,
    /// The most that one pod may grow to, in bytes.
    pub max_memory: Option<i64>,
}

/// A policy as a spec or the configuration gives it.
pub struct RequestedRetry {
    pub max_attempts: Option<i64>,
    pub backoff: Option<Duration>,
    pub max_backoff: Option<Duration>,
    pub causes: Vec<String>,
    pub max_memory: Option<String>,
}

impl TryFrom<RequestedRetry> for RetryPolicy {
    type Error = Faults;

    fn try_from(given: RequestedRetry) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let max_attempts = given.max_attempts.unwrap_or(3);
        if !(1..=limits::ATTEMPTS).contains(&max_attempts) {
            faults.add("max_attempts", "must be from 1 to 20, the first attempt included");
        }
        let backoff = given
            .backoff
            .unwrap_or(Duration::from_secs(10).min(given.max_backoff.unwrap_or(Duration::MAX)));
        let max_backoff = given.max_backoff.unwrap_or(backoff.max(Duration::from_mins(5)));
        if max_backoff < backoff {
            faults.add("max_backoff", "is below backoff; raise it, or leave it out");
        }
        if given.causes.len() > limits::RETRIED_CAUSES {
            faults.add("causes", "are more than the limit of 64; use * for any");
        }
        let max_memory = given.max_memory.and_then(|amount| {
            let problem =
                format!("{} is not an amount of memory; write it like 16g", text::quote(&amount));
            faults.check(
                "max_memory",
                quantity::spark_bytes(&amount).filter(|bytes| *bytes > 0).ok_or(problem),
            )
        });
        let causes = given.causes.into_iter().map(Cause::from).collect();
        faults.or(Self {
            max_attempts: max_attempts as i32,
            backoff,
            max_backoff,
            causes,
            max_memory,
        })
    }
}

impl RetryPolicy {
    pub fn check_causes(&self, own_rules: &[OwnRule]) -> Result<(), String> {
        let mut named = self.causes.iter().filter(|cause| cause.as_ref() != "*");
        named.try_for_each(|cause| cause.check(own_rules))
    }

    /// Whether an attempt that failed so is followed by another just like it.
    pub fn covers(&self, diagnosis: &Diagnosis) -> bool {
        let cause = &diagnosis.cause;
        let may_have_run = matches!(cause, Cause::ResourceLost | Cause::DriverAlreadyExists);
        if self.causes.is_empty() {
            return diagnosis.is_retryable() && !may_have_run && *cause != Cause::Timeout;
        }
        self.causes.iter().any(|named| named == cause || (named.as_ref() == "*" && !may_have_run))
    }

    /// The wait after the attempt with this number.
    pub fn backoff_after(&self, attempt: i32) -> Duration {
        let doublings = attempt.clamp(1, 20) as u32 - 1;
        self.backoff.saturating_mul(1 << doublings).min(self.max_backoff)
    }
}

/// The decision to follow an attempt with another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    /// As it was when this was decided. What the attempt's removal does to its pods is no evidence.
    pub diagnosis: Diagnosis,
    pub changes: Vec<SettingChange>,
    pub failure_time: Timestamp,
    /// The next attempt queues no earlier.
    pub due_time: Timestamp,
}

/// One Spark property to change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SettingChange {
    pub setting: String,
    pub current: String,
    pub proposed: String,
    pub why: String,
}

impl SettingChange {
    pub fn as_property(&self) -> (String, String) {
        (self.setting.clone(), self.proposed.clone())
    }
}
