//! Removes from object stores the saved logs that have been replaced, or whose records have expired.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;

use super::files::is_original_database;
use crate::{
    store::LogObject,
    worker::{Context, Result},
};

/// As many as S3 removes in one call.
const BATCH: usize = 1000;
const POLL: Duration = Duration::from_secs(2);

pub async fn run(context: Arc<Context>) -> Result<()> {
    loop {
        if pass(&context).await? < BATCH {
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Gives how many it has removed.
async fn pass(context: &Context) -> Result<usize> {
    let due = context.store.take_log_objects_due(BATCH).await?;
    if due.is_empty() || !is_original_database(context).await {
        return Ok(0);
    }
    let mut by_storage = BTreeMap::<_, Vec<_>>::new();
    for LogObject { id, storage } in &due {
        by_storage.entry(storage).or_default().push(*id);
    }
    let removals = by_storage.iter().map(|(url, ids)| context.store.remove_log_objects(url, ids));
    for removed in join_all(removals).await {
        removed?;
    }
    Ok(due.len())
}
