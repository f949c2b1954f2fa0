//! The duties of one job that take calls to its cluster.

use super::{MIRROR_WAIT, POLL, Sweeper};
use crate::{
    cluster::{self, Deletion, Object},
    model::{self, Change, Collection, Duty, Identity, Job},
    operator,
    worker::{Result, logs},
};

impl Sweeper<'_> {
    pub(super) async fn attend(&self, job: Job) -> Change {
        let mut change = Change::of(job, model::now());
        if let Err(error) = self.perform(&mut change).await {
            tracing::warn!(job = %change.job.id, %error, "a job's duty has to wait");
            change.wait_to_stop(&error.to_string(), 2 * MIRROR_WAIT);
        }
        change
    }

    async fn perform(&self, change: &mut Change) -> Result<()> {
        let Some(collection) = change.job.resource.collection() else { return Ok(()) };
        match change.job.duty_due(change.now) {
            Some(Duty::CheckDeadlines) => self.check_deadlines(change, &collection).await,
            Some(Duty::DeleteResource) if change.job.state.is_final() => {
                self.delete(change, &collection).await
            }
            Some(Duty::DeleteResource) => self.stop(change, &collection).await,
            Some(Duty::ClearPods) => self.clear_pods(change).await,
            Some(Duty::ReleaseTurn) => {
                let pods = self.cluster.pods_of(&collection.namespace, change.job.id).await?;
                if pods.iter().any(cluster::is_running) {
                    change.postpone(MIRROR_WAIT);
                } else {
                    change.job.turn = None;
                }
                Ok(())
            }
            _ => {
                change.postpone(POLL);
                Ok(())
            }
        }
    }

    /// A timeout counts only if the cluster has no news that the mirror has yet to record.
    async fn check_deadlines(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        let Some(object) = self.look(change, collection).await? else { return Ok(()) };
        let news =
            operator::of(&collection.kind).observe(&object.status, &change.job.notes.bookmark);
        if news.transitions.is_empty() {
            change.enforce_deadlines();
        } else {
            change.postpone(MIRROR_WAIT);
        }
        Ok(())
    }

    async fn stop(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        match self.look(change, collection).await? {
            // The job has ended by itself, and keeps the outcome that the mirror is about to record.
            Some(object)
                if !object.is_deleting()
                    && operator::outcome(&collection.kind, &object.status).is_some() =>
            {
                change.postpone(MIRROR_WAIT);
            }
            Some(_) => self.delete(change, collection).await?,
            None if change.job.resource.uid.is_none() => change.pods_cleared(),
            None => {}
        }
        Ok(())
    }

    /// Gets the job's resource. Its absence is the mirror's to report, unless the mirror has
    /// caught up since and never saw the resource at all.
    async fn look(&self, change: &mut Change, collection: &Collection) -> Result<Option<Object>> {
        if let Some(object) = self.cluster.get(collection, &change.job.resource.name).await? {
            let found =
                Identity { cluster: collection.cluster.clone(), uid: object.metadata.uid.clone() };
            if (change.job.resource.uid.is_some() || object.is_labelled_for(change.job.id))
                && change.adopt(&found, None)
            {
                return Ok(Some(object));
            }
        }
        if change.job.resource.exists() {
            let missing_since = *change.job.notes.missing_time.get_or_insert(model::now());
            let is_served = self.cluster.view.borrow().kinds.contains(&collection.kind);
            if !is_served || self.store.is_mirrored_past(collection, missing_since).await? {
                change.mark_gap();
                change.resource_gone();
            } else {
                change.postpone(5 * MIRROR_WAIT);
            }
        }
        Ok(None)
    }

    async fn delete(&self, change: &mut Change, collection: &Collection) -> Result<()> {
        logs::save_before_deletion(self.store, self.cluster, change).await;
        let (name, uid) =
            (&change.job.resource.name, change.job.resource.uid.as_deref().unwrap_or_default());
        match self.cluster.delete(collection, name, uid).await? {
            Deletion::Gone if change.job.state.is_final() => change.resource_gone(),
            // Statuses written before the deletion may still be on their way to the mirror.
            Deletion::Gone => change.postpone(MIRROR_WAIT),
            Deletion::Pending(finalizers) => {
                let message = format!(
                    "the resource is held by the finalizer {}; is its operator running?",
                    finalizers.join(", ")
                );
                change.wait_to_stop(&message, 5 * MIRROR_WAIT);
            }
        }
        Ok(())
    }

    async fn clear_pods(&self, change: &mut Change) -> Result<()> {
        let (namespace, id) = (&change.job.resource.namespace, change.job.id);
        let mut pods = self.cluster.pods_of(namespace, id).await?;
        for pod in pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            self.cluster.delete_pod(namespace, pod).await?;
        }
        if pods.iter().any(cluster::is_running) {
            pods = self.cluster.pods_of(namespace, id).await?;
        }
        match pods
            .iter()
            .find(|pod| cluster::is_running(pod))
            .and_then(|pod| pod.metadata.name.as_ref())
        {
            Some(name) => change.wait_to_stop(&format!("pod {name} has not ended yet"), POLL),
            None => change.pods_cleared(),
        }
        Ok(())
    }
}
