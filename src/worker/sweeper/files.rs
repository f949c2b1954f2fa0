//! Removes the uploaded files that nothing names any more, and the contents that no file has.

use std::{sync::Arc, time::Duration};

use crate::{
    cluster::Cluster,
    model::{self, FileContent},
    store,
    worker::{Context, Error, Result, marks::Marker},
};

const BATCH: usize = 100;
const POLL: Duration = Duration::from_secs(2);
/// The longest that an expired file outlives the last thing which named it.
const LONGEST_WAIT: Duration = Duration::from_hours(1);

pub async fn run(context: Arc<Context>) -> Result<()> {
    loop {
        let ttl = context.settings.current().files.ttl;
        let next_look = model::now() + ttl.clamp(POLL, LONGEST_WAIT);
        let files = context.store.sweep_files(next_look, BATCH).await?;
        let contents = remove_contents(&context).await?;
        if files.max(contents) < BATCH {
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Gives how many it has removed. One storage that fails holds up no other's contents.
async fn remove_contents(context: &Context) -> Result<usize> {
    let store = &context.store;
    let due = store.contents_due(BATCH).await?;
    let has_objects = due.iter().any(|content| content.storage.is_some());
    let may_remove_objects = has_objects && is_original_database(context).await;
    let (mut removed, mut failed_storages, mut failure) = (0, Vec::new(), None);
    for content in &due {
        let must_wait = |url| !may_remove_objects || failed_storages.contains(&url);
        if content.storage.as_ref().is_some_and(must_wait) {
            store.requeue_content(content.id).await?;
            continue;
        }
        match remove(context, content).await {
            Ok(()) => removed += 1,
            Err(error) => {
                store.requeue_content(content.id).await?;
                failed_storages.extend(&content.storage);
                failure = Some(error);
            }
        }
    }
    failure.map_or(Ok(removed), |error| Err(error.into()))
}

async fn remove(context: &Context, content: &FileContent) -> store::Result<()> {
    context.store.remove_chunks(content).await?;
    context.store.forget_content(content.id).await
}

/// A copy of the database shares the original's object store, and must remove nothing from it. Any one
/// namespace's mark can tell.
pub(super) async fn is_original_database(context: &Context) -> bool {
    let settings = context.settings.current();
    let is_usable =
        |cluster: &&Arc<Cluster>| cluster.is_reachable() && cluster.view.borrow().is_settled;
    for cluster in context.clusters.all().iter().filter(is_usable) {
        for target in settings.targets_on(&cluster.name) {
            match Marker::new(context, cluster, &target.namespace).check().await {
                Ok(()) => return true,
                Err(Error::DatabaseBehind) => return false,
                Err(_) => {}
            }
        }
    }
    false
}
