//! Every transition of a job. A change and the events that tell of it are stored as one.
//!
//! Each file has the rules for one kind of occasion: a create, a status, a pod, a stop, a deadline.

mod attempts;
mod deadlines;
mod dispatch;
mod pods;
mod status;
mod stop;
mod success;
#[cfg(test)]
mod tests;
mod update;
mod warnings;

use std::time::Duration;

use jiff::Timestamp;
use uuid::Uuid;

pub use update::Update;

use super::{
    Attempt, AuditEntry, Ending, EventSource, EventType, FinalState, Job, NewEvent, Overlap, Phase,
    Presence, Reason, Submission, TimeLimits, Turn, text,
};

/// A job on its way from one stored revision to the next.
#[derive(Clone, Debug)]
pub struct Change {
    pub job: Job,
    pub events: Vec<NewEvent>,
    pub now: Timestamp,
    /// The job as it was read; nothing for a new one.
    pub before: Option<Box<Job>>,
    /// The manifest of the attempt that this change begins.
    pub manifest: Option<String>,
    /// Who has asked for it. This is stored with it, unless nothing has changed.
    pub audit: Option<AuditEntry>,
    is_rewrite: bool,
}

impl Change {
    pub fn of(job: Job, now: Timestamp) -> Self {
        Self {
            before: Some(Box::new(job.clone())),
            job,
            events: Vec::new(),
            now,
            manifest: None,
            audit: None,
            is_rewrite: false,
        }
    }

    /// Changes nothing, and is written all the same, with the columns that follow from the job.
    pub fn rewrite(job: Job) -> Self {
        Self { is_rewrite: true, ..Self::of(job, super::now()) }
    }

    /// A new job, in its target's queue.
    pub fn accept(
        id: Uuid,
        submission: Submission,
        time_limits: TimeLimits,
        attempt: Attempt,
    ) -> Self {
        let now = submission.create_time;
        let message = format!("accepted for target {}", submission.target);
        let creator = submission.creator.clone();
        let job = Job {
            id,
            revision: 0,
            turn: submission.serial_key.as_ref().map(|_| Turn::Waiting),
            overlap: Overlap::Wait,
            overdue_time: None,
            submission,
            time_limits,
            phase: Phase::Waiting,
            reason: None,
            message: String::new(),
            attempt,
            operator_state: String::new(),
            operator_run: 0,
            retry_time: None,
            last_event_time: now,
            event_count: 0,
            queue_wait: None,
        };
        let mut change = Self {
            job,
            events: Vec::new(),
            now,
            before: None,
            manifest: None,
            audit: None,
            is_rewrite: false,
        };
        change.normal_event(Reason::Queued, &message).actor = Some(creator);
        if change.job.turn.is_none() {
            change.expect_end();
        }
        change
    }

    pub fn is_empty(&self) -> bool {
        self.before.as_deref() == Some(&self.job) && !self.is_rewrite
    }

    /// Whether this is the change that ends the job.
    pub fn ends_job(&self) -> bool {
        self.makes_true(Job::has_ended)
    }

    /// Whether this is the change in which the operator is first heard from.
    pub fn is_pickup(&self) -> bool {
        self.makes_true(Job::is_picked_up)
    }

    pub fn is_deletion(&self) -> bool {
        self.makes_true(|job| job.attempt.resource.delete_time().is_some())
    }

    pub fn is_expiry(&self) -> bool {
        self.makes_true(Job::is_expired)
    }

    /// Whether this is the change that records what a driver's end has shown.
    pub fn is_examination(&self) -> bool {
        self.makes_true(|job| !job.attempt.pods.has_unexamined_driver())
    }

    pub fn is_claim(&self) -> bool {
        let tries = self.job.attempt.claim.tries;
        self.before.as_ref().is_some_and(|before| before.attempt.claim.tries < tries)
    }

    fn makes_true(&self, holds: impl Fn(&Job) -> bool) -> bool {
        holds(&self.job) && self.before.as_ref().is_some_and(|before| !holds(before))
    }

    /// Keeps every worker off the job for a while.
    pub fn postpone(&mut self, delay: Duration) {
        self.job.retry_time = Some(super::now().max(self.now) + delay);
    }

    /// Says why the job is where it is.
    fn explain(&mut self, reason: Option<Reason>, message: &str) {
        self.job.reason = reason;
        self.job.message = text::storable(message);
    }

    fn fail(&mut self, reason: Reason, message: &str) -> &mut NewEvent {
        self.end_attempt(self.now);
        self.explain(Some(reason.clone()), message);
        self.warning_event(reason, message)
    }

    fn end(&mut self, state: FinalState, time: Timestamp) {
        let job = &mut self.job;
        let time = time.max(job.attempt.submit_time.unwrap_or(time));
        job.phase = Phase::Ended(Ending { state, time, stop: job.phase.stop().cloned() });
        job.retry_time = None;
        // A job that has had a resource keeps its turn until its pods have stopped.
        if job.attempt.resource.presence == Presence::NotCreated || job.attempt.pods.are_cleared {
            job.turn = None;
        }
    }

    fn normal_event(&mut self, reason: Reason, message: &str) -> &mut NewEvent {
        self.event(EventSource::Service, EventType::Normal, reason.as_ref(), message)
    }

    fn warning_event(&mut self, reason: Reason, message: &str) -> &mut NewEvent {
        self.event(EventSource::Service, EventType::Warning, reason.as_ref(), message)
    }

    fn event(
        &mut self,
        source: EventSource,
        event_type: EventType,
        reason: &str,
        message: &str,
    ) -> &mut NewEvent {
        self.job.event_count += 1;
        self.job.last_event_time = self.now;
        self.events.push_mut(NewEvent {
            job_id: self.job.id,
            index: self.job.event_count,
            time: self.now,
            event_type,
            source,
            reason: reason.to_owned(),
            message: text::storable(message),
            state: self.job.state(),
            operator_run: self.job.run(),
            actor: None,
        })
    }
}
