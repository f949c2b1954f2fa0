//! A job that is submitted at set times, or is kept running.

mod step;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use step::{Step, UnfinishedJob};

use super::{
    Audience, Caller, Faults, Hold, Overlap, Role,
    cron::{ALWAYS, Cron},
};

const RECENT_TICKS: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    /// A write is refused unless it was computed from the latest revision.
    pub revision: Uuid,
    pub target: String,
    /// Who last put it. Its jobs are theirs.
    pub creator: String,
    pub definition: Definition,
    pub progress: Progress,
}

/// What a put sets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    pub version: i32,
    pub timing: Timing,
    pub owners: Vec<String>,
    /// Those that its creator was in at the put.
    #[serde(default)]
    pub creator_groups: Vec<String>,
    /// The version that last changed the spec.
    pub spec_version: i32,
    pub create_time: Timestamp,
    // These three are read from the spec, so that no spec is needed to decide on a time.
    pub serial_key: String,
    pub parallel: u32,
    pub audience: Audience,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    pub cron: String,
    /// Empty for UTC.
    pub time_zone: String,
    pub overlap: Overlap,
    pub catch_up: Duration,
}

/// What has come of a schedule so far. A put keeps it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub hold: Option<Hold>,
    /// The first time that has not been dealt with. For `@always`, the end of a backoff.
    pub next_time: Option<Timestamp>,
    /// Newest first.
    pub recent: VecDeque<Tick>,
    /// The job that an `@always` schedule keeps running, with the version of its spec.
    pub kept_job: Option<(Uuid, i32)>,
    /// How many of those in a row have soon ended, or were refused.
    pub crashes: u32,
    /// It waits for jobs to go, and looks again at this time.
    pub retry_time: Option<Timestamp>,
}

/// What became of one of a schedule's times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    pub time: Timestamp,
    pub outcome: TickOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TickOutcome {
    Job(Uuid),
    NoJob(TickReason, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
pub enum TickReason {
    Skipped,
    Missed,
    Refused,
    CrashLoop,
}

/// A tick that people are told of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Announcement {
    pub schedule: String,
    pub target: String,
    pub audience: Audience,
    pub tick: Tick,
}

impl Tick {
    pub fn without_job(time: Timestamp, reason: TickReason, message: impl Into<String>) -> Self {
        Self { time, outcome: TickOutcome::NoJob(reason, message.into()) }
    }
}

impl Timing {
    pub fn is_always(&self) -> bool {
        self.cron == ALWAYS
    }

    pub fn parse(&self) -> Result<Cron, Faults> {
        Cron::parse(&self.cron, &self.time_zone)
    }

    /// Nothing for `@always`.
    pub fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        self.parse().ok()?.next_after(time)
    }

    /// The first time of a schedule that begins, or begins again, at `now`.
    pub fn first_time(&self, now: Timestamp) -> Option<Timestamp> {
        if self.is_always() { Some(now) } else { self.next_after(now) }
    }
}

impl Schedule {
    pub fn is_always(&self) -> bool {
        self.definition.timing.is_always()
    }

    pub fn is_paused(&self) -> bool {
        self.progress.hold.is_some()
    }

    pub fn may_be_changed_by(&self, caller: &Caller) -> bool {
        let is_owner = self.definition.owners.contains(&caller.name);
        caller.is(if is_owner { Role::Submitter } else { Role::Admin }, &self.target)
    }

    /// When a scheduler must look at it next.
    pub fn due_time(&self) -> Option<Timestamp> {
        self.progress.retry_time.or(self.progress.next_time)
    }

    /// Goes on from `earlier`, if it replaces one.
    pub fn begin(&mut self, earlier: Option<&Self>, now: Timestamp) {
        let timing = &self.definition.timing;
        let mut progress = earlier.map(|earlier| earlier.progress.clone()).unwrap_or_default();
        let was_always = earlier.is_some_and(Self::is_always);
        // A time that is due is not lost to an edit.
        let due = progress.next_time.filter(|time| *time <= now && !was_always);
        progress.next_time = due.or(timing.first_time(now)).filter(|_| progress.hold.is_none());
        progress.retry_time = (timing.is_always() || progress.kept_job.is_some()).then_some(now);
        progress.crashes = 0;
        self.progress = progress;
    }

    pub fn pause(&mut self, hold: Hold) {
        // A job that is kept running must now be cancelled.
        self.progress.retry_time = self.progress.kept_job.map(|_| hold.time);
        (self.progress.hold, self.progress.next_time) = (Some(hold), None);
    }

    pub fn resume(&mut self, now: Timestamp) {
        if self.progress.hold.take().is_some() {
            self.progress.next_time = self.definition.timing.first_time(now);
            self.progress.crashes = 0;
        }
    }

    /// Records a tick that is none of the schedule's own times.
    pub fn record(&mut self, tick: Tick) {
        if let (true, TickOutcome::Job(job)) = (self.is_always(), &tick.outcome) {
            self.progress.kept_job = Some((*job, self.definition.spec_version));
            (self.progress.next_time, self.progress.retry_time) = (None, None);
        }
        self.progress.recent.push_front(tick);
        self.progress.recent.truncate(RECENT_TICKS);
    }

    fn announce(&self, tick: Tick) -> Announcement {
        let (schedule, target) = (self.name.clone(), self.target.clone());
        Announcement { schedule, target, audience: self.definition.audience.clone(), tick }
    }
}
