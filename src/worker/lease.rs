//! A replica's time as the holder of a cluster's lease.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Context, Result, WorkerName};
use crate::{
    cluster::Cluster,
    store::{self, LEASE, Lease},
};

/// For this long after a crash, a replica does not ask to have that cluster back.
const CRASH_MEMORY: Duration = Duration::from_mins(5);

/// When this replica last gave up each cluster because a worker had crashed.
#[derive(Default)]
pub struct Crashes(Mutex<HashMap<String, Instant>>);

impl Crashes {
    pub fn note(&self, cluster: &str) {
        self.0.lock().insert(cluster.to_owned(), Instant::now());
    }

    pub fn has_recent(&self, cluster: &str) -> bool {
        self.0.lock().get(cluster).is_some_and(|time| time.elapsed() < CRASH_MEMORY)
    }
}

/// What the workers that run under the lease are given.
#[derive(Clone)]
pub struct Leadership {
    pub context: Arc<Context>,
    pub cluster: Arc<Cluster>,
    pub lease: Lease,
    /// Cancelled once one of those workers has crashed, or has found the lease to be another's.
    pub resignation: CancellationToken,
}

/// A worker that stops when this is dropped.
pub type Task = AbortOnDropHandle<()>;

impl Leadership {
    /// Keeps `work` running through outages. Each run gets a clone of `state`.
    pub fn spawn<S, F>(&self, name: WorkerName, state: S, work: fn(S) -> F) -> Task
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (supervisor, resignation) = (self.context.supervisor.clone(), self.resignation.clone());
        AbortOnDropHandle::new(tokio::spawn(async move {
            supervisor.keep_until_crash(name, || work(state.clone())).await;
            resignation.cancel();
        }))
    }

    /// Ends when the lease is lost or has an heir, or the cluster has been out of reach for as long as it lasts.
    pub async fn keep_renewing(&self) {
        let (mut renewed, mut reached) = (Instant::now(), Instant::now());
        while renewed.elapsed() < LEASE && reached.elapsed() < LEASE {
            sleep(LEASE / 5).await;
            match self.context.store.renew_lease(&self.lease).await {
                Ok(has_heir) if has_heir => return,
                Ok(_) => renewed = Instant::now(),
                Err(store::Error::Fenced | store::Error::Outdated) => return,
                Err(_) => {}
            }
            if self.cluster.is_reachable() {
                reached = Instant::now();
            }
        }
    }
}
