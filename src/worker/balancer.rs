//! Names an heir for each lease that should move. Its holder finds that out when it next renews it.

use std::{sync::Arc, time::Duration};

use super::{Context, Result};
use crate::model::balance;

const INTERVAL: Duration = Duration::from_secs(2);

pub async fn run(context: Arc<Context>) -> Result<()> {
    let store = &context.store;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let replicas = store.live_replicas().await?;
        // Only the first by name plans, since two plans would move twice as much as is needed.
        if replicas.len() < 2 || replicas.keys().next() != Some(&context.replica) {
            continue;
        }
        let leaders = store.leaders().await?;
        let heirs = balance::heirs(&replicas, &leaders);
        if !heirs.is_empty() {
            store.name_heirs(&heirs).await?;
        }
    }
}
