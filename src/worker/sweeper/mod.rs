//! Performs jobs' duties when they are due: deadlines, stops, and the removal of what has ended.
//!
//! Every step can be repeated, and a change is dropped if its job has moved on, so any number of
//! sweeps can run at once.

mod attempts;
mod duties;
pub mod files;
pub mod logs;
mod pods;
pub mod records;
mod strays;

use std::{collections::BTreeMap, time::Duration};

use futures::{
    StreamExt,
    stream::{self, FuturesUnordered},
};
use tokio::time::{Instant, sleep};

use super::{Context, Result, lease::Leadership, marks::Marker, wait_for_signal};
use crate::{
    cluster::Cluster,
    model::{Assignee, Job, Swept},
    store::{self, Signal, Store, Stray},
};

const BATCH: usize = 200;
const CONCURRENT_REQUESTS: usize = 32;
/// Fewer, since each has a statement of its own.
const CONCURRENT_STRAYS: usize = 4;
const POLL: Duration = Duration::from_millis(500);
/// How long to leave a job alone when the next word on it must come from the mirror.
const MIRROR_WAIT: Duration = Duration::from_secs(1);

/// Each namespace's duties go on beside the others', so one whose calls hang holds up no other.
pub async fn run_for_cluster(Leadership { context, cluster, .. }: Leadership) -> Result<()> {
    let sweeper = &Sweeper::new(&context, &cluster);
    let mut signal = context.store.signals().subscribe(Signal::Duty);
    let (mut under_way, mut busy) = (FuturesUnordered::new(), Vec::new());
    loop {
        let next_batch = async {
            loop {
                let asked = Instant::now();
                let due = sweeper.due(&busy).await?;
                if !due.is_empty() {
                    return store::Result::Ok(due);
                }
                if !busy.is_empty() {
                    // The query has passed over a busy namespace's whole backlog, and every commit there
                    // signals. So the longer it has taken, the later it is made again.
                    sleep((asked.elapsed() * 10).min(4 * POLL)).await;
                }
                wait_for_signal(&mut signal, POLL).await;
            }
        };
        tokio::select! {
            due = next_batch => for (namespace, due) in due? {
                busy.push(namespace.clone());
                under_way.push(async move { (sweeper.attend_all(&namespace, due).await, namespace) });
            },
            Some((swept, namespace)) = under_way.next() => {
                swept?;
                busy.retain(|other| *other != namespace);
            }
        }
    }
}

/// Sweeps all that is due now, in every cluster that can be reached.
pub async fn sweep_all(context: &Context) -> store::Result<Swept> {
    /// Leaves a backlog of more batches than this to the background.
    const MOST_PASSES: usize = 50;
    let mut swept = Swept::default();
    for cluster in &context.clusters.all() {
        // Without the lease, nothing else keeps a fresh copy of the database from sweeping.
        _ = cluster.view.subscribe().wait_for(|view| view.is_settled).await;
        let sweeper = Sweeper::new(context, cluster);
        for _ in 0..MOST_PASSES {
            let due = sweeper.due(&[]).await?;
            if due.is_empty() {
                break;
            }
            for (namespace, due) in due {
                let Swept { resources, orphans, .. } = sweeper.attend_all(&namespace, due).await?;
                swept.resources += resources;
                swept.orphans += orphans;
            }
        }
    }
    for _ in 0..MOST_PASSES {
        // A stub stays until its job has been counted.
        context.store.count_usage(&context.settings.current().usage_labels, BATCH).await?;
        if !records::sweep(context, &mut swept).await? {
            break;
        }
    }
    Ok(swept)
}

/// What is due in one namespace.
#[derive(Default)]
struct Due {
    jobs: Vec<Job>,
    strays: Vec<Stray>,
}

struct Sweeper<'a> {
    context: &'a Context,
    store: &'a Store,
    cluster: &'a Cluster,
}

impl<'a> Sweeper<'a> {
    fn new(context: &'a Context, cluster: &'a Cluster) -> Self {
        Self { context, store: &context.store, cluster }
    }

    /// By namespace, leaving out those that are `busy`.
    async fn due(&self, busy: &[String]) -> store::Result<BTreeMap<String, Due>> {
        let (cluster, mut due) = (&self.cluster.name, BTreeMap::<_, Due>::new());
        if !self.cluster.is_reachable() {
            return Ok(due);
        }
        let mut jobs =
            self.store.jobs_due(Assignee::ClusterSweeper { cluster }, busy, BATCH).await?;
        if jobs.len() == BATCH {
            // A cancel or a timeout must not wait behind a backlog of what has ended.
            let live = self.store.live_jobs_due(cluster, busy, BATCH).await?;
            jobs.retain(|job| live.iter().all(|other| other.id != job.id));
            jobs.splice(..0, live);
        }
        for job in jobs {
            due.entry(job.attempt.resource.namespace.clone()).or_default().jobs.push(job);
        }
        for stray in self.store.strays_due(cluster, busy, BATCH).await? {
            due.entry(stray.collection.namespace.clone()).or_default().strays.push(stray);
        }
        Ok(due)
    }

    async fn attend_all(&self, namespace: &str, Due { jobs, strays }: Due) -> store::Result<Swept> {
        // The jobs have been read by now, so a database that still has one queued is behind this mark.
        let marked = Marker::new(self.context, self.cluster, namespace).advance_to_delete().await;
        let mut swept = Swept::default();

        let duties = Vec::from_iter(jobs.into_iter().map(|job| self.attend(job, marked.clone())));
        // Results are committed as they come, so that one slow call delays no other job.
        let mut done =
            stream::iter(duties).buffer_unordered(CONCURRENT_REQUESTS).ready_chunks(BATCH);
        while let Some(changes) = done.next().await {
            swept.resources += changes.iter().filter(|change| change.is_deletion()).count() as i32;
            self.store.commit_each(changes).await?;
        }

        let removals =
            Vec::from_iter(strays.iter().map(|stray| self.attend_stray(stray, marked.clone())));
        let mut done = stream::iter(removals).buffer_unordered(CONCURRENT_STRAYS);
        while let Some(was_orphan_removed) = done.next().await {
            swept.orphans += i32::from(was_orphan_removed?);
        }
        Ok(swept)
    }
}
