//! From the queue to the cluster, against creating resources directly.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};

use crate::{
    measure::{compare_times, medians, report, time},
    rig::{self, Events, Rig},
    support::*,
};

const QUEUED: usize = 5000;
/// As many as the dispatcher has under way on average, between 16 and 48.
const CONCURRENCY: usize = 32;

pub async fn drain(servers: &Servers) {
    let round = async || {
        let rig = Rig::on(servers).await;
        rig.pause().await;
        rig.enqueue(QUEUED).await;
        // The API server slows as it fills, so half of the floor comes before and half after.
        let manifest = rig.bare_manifest().await;
        let half = || {
            time(
                stream::iter(0..QUEUED / 2)
                    .for_each_concurrent(CONCURRENCY, |_| rig.create_directly(&manifest)),
            )
        };
        let drain = async {
            rig.resume().await;
            rig.wait_for_resources(QUEUED).await;
        };
        let (before, ours, after) = (half().await, time(drain).await, half().await);
        assert_eq!(rig.world.resources().await.len(), 2 * QUEUED);
        [ours, before + after].map(|time| QUEUED as f64 / time.as_secs_f64())
    };
    report("Draining 5,000 queued jobs", "/s", medians(round).await);
}

/// Both sides end when a watch shows the resource.
pub async fn idle_service(servers: &Servers) {
    let rig = Rig::on(servers).await;
    let (manifest, World { admin, .. }) = (rig.bare_manifest().await, &rig.world);
    let version = version_of(&admin.get(&rig.world.collection()).await.unwrap()).to_string();
    let watch = admin.watch(&rig.world.collection(), &version).await.unwrap();
    let watch = tokio::sync::Mutex::new(Box::pin(watch));
    let until_seen = async |is_direct| {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let call = async {
            match is_direct {
                true => rig.create_directly(&manifest).await,
                false => drop(rig::submit(&rig).await),
            }
        };
        let seen = time(async { watch.lock().await.try_next().await.unwrap() });
        tokio::join!(seen, call).0
    };
    let (ours, floor) = (async || until_seen(false).await, async || until_seen(true).await);
    compare_times("Submit to resource, idle service", 100, ours, floor).await;
}

/// Times how long a freed slot stays empty.
pub async fn long_queue(servers: &Servers) {
    let queue_of = async |length| {
        let one_at_a_time = json!({"targets": {"etl": {"limits": {"jobs": 1}}}});
        let rig = Rig::start(World::on(servers).await, one_at_a_time).await;
        rig.pause().await;
        rig.enqueue(length).await;
        let mut events = rig.events_of(None).await;
        rig.resume().await;
        let running = events.next("Created").await.job_id;
        (rig, events, running)
    };
    let take_next = async |(rig, events, running): &mut (Rig, Events, String)| {
        let path = path_of(&rig.client.get(running).await.unwrap());
        rig.world.admin.set_status(&path, &kubeflow_status("COMPLETED")).await.unwrap();
        time(async { *running = events.next("Created").await.job_id }).await
    };
    let (mut long, mut short) = (queue_of(100_000).await, queue_of(1000).await);
    let what = "A job's end to the next one's resource, 100,000 queued against 1,000";
    compare_times(
        what,
        60,
        async || take_next(&mut long).await,
        async || take_next(&mut short).await,
    )
    .await;
}
