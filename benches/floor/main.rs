//! Measures Firesteel against its floor in one run, and prints the ratios. `docs/performance.md`
//! has the method.
//!
//! `cargo bench` runs every part but the soak; `cargo bench -- submit history` runs those named.

#[path = "../../tests/support/mod.rs"]
mod support;

mod dispatch;
mod history;
mod measure;
mod mirror;
mod render;
mod rig;
mod soak;
mod submit;

const PARTS: [&str; 7] =
    ["submit", "dispatch", "queue", "mirror", "footprint", "history", "render"];

#[tokio::main]
async fn main() {
    let mut parts = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    if parts.is_empty() {
        parts = PARTS.map(str::to_owned).into();
    }
    let crds = if support::upstream("crds").is_some() { "operators' own" } else { "local stack's" };
    println!("With the {crds} CRDs.\n\n| What | Measured | Floor | Ratio |\n|---|---|---|---|");
    for part in parts {
        // Each part has servers of its own, so that none pays for what another has left.
        let servers =
            support::Servers::start(&["shared_buffers=1GB", "max_wal_size=8GB"], &[]).await;
        match part.as_str() {
            "submit" => submit::run(&servers).await,
            "dispatch" => dispatch::run(&servers).await,
            "queue" => dispatch::long_queue(&servers).await,
            "mirror" => mirror::latency(&servers).await,
            "footprint" => mirror::footprint(&servers).await,
            "history" => history::run(&servers).await,
            "render" => render::run(&servers).await,
            "soak" => soak::run(&servers).await,
            _ => panic!("there is no part {part}; use soak or one of {}", PARTS.join(", ")),
        }
    }
}
