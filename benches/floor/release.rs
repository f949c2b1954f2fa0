//! This build against the binary of a release, in turns, on the same servers.

use crate::{
    measure::{quantile, report, time},
    rig::Rig,
    submit,
    support::*,
};

const ROUNDS: usize = 4;
const QUEUED: usize = 3000;

pub async fn run(servers: &Servers) {
    compare(servers, "SubmitJob, 64 callers", |rig| submit::jobs_per_second(rig, 64, 1)).await;
    compare(servers, "BatchSubmitJobs, 4 callers", |rig| submit::jobs_per_second(rig, 4, 500))
        .await;
    compare(servers, "Draining 3,000 queued jobs", drain).await;
}

async fn compare<F: Future<Output = f64>>(
    servers: &Servers,
    what: &str,
    rate_of: impl Fn(Rig) -> F,
) {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    // The servers slow as they fill, so each side goes first as often as the other.
    for is_ours in [true, false, false, true].into_iter().cycle().take(2 * ROUNDS) {
        match is_ours {
            true => ours.push(rate_of(Rig::on(servers).await).await),
            false => theirs.push(rate_of(Rig::of_release(servers).await).await),
        }
    }
    let mean = |rates: &[f64]| rates.iter().sum::<f64>() / rates.len() as f64;
    report(what, "/s", [mean(&ours), mean(&theirs)]);
    let range = |rates: Vec<f64>| {
        format!("{:.0} to {:.0} /s", quantile(rates.clone(), 0.0), quantile(rates, 1.0))
    };
    println!(
        "| The same, from the slowest round to the fastest | {} | {} | |",
        range(ours),
        range(theirs)
    );
}

async fn drain(rig: Rig) -> f64 {
    rig.pause().await;
    rig.enqueue(QUEUED).await;
    let drain = async {
        rig.resume().await;
        rig.wait_for_resources(QUEUED).await;
    };
    QUEUED as f64 / time(drain).await.as_secs_f64()
}
