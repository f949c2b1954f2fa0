//! Callers that keep the one API server full would outrun the sweeper, and its backlog could then
//! not be listed between two of the harness's compactions.

use std::time::Duration;

use tokio::time::sleep;

use crate::{callers::Callers, support::*};

const LONGEST: i64 = 1000;
/// This holds on a release's tables too.
const UNSWEPT: &str = "select count(*) from jobs where due_for is not null and due_time <= now() and end_time is not null";

/// Slows the callers whenever the sweeper is too far behind. It never returns.
pub async fn keep_short(world: &World, callers: &Callers) {
    loop {
        // This fails during a fault of Postgres.
        if let Ok(count) = sqlx::query_scalar::<_, i64>(UNSWEPT).fetch_one(&world.database).await {
            callers.is_slowed.set(count > LONGEST);
        }
        sleep(Duration::from_secs(2)).await;
    }
}

/// Waits until nothing is `left`, for as long as it keeps getting less.
pub async fn wait_until_gone(left: impl AsyncFn() -> i64) {
    let mut last = left().await;
    while last > 0 {
        last = until(&left, |now| *now < last).await;
    }
}
