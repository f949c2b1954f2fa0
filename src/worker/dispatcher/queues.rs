//! Takes jobs from the queues, within their targets' limits, and claims a create for each.
//!
//! A claim is planned without locks and committed only if its target and clusters are still at the
//! revisions that were counted. Between the count and the commit capacity can only be freed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use tokio::time::MissedTickBehavior;
use uuid::Uuid;

use super::{Dispatcher, POLL, turns};
use crate::{
    model::{
        self, CLAIM_LEASE, Change, Explanation, Kind, Phase, Reason, Settings, Target,
        queue::{self, Candidate, Destination},
    },
    operator::DIALECTS,
    store::{Error, Guards, QueueRevisions, QueueState, Result, Signal},
    worker::{self, Context},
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
    pub(super) async fn keep_serving(&self) -> worker::Result<()> {
        let Context { store, settings, shutdown, .. } = &*self.context;
        let [mut arrival, mut room] =
            [Signal::Arrival, Signal::Room].map(|signal| store.signals().subscribe(signal));
        let mut poll = tokio::time::interval(POLL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut blocked = BTreeSet::new();
        while !shutdown.is_cancelled() {
            let settings = settings.current();
            let is_moving = self.serve_queues(&settings, &mut blocked).await?;
            tokio::select! {
                biased;
                () = shutdown.cancelled() => {}
                _ = room.changed() => blocked.clear(),
                _ = poll.tick() => blocked.clear(),
                _ = arrival.changed(), if blocked.len() < settings.targets.len() => {}
                () = async {}, if is_moving => {}
            }
        }
        Ok(())
    }

    /// Gives a turn to each target that is not known to be blocked. Tells whether any is moving.
    async fn serve_queues(
        &self,
        settings: &Settings,
        blocked: &mut BTreeSet<String>,
    ) -> Result<bool> {
        let (store, targets) = (&self.context.store, &settings.targets);
        let mut is_moving = false;
        for name in store.targets_with_queue().await? {
            let Some(target) = targets.get(&name).filter(|_| !blocked.contains(&name)) else {
                continue;
            };
            match self.serve(settings, target).await {
                Ok(Queue::Moving) | Err(Error::Conflict | Error::SetAside(_)) => is_moving = true,
                Ok(Queue::Still) => {}
                Ok(Queue::Blocked) => _ = blocked.insert(name),
                Err(error) => return Err(error),
            }
        }
        Ok(is_moving)
    }

    async fn serve(&self, settings: &Settings, target: &Target) -> Result<Queue> {
        let store = &self.context.store;
        let cap = |name: &str| settings.clusters.get(name).map_or(0, |cluster| cluster.max_backlog);
        let caps = target.clusters.keys().map(|name| (name.as_str(), cap(name))).collect();
        let mut state = store.queue_state(target, &caps).await?;
        let has_given_turns =
            state.has_waiting_turns && turns::give(store, target, &mut state).await?;

        let mut destinations = self.destinations(target, &state, &caps);
        let kinds = DIALECTS.map(|dialect| dialect.kind());
        let is_open = |kind: &&Kind| destinations.iter().any(|destination| destination.takes(kind));
        let open_kinds = Vec::from_iter(kinds.iter().filter(is_open).map(Kind::as_str));
        let candidates = self.candidates(target, &state, &destinations, &open_kinds).await?;
        let obstacles = kinds.iter().map(|kind| (kind, queue::obstacle(&destinations, kind)));
        let obstacles = Vec::from_iter(obstacles);

        let (served, limits) = (&mut state.served, &target.limits);
        let plan = queue::plan(candidates, served, state.usage, limits, &mut destinations);
        self.claim(target, &state, &plan.placed).await?;
        self.hold_back(&plan.too_large).await?;

        let at_capacity = plan.waiting_for.map(|limit| {
            let message = format!("target {} is at its limit of {limit}", target.name);
            Explanation::new(Reason::AtCapacity, message)
        });
        let waits: BTreeMap<_, _> = obstacles
            .into_iter()
            .filter_map(|(kind, obstacle)| Some((kind.clone(), obstacle.or(at_capacity.clone())?)))
            .collect();
        if waits != state.waits {
            store.set_waits(&target.name, &waits).await?;
        }
        Ok(if has_given_turns {
            Queue::Moving
        } else if open_kinds.is_empty() {
            Queue::Blocked
        } else if plan.placed.is_empty() && plan.too_large.is_empty() {
            Queue::Still
        } else {
            Queue::Moving
        })
    }

    /// As many jobs from the front of the queue as could leave it now.
    async fn candidates(
        &self,
        target: &Target,
        state: &QueueState,
        destinations: &[Destination],
        open_kinds: &[&str],
    ) -> Result<Vec<Candidate>> {
        let mut wanted: usize = destinations.iter().map(|destination| destination.room).sum();
        if open_kinds.is_empty() || wanted == 0 {
            return Ok(Vec::new());
        }
        if let Some(limit) = target.limits.jobs {
            // One more than fits, to learn whether the queue waits for the limit.
            wanted = wanted.min((limit - state.usage.jobs).max(0) as usize + 1);
        }
        self.context.store.candidates(&target.name, open_kinds, model::now(), wanted).await
    }

    /// Takes jobs that no longer fit their target out of the others' way.
    async fn hold_back(&self, too_large: &[(Uuid, String)]) -> Result<()> {
        for (id, limit) in too_large {
            let message = format!("the job no longer fits the target's limit of {limit}");
            let wait = Explanation::new(Reason::TooLarge, message);
            let hold_back = |change: &mut Change| change.retry_later(&wait, Duration::from_mins(1));
            self.context.store.update(&[*id], hold_back).await?;
        }
        Ok(())
    }

    fn destinations(
        &self,
        target: &Target,
        state: &QueueState,
        backlog_caps: &BTreeMap<&str, usize>,
    ) -> Vec<Destination> {
        let destinations = state.clusters.iter().filter_map(|stored| {
            let name = &stored.name;
            let cluster = &self.context.clusters.get(name)?;
            // Asked first, since it looks at the view too.
            let lane = self.sender.lane(cluster, &target.namespace);
            let room = lane.room();
            let (view, cap) = (cluster.view.borrow(), backlog_caps[name.as_str()]);
            let backlog_room =
                if cap == 0 { usize::MAX } else { cap.saturating_sub(stored.backlog) };
            let closed = if let Some(hold) = &state.hold {
                Some(Explanation::new(
                    Reason::TargetPaused,
                    hold.describe(&format!("target {}", target.name)),
                ))
            } else if let Some(hold) = &stored.hold {
                Some(Explanation::new(
                    Reason::ClusterPaused,
                    hold.describe(&format!("cluster {name}")),
                ))
            } else if !view.is_reachable() {
                let error = view.error().unwrap_or("it has not answered yet");
                let reason = match view.replaced_since {
                    Some(_) => Reason::AnotherCluster,
                    None => Reason::ClusterUnreachable,
                };
                Some(Explanation::new(reason, format!("cluster {name}: {error}")))
            } else if backlog_room == 0 {
                let message = format!(
                    "the operator in cluster {name} has {cap} jobs still to pick up \
                     in namespace {}",
                    target.namespace
                );
                Some(Explanation::new(Reason::OperatorBacklog, message))
            } else {
                lane.cooling()
            };
            Some(Destination {
                cluster: name.clone(),
                weight: target.clusters[name],
                kinds: view.kinds.clone(),
                room: room.min(backlog_room),
                closed,
            })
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
        let store = &self.context.store;
        let ids = Vec::from_iter(placed.iter().map(|(id, _)| *id));
        // In this order, so that no manifest is that of an earlier attempt than its job is at.
        let jobs = store.jobs_by_id(&ids).await?;
        let manifests = store.manifests(&ids).await?;
        let claim_end = Instant::now() + CLAIM_LEASE;
        let mut changes = Vec::new();
        for (id, cluster) in placed {
            let job = jobs.iter().find(|job| job.id == *id);
            let job = job.filter(|job| job.phase == Phase::Waiting);
            changes
                .push_mut(Change::of(job.ok_or(Error::Conflict)?.clone(), model::now()))
                .claim(cluster);
        }
        let used =
            state.clusters.iter().filter(|c| placed.iter().any(|(_, cluster)| *cluster == c.name));
        let claim = QueueRevisions {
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
