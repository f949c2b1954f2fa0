//! When each job next needs attention, and from whom. Every timeout and TTL is computed here.

use std::time::Duration;

use jiff::Timestamp;

use super::{Job, Phase, Presence, Reason, RestartPolicy, Turn, limits};

/// A create in doubt may still be on its way for this long, and must then meet the resource.
const LATE_CREATE_WINDOW: Duration = Duration::from_mins(10);
/// An operator that has written no status for this long is probably not watching.
pub const PICKUP_PATIENCE: Duration = Duration::from_mins(2);
/// How long the pods of an ended job have to stop by themselves, as executors do after their driver.
const WIND_DOWN: Duration = Duration::from_secs(5);

/// Something that a worker must do for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duty {
    RetryCreate,
    InCluster(ClusterDuty),
    TimeOutInQueue,
    /// Nothing of the failed attempt is left, and its backoff has passed.
    BeginAttempt,
    ExpireRecord,
}

/// A duty that takes calls to the job's cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterDuty {
    CheckDeadlines,
    /// The attempt has failed, and its diagnosis decides whether another follows.
    JudgeAttempt,
    /// The job is stopping or will be retried, so whatever resource it has must go.
    Stop,
    /// The job has ended, and its resource's TTL has passed.
    DeleteResource,
    /// The resource is gone, and its pods must follow.
    ClearPods,
    /// The job has ended and its resource stays, but none of its pods may go on running.
    StopPods,
    /// Spark has exited beside a sidecar, and the operator has yet to notice.
    WakeOperator,
    /// The job has ended, and its pods have been kept only for their log.
    DeleteKeptPods,
    /// The driver has ended, and its log could not be read.
    ReadLog,
    /// The job's outcome is stored, so its resource needs our finalizer no longer.
    RemoveFinalizer,
}

/// Who performs a duty. Each has its own list, so that a dead cluster holds up only its own jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignee<'a> {
    Dispatcher { cluster: &'a str },
    ClusterSweeper { cluster: &'a str },
    RecordSweeper,
}

/// What a sweep has removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
pub struct Swept {
    pub resources: i32,
    pub records: i32,
    pub orphans: i32,
}

impl Job {
    /// The earliest time at which a worker has something to do.
    pub fn next_duty(&self) -> Option<(Assignee<'_>, Timestamp)> {
        let (duty, time) = self.duties().min_by_key(|(_, time)| *time)?;
        let cluster = self.attempt.resource.cluster.as_deref().unwrap_or_default();
        let assignee = match duty {
            Duty::RetryCreate => Assignee::Dispatcher { cluster },
            Duty::InCluster(_) => Assignee::ClusterSweeper { cluster },
            Duty::TimeOutInQueue | Duty::BeginAttempt | Duty::ExpireRecord => {
                Assignee::RecordSweeper
            }
        };
        Some((assignee, time))
    }

    /// The most pressing duty that is due.
    pub fn duty_due(&self, now: Timestamp) -> Option<Duty> {
        self.duties().find(|(_, time)| *time <= now).map(|(duty, _)| duty)
    }

    pub fn resource_expire_time(&self) -> Option<Timestamp> {
        let ending = self.phase.ending().filter(|_| self.attempt.resource.uid().is_some())?;
        if self.would_run_on() || self.is_expired() {
            return Some(ending.time);
        }
        self.guard_time().max(Some(ending.time + self.time_limits.resource_ttl))
    }

    /// Until when a create that got no answer may still arrive. It must find the name taken.
    pub fn guard_time(&self) -> Option<Timestamp> {
        let claim = &self.attempt.claim;
        let last_try = claim.doubt_time?.max(claim.expire_time.unwrap_or(Timestamp::MIN));
        Some(last_try + LATE_CREATE_WINDOW)
    }

    /// Whether the resource of this ended job, left in place, would go on making pods.
    fn would_run_on(&self) -> bool {
        let restarts = self.attempt.observed.restart_policy == Some(RestartPolicy::OnFailure);
        self.phase.stop().is_some()
            || self.attempt.observed.retry.is_some()
            || self.reason == Some(Reason::WebhookMissing)
            || (self.reason == Some(Reason::DriverSucceeded) && restarts)
    }

    pub fn record_expire_time(&self) -> Option<Timestamp> {
        let resource = self.resource_expire_time().filter(|_| self.attempt.resource.exists());
        resource.max(Some(self.end_time()? + self.time_limits.record_ttl))
    }

    /// When the pods that an ended job has left running are deleted.
    pub fn pod_stop_time(&self) -> Timestamp {
        self.last_event_time + WIND_DOWN
    }

    /// Whether the job has ended, and its pods are kept until its driver's log has been read.
    pub fn waits_for_log(&self) -> bool {
        // A connection that has gone silent is replaced, but a kubelet that hangs twice may do so for good.
        let may_come =
            self.attempt.pods.driver.as_ref().is_some_and(|driver| driver.hung_reads < 2);
        self.has_attempt_ended()
            && self.log_due_time().is_some()
            && may_come
            && !self.would_run_on()
    }

    fn log_due_time(&self) -> Option<Timestamp> {
        let is_wanted = !self.attempt.pods.are_cleared && !self.is_expired();
        self.attempt.pods.driver.as_ref()?.reread_time.filter(|_| is_wanted)
    }

    /// Each duty with its time, the most pressing first.
    fn duties(&self) -> impl Iterator<Item = (Duty, Timestamp)> {
        let of_pods = self.pod_duty().map(|duty| (Duty::InCluster(duty), self.at_once()));
        let of_log = self.log_due_time().map(|time| (Duty::InCluster(ClusterDuty::ReadLog), time));
        let duties = self.phase_duty().into_iter().chain(of_pods).chain(self.finalizer_duty());
        // The log would go with the pods.
        let may_delete = !self.waits_for_log();
        let duties = duties.chain(of_log).filter(move |(duty, _)| {
            use ClusterDuty::{DeleteKeptPods, DeleteResource, RemoveFinalizer};
            may_delete
                || !matches!(
                    duty,
                    Duty::InCluster(DeleteResource | DeleteKeptPods | RemoveFinalizer)
                )
        });
        duties.map(|(duty, time)| match (duty, self.retry_time) {
            // A job that is held back in the queue still times out there.
            (Duty::TimeOutInQueue, _) | (_, None) => (duty, time),
            (_, Some(retry_time)) => (duty, time.max(retry_time)),
        })
    }

    /// The duty that takes the job toward its next phase.
    fn phase_duty(&self) -> Option<(Duty, Timestamp)> {
        use ClusterDuty::{CheckDeadlines, ClearPods, DeleteResource, JudgeAttempt, Stop};
        use Phase::{AttemptFailed, Claimed, Ended, Expired, Live, Stopping, Waiting};
        use Presence::{Deleted, Exists, NotCreated};

        let claim_over = self.attempt.claim.expire_time.unwrap_or(self.at_once());
        Some(match (&self.phase, &self.attempt.resource.presence) {
            (Waiting, _) => (Duty::TimeOutInQueue, self.queue_deadline()?),
            (Claimed, _) => (Duty::RetryCreate, claim_over),
            (Live(_), _) => {
                let all = [
                    self.run_deadline(),
                    self.start_deadline(),
                    self.stall_deadline(),
                    self.pickup_deadline(),
                ];
                (Duty::InCluster(CheckDeadlines), all.into_iter().flatten().min()?)
            }
            (AttemptFailed(_), _) if self.attempt.observed.retry.is_none() => {
                (Duty::InCluster(JudgeAttempt), self.at_once())
            }
            (Stopping(_) | AttemptFailed(_) | Ended(_) | Expired(_), Deleted { .. })
                if !self.attempt.pods.are_cleared =>
            {
                (Duty::InCluster(ClearPods), self.at_once())
            }
            (Stopping(_) | AttemptFailed(_), Exists { .. }) => {
                (Duty::InCluster(Stop), self.at_once())
            }
            (AttemptFailed(_), NotCreated | Deleted { .. }) => {
                (Duty::BeginAttempt, self.attempt.observed.retry.as_ref()?.due_time)
            }
            // Not before the last create has had its time to land.
            (Stopping(_), NotCreated | Deleted { .. }) => (Duty::InCluster(Stop), claim_over),
            (Ended(_) | Expired(_), Exists { .. }) => {
                (Duty::InCluster(DeleteResource), self.resource_expire_time()?)
            }
            (Ended(_), NotCreated | Deleted { .. }) => {
                (Duty::ExpireRecord, self.record_expire_time()?)
            }
            (Expired(_), NotCreated | Deleted { .. }) => return None,
        })
    }

    /// What the pods call for while their resource stays.
    fn pod_duty(&self) -> Option<ClusterDuty> {
        let pods = &self.attempt.pods;
        match self.phase {
            Phase::Waiting | Phase::Claimed | Phase::Stopping(_) | Phase::AttemptFailed(_) => None,
            Phase::Live(_) => {
                pods.driver.as_ref()?.is_kept_by_sidecars.then_some(ClusterDuty::WakeOperator)
            }
            Phase::Ended(_) | Phase::Expired(_) => {
                let must_look = pods.may_be_running || self.turn == Some(Turn::Holding);
                let stop = must_look.then_some(ClusterDuty::StopPods);
                let delete = pods.are_kept_for_log.then_some(ClusterDuty::DeleteKeptPods);
                stop.or(delete).filter(|_| self.attempt.resource.exists())
            }
        }
    }

    /// It goes with the job's end and not with the TTL, so that few resources hold one at a time.
    fn finalizer_duty(&self) -> Option<(Duty, Timestamp)> {
        let has_finalizer = self.attempt.observed.has_finalizer && self.attempt.resource.exists();
        let end_time = self.end_time().filter(|_| has_finalizer)?;
        let time = self.guard_time().unwrap_or(end_time);
        Some((Duty::InCluster(ClusterDuty::RemoveFinalizer), time))
    }

    /// Any time in the past will do; this one lists the jobs in a fair order.
    fn at_once(&self) -> Timestamp {
        self.last_event_time
    }

    pub(super) fn queue_deadline(&self) -> Option<Timestamp> {
        let is_queued = self.attempt.resource.presence == Presence::NotCreated;
        Some(self.queue_time() + self.time_limits.queue_timeout.filter(|_| is_queued)?)
    }

    pub(super) fn run_deadline(&self) -> Option<Timestamp> {
        Some(self.clock_start()? + self.time_limits.timeout?)
    }

    /// A create that is never answered holds capacity as a resource does, so it times out too.
    fn clock_start(&self) -> Option<Timestamp> {
        self.attempt.submit_time.or(self.attempt.observed.in_doubt_since)
    }

    /// The time that a job spends suspended does not count.
    pub(super) fn start_deadline(&self) -> Option<Timestamp> {
        let (attempt, observed) = (&self.attempt, &self.attempt.observed);
        let is_starting = attempt.start_time.is_none() && observed.suspended_since.is_none();
        let limit = self.time_limits.start_timeout.filter(|_| is_starting)?;
        Some(self.clock_start()? + limit + observed.suspended_for.min(limits::LONGEST_DURATION))
    }

    pub(super) fn stall_deadline(&self) -> Option<Timestamp> {
        let is_suspended = self.attempt.observed.suspended_since.is_some();
        Some(self.stall_time().filter(|_| !is_suspended)? + self.time_limits.stall_timeout?)
    }

    pub(super) fn pickup_deadline(&self) -> Option<Timestamp> {
        let since = self.attempt.observed.pickup_check_time.or(self.attempt.submit_time);
        Some(since.filter(|_| !self.is_picked_up())? + PICKUP_PATIENCE)
    }
}
