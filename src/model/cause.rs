//! Why a job has failed, as callers are told it. `diagnosis/` finds that out.

use regex::Regex;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::{PodRole, serde_helpers::is_default, text};

/// Each is spelled as its variant, and has its meaning in a table of `docs/diagnosis.md`.
#[derive(
    Clone,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::AsRefStr,
    strum::EnumIter,
    strum::EnumString,
)]
#[serde(from = "String", into = "String")]
pub enum Cause {
    UserCode,
    InvalidQuery,
    InputNotFound,
    BadData,
    MainNotFound,
    MissingLibrary,
    VersionMismatch,
    PackageResolution,
    InvalidConfig,
    OutOfMemory,
    HeapExhausted,
    DiskFull,
    ResultTooLarge,
    BroadcastFailed,
    PythonWorkerCrashed,
    ExecutorsFailing,
    ImagePull,
    MissingDependency,
    ContainerStartFailed,
    Rejected,
    Forbidden,
    AccessDenied,
    DriverAlreadyExists,
    ShuffleFetchFailed,
    Throttled,
    ServiceUnreachable,
    WriteConflict,
    DriverConfigLost,
    Unschedulable,
    Quota,
    Evicted,
    NoOperator,
    ResourceLost,
    Timeout,
    Unknown,

    /// One that an [`OwnRule`] names.
    #[strum(default, transparent)]
    Own(String),
}

impl Cause {
    pub fn built_in() -> impl Iterator<Item = Self> {
        Self::iter().filter(|cause| !matches!(cause, Self::Own(_)))
    }

    /// Whether the same job may well succeed if it is run again.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self,
            Self::ShuffleFetchFailed
                | Self::Throttled
                | Self::ServiceUnreachable
                | Self::WriteConflict
                | Self::DriverConfigLost
                | Self::Unschedulable
                | Self::Quota
                | Self::Evicted
                | Self::NoOperator
                | Self::ResourceLost
                | Self::Timeout
        )
    }

    /// Refuses a cause that no job can be given.
    pub fn check(&self, own_rules: &[OwnRule]) -> Result<(), String> {
        let known =
            Vec::from_iter(Self::built_in().chain(own_rules.iter().map(|own| own.cause.clone())));
        if known.contains(self) {
            return Ok(());
        }
        let names = Vec::from_iter(known.iter().map(Self::as_ref));
        let advice = super::did_you_mean(self.as_ref(), names.iter().copied())
            .unwrap_or_else(|| format!("use one of {}", names.join(", ")));
        Err(format!("{} is no cause; {advice}", text::quote(self.as_ref())))
    }
}

impl From<String> for Cause {
    fn from(word: String) -> Self {
        word.parse().unwrap_or(Self::Own(word))
    }
}

impl From<Cause> for String {
    fn from(cause: Cause) -> Self {
        cause.as_ref().to_owned()
    }
}

/// The cause of a failure or a stall, with what shows it and what to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub cause: Cause,
    pub summary: String,
    pub advice: String,
    pub evidence: Vec<String>,
    /// Only where it differs from the cause's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retryable: Option<bool>,
    /// Whose failure it is.
    #[serde(default)]
    pub role: Option<PodRole>,
    /// The Spark properties that the advice is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Vec<String>,
    /// A sentence with their values. It is kept apart from the advice, since not everyone may see it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub present_values: Option<String>,
    /// Filled in as the job is shown.
    #[serde(skip)]
    pub signature: String,
}

impl Diagnosis {
    pub fn is_retryable(&self) -> bool {
        self.retryable.unwrap_or(self.cause.is_retryable())
    }
}

/// A rule of the configuration's.
#[derive(Clone, Debug)]
pub struct OwnRule {
    pub pattern: Regex,
    pub cause: Cause,
    pub retryable: Option<bool>,
    pub advice: String,
}
