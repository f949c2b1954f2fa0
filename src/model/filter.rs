//! Which jobs a list shows.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{Cause, JobState, Labels};

/// Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobFilter {
    pub target: Option<String>,
    pub states: BTreeSet<JobState>,
    pub labels: Labels,
    pub name: Option<String>,
    pub creator: Option<String>,
    pub template: Option<String>,
    pub request_id: Option<String>,
    /// Only for failed jobs, which have an index for it.
    pub ended_after: Option<Timestamp>,
    pub created_after: Option<Timestamp>,
    pub created_before: Option<Timestamp>,
    pub cluster: Option<String>,
    pub reason: Option<String>,
    pub serial_key: Option<String>,
    pub schedule: Option<String>,
    pub cause: Option<Cause>,
    pub signature: Option<String>,
    pub template_version: Option<i32>,
}
