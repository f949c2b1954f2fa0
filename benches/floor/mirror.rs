//! Many live jobs: how soon their news arrives, and what they cost while they have none.

use std::{
    collections::HashMap,
    pin::pin,
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, future::join_all, stream};

use crate::{
    measure::{medians, millis, quantile, report},
    rig::{Events, Rig},
    support::*,
};

const STREAMS: usize = 1000;

async fn open_streams(rig: &Rig, jobs: &[Job]) -> Vec<Events> {
    let open = async |job| {
        let mut events = rig.events_of(Some(job)).await;
        events.next("Created").await;
        events
    };
    stream::iter(&jobs[..STREAMS]).map(open).buffered(16).collect().await
}

/// Each write is timed to both of its readers.
pub async fn latency(servers: &Servers) {
    let rig = Rig::on(servers).await;
    let jobs = rig.enqueue(STREAMS).await;
    let mut streams = open_streams(&rig, &jobs).await;
    let (admin, collection) = (&rig.world.admin, rig.world.collection());
    let mut states = ["RUNNING", "UNKNOWN"].into_iter().cycle();
    let round = async || {
        let (state, version) =
            (states.next().unwrap(), version_of(&admin.get(&collection).await.unwrap()));
        let bare = bare_arrivals(&rig.world, version);
        let start = tokio::time::Instant::now();
        let writes = jobs.iter().zip(&mut streams).zip(1..).map(async |((job, events), number)| {
            tokio::time::sleep_until(start + number * Duration::from_millis(10)).await;
            let (path, status, written) = (path_of(job), kubeflow_status(state), Instant::now());
            let arrival = async {
                events.next(state).await;
                Instant::now()
            };
            (name_of(job), written, tokio::join!(admin.set_status(&path, &status), arrival).1)
        });
        let (writes, bare) = tokio::join!(join_all(writes), bare);
        let ours = writes.iter().map(|(_, written, arrived)| millis(*arrived - *written));
        let floor = writes.iter().map(|(name, written, _)| millis(bare[*name] - *written));
        let both = |share| [quantile(ours.clone(), share), quantile(floor.clone(), share)];
        let ([a, b], [c, d]) = (both(0.5), both(0.99));
        [a, b, c, d]
    };
    let [a, b, c, d] = medians(round).await;
    report("Status write to a client's event, median", "ms", [a, b]);
    report("Status write to a client's event, p99", "ms", [c, d]);
}

/// When a bare watch from `version` shows each resource's change.
async fn bare_arrivals(world: &World, mut version: u64) -> HashMap<String, Instant> {
    let mut arrivals = HashMap::new();
    // A busy API server drops a watch that it has fallen behind on, so this one resumes.
    loop {
        let watch = world.admin.watch(&world.collection(), &version.to_string()).await.unwrap();
        let mut watch = pin!(watch);
        while let Some(change) = watch.try_next().await.unwrap() {
            let name = change["object"]["metadata"]["name"].as_str().expect("a resource");
            arrivals.insert(name.to_owned(), Instant::now());
            if arrivals.len() == STREAMS {
                return arrivals;
            }
            version = version_of(&change["object"]);
        }
    }
}

pub async fn footprint(servers: &Servers) {
    const LIVE: usize = 10_000;
    let world = World::on(servers).await;
    let proxy = world.proxy_to(&servers.kubernetes).await;
    let rig = Rig::start(world, json!({})).await;
    let jobs = rig.enqueue(LIVE).await;
    rig.wait_for_resources(LIVE).await;
    let _streams = open_streams(&rig, &jobs).await;
    let kubelet = rig.world.kubelet().await;
    let start = async |job| {
        for role in ["driver", "executor-1", "executor-2"] {
            let pod = rig.world.pod_of_size(&kubelet, job, role, "1", "1Gi").await;
            pod.log.write("INFO SparkContext: Running Spark");
            pod.start().await;
        }
        rig.world.admin.set_status(&path_of(job), &kubeflow_status("RUNNING")).await.unwrap();
    };
    stream::iter(&jobs).for_each_concurrent(8, start).await;
    let is_published = "select (published_through = last_cursor())::int from clusters";
    let running = "select count(*) from jobs where state = 'RUNNING'";
    until(async || rig.world.number(running).await, |jobs| *jobs == LIVE as i64).await;
    until(async || rig.world.number(is_published).await, |is_done| *is_done == 1).await;

    let before = proxy.requests("").len();
    tokio::time::sleep(Duration::from_mins(1)).await;
    let requests = proxy.requests("").split_off(before);
    let of_a_job = requests.iter().filter(|request| request.contains("load-t")).count();
    println!(
        "| Memory (PSS), 10,000 live jobs with three pods each, and 1,000 streams | {:.0} MB | | |",
        rig.replica.memory()
    );
    println!(
        "| Kubernetes requests in a minute while they run | {}, of which {of_a_job} name a job | | |",
        requests.len()
    );
}
