//! What a job remembers of its pods: their warnings, and its driver's log and end.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Change, Diagnosis, EventSource, EventType, SparkInfo, text};

/// A thousand executors that cannot be scheduled are one piece of news.
const WARNINGS_PER_REASON: usize = 3;
const WARNINGS_PER_JOB: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PodWarning {
    pub reason: String,
    pub pod: String,
    pub message: String,
}

impl PodWarning {
    pub fn new(reason: &str, pod: &str, message: &str) -> Self {
        let short = |value, bytes| text::cut(&text::storable(value), bytes).into_owned();
        Self { reason: short(reason, 64), pod: pod.to_owned(), message: short(message, 600) }
    }
}

impl std::fmt::Display for PodWarning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "pod {}: {}", self.pod, self.message)
    }
}

/// The latest driver that has started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DriverNote {
    pub uid: String,
    /// It has ended, and its log has been read.
    pub is_examined: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogLine {
    pub time: Timestamp,
    pub text: String,
}

/// The end of a driver's log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedLog {
    pub pod: String,
    pub pod_uid: String,
    pub lines: Vec<LogLine>,
}

impl Change {
    pub fn pod_warning(&mut self, warning: &PodWarning) {
        let told = &self.job.notes.pod_warnings;
        let alike = || told.iter().filter(|other| other.reason == warning.reason);
        let is_bounded = told.len() < WARNINGS_PER_JOB && alike().count() < WARNINGS_PER_REASON;
        if is_bounded && !self.job.expired && !alike().any(|other| other.pod == warning.pod) {
            self.job.notes.pod_warnings.push(warning.clone());
            self.record(
                EventSource::Kubernetes,
                EventType::Warning,
                &warning.reason,
                &warning.to_string(),
            );
        }
    }

    pub fn driver_started(&mut self, uid: &str, info: SparkInfo) {
        if self.job.notes.driver.as_ref().is_none_or(|driver| driver.uid != uid) {
            self.job.notes.driver = Some(DriverNote { uid: uid.to_owned(), is_examined: false });
            self.job.diagnosis = None;
            self.locate(info);
        }
    }

    pub fn driver_examined(&mut self, uid: &str, diagnosis: Option<Diagnosis>) {
        let driver = self.job.notes.driver.as_mut().filter(|driver| driver.uid == uid);
        // A second look, after the log has gone, would know less than the first.
        if let Some(driver) = driver.filter(|driver| !driver.is_examined && !self.job.expired) {
            driver.is_examined = true;
            self.job.diagnosis = diagnosis;
        }
    }
}
