//! Follows one watch, and records every status that it brings, once and in order.
//!
//! The watch's position is stored with the events, so a new leader goes on from exactly there.

mod record;
mod recover;
mod set_aside;

use std::time::Duration;

use futures::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};

use super::{Error, Result, lease::Leadership, marks::confirm_cluster, read_ahead::read_ahead};
use crate::{
    cluster::{self, Object, WatchEvent},
    model::{self, Collection, text},
    store::Checkpoint,
};

/// How many changes that are waiting go into one commit.
const BATCH: usize = 256;
/// How long a resource without a status may wait for company. It seldom tells anything new, because the
/// answer to its create is recorded too, and a commit for each would halve the speed of a burst.
const GATHERING_TIME: Duration = Duration::from_millis(250);

/// One state of one resource.
#[derive(Debug)]
struct Sighting {
    object: Object,
    /// States before this one could not be recovered.
    follows_break: bool,
    /// The resource has been confirmed to exist no more.
    is_gone: bool,
}

impl From<Object> for Sighting {
    fn from(object: Object) -> Self {
        Self { object, follows_break: false, is_gone: false }
    }
}

#[derive(Clone)]
pub struct Mirror {
    pub leadership: Leadership,
    pub collection: Collection,
}

pub async fn run(mirror: Mirror) -> Result<()> {
    loop {
        if let Err(error) = mirror.cycle().await {
            // The cluster's status shows it until the next watch has opened.
            let failed =
                Checkpoint { error: Some(text::with_root_cause(&error)), ..mirror.at(None) };
            _ = mirror.record(Vec::new(), failed).await;
            return Err(error);
        }
    }
}

impl Mirror {
    /// Watches from the stored position until the server ends the watch, or lists if it is lost.
    async fn cycle(&self) -> Result<()> {
        let Leadership { context, cluster, .. } = &self.leadership;
        let started = model::now();
        // A position means nothing in another cluster, and must not be moved there.
        confirm_cluster(&context.store, cluster).await?;
        let position = context.store.watch_position(&self.collection).await?;
        // After a restore of etcd a position lies in the future, where a watch just stays silent.
        let current = cluster.current_version(&self.collection).await?;
        let Some(position) = position.filter(|position| *position <= current) else {
            return self.reconcile().await;
        };
        let opened = Instant::now();
        match self.follow(position).await {
            Err(Error::Cluster(error)) if error.is_lost_position() => self.reconcile().await,
            Ok(()) if cluster::ended_by_timeout(opened) => {
                self.record(Vec::new(), Checkpoint { sync_time: Some(started), ..self.at(None) })
                    .await
            }
            Ok(()) => {
                tokio::time::sleep(Duration::from_millis(200)).await;
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    async fn follow(&self, position: u64) -> Result<()> {
        let Leadership { context, cluster, .. } = &self.leadership;
        let watch = cluster.watch(&self.collection, context.installation, position).await?;
        self.record(Vec::new(), self.at(None)).await?;
        read_ahead(watch, BATCH, |batches| self.record_batches(batches.fuse(), position)).await
    }

    async fn record_batches(
        &self,
        mut batches: impl Stream<Item = Batch> + Unpin,
        mut position: u64,
    ) -> Result<()> {
        let mut next_look = Instant::now();
        loop {
            if Instant::now() >= next_look {
                self.take_back_due().await?;
                next_look = Instant::now() + set_aside::INTERVAL;
            }
            let Ok(first) = timeout_at(next_look, batches.next()).await else { continue };
            let Some(first) = first else { break };
            let batch = gather_after(first, &mut batches).await;
            let (mut changes, mut failure) = (Vec::new(), None);
            for event in batch {
                match event {
                    Ok(WatchEvent::Bookmark(version)) => position = version,
                    Ok(WatchEvent::Changed(object)) => changes.push((object, false)),
                    Ok(WatchEvent::Left(object)) => changes.push((object, true)),
                    Err(error) => failure = Some(error),
                }
            }
            position =
                changes.iter().map(|(object, _)| object.metadata.version).fold(position, u64::max);
            self.record(self.sightings(changes).await?, self.at(Some(position))).await?;
            failure.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    fn at(&self, position: Option<u64>) -> Checkpoint<'_> {
        Checkpoint::at(&self.collection, position)
    }
}

type Batch = Vec<cluster::Result<WatchEvent>>;

/// Returns as soon as there is a status, a deletion or an error to record.
async fn gather_after(
    mut batch: Batch,
    batches: &mut (impl Stream<Item = Batch> + Unpin),
) -> Batch {
    let can_wait = |event: &_| matches!(event, Ok(WatchEvent::Changed(Object { status, .. })) if status.is_null());

    let deadline = Instant::now() + GATHERING_TIME;
    while batch.len() < BATCH
        && batch.iter().all(can_wait)
        && let Ok(Some(more)) = timeout_at(deadline, batches.next()).await
    {
        batch.extend(more);
    }
    batch
}
