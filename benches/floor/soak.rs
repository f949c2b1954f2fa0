//! Half an hour of jobs that come, end and are swept. Every column must level off.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};

use crate::{
    measure::{millis, quantile, time},
    rig::{self, Rig},
    support::*,
};

const JOBS_PER_SECOND: u32 = 20;
const PERIOD: Duration = Duration::from_mins(3);
const PERIODS: u32 = 10;

pub async fn run(servers: &Servers) {
    let terms = json!({"resource_ttl": "5s", "record_ttl": "20s"});
    let config = json!({"event_retention": "30s", "targets": {"etl": terms}});
    let rig = Rig::start(World::on(servers).await, config).await;
    println!(
        "\n| Minute | Memory | Tables | Job rows | Submit, median | p99 | Whole life, median | A status write, median |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for period in 1..=PERIODS {
        let start = tokio::time::Instant::now();
        let lives = stream::iter(0..JOBS_PER_SECOND * PERIOD.as_secs() as u32)
            .then(|n| {
                tokio::time::sleep_until(start + n * Duration::from_secs(1) / JOBS_PER_SECOND)
            })
            .map(|()| live(&rig));
        let (submits, lives, writes): (Vec<_>, Vec<_>, Vec<_>) =
            lives.buffer_unordered(1000).collect().await;
        println!(
            "| {} | {:.0} MB | {} MB | {} | {:.1} ms | {:.1} ms | {:.0} ms | {:.1} ms |",
            period * PERIOD.as_secs() as u32 / 60,
            rig.replica.memory(),
            rig.world.number("select pg_database_size(current_database()) / 1e6").await,
            rig.world.number("select count(*) from jobs").await,
            quantile(submits.clone(), 0.5),
            quantile(submits, 0.99),
            quantile(lives, 0.5),
            quantile(writes, 0.5),
        );
    }
}

/// Gives the times to the job's acceptance and to its end. The third is the floor: that of a status
/// write, in which the service has no part.
async fn live(rig: &Rig) -> (f64, f64, f64) {
    let started = Instant::now();
    let job = rig::submit(rig).await;
    let accepted = started.elapsed();
    let mut events = rig.events_of(Some(&job)).await;
    events.next("Created").await;
    let write = async |state| {
        rig.world.admin.set_status(&path_of(&job), &kubeflow_status(state)).await.unwrap()
    };
    write("SUBMITTED").await;
    let floor = time(write("RUNNING")).await;
    write("COMPLETED").await;
    events.next("COMPLETED").await;
    (millis(accepted), millis(started.elapsed()), millis(floor))
}
