//! Competes for a cluster's lease, and while it holds it runs the work that one replica must do.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Complaints, Workers, mirror, pods, publisher, rest, sweeper};
use crate::{
    cluster::Cluster,
    model::{Collection, Kind},
    store::{self, LEASE, Lease, Signal},
};

/// A replica's time as a cluster's leader.
#[derive(Clone)]
pub struct Term {
    pub workers: Arc<Workers>,
    pub cluster: Arc<Cluster>,
    pub lease: Lease,
}

pub async fn run(workers: Arc<Workers>, cluster: Arc<Cluster>, shutdown: CancellationToken) {
    let store = &workers.store;
    let mut complaints = Complaints::of(format!("lease of {}", cluster.name));
    let mut released = store.signals().subscribe(Signal::Lease);
    while !shutdown.is_cancelled() {
        // A replica that cannot reach the cluster would only keep the lease from one that can.
        let is_reachable = cluster.view.borrow().is_reachable();
        if is_reachable
            && let Some(Some(lease)) =
                complaints.note(store.acquire_lease(&cluster.name, &workers.replica).await)
        {
            tracing::info!(cluster = cluster.name, "this replica mirrors the cluster");
            let term = Term { workers: workers.clone(), cluster: cluster.clone(), lease };
            tokio::select! {
                () = term.serve() => {}
                () = term.keep_lease() => tracing::info!(cluster = cluster.name, "this replica gives up the cluster"),
                () = shutdown.cancelled() => {}
            }
            // If this fails, the lease is another's already or will run out.
            _ = store.release_lease(&term.lease).await;
        }
        let mut view = cluster.view.subscribe();
        tokio::select! {
            () = rest(&mut released, Duration::from_millis(500)) => {}
            _ = view.changed() => {}
            () = shutdown.cancelled() => {}
        }
    }
}

impl Term {
    /// Ends when the lease is lost, or the cluster has been out of reach for as long as it lasts.
    async fn keep_lease(&self) {
        let (mut renewed, mut reached) = (Instant::now(), Instant::now());
        while renewed.elapsed() < LEASE && reached.elapsed() < LEASE {
            sleep(LEASE / 5).await;
            match self.workers.store.renew_lease(&self.lease).await {
                Ok(()) => renewed = Instant::now(),
                Err(store::Error::Fenced) => return,
                Err(_) => {}
            }
            if self.cluster.view.borrow().is_reachable() {
                reached = Instant::now();
            }
        }
    }

    async fn serve(&self) {
        let mut standing = vec![spawn(sweeper::run_for_cluster(self.clone()))];
        if self.cluster.settings.publish_events {
            standing.push(spawn(publisher::run(self.clone())));
        }
        let mut complaints = Complaints::of(format!("leader of {}", self.cluster.name));
        let mut view = self.cluster.view.subscribe();
        // Each namespace has a watch per kind, and one for its pods.
        let mut watches = HashMap::<(String, Option<Kind>), Task>::new();
        loop {
            let kinds = view.borrow_and_update().kinds.clone();
            if let Some(namespaces) = complaints.note(self.namespaces().await) {
                watches.retain(|(namespace, kind), task| {
                    let is_served = kind.as_ref().is_none_or(|kind| kinds.contains(kind));
                    is_served && namespaces.contains(namespace) && !task.is_finished()
                });
                for namespace in namespaces {
                    for kind in kinds.iter().cloned().map(Some).chain([None]) {
                        watches
                            .entry((namespace.clone(), kind))
                            .or_insert_with_key(|key| self.watch(key.clone()));
                    }
                }
            }
            // Refusals wake the view too, and there can be many.
            sleep(Duration::from_secs(1)).await;
            rest(&mut view, Duration::from_secs(if watches.is_empty() { 0 } else { 10 })).await;
        }
    }

    fn watch(&self, (namespace, kind): (String, Option<Kind>)) -> Task {
        match kind {
            Some(kind) => {
                let collection = Collection { cluster: self.cluster.name.clone(), namespace, kind };
                spawn(mirror::run(self.clone(), collection))
            }
            None => spawn(pods::run(self.clone(), namespace)),
        }
    }

    async fn namespaces(&self) -> store::Result<BTreeSet<String>> {
        let targets = || self.workers.targets_on(&self.cluster.name);
        let names = Vec::from_iter(targets().map(|target| target.name.as_str()));
        let in_use = self.workers.store.namespaces_in_use(&self.cluster.name, &names).await?;
        Ok(in_use.into_iter().chain(targets().map(|target| target.namespace.clone())).collect())
    }
}

type Task = AbortOnDropHandle<()>;

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Task {
    AbortOnDropHandle::new(tokio::spawn(work))
}
