//! The duties that need no cluster, and the removal of what has been kept long enough.

use std::sync::Arc;

use super::{BATCH, POLL, attempts};
use crate::{
    model::{self, Assignee, Change, Duty, Swept},
    store,
    worker::{Context, Result},
};

pub async fn run(context: Arc<Context>) -> Result<()> {
    loop {
        if !sweep(&context, &mut Swept::default()).await? {
            tokio::time::sleep(2 * POLL).await;
        }
    }
}

/// Tells whether it found anything to do.
pub(super) async fn sweep(context: &Context, swept: &mut Swept) -> store::Result<bool> {
    let store = &context.store;
    let jobs = store.jobs_due(Assignee::RecordSweeper, &[], BATCH).await?;
    let now = model::now();
    let mut changes = Vec::from_iter(jobs.into_iter().map(|job| Change::of(job, now)));
    for change in &mut changes {
        match change.job.duty_due(now) {
            Some(Duty::BeginAttempt) => attempts::begin_next(context, change).await?,
            Some(Duty::ExpireRecord) => change.expire(),
            Some(Duty::TimeOutInQueue) => change.enforce_deadlines(),
            // The stored list was outdated, and the next write mends it.
            Some(Duty::RetryCreate | Duty::InCluster(_)) | None => change.postpone(POLL),
        }
    }
    let done = store.commit_each(changes).await?;
    swept.records += done.iter().filter(|change| change.is_expiry()).count() as i32;
    let warnings = store.jobs_to_warn_of(BATCH).await?.into_iter().map(|job| {
        let mut change = Change::rewrite(job);
        change.warn();
        change
    });
    let warned = store.commit_each(warnings.collect()).await?.len();

    let settings = context.settings.current();
    let forgotten = store.forget_stubs(now - settings.event_retention, BATCH).await?;
    store.forget_announcements(&settings.channel_names()).await?;
    store.take_back_unmirrored().await?;
    let unsigned = store.jobs_without_signature(BATCH).await?.into_iter().map(Change::rewrite);
    let signed = store.commit_each(unsigned.collect()).await?.len();
    Ok(done.iter().any(|change| !change.is_empty()) || [warned, forgotten, signed].contains(&BATCH))
}
