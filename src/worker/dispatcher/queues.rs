//! Takes jobs from the queues, within their targets' limits, and claims a create for each.
//!
//! A claim is planned without locks and committed only if its target and clusters are still at the
//! revisions that were counted. Between the count and the commit capacity can only be freed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Dispatcher, POLL};
use crate::{
    model::{
        self, CLAIM_LEASE, Change, JobState, Kind, Target, Turn, Wait,
        queue::{self, Destination},
    },
    operator::DIALECTS,
    store::{Claim, Error, Guards, QueueState, Result, Signal},
    worker::{Complaints, Workers},
};

/// How a target's turn has left its queue.
enum Queue {
    /// Another turn may find more to do at once.
    Moving,
    /// A new job may be able to leave it.
    Still,
    /// No cluster takes its jobs, which no new job will change.
    Blocked,
}

impl Dispatcher {
    pub(super) async fn keep_serving(&self, shutdown: &CancellationToken) {
        let Workers { store, targets, .. } = &*self.workers;
        let mut complaints = Complaints::of("dispatcher");
        let [mut arrival, mut room] =
            [Signal::Arrival, Signal::Room].map(|signal| store.signals().subscribe(signal));
        let mut poll = tokio::time::interval(POLL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut blocked = BTreeSet::new();
        loop {
            let is_moving = complaints.note(self.serve_queues(&mut blocked).await) == Some(true);
            tokio::select! {
                biased;
                () = shutdown.cancelled() => return,
                _ = room.changed() => blocked.clear(),
                _ = poll.tick() => blocked.clear(),
                _ = arrival.changed(), if blocked.len() < targets.len() => {}
                () = async {}, if is_moving => {}
            }
        }
    }

    /// Gives a turn to each target that is not known to be blocked. Tells whether any is moving.
    async fn serve_queues(&self, blocked: &mut BTreeSet<String>) -> Result<bool> {
        let Workers { store, targets, .. } = &*self.workers;
        let mut is_moving = false;
        for name in store.targets_with_queue().await? {
            let Some(target) = targets.get(&name).filter(|_| !blocked.contains(&name)) else {
                continue;
            };
            match self.serve(target).await {
                Ok(Queue::Moving) | Err(Error::Conflict) => is_moving = true,
                Ok(Queue::Still) => {}
                Ok(Queue::Blocked) => _ = blocked.insert(name),
                Err(error) => return Err(error),
            }
        }
        Ok(is_moving)
    }

    async fn serve(&self, target: &Target) -> Result<Queue> {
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
        let obstacles = kinds.each_ref().map(|kind| (queue::obstacle(&destinations, kind), kind));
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
        let wait = |(obstacle, kind): (Option<Wait>, &Kind)| {
            Some((kind.clone(), obstacle.or(at_capacity.clone())?))
        };
        let waits: BTreeMap<_, _> = obstacles.into_iter().filter_map(wait).collect();
        if waits != state.waits {
            store.set_waits(&target.name, &waits).await?;
        }
        Ok(if open_kinds.is_empty() {
            Queue::Blocked
        } else if plan.placed.is_empty() && plan.too_large.is_empty() {
            Queue::Still
        } else {
            Queue::Moving
        })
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
}
