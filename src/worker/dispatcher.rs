//! Takes jobs from the queues, within their targets' limits, and claims a create for each.
//!
//! A claim is planned without locks and committed only if its target and clusters are still at the
//! revisions that were counted. Between the count and the commit capacity can only be freed.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Complaints, Workers, rest, sender::Sender};
use crate::{
    model::{
        self, CLAIM_LEASE, Change, JobState, Kind, Target, Turn, Wait, Worker,
        queue::{self, Destination},
    },
    operator::DIALECTS,
    store::{Claim, Error, Guards, QueueState, Result, Signal},
};

const POLL: Duration = Duration::from_millis(500);

pub async fn run(workers: Arc<Workers>, shutdown: CancellationToken) {
    let dispatcher = Dispatcher { sender: Sender::start(&workers), workers };
    let queues = async {
        let mut complaints = Complaints::of("dispatcher");
        let mut signal = dispatcher.workers.store.signals().subscribe(Signal::Queue);
        while !shutdown.is_cancelled() {
            if complaints.note(dispatcher.serve_queues().await) != Some(true) {
                shutdown.run_until_cancelled(rest(&mut signal, POLL)).await;
            }
        }
    };
    let retries = async {
        let mut complaints = Complaints::of("retry of creates");
        while shutdown.run_until_cancelled(tokio::time::sleep(POLL)).await.is_some() {
            complaints.note(dispatcher.retry_creates().await);
        }
    };
    // A pass is never cut short, since a claim without its create would leave the job in doubt.
    tokio::join!(queues, retries);
    dispatcher.sender.finish().await;
}

struct Dispatcher {
    workers: Arc<Workers>,
    sender: Sender,
}

impl Dispatcher {
    /// Gives each target one turn. Tells whether another pass may find more to do at once.
    async fn serve_queues(&self) -> Result<bool> {
        let Workers { store, targets, .. } = &*self.workers;
        let names = Vec::from_iter(targets.keys().map(String::as_str));
        let mut has_more = false;
        for name in store.targets_with_queue(&names).await? {
            has_more |= match self.serve(&targets[&name]).await {
                Err(Error::Conflict) => true,
                other => other?,
            };
        }
        Ok(has_more)
    }

    async fn serve(&self, target: &Target) -> Result<bool> {
        let Workers { store, clusters, .. } = &*self.workers;
        let caps =
            target.clusters.keys().map(|name| (name.as_str(), clusters[name].settings.max_backlog));
        let mut state = store.queue_state(target, &caps.collect()).await?;
        if state.has_waiting_turns {
            let next = store.next_in_turn(&target.name).await?;
            store
                .update(&next, |change| change.job.turn = change.job.turn.and(Some(Turn::Holding)))
                .await?;
        }

        let mut destinations = self.destinations(target, &state);
        let kinds = DIALECTS.map(|dialect| dialect.kind());
        let is_open = |kind: &&Kind| destinations.iter().any(|destination| destination.takes(kind));
        let open_kinds = Vec::from_iter(kinds.iter().filter(is_open).map(Kind::as_str));
        let room: usize = destinations.iter().map(|destination| destination.room).sum();
        // One more than fits, to learn whether the queue waits for a limit.
        let free_jobs =
            target.limits.jobs.map(|limit| (limit - state.usage.jobs).max(0) as usize + 1);
        let candidates = match open_kinds.as_slice() {
            [] => Vec::new(),
            _ => {
                store
                    .candidates(
                        &target.name,
                        &open_kinds,
                        model::now(),
                        room.min(free_jobs.unwrap_or(room)),
                    )
                    .await?
            }
        };
        let obstacles = kinds.map(|kind| (queue::obstacle(&destinations, &kind), kind));
        let plan = queue::plan(
            candidates,
            &mut state.served,
            state.usage,
            &target.limits,
            &mut destinations,
        );

        self.claim(target, &state, &plan.placed).await?;
        for (id, limit) in &plan.too_large {
            let wait = Wait::new(
                "TooLarge",
                format!("the job no longer fits the target's limit of {limit}"),
            );
            store
                .update(&[*id], |change| change.retry_later(&wait, Duration::from_mins(1)))
                .await?;
        }
        let at_capacity = plan.waiting_for.map(|limit| {
            Wait::new("AtCapacity", format!("target {} is at its limit of {limit}", target.name))
        });
        let wait = |(obstacle, kind): (Option<Wait>, Kind)| {
            Some((kind, obstacle.or(at_capacity.clone())?))
        };
        let waits: BTreeMap<_, _> = obstacles.into_iter().filter_map(wait).collect();
        if waits != state.waits {
            store.set_waits(&target.name, &waits).await?;
        }
        Ok(!plan.placed.is_empty() || !plan.too_large.is_empty())
    }

    fn destinations(&self, target: &Target, state: &QueueState) -> Vec<Destination> {
        let destinations = state.clusters.iter().map(|stored| {
            let name = &stored.name;
            let cluster = &self.workers.clusters[name];
            let (view, cap) = (cluster.view.borrow(), cluster.settings.max_backlog);
            let backlog_room =
                if cap == 0 { usize::MAX } else { cap.saturating_sub(stored.backlog) };
            let closed = if let Some(hold) = &state.hold {
                Some(Wait::new("TargetPaused", hold.describe(&format!("target {}", target.name))))
            } else if let Some(hold) = &stored.hold {
                Some(Wait::new("ClusterPaused", hold.describe(&format!("cluster {name}"))))
            } else if !view.is_reachable() {
                let error = view.error().unwrap_or("it has not answered yet");
                Some(Wait::new("ClusterUnreachable", format!("cluster {name}: {error}")))
            } else if backlog_room == 0 {
                let message =
                    format!("the operator in cluster {name} has {cap} jobs still to pick up");
                Some(Wait::new("OperatorBacklog", message))
            } else {
                self.sender.cooling(name, &target.name)
            };
            Destination {
                cluster: name.clone(),
                weight: target.clusters[name],
                kinds: view.kinds.clone(),
                room: self.sender.room(name).min(backlog_room),
                closed,
            }
        });
        destinations.collect()
    }

    async fn claim(
        &self,
        target: &Target,
        state: &QueueState,
        placed: &[(Uuid, String)],
    ) -> Result<()> {
        if placed.is_empty() {
            return Ok(());
        }
        let store = &self.workers.store;
        let ids = Vec::from_iter(placed.iter().map(|(id, _)| *id));
        let (jobs, manifests) = tokio::try_join!(store.jobs_by_id(&ids), store.manifests(&ids))?;
        let claim_end = Instant::now() + CLAIM_LEASE;
        let mut changes = Vec::new();
        for (id, cluster) in placed {
            let job = jobs.iter().find(|job| job.id == *id);
            let job =
                job.filter(|job| job.state == JobState::Queued && job.resource.cluster.is_none());
            changes
                .push_mut(Change::of(job.ok_or(Error::Conflict)?.clone(), model::now()))
                .claim(cluster);
        }
        let used =
            state.clusters.iter().filter(|c| placed.iter().any(|(_, cluster)| *cluster == c.name));
        let claim = Claim {
            target: &target.name,
            revision: state.revision,
            clusters: used.map(|cluster| (cluster.name.as_str(), cluster.revision)).collect(),
            served: &state.served,
        };
        store.commit_all(&changes, &Guards { claim: Some(claim), ..Guards::default() }).await?;
        self.sender.send(changes, manifests, claim_end);
        Ok(())
    }

    /// Tries again the creates that are in doubt. Such a job keeps its cluster and its capacity.
    async fn retry_creates(&self) -> Result<()> {
        let Workers { store, clusters, .. } = &*self.workers;
        for (name, cluster) in clusters {
            if !cluster.view.borrow().is_reachable() {
                continue;
            }
            let worker = Worker::Dispatcher { cluster: name };
            let jobs = store.jobs_due(worker, model::now(), self.sender.room(name)).await?;
            if jobs.is_empty() {
                continue;
            }
            let ids = Vec::from_iter(jobs.iter().map(|job| job.id));
            let (held, manifests) =
                tokio::try_join!(store.targets_held_from(name), store.manifests(&ids))?;
            let claim_end = Instant::now() + CLAIM_LEASE;
            let mut changes =
                Vec::from_iter(jobs.into_iter().map(|job| Change::of(job, model::now())));
            for change in &mut changes {
                change.enforce_deadlines();
                if held.contains(&change.job.submission.target) {
                    change.retry_later(
                        &Wait::new("TargetPaused", "the target or its cluster is paused"),
                        POLL * 4,
                    );
                } else if change.job.stop.is_none() {
                    change.claim(name);
                }
            }
            let mut claimed = store.commit_each(changes).await?;
            claimed.retain(Change::is_claim);
            self.sender.send(claimed, manifests, claim_end);
        }
        Ok(())
    }
}
