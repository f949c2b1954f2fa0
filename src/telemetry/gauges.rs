//! Metrics that are read, not counted. Most describe the whole installation, so every replica agrees on them.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use opentelemetry::{KeyValue, global};
use tokio::sync::watch;

use crate::{
    cluster::Clusters,
    model::{self, Problem, Settings, SettingsWatch},
    store::{self, Store},
};

const REFRESH: Duration = Duration::from_secs(5);

/// Each with its name, unit and description.
const GAUGES: [(&str, &str, &str); 18] = [
    (
        "config.refused",
        "",
        "Whether this replica has refused its configuration file, and runs on the last good one",
    ),
    ("database.up", "", "Whether this replica reaches the database, and can write to it"),
    (
        "database.behind",
        "",
        "Whether the database has been restored or copied, and waits for an admin",
    ),
    ("queue.depth", "", "Queued jobs, by what they wait for"),
    ("queue.age", "s", "How long the oldest queued job has waited"),
    ("jobs.live", "", "Jobs that have left the queue and not ended"),
    ("pods.cores", "", "The cores that running pods request"),
    ("pods.memory", "By", "The memory that running pods request"),
    ("jobs.set_aside", "", "Jobs that cannot be written or cleaned up just now"),
    ("target.paused", "", "Whether the target is paused"),
    ("cluster.reachable", "", "Whether this replica reaches the cluster"),
    (
        "cluster.changed",
        "",
        "Whether this replica's credentials lead to another cluster than before",
    ),
    (
        "mirror.lag",
        "s",
        "Time since the watches were last proved current, which they are every 30 s",
    ),
    ("operator.backlog", "", "Resources that have no status yet"),
    ("jobs.not_picked_up", "", "Resources that have had no status for two minutes"),
    ("sweep.age", "s", "Time since the sweeper's last pass"),
    (
        "schedule.delay",
        "s",
        "How long ago the oldest time was that a schedule has yet to deal with",
    ),
    (
        "channel.lag",
        "s",
        "The age of the oldest event that a notification channel has not got past",
    ),
];

type Readings = HashMap<&'static str, Vec<(f64, Vec<KeyValue>)>>;

pub struct Gauges {
    store: Store,
    clusters: Clusters,
    settings: SettingsWatch,
    config_problem: watch::Receiver<Option<Problem>>,
    latest: watch::Sender<Readings>,
}

impl Gauges {
    pub fn register(
        store: Store,
        clusters: Clusters,
        settings: SettingsWatch,
        config_problem: watch::Receiver<Option<Problem>>,
    ) -> Self {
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
        Self { store, clusters, settings, config_problem, latest }
    }

    pub async fn keep_fresh(&self) -> store::Result<()> {
        loop {
            let (settings, mut readings) = (self.settings.current(), Readings::new());
            let result = read(&self.store, &self.clusters, &settings, &mut readings).await;
            readings.insert("database.up", vec![(result.is_ok().into(), Vec::new())]);
            readings.insert(
                "config.refused",
                vec![(self.config_problem.borrow().is_some().into(), Vec::new())],
            );
            self.latest.send_replace(readings);
            result?;
            tokio::time::sleep(REFRESH).await;
        }
    }
}

async fn read(
    store: &Store,
    clusters: &Clusters,
    settings: &Settings,
    readings: &mut Readings,
) -> store::Result<()> {
    let age = |time: Timestamp| model::now().duration_since(time).as_secs_f64().max(0.0);
    let mut set = |name, value: f64, labels: &[(&'static str, &str)]| {
        let labels = labels.iter().map(|(key, value)| KeyValue::new(*key, (*value).to_owned()));
        readings.entry(name).or_default().push((value, labels.collect()));
    };
    store.check_writable().await?;
    set("jobs.set_aside", store.set_aside_count().await?.into(), &[]);
    let held = store.held_now().await?;
    for status in store.target_statuses().await? {
        if !status.has_jobs() && !settings.targets.contains_key(&status.name) {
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
        let size = held.get(&status.name).copied().unwrap_or_default();
        set("pods.cores", size.cores(), &[target]);
        set("pods.memory", size.memory_bytes as f64, &[target]);
        set("target.paused", status.hold.is_some().into(), &[target]);
    }
    let behind = store.marks_behind().await?;
    for status in store.cluster_statuses().await? {
        let Some(cluster) = clusters.get(&status.name) else { continue };
        let labels = &[("cluster", status.name.as_str())];
        set("cluster.reachable", cluster.is_reachable().into(), labels);
        set("cluster.changed", cluster.is_replaced().into(), labels);
        set(
            "database.behind",
            behind.iter().any(|each| each.cluster == status.name).into(),
            labels,
        );
        set("operator.backlog", status.backlog.into(), labels);
        set("jobs.not_picked_up", status.not_picked_up.into(), labels);
        status.sync_time.into_iter().for_each(|time| set("mirror.lag", age(time), labels));
    }
    set("schedule.delay", store.oldest_due_time().await?.map_or(0.0, age), &[]);
    for channel in store.channel_statuses(&settings.channel_names()).await? {
        set("channel.lag", channel.behind_since.map_or(0.0, age), &[("channel", &channel.name)]);
    }
    store.last_sweep_time().await?.into_iter().for_each(|time| set("sweep.age", age(time), &[]));
    Ok(())
}
