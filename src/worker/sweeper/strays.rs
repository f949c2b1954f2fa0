//! Removes the resources that no job answers for: orphans, late creates, and deleted ones that only
//! our finalizer holds.

use std::time::Duration;

use super::{MIRROR_WAIT, Sweeper, duties::has_unrecorded_status, pods::has_ended_driver};
use crate::{
    cluster::Object,
    model::{self, Collection, Job},
    operator,
    store::{self, Stray},
    worker::Result,
};

/// How often a resource that guards its name is looked at, in case its operator has made a pod.
const GUARD_POLL: Duration = Duration::from_secs(30);
/// An operator stops writing statuses as soon as it hears of a deletion, which is well within this time.
const LAST_STATUS_TIME: Duration = Duration::from_mins(1);

enum Fate {
    Removed,
    /// It is gone already, or is an orphan that runs again.
    LeftAlone,
    GuardsItsName,
    /// Its driver's pod must stay, since the log has yet to be read.
    KeepsItsLog,
    /// It has a status that would be lost with it, should the mirror's watch break.
    KeepsItsStatus,
}

impl Sweeper<'_> {
    /// Tells whether an orphan has been removed.
    pub(super) async fn attend_stray(
        &self,
        stray: &Stray,
        marked: Result<()>,
    ) -> store::Result<bool> {
        let fate = async {
            marked?;
            self.remove_stray(stray).await
        }
        .await;
        let now = model::now();
        match fate {
            Ok(Fate::Removed | Fate::LeftAlone) => self.store.remove_stray(stray).await?,
            Ok(Fate::GuardsItsName) => self.store.postpone_stray(stray, now + GUARD_POLL).await?,
            Ok(Fate::KeepsItsLog | Fate::KeepsItsStatus) | Err(_) => {
                self.store.postpone_stray(stray, now + 2 * MIRROR_WAIT).await?
            }
        }
        Ok(stray.is_orphan && matches!(fate, Ok(Fate::Removed)))
    }

    async fn remove_stray(&self, stray: &Stray) -> Result<Fate> {
        let Stray { collection, name, uid, .. } = stray;
        let found = self.cluster.get(collection, name).await?;
        let Some(object) = found.filter(|object| object.metadata.uid == *uid) else {
            return Ok(Fate::LeftAlone);
        };
        if !object.is_deleting() {
            if stray.is_orphan && operator::outcome(&collection.kind, &object.status).is_none() {
                return Ok(Fate::LeftAlone);
            }
            self.cluster.delete(collection, name, uid).await?;
        }
        if !object.has_our_finalizer() {
            return Ok(Fate::Removed);
        }
        let jobs = self.store.jobs_by_id(object.job_id().as_slice()).await?;
        let owner = jobs.iter().find(|job| job.attempt.resource.uid() == Some(uid));
        if let Some(job) = owner
            && self.has_unread_log(job).await?
        {
            return Ok(Fate::KeepsItsLog);
        }
        if stray.guard_time > Some(model::now()) {
            // Kubernetes collects a resource's pods only once it is gone.
            if let Some(job) = object.job_id() {
                let pods = self.cluster.pods_of(&collection.namespace, job).await?;
                self.delete_pods(&collection.namespace, &pods).await?;
            }
            return Ok(Fate::GuardsItsName);
        }
        match owner.filter(|_| object.is_deleting()) {
            Some(job) if self.awaits_mirror(job, collection, &object).await? => {
                return Ok(Fate::KeepsItsStatus);
            }
            Some(_) => self.cluster.remove_finalizer_unless_changed(collection, &object).await?,
            None => self.cluster.remove_finalizer(collection, name, uid).await?,
        }
        Ok(Fate::Removed)
    }

    /// Whether a deleted resource has a status that the mirror has yet to record. One that a mirror
    /// in good health has long passed over, it never will, unless it has yet to take the job back.
    async fn awaits_mirror(
        &self,
        job: &Job,
        collection: &Collection,
        object: &Object,
    ) -> Result<bool> {
        let Some(deletion_time) = object.metadata.deletion_timestamp else { return Ok(false) };
        if !has_unrecorded_status(job, object) {
            return Ok(false);
        }
        let is_passed_over =
            self.store.is_mirrored_past(collection, deletion_time + LAST_STATUS_TIME).await?;
        Ok(!is_passed_over || self.store.are_all_set_aside(&[job.id]).await?)
    }

    /// The job may not have heard of its driver's end yet, so the cluster is asked too.
    async fn has_unread_log(&self, job: &Job) -> Result<bool> {
        let known = &job.attempt.pods;
        if known.are_cleared || known.driver.as_ref().is_some_and(|driver| driver.is_examined) {
            return Ok(job.waits_for_log());
        }
        let pods = self.cluster.pods_of(&job.attempt.resource.namespace, job.id).await?;
        Ok(has_ended_driver(&pods))
    }
}
