//! Accepting jobs, against one durable write each.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use firesteel::dev::Postgres;
use futures::future::join_all;

use crate::{
    measure::{Turns, compare_times, medians, millis, quantile, report, time},
    rig::{self, Rig},
    support::*,
};

const ROUND: Duration = Duration::from_secs(4);

pub const BARE_TABLES: &str = "
    create table jobs (id bigserial primary key, body text);
    create table events (id bigserial primary key, job bigint, reason text)";
pub const BARE_WRITE: &str = "begin;
insert into jobs (body) values (repeat('x', 1024));
insert into events (job, reason) values (lastval(), 'Queued');
commit;";

/// Each of `callers` sends `batch` jobs at a time.
pub async fn throughput(servers: &Servers, what: &str, callers: usize, batch: usize) {
    let bare = World::on(servers).await;
    bare.execute(BARE_TABLES).await;
    let round = async || {
        [jobs_per_second(Rig::on(servers).await, callers, batch).await, pgbench(&bare).await]
    };
    report(what, "/s", medians(round).await);
}

/// One call reruns 10,000 jobs, while another caller submits one job after another.
pub async fn bulk_rerun(servers: &Servers) {
    let round = async || {
        let rig = Rig::on(servers).await;
        rig.pause().await;
        rig.enqueue(10_000).await;
        let of_state = |state| json!({"filter": {"states": [state]}});
        let cancel = time(rig.ask("BatchCancelJobs", of_state("JOB_STATE_QUEUED"))).await;
        rig.world.execute("vacuum analyze").await;
        let (taken, mut waits) = (Cell::new(None), Vec::new());
        let rerun = async {
            let call = async {
                assert_eq!(
                    rig.ask("BatchRerunJobs", of_state("JOB_STATE_CANCELLED")).await["jobs"],
                    "10000"
                )
            };
            taken.set(Some(time(call).await));
        };
        let other_caller = async {
            while taken.get().is_none() {
                waits.push(millis(time(rig::submit(&rig)).await));
            }
        };
        tokio::join!(rerun, other_caller);
        drop(rig);
        let rate = |taken: Duration| 10_000.0 / taken.as_secs_f64();
        let batches = jobs_per_second(Rig::on(servers).await, 4, 500).await;
        [
            rate(taken.get().unwrap()),
            rate(cancel),
            batches,
            quantile(waits, 1.0),
            millis(taken.get().unwrap()),
        ]
    };
    let [reruns, cancels, batches, longest_wait, whole_call] = medians(round).await;
    report("BatchRerunJobs of 10,000, against BatchSubmitJobs", "/s", [reruns, batches]);
    report("BatchCancelJobs of 10,000, against the same", "/s", [cancels, batches]);
    report(
        "Another caller's slowest SubmitJob meanwhile, against the rerun's time",
        "ms",
        [longest_wait, whole_call],
    );
}

/// Both sides have 64 callers.
pub async fn as_json(servers: &Servers) {
    let round = async || {
        [json_jobs_per_second(servers).await, jobs_per_second(Rig::on(servers).await, 64, 1).await]
    };
    report("SubmitJob as JSON over HTTP/1.1, against gRPC", "/s", medians(round).await);
}

pub async fn one_caller(servers: &Servers) {
    let rig = Rig::on(servers).await;
    rig.pause().await;
    let manifest = rig.bare_manifest().await;
    let submit = async || time(rig::submit(&rig)).await;
    let create = async || time(rig.create_directly(&manifest)).await;
    let runs = Turns { count: 10, calls: 50 };
    compare_times("SubmitJob, one caller, in turns of 50 calls", runs, submit, create).await;
    // Each call then runs in the wake of the other's.
    compare_times("SubmitJob, one caller, in turns of one call", 300, submit, create).await;
}

pub async fn jobs_per_second(rig: Rig, callers: usize, batch: usize) -> f64 {
    let send = async || match batch {
        1 => [rig::submit(&rig).await].len(),
        _ => rig::submit_batch(&rig, batch).await.len(),
    };
    rate_of(&rig, callers, send).await
}

async fn json_jobs_per_second(servers: &Servers) -> f64 {
    let rig = Rig::on(servers).await;
    let (client, url) =
        (reqwest::Client::builder().no_proxy().build().unwrap(), rig.replica.url_of("SubmitJob"));
    let send = async || {
        let request =
            client.post(&url).bearer_auth(rig::TOKEN).header("content-type", "application/json");
        let answer = request.body(rig::json_request().to_string()).send().await.unwrap();
        let answer: Value = serde_json::from_slice(&answer.bytes().await.unwrap()).unwrap();
        assert_eq!(answer["created"], true, "{answer}");
        1
    };
    rate_of(&rig, 64, send).await
}

/// `send` gives how many jobs were accepted.
async fn rate_of(rig: &Rig, callers: usize, send: impl AsyncFn() -> usize) -> f64 {
    rig.pause().await;
    let started = Instant::now();
    let caller = async |_| {
        let mut accepted = 0;
        while started.elapsed() < ROUND {
            accepted += send().await;
        }
        accepted
    };
    let accepted: usize = join_all((0..callers).map(caller)).await.into_iter().sum();
    let elapsed = started.elapsed();
    for table in ["jobs", "documents", "events"] {
        assert_eq!(
            rig.world.number(&format!("select count(*) from {table}")).await,
            accepted as i64
        );
    }
    accepted as f64 / elapsed.as_secs_f64()
}

async fn pgbench(bare: &World) -> f64 {
    let mut command = tokio::process::Command::new(Postgres::tool("pgbench").await.unwrap());
    command.args(["--no-vacuum", "--client=32", "--jobs=2", "--protocol=prepared"]);
    command.args([
        "--time",
        &ROUND.as_secs().to_string(),
        "--file",
        &bare.write("write.sql", BARE_WRITE),
    ]);
    let output =
        String::from_utf8(command.arg(&bare.database_url).output().await.unwrap().stdout).unwrap();
    output
        .split("tps = ")
        .nth(1)
        .and_then(|rest| rest.split(' ').next()?.parse().ok())
        .expect(&output)
}
