//! Performs jobs' duties when they are due: deadlines, stops, and the removal of what has ended.
//!
//! Every step can be repeated, and a change is dropped if its job has moved on, so any number of
//! sweeps can run at once.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};

use super::{Complaints, Result, Workers, leader::Term, logs, rest};
use crate::{
    cluster::{self, Cluster, Deletion, Object},
    model::{self, Change, Collection, Duty, Identity, Job, Swept, Worker},
    operator,
    store::{self, Signal, Store, Stray},
};

const BATCH: usize = 200;
const CONCURRENT_REQUESTS: usize = 32;
const POLL: Duration = Duration::from_millis(500);
/// How long to leave a job alone when the next word on it must come from the mirror.
const MIRROR_WAIT: Duration = Duration::from_secs(1);

pub async fn run_for_records(workers: Arc<Workers>) {
    let mut complaints = Complaints::of("sweeper of records");
    loop {
        if complaints.note(sweep_records(&workers, &mut Swept::default()).await) != Some(true) {
            tokio::time::sleep(2 * POLL).await;
        }
    }
}

pub async fn run_for_cluster(term: Term) {
    let sweeper = Sweeper { store: &term.workers.store, cluster: &term.cluster };
    let mut complaints = Complaints::of(format!("sweeper of {}", term.cluster.name));
    let mut signal = sweeper.store.signals().subscribe(Signal::Duty);
    loop {
        if complaints.note(sweeper.pass(&mut Swept::default()).await) != Some(true) {
            rest(&mut signal, POLL).await;
        }
    }
}

pub async fn sweep_all(workers: &Workers) -> store::Result<Swept> {
    /// Leaves a backlog of more batches than this to the background.
    const MOST_PASSES: usize = 50;
    let mut swept = Swept::default();
    for cluster in workers.clusters.values() {
        let sweeper = Sweeper { store: &workers.store, cluster };
        for _ in 0..MOST_PASSES {
            if !sweeper.pass(&mut swept).await? {
                break;
            }
        }
    }
    for _ in 0..MOST_PASSES {
        if !sweep_records(workers, &mut swept).await? {
            break;
        }
    }
    Ok(swept)
}

/// The duties that need no cluster. Tells whether it found any.
async fn sweep_records(workers: &Workers, swept: &mut Swept) -> store::Result<bool> {
    let (store, now) = (&workers.store, model::now());
    let jobs = store.jobs_due(Worker::RecordSweeper, now, BATCH).await?;
    let mut changes = Vec::from_iter(jobs.into_iter().map(|job| Change::of(job, now)));
    for change in &mut changes {
        match change.job.duty_due(now) {
            Some(Duty::ExpireRecord) => change.expire(),
            _ => change.enforce_deadlines(),
        }
    }
    let done = store.commit_each(changes).await?;
    swept.records += done.iter().filter(|change| change.job.expired).count() as i32;
    let forgotten = store.forget_stubs(now - workers.event_retention, BATCH).await?;
    Ok(done.iter().any(|change| !change.is_empty()) || forgotten == BATCH)
}

struct Sweeper<'a> {
    store: &'a Store,
    cluster: &'a Cluster,
}

impl Sweeper<'_> {
    /// Tells whether it found anything to do.
    async fn pass(&self, swept: &mut Swept) -> store::Result<bool> {
        if !self.cluster.view.borrow().is_reachable() {
            return Ok(false);
        }
        let (name, now) = (&self.cluster.name, model::now());
        let jobs =
            self.store.jobs_due(Worker::ClusterSweeper { cluster: name }, now, BATCH).await?;
        let strays = self.store.strays_due(name, now, BATCH).await?;
        let found_any = !jobs.is_empty() || !strays.is_empty();

        // Results are committed as they come, so that one slow call delays no other job.
        let duties = Vec::from_iter(jobs.into_iter().map(|job| self.attend(job)));
        let mut done =
            stream::iter(duties).buffer_unordered(CONCURRENT_REQUESTS).ready_chunks(BATCH);
        while let Some(changes) = done.next().await {
            swept.resources += changes.iter().filter(|change| change.is_deletion()).count() as i32;
            self.store.commit_each(changes).await?;
        }
        for stray in strays {
            match self.delete_stray(&stray).await {
                Ok(was_deleted) => {
                    swept.orphans += i32::from(was_deleted && stray.is_orphan);
                    self.store.remove_stray(&stray).await?;
                }
                Err(_) => self.store.postpone_stray(&stray, now + 2 * MIRROR_WAIT).await?,
            }
        }
        Ok(found_any)
    }

    async fn attend(&self, job: Job) -> Change {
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

    /// Tells whether there was anything to delete.
    async fn delete_stray(&self, stray: &Stray) -> cluster::Result<bool> {
        let found = self.cluster.get(&stray.collection, &stray.name).await?;
        let is_due = found.is_some_and(|object| {
            let has_ended = operator::outcome(&stray.collection.kind, &object.status).is_some();
            object.metadata.uid == stray.uid && (has_ended || !stray.is_orphan)
        });
        if is_due {
            self.cluster.delete(&stray.collection, &stray.name, &stray.uid).await?;
        }
        Ok(is_due)
    }
}
