//! Measures Firesteel against its floor in one run, and prints the ratios. `docs/performance.md`
//! has the method.
//!
//! `cargo bench` runs every part but `churn`, `soak` and `release`; `cargo bench -- submit history` runs those named.

#[path = "../../tests/support/mod.rs"]
mod support;

mod churn;
mod console;
mod diagnosis;
mod dispatch;
mod flood;
mod history;
mod measure;
mod mirror;
mod release;
mod render;
mod reports;
mod rig;
mod scale;
mod schedules;
mod soak;
mod submit;
mod upload;

const PARTS: [&str; 19] = [
    "submit",
    "batch",
    "single",
    "idle",
    "drain",
    "queue",
    "mirror",
    "footprint",
    "history",
    "render",
    "flood",
    "diagnosis",
    "upload",
    "schedules",
    "reports",
    "rerun",
    "json",
    "feed",
    "balance",
];

const POSTGRES_SETTINGS: [&str; 2] = ["shared_buffers=1GB", "max_wal_size=8GB"];
/// With the usual hour, the API server would still be filling with Events when the soak ends.
const API_SERVER_FLAGS: [&str; 1] = ["--event-ttl=3m"];

#[tokio::main]
async fn main() {
    let mut parts = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    if let [command, address, floods] = parts.as_slice()
        && command == flood::CALLERS_COMMAND
    {
        return flood::be_greedy(address, floods).await;
    }
    if parts.is_empty() {
        parts = PARTS.map(str::to_owned).into();
    }
    let crds = if support::upstream("crds").is_some() { "operators' own" } else { "local stack's" };
    println!("With the {crds} CRDs.\n\n| What | Measured | Floor | Ratio |\n|---|---|---|---|");
    for part in parts {
        // Each part has servers of its own, so that none pays for what another has left.
        let servers = support::Servers::start(&POSTGRES_SETTINGS, &API_SERVER_FLAGS).await;
        match part.as_str() {
            "submit" => submit::throughput(&servers, "SubmitJob, 64 callers", 64, 1).await,
            "batch" => submit::throughput(&servers, "BatchSubmitJobs, 4 callers", 4, 500).await,
            "single" => submit::one_caller(&servers).await,
            "idle" => dispatch::idle_service(&servers).await,
            "drain" => dispatch::drain(&servers).await,
            "queue" => dispatch::long_queue(&servers).await,
            "mirror" => mirror::latency(&servers).await,
            "footprint" => mirror::footprint(&servers).await,
            "history" => history::run(&servers).await,
            "render" => render::run(&servers).await,
            "flood" => flood::run(&servers).await,
            "diagnosis" => diagnosis::run(&servers).await,
            "upload" => upload::run(&servers).await,
            "schedules" => schedules::run(&servers).await,
            "reports" => reports::run(&servers).await,
            "rerun" => submit::bulk_rerun(&servers).await,
            "json" => submit::as_json(&servers).await,
            "feed" => scale::feed(&servers).await,
            "balance" => scale::balance(&servers).await,
            "churn" => churn::run(&servers).await,
            "release" => release::run(&servers).await,
            "soak" => soak::run(&servers).await,
            _ => panic!(
                "there is no part {part}; use churn, soak, release or one of {}",
                PARTS.join(", ")
            ),
        }
    }
}
