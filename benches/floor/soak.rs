//! Half an hour of jobs that come, end and are swept. Every column must level off.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};

use crate::{
    measure::{millis, quantile, time, with_steal},
    rig::{self, Rig},
    submit::{BARE_TABLES, BARE_WRITE},
    support::*,
};

/// At twice this, the API server alone takes a core, and the figures are those of its queue.
const JOBS_PER_SECOND: u32 = 10;
const PERIOD: Duration = Duration::from_mins(3);
const PERIODS: u32 = 10;
const JOBS_PER_PERIOD: u32 = JOBS_PER_SECOND * PERIOD.as_secs() as u32;

/// One job's times, each with a floor in which the service has no part.
struct Life {
    submit: Duration,
    bare_write: Duration,
    whole: Duration,
    status_write: Duration,
}

pub async fn run(servers: &Servers) {
    let terms = json!({"resource_ttl": "5s", "record_ttl": "20s"});
    let config = json!({"event_retention": "30s", "targets": {"etl": terms}});
    let rig = Rig::start(World::on(servers).await, config).await;
    let bare = World::on(servers).await;
    bare.execute(BARE_TABLES).await;
    println!(
        "\n| Minute | Memory | Tables | Job rows | Submit | p99 | A bare write | Whole life | A status write | Steal |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    let before = costs(servers, &rig).await;
    for period in 1..=PERIODS {
        let start = tokio::time::Instant::now();
        let lives = stream::iter(0..JOBS_PER_PERIOD)
            .then(|n| {
                tokio::time::sleep_until(start + n * Duration::from_secs(1) / JOBS_PER_SECOND)
            })
            .map(|()| live(&rig, &bare));
        let (lives, steal) = with_steal(lives.buffer_unordered(1000).collect::<Vec<_>>()).await;
        let at = |share, time: fn(&Life) -> _| quantile(lives.iter().map(time).map(millis), share);
        println!(
            "| {} | {:.0} MB | {} MB | {} | {:.1} ms | {:.1} ms | {:.1} ms | {:.0} ms | {:.1} ms | {:.1}% |",
            period * PERIOD.as_secs() as u32 / 60,
            rig.replica.memory(),
            rig.world.number("select pg_database_size(current_database()) / 1e6").await,
            rig.world.number("select count(*) from jobs").await,
            at(0.5, |life| life.submit),
            at(0.99, |life| life.submit),
            at(0.5, |life| life.bare_write),
            at(0.5, |life| life.whole),
            at(0.5, |life| life.status_write),
            100.0 * steal,
        );
    }
    let after = costs(servers, &rig).await;
    let [service, postgres, log] =
        std::array::from_fn(|n| (after[n] - before[n]) / f64::from(PERIODS * JOBS_PER_PERIOD));
    println!(
        "\nFor each job: {service:.1} ms of the service's processor time, {postgres:.1} ms of \
         Postgres's, and {log:.0} KB of its log."
    );
}

/// The service's and Postgres's processor time so far, in ms, and the write-ahead log, in KB.
async fn costs(servers: &Servers, rig: &Rig) -> [f64; 3] {
    let [service, postgres] = [&rig.replica.process, servers.postgres.process().unwrap()]
        .map(|process| millis(usage::processor_time(process.id())));
    let log = rig.world.number("select (pg_current_wal_lsn() - '0/0') / 1e3").await;
    [service, postgres, log as f64]
}

async fn live(rig: &Rig, bare: &World) -> Life {
    let bare_write = time(bare.execute(BARE_WRITE)).await;
    let started = Instant::now();
    let job = rig::submit(rig).await;
    let submit = started.elapsed();
    let mut events = rig.events_of(Some(&job)).await;
    events.next("Created").await;
    let write = async |state| {
        rig.world.admin.set_status(&path_of(&job), &kubeflow_status(state)).await.unwrap()
    };
    write("SUBMITTED").await;
    let status_write = time(write("RUNNING")).await;
    write("COMPLETED").await;
    events.next("COMPLETED").await;
    Life { submit, bare_write, whole: started.elapsed(), status_write }
}
