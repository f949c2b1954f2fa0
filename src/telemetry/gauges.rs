//! Metrics that describe the whole installation. Every replica reports the same values.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use opentelemetry::{KeyValue, global};
use tokio::sync::watch;

use crate::{
    cluster::Clusters,
    model::{self, Target},
    store::{self, Store},
};

const REFRESH: Duration = Duration::from_secs(5);

/// Each with its name, unit and description.
const GAUGES: [(&str, &str, &str); 10] = [
    ("database.up", "", "Whether this replica reaches the database"),
    ("queue.depth", "", "Queued jobs, by what they wait for"),
    ("queue.age", "s", "How long the oldest queued job has waited"),
    ("jobs.live", "", "Jobs that have left the queue and not ended"),
    ("target.paused", "", "Whether the target is paused"),
    ("cluster.reachable", "", "Whether this replica reaches the cluster"),
    (
        "mirror.lag",
        "s",
        "Time since the watches were last proved current, which they are every 30 s",
    ),
    ("operator.backlog", "", "Resources that have no status yet"),
    ("jobs.not_picked_up", "", "Resources that have had no status for two minutes"),
    ("sweep.age", "s", "Time since the sweeper's last pass"),
];

type Readings = HashMap<&'static str, Vec<(f64, Vec<KeyValue>)>>;

/// Keeps the gauges fresh, for ever.
pub async fn keep_gauges(store: Store, clusters: Clusters, targets: Vec<Arc<Target>>) {
    let latest = watch::Sender::new(Readings::new());
    for (name, unit, description) in GAUGES {
        let latest = latest.subscribe();
        global::meter("firesteel")
            .f64_observable_gauge(format!("firesteel.{name}"))
            .with_unit(unit)
            .with_description(description)
            .with_callback(move |gauge| {
                for (value, labels) in latest.borrow().get(name).into_iter().flatten() {
                    gauge.observe(*value, labels);
                }
            })
            .build();
    }
    loop {
        let mut readings = Readings::new();
        let is_up = read(&store, &clusters, &targets, &mut readings).await.is_ok();
        readings.insert("database.up", vec![(is_up.into(), Vec::new())]);
        latest.send_replace(readings);
        tokio::time::sleep(REFRESH).await;
    }
}

async fn read(
    store: &Store,
    clusters: &Clusters,
    targets: &[Arc<Target>],
    readings: &mut Readings,
) -> store::Result<()> {
    let age = |time: Timestamp| model::now().duration_since(time).as_secs_f64().max(0.0);
    let mut set = |name, value: f64, labels: &[(&'static str, &str)]| {
        let labels = labels.iter().map(|(key, value)| KeyValue::new(*key, (*value).to_owned()));
        readings.entry(name).or_default().push((value, labels.collect()));
    };
    for status in store.target_statuses().await? {
        if status.queued_by_reason.is_empty()
            && !targets.iter().any(|target| target.name == status.name)
        {
            continue;
        }
        let target = ("target", status.name.as_str());
        // An idle queue still has a series, so that a graph shows zero and not nothing.
        let mut depths = status.queued_by_reason;
        depths.entry("Dispatching".to_owned()).or_default();
        for (reason, jobs) in &depths {
            set("queue.depth", *jobs as f64, &[target, ("reason", reason)]);
        }
        set("queue.age", status.oldest_queued_time.map_or(0.0, age), &[target]);
        set("jobs.live", status.usage.jobs as f64, &[target]);
        set("target.paused", status.hold.is_some().into(), &[target]);
    }
    for status in store.cluster_statuses().await? {
        let Some(cluster) = clusters.get(&status.name) else { continue };
        let labels = &[("cluster", status.name.as_str())];
        set("cluster.reachable", cluster.view.borrow().is_reachable().into(), labels);
        set("operator.backlog", status.backlog.into(), labels);
        set("jobs.not_picked_up", status.not_picked_up.into(), labels);
        status.sync_time.into_iter().for_each(|time| set("mirror.lag", age(time), labels));
    }
    store.last_sweep_time().await?.into_iter().for_each(|time| set("sweep.age", age(time), &[]));
    Ok(())
}
