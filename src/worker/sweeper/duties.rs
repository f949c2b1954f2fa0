//! The duties that concern a job's resource.

use super::{MIRROR_WAIT, POLL, Sweeper, pods::waiting_for};
use crate::{
    cluster::{Deletion, Object},
    model::{
        self, Change, ClusterDuty, Collection, Duty, FINALIZER, Identity, Job, PICKUP_PATIENCE,
        text,
    },
    operator::{self, SparkPod},
    store::Statuses,
    worker::{Error, Result, logs},
};

/// With their backoff, about half a minute's worth.
const FAILURES_TO_SET_ASIDE: u32 = 8;

impl Sweeper<'_> {
    pub(super) async fn attend(&self, job: Job, marked: Result<()>) -> Change {
        let mut change = Change::of(job, model::now());
        if let Err(error) = marked {
            // The mark's keeper tells of this, once for all jobs.
            change.wait_to_stop(&text::with_root_cause(&error), 2 * MIRROR_WAIT);
            return change;
        }
        match self.perform(&mut change).await {
            Ok(()) => change.job.attempt.observed.failed_duties = 0,
            Err(Error::Cluster(error)) if error.is_unserved() => change.kind_not_served(),
            Err(error) => self.back_off(&mut change, &text::with_root_cause(&error)).await,
        }
        change
    }

    async fn back_off(&self, change: &mut Change, error: &str) {
        let failures = &mut change.job.attempt.observed.failed_duties;
        *failures = failures.saturating_add(1);
        let (failures, job) = (*failures, change.job.id);
        tracing::warn!(%job, error, "a job's duty has to wait");
        change.wait_to_stop(error, model::backoff(failures));
        if failures >= FAILURES_TO_SET_ASIDE {
            // If this fails, so will the commit, which tells of it.
            _ = self.store.set_aside(&[job], error, Statuses::AllRecorded).await;
        }
    }

    async fn perform(&self, change: &mut Change) -> Result<()> {
        let Some(collection) = change.job.attempt.resource.collection() else { return Ok(()) };
        let Some(Duty::InCluster(duty)) = change.job.duty_due(change.now) else {
            change.postpone(POLL);
            return Ok(());
        };
        match duty {
            ClusterDuty::CheckDeadlines => self.check_deadlines(change, &collection).await,
            ClusterDuty::JudgeAttempt => self.judge_attempt(change).await,
            ClusterDuty::Stop => self.stop(change, &collection).await,
            ClusterDuty::DeleteResource => self.delete_expired(change, &collection).await,
            ClusterDuty::ClearPods => self.clear_pods(change, &collection).await,
            ClusterDuty::StopPods => self.stop_pods(change, &collection).await,
            ClusterDuty::WakeOperator => self.wake_operator(change, &collection).await,
            ClusterDuty::DeleteKeptPods => self.delete_kept_pods(change, &collection).await,
            ClusterDuty::ReadLog => {
                logs::read_latest(self.context, self.cluster, change, logs::READ_TIME).await
            }
            ClusterDuty::RemoveFinalizer => self.release(change, &collection).await,
        }
    }

    /// Tries to save the driver's log, and tells whether its pod may go now.
    pub(super) async fn secure_log(&self, change: &mut Change) -> Result<bool> {
        logs::save_latest(self.context, self.cluster, change).await?;
        Ok(!change.job.waits_for_log())
    }

    /// A resource that someone deletes from now on takes its pods along, so the log comes first.
    async fn release(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        if !self.secure_log(change).await? {
            return Ok(());
        }
        self.remove_finalizer(change, collection).await
    }

    async fn remove_finalizer(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        let resource = &change.job.attempt.resource;
        let uid = resource.uid().unwrap_or_default();
        self.cluster.remove_finalizer(collection, &resource.name, uid).await?;
        change.job.attempt.observed.has_finalizer = false;
        Ok(())
    }

    async fn delete_expired(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        if !self.secure_log(change).await? {
            return Ok(());
        }
        if change.job.attempt.observed.has_finalizer && change.job.guard_time() < Some(change.now) {
            // This spares a tombstone. A webhook that is down refuses it, but not the deletion.
            _ = self.remove_finalizer(change, collection).await;
        }
        self.delete_resource(change, collection).await?;
        // A finalizer can hold the resource for as long as its operator is away.
        let attempt = &change.job.attempt;
        if attempt.resource.exists() && attempt.pods.may_be_running {
            self.stop_pods(change, collection).await?;
        }
        Ok(())
    }

    /// A timeout counts only if the cluster has nothing that the mirror has yet to record.
    async fn check_deadlines(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        let Some(object) = self.look(change, collection).await? else { return Ok(()) };
        if has_unrecorded_status(&change.job, &object) {
            change.postpone(MIRROR_WAIT);
            return Ok(());
        }
        if !change.job.is_picked_up() {
            let since = change.now - PICKUP_PATIENCE;
            let submit_time = change.job.attempt.submit_time.unwrap_or(change.now);
            change.job.attempt.observed.is_operator_busy =
                self.store.is_operator_busy(collection, since, submit_time).await?;
        }
        change.enforce_deadlines();
        Ok(())
    }

    async fn stop(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        match self.look(change, collection).await? {
            // The job has ended by itself, and keeps the outcome that the mirror is about to record.
            Some(object) if has_unrecorded_end(&change.job, &object) => {
                change.postpone(MIRROR_WAIT)
            }
            Some(_) => {
                self.delete(change, collection).await?;
                // An operator's finalizer may wait for the pods.
                self.force_pods(&change.job).await?;
            }
            None if change.job.attempt.resource.uid().is_none() => change.pods_cleared(),
            None => {}
        }
        Ok(())
    }

    /// Gets the job's resource. Its absence is the mirror's to report, unless the mirror has
    /// caught up since and never saw the resource at all.
    async fn look(&self, change: &mut Change, collection: &Collection) -> Result<Option<Object>> {
        if let Some(object) =
            self.cluster.get(collection, &change.job.attempt.resource.name).await?
        {
            let found =
                Identity { cluster: collection.cluster.clone(), uid: object.metadata.uid.clone() };
            if (change.job.attempt.resource.uid().is_some()
                || object.is_labelled_for(change.job.id))
                && change.adopt(&found, None)
            {
                change.job.attempt.observed.missing_time = None;
                return Ok(Some(object));
            }
        }
        if change.job.attempt.resource.exists() {
            let missing_since =
                *change.job.attempt.observed.missing_time.get_or_insert(model::now());
            if self.store.is_mirrored_past(collection, missing_since).await? {
                change.mark_gap();
                change.resource_gone();
            } else {
                change.postpone(5 * MIRROR_WAIT);
            }
        }
        Ok(None)
    }

    /// Deletes the resource once its driver's log is saved.
    pub(super) async fn delete(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        if !self.secure_log(change).await? {
            return Ok(());
        }
        self.delete_resource(change, collection).await
    }

    async fn delete_resource(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        let (name, uid) = (
            &change.job.attempt.resource.name,
            change.job.attempt.resource.uid().unwrap_or_default(),
        );
        match self.cluster.delete(collection, name, uid).await? {
            Deletion::Gone if change.job.has_ended() => change.resource_gone(),
            // Statuses written before the deletion may still be on their way to the mirror.
            Deletion::Gone => change.postpone(MIRROR_WAIT),
            // The mirror counts it as gone, and hands it on as a stray.
            Deletion::Pending(finalizers) if finalizers == [FINALIZER] => {
                change.postpone(MIRROR_WAIT);
            }
            Deletion::Pending(mut finalizers) => {
                finalizers.retain(|finalizer| finalizer != FINALIZER);
                // An operator keeps its finalizer for as long as a pod of the resource does not go.
                let pods = self.live_pods(&change.job).await?;
                let message = match pods.iter().find(|pod| SparkPod(pod).is_deleting()) {
                    Some(pod) => waiting_for(pod),
                    None => format!(
                        "the resource is held by the finalizer {}; is its operator running?",
                        finalizers.join(", ")
                    ),
                };
                change.wait_to_stop(&message, 5 * MIRROR_WAIT);
            }
        }
        Ok(())
    }
}

pub(super) fn has_unrecorded_status(job: &Job, object: &Object) -> bool {
    let observation = operator::of(&job.attempt.resource.kind)
        .observe(object.snapshot(), &job.attempt.observed.bookmark);
    !observation.transitions.is_empty()
}

fn has_unrecorded_end(job: &Job, object: &Object) -> bool {
    !object.is_deleting()
        && has_unrecorded_status(job, object)
        && operator::outcome(&job.attempt.resource.kind, &object.status).is_some()
}
