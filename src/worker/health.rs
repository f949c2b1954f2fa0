//! Checks that this replica may still write, and tells the others how it is.

use std::{sync::Arc, time::Duration};

use super::{Context, Error, Result, WorkerName};
use crate::{
    cluster::Cluster,
    model::{Problem, ProblemKind},
};

const INTERVAL: Duration = Duration::from_secs(2);

/// Reports until the shutdown. Then it takes its report back, so that it inherits no more leases.
pub async fn run(context: Arc<Context>) {
    let keep = context.supervisor.keep(WorkerName::new("health"), || keep_reporting(&context));
    context.shutdown.run_until_cancelled(keep).await;
    // If this fails, the report runs out.
    _ = tokio::time::timeout(INTERVAL, context.store.withdraw_report(&context.replica)).await;
}

async fn keep_reporting(context: &Context) -> Result<()> {
    let Context { store, supervisor, replica, crashes, .. } = context;
    loop {
        store.check_writable().await?;
        let clusters = context.clusters.all();
        let mut problems = supervisor.problems(replica);
        problems.extend(clusters.iter().filter_map(|cluster| replacement(cluster, replica)));
        problems.extend(context.config_problem.borrow().clone());
        let reachable = clusters.iter().filter(|cluster| cluster.is_reachable());
        let names = reachable.map(|cluster| cluster.name.as_str());
        let could_mirror = Vec::from_iter(names.filter(|name| !crashes.has_recent(name)));
        store.report(replica, &problems, &could_mirror).await?;
        tokio::time::sleep(INTERVAL).await;
    }
}

fn replacement(cluster: &Cluster, replica: &str) -> Option<Problem> {
    Some(Problem {
        kind: ProblemKind::AnotherCluster,
        job: None,
        since: cluster.view.borrow().replaced_since?,
        message: format!("cluster {} on {replica}: {}", cluster.name, Error::AnotherCluster),
    })
}
