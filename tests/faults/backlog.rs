//! Callers that keep the one API server full would outrun the sweeper, and its backlog could then
//! not be listed between two of the harness's compactions.

use std::time::Duration;

use tokio::time::sleep;

use crate::{callers::Callers, support::*};

const MOST_RESOURCES: i64 = 1000;
const RESOURCES: &str =
    "select count(*) from attempts where uid is not null and delete_time is null";

/// Slows the callers whenever there are too many resources. It never returns.
pub async fn keep_short(world: &World, callers: &Callers) {
    loop {
        // This fails during a fault of Postgres, and on a release's tables.
        if let Ok(count) = sqlx::query_scalar::<_, i64>(RESOURCES).fetch_one(&world.database).await
        {
            callers.is_slowed.set(count > MOST_RESOURCES);
        }
        sleep(Duration::from_secs(2)).await;
    }
}

/// Fails if it stops getting shorter.
pub async fn wait_until_short(world: &World) {
    let mut left = world.number(RESOURCES).await;
    while left > MOST_RESOURCES {
        sleep(Duration::from_secs(2)).await;
        left = until(async || world.number(RESOURCES).await, |now| *now < left).await;
    }
}
