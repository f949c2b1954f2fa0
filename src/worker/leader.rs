//! Competes for a cluster's lease, and while it holds it runs the workers that one replica must run.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Context, Result, WorkerName,
    lease::{Leadership, Task},
    marks,
    mirror::{self, Mirror},
    pods, publisher, sweeper, wait_for_signal,
};
use crate::{
    cluster::Cluster,
    model::{Collection, Kind},
    store::{Lease, Signal},
};

const POLL: Duration = Duration::from_millis(500);
/// After a crash, long enough for any other replica to take the lease. If none has, this one takes
/// it again, and all of the cluster's workers go on but the one that waits out its backoff.
const HANDOVER_TIME: Duration = Duration::from_millis(1200);

/// Runs until `stop`: the shutdown, or the cluster's removal from the configuration.
pub async fn run(context: Arc<Context>, cluster: Arc<Cluster>, stop: CancellationToken) {
    let name = WorkerName::new("leader").at(&cluster.name);
    context.supervisor.keep(name, || compete(&context, &cluster, &stop)).await;
}

async fn compete(
    context: &Arc<Context>,
    cluster: &Arc<Cluster>,
    stop: &CancellationToken,
) -> Result<()> {
    let Context { store, replica, .. } = &**context;
    let mut released = store.signals().subscribe(Signal::Lease);
    while !stop.is_cancelled() {
        // A replica that cannot reach the cluster would only keep the lease from one that can.
        if cluster.is_reachable()
            && let Some(lease) = store.acquire_lease(&cluster.name, replica).await?
        {
            lead(context, cluster, lease, stop).await;
        }
        let mut view = cluster.view.subscribe();
        tokio::select! {
            () = wait_for_signal(&mut released, POLL) => {}
            _ = view.changed() => {}
            () = stop.cancelled() => {}
        }
    }
    Ok(())
}

async fn lead(
    context: &Arc<Context>,
    cluster: &Arc<Cluster>,
    lease: Lease,
    stop: &CancellationToken,
) {
    tracing::info!(cluster = cluster.name, "this replica mirrors the cluster");
    let (context, cluster) = (context.clone(), cluster.clone());
    let leadership = Leadership { context, cluster, lease, resignation: CancellationToken::new() };
    let Leadership { context, cluster, lease, resignation } = &leadership;

    let name = |kind| WorkerName::new(kind).at(&cluster.name);
    let workers = [
        leadership.spawn(name("sweeper"), leadership.clone(), sweeper::run_for_cluster),
        leadership.spawn(name("publisher"), leadership.clone(), publisher::run),
        leadership.spawn(name("watch keeper"), (leadership.clone(), Arc::default()), keep_watches),
    ];
    tokio::select! {
        () = leadership.keep_renewing() => {}
        () = resignation.cancelled() => {}
        () = stop.cancelled() => {}
    }
    drop(workers);

    tracing::info!(cluster = cluster.name, "this replica gives up the cluster");
    // If this fails, the lease is another's already or will run out.
    let was_ours = context.store.release_lease(lease).await.is_ok();
    if resignation.is_cancelled() && was_ours {
        context.crashes.note(&cluster.name);
    }
    if resignation.is_cancelled() {
        stop.run_until_cancelled(sleep(HANDOVER_TIME)).await;
    }
}

/// Each namespace has a watch for each kind, one for its pods, and one over its mark.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Watch {
    Resources { namespace: String, kind: Kind },
    Pods { namespace: String },
    Mark { namespace: String },
}

/// Shared, so that the watches outlive a failure of the worker that keeps them.
type Watches = Arc<Mutex<HashMap<Watch, Vec<Task>>>>;

/// Starts and stops watches as namespaces and kinds come and go.
async fn keep_watches((leadership, running): (Leadership, Watches)) -> Result<()> {
    let mut view = leadership.cluster.view.subscribe();
    loop {
        let (kinds, settings) =
            (view.borrow_and_update().kinds.clone(), leadership.context.settings.current());
        let mut wanted = Vec::new();
        for namespace in namespaces(&leadership).await? {
            for kind in kinds.iter().cloned() {
                wanted.push(Watch::Resources { namespace: namespace.clone(), kind });
            }
            wanted.push(Watch::Mark { namespace: namespace.clone() });
            wanted.push(Watch::Pods { namespace });
        }
        running.lock().retain(|watch, _| wanted.contains(watch));
        for watch in wanted {
            running.lock().entry(watch.clone()).or_insert_with(|| start(&leadership, watch));
        }
        // Refusals wake the view too, and there can be many.
        sleep(Duration::from_secs(1)).await;
        tokio::select! {
            () = wait_for_signal(&mut view, Duration::from_secs(10)) => {}
            () = leadership.context.settings.replaced(&settings) => {}
        }
    }
}

fn start(leadership: &Leadership, watch: Watch) -> Vec<Task> {
    match watch {
        Watch::Resources { namespace, kind } => {
            let cluster = leadership.cluster.name.clone();
            let name = WorkerName::new("mirror").at(format!("{kind} in {cluster}/{namespace}"));
            let collection = Collection { cluster, namespace, kind };
            let mirror = Mirror { leadership: leadership.clone(), collection };
            vec![leadership.spawn(name, mirror, mirror::run)]
        }
        Watch::Pods { namespace } => pods::start(leadership, namespace),
        Watch::Mark { namespace } => {
            let place = format!("{}/{namespace}", leadership.cluster.name);
            let name = WorkerName::new("mark keeper").at(place);
            vec![leadership.spawn(name, (leadership.clone(), namespace), marks::keep)]
        }
    }
}

async fn namespaces(Leadership { context, cluster, .. }: &Leadership) -> Result<BTreeSet<String>> {
    let settings = context.settings.current();
    let targets = || settings.targets_on(&cluster.name);
    let names = Vec::from_iter(targets().map(|target| target.name.as_str()));
    let in_use = context.store.namespaces_in_use(&cluster.name, &names).await?;
    Ok(in_use.into_iter().chain(targets().map(|target| target.namespace.clone())).collect())
}
