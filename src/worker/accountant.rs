//! Moves the usage of what has ended into the daily sums, and removes sums, audit entries and sessions that are too old.

use std::{sync::Arc, time::Duration};

use super::{Context, Result};
use crate::model::{self, usage};

const BATCH: usize = 1000;
/// Reports take in what is not counted yet, so only the size of a commit depends on this.
const INTERVAL: Duration = Duration::from_secs(2);

pub async fn run(context: Arc<Context>) -> Result<()> {
    let store = &context.store;
    loop {
        let (settings, now) = (context.settings.current(), model::now());
        let counted = store.count_usage(&settings.usage_labels, BATCH).await?;
        let forgotten = store.forget_audit_entries(now - settings.audit_retention, BATCH).await?;
        if counted.max(forgotten) < BATCH {
            store.forget_usage(now - usage::RETENTION).await?;
            store.forget_bulk_reruns(now - settings.event_retention).await?;
            store.forget_sessions().await?;
            tokio::time::sleep(INTERVAL).await;
        }
    }
}
