//! How clusters and targets stand, and what is wrong with them.

use std::{collections::BTreeMap, sync::Arc};

use futures::future::join_all;
use jiff::Timestamp;

use super::{
    Result, Service,
    access::{In, require},
};
use crate::{
    cluster::Cluster,
    model::{Caller, Hold, Kind, Problem, ProblemKind, Role, Target, queue::Usage},
    operator,
    store::{Behind, ClusterStatus, TargetStatus},
};

pub struct StatusReport {
    pub clusters: Vec<ClusterReport>,
    pub targets: Vec<TargetReport>,
    pub last_sweep_time: Option<Timestamp>,
    /// Of every replica.
    pub problems: Vec<Problem>,
}

pub struct ClusterReport {
    pub name: String,
    pub is_reachable: bool,
    pub hold: Option<Hold>,
    pub kinds: Vec<Kind>,
    pub leader: Option<String>,
    pub sync_time: Option<Timestamp>,
    pub pickup_time: Option<Timestamp>,
    pub backlog: i32,
    pub last_error: Option<String>,
}

pub struct TargetReport {
    pub name: String,
    /// Nothing, if it has left the configuration and still has jobs.
    pub target: Option<Arc<Target>>,
    pub hold: Option<Hold>,
    pub usage: Usage,
    pub queued_by_reason: BTreeMap<String, i64>,
    pub oldest_queued_time: Option<Timestamp>,
    pub problems: Vec<String>,
}

impl Service {
    pub async fn status(&self, caller: &Caller) -> Result<StatusReport> {
        require(caller, Role::Admin, In::AllTargets)?;
        let clusters = self.store.cluster_statuses().await?;
        let mut targets = self.target_reports(caller).await?;
        join_all(targets.iter_mut().map(|report| self.add_setup_problems(report))).await;
        let mut problems = Vec::from_iter(database_problem(&self.store.marks_behind().await?));
        problems.extend(self.store.problems().await?);
        problems.extend(self.store.set_aside_problems().await?);
        problems.extend(self.channel_problems().await?);
        Ok(StatusReport {
            clusters: clusters
                .into_iter()
                .filter_map(|status| self.cluster_report(status))
                .collect(),
            targets,
            last_sweep_time: self.store.last_sweep_time().await?,
            problems,
        })
    }

    /// The configured targets that the caller may see.
    pub async fn list_targets(&self, caller: &Caller) -> Result<Vec<TargetReport>> {
        let mut reports = self.target_reports(caller).await?;
        reports.retain(|report| report.target.is_some());
        Ok(reports)
    }

    /// A cluster that has left the configuration is shown as long as it has jobs.
    fn cluster_report(&self, status: ClusterStatus) -> Option<ClusterReport> {
        let view = self.clusters.get(&status.name).map(|cluster| cluster.view.borrow().clone());
        let last_error = match &view {
            None if status.live_jobs == 0 => return None,
            None => {
                Some(format!("it is no longer configured, and has {} live jobs", status.live_jobs))
            }
            Some(view) if view.is_reachable() && view.kinds.is_empty() => {
                Some("no Spark operator is installed".to_owned())
            }
            Some(view) => (view.error().map(str::to_owned))
                .or(status.watch_error)
                .or(dead_operator(status.not_picked_up.into())),
        };
        let view = view.unwrap_or_default();
        Some(ClusterReport {
            name: status.name,
            is_reachable: view.is_reachable(),
            hold: status.hold,
            kinds: view.kinds,
            leader: status.leader,
            sync_time: status.sync_time,
            pickup_time: status.pickup_time,
            backlog: status.backlog,
            last_error,
        })
    }

    async fn target_reports(&self, caller: &Caller) -> Result<Vec<TargetReport>> {
        let mut statuses = self.store.target_statuses().await?;
        statuses.retain(|status| caller.is(Role::Viewer, &status.name));
        let settings = self.settings.current();
        let report = |status: TargetStatus| {
            target_report(settings.targets.get(&status.name).cloned(), status)
        };
        Ok(statuses.into_iter().filter_map(report).collect())
    }

    /// Asks the target's clusters what would keep its jobs from running.
    async fn add_setup_problems(&self, report: &mut TargetReport) {
        let (Some(target), settings) = (&report.target, &self.settings.current()) else { return };
        let problems = join_all(self.reachable_clusters(target).map(|cluster| async move {
            let found = cluster.problems_of(target, settings.publishes_events(&cluster.name)).await;
            let mut problems = found.unwrap_or_else(|error| vec![error.to_string()]);
            problems.extend(webhook_problem(&cluster, target).await);
            problems.into_iter().map(move |problem| format!("cluster {}: {problem}", cluster.name))
        }));
        report.problems.extend(problems.await.into_iter().flatten());
    }
}

fn database_problem(behind: &[Behind]) -> Option<Problem> {
    let since = behind.first()?.since;
    let places = behind.iter().map(|each| format!("{}/{}", each.cluster, each.namespace));
    let message = format!(
        "the database has been restored, or is a copy, so nothing is created or deleted in {}. \
         If it is the true one, cancel those jobs of `firesteel list --reason MayHaveRun` that have \
         run, and then `firesteel target resume` each target",
        Vec::from_iter(places).join(", ")
    );
    Some(Problem { kind: ProblemKind::DatabaseBehind, message, since, job: None })
}

async fn webhook_problem(cluster: &Cluster, target: &Target) -> Option<String> {
    let (kind, manifest) = operator::webhook_probe();
    let may_be_used =
        target.operator.as_deref().is_none_or(|name| name == operator::of(&kind).operator());
    if !may_be_used || !cluster.serves(&kind) {
        return None;
    }
    let namespace = &target.namespace;
    match cluster.dry_run(&kind, namespace, &manifest).await {
        Ok(answer) if !operator::has_answered_probe(answer.snapshot().spec) => Some(format!(
            "Kubeflow's webhook is off in namespace {namespace}, so jobs get pod templates in its \
             place, and those that cannot are refused; set webhook.enable in the operator's chart, \
             and list the namespace in spark.jobNamespaces"
        )),
        Err(error) if error.to_string().contains("failed calling webhook") => Some(format!(
            "a webhook is not answering, so no job can be created ({error}); check that its pod runs"
        )),
        _ => None,
    }
}

/// A target that has left the configuration is shown as long as it has jobs.
fn target_report(target: Option<Arc<Target>>, status: TargetStatus) -> Option<TargetReport> {
    let mut problems = Vec::new();
    if target.is_none() {
        if !status.has_jobs() {
            return None;
        }
        problems.push("it is no longer configured; restore it, or cancel its jobs".to_owned());
    }
    problems.extend(dead_operator(status.not_picked_up));
    Some(TargetReport {
        name: status.name,
        target,
        hold: status.hold,
        usage: status.usage,
        queued_by_reason: status.queued_by_reason,
        oldest_queued_time: status.oldest_queued_time,
        problems,
    })
}

fn dead_operator(not_picked_up: i64) -> Option<String> {
    (not_picked_up > 0).then(|| {
        format!("{not_picked_up} jobs have had no status for two minutes; is the operator running?")
    })
}
