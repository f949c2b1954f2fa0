//! The way from the queue to a resource, on which a job must not be lost or doubled.

use std::time::Duration;

use super::{Change, Identity, JobState, Wait};

/// How long a claim keeps other replicas from trying the same create.
pub const CLAIM_LEASE: Duration = Duration::from_secs(15);

/// What a try to create a job's resource came to.
#[derive(Clone, Debug)]
pub enum Answer {
    /// The resource exists. The version is that of its creation, if this try created it.
    Exists { uid: String, version: Option<u64> },
    /// Something that is not this job's has the name.
    NameTaken,
    /// The cluster will never take this manifest.
    Rejected(String),
    /// This try did not arrive, through no fault of the job.
    Refused(Refusal),
    /// This try may have arrived.
    InDoubt(String),
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub wait: Wait,
    pub retry_after: Option<Duration>,
}

impl Refusal {
    pub fn delay(&self, tries: u32) -> Duration {
        backoff(tries).max(self.retry_after.unwrap_or_default())
    }
}

/// Doubles from a quarter of a second to half a minute, less up to half for jitter.
pub fn backoff(tries: u32) -> Duration {
    let full = Duration::from_millis(125 << tries.clamp(1, 8)).min(Duration::from_secs(30));
    full.mul_f64(1.0 - fastrand::f64() / 2.0)
}

impl Change {
    /// Takes the right to try one create in `cluster`.
    pub fn claim(&mut self, cluster: &str) {
        let job = &mut self.job;
        if let Some(unanswered) = job.notes.claim_until {
            job.notes.doubt_time = Some(unanswered.min(self.now));
        }
        job.resource.cluster = Some(cluster.to_owned());
        job.notes.tries += 1;
        job.notes.claim_until = Some(self.now + CLAIM_LEASE);
        job.retry_time = None;
    }

    /// Records the answer to the try numbered `try_number`.
    pub fn answer(&mut self, cluster: &str, try_number: u32, answer: &Answer) {
        let job = &self.job;
        let superseded =
            job.notes.tries != try_number || job.resource.uid.is_some() || job.state.is_final();
        match answer {
            Answer::Exists { uid, version } => {
                self.adopt(&Identity { cluster: cluster.to_owned(), uid: uid.clone() }, *version);
            }
            _ if superseded => return,
            Answer::InDoubt(message) => {
                self.job.notes.doubt_time = Some(self.now);
                self.retry_later(&Wait::new("CreateInDoubt", message), backoff(try_number));
            }
            // The sweeper ends the stop, once it has seen for itself that nothing exists.
            _ if job.stop.is_some() => {}
            Answer::NameTaken => {
                let message = format!("another resource is named {}", job.resource.name);
                self.fail("NameTaken", &message);
            }
            Answer::Rejected(message) => _ = self.fail("Rejected", message),
            Answer::Refused(refusal) => {
                if self.job.notes.doubt_time.is_none() {
                    self.job.resource.cluster = None;
                }
                self.retry_later(&refusal.wait, refusal.delay(try_number));
            }
        }
        self.job.notes.claim_until = None;
    }

    /// Takes `found` as the job's resource, unless the job has another or has ended without one.
    /// Tells whether it is the job's.
    pub fn adopt(&mut self, found: &Identity, version: Option<u64>) -> bool {
        let job = &mut self.job;
        if let Some(uid) = &job.resource.uid {
            return *uid == found.uid;
        }
        let placed_elsewhere = job.resource.cluster.as_ref().is_some_and(|c| *c != found.cluster);
        if job.state.is_final() || placed_elsewhere {
            return false;
        }
        job.resource.cluster = Some(found.cluster.clone());
        job.resource.uid = Some(found.uid.clone());
        job.resource.version = version;
        job.submit_time = Some(self.now);
        job.retry_time = None;
        job.attempt = 1;
        let message = format!(
            "created {} {}/{} in cluster {}",
            job.resource.kind.name(),
            job.resource.namespace,
            job.resource.name,
            found.cluster
        );
        if job.stop.is_none() {
            job.state = JobState::Submitted;
            self.explain("", "");
        }
        self.note("Created", &message);
        true
    }

    /// Holds a queued job back, and tells of it when the reason is new.
    pub fn retry_later(&mut self, wait: &Wait, delay: Duration) {
        if self.job.stop.is_some() {
            return;
        }
        if self.job.reason != wait.reason {
            self.warn(&wait.reason, &wait.message);
        }
        self.explain(&wait.reason, &wait.message);
        self.postpone(delay);
    }
}
