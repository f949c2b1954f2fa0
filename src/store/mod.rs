//! All SQL, and all calls to object stores. Rules live in the model: a job is read, changed there, and written back if no other
//! write came between. Rows travel as JSON, so one serde definition serves both directions.

mod audit;
mod backfills;
mod buckets;
mod bulk;
mod changes;
mod channels;
mod chunks;
mod clusters;
mod commit;
mod error;
mod events;
mod files;
mod filter;
mod holds;
mod hosts;
mod intake;
mod jobs;
mod leases;
mod list;
mod logs;
mod marks;
mod migrate;
mod pool;
mod queue;
mod relay;
mod replicas;
mod row;
mod schedules;
mod sessions;
mod set_aside;
mod signals;
mod summary;
mod sweep;
mod templates;
#[cfg(all(test, feature = "dev"))]
mod tests;
mod turns;
mod usage;

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicI64, Ordering},
};

use serde::de::DeserializeOwned;
use sqlx::{Row, postgres::PgRow, types::Json};
use tokio::sync::{Semaphore, SemaphorePermit};

pub use buckets::check_storage_url;
pub use changes::{Checkpoint, Guards, QueueRevisions};
pub use channels::{ChannelStatus, NewsItem};
pub use chunks::{CHUNK_BYTES, PIECE_BYTES};
pub use clusters::ClusterStatus;
pub use error::{Error, Result};
pub use events::Publication;
pub use intake::{Intake, NewJob};
pub use jobs::Named;
pub use leases::{LEASE, Lease};
pub use logs::LogObject;
pub use marks::Behind;
pub use migrate::MigrateError;
pub use pool::Route;
pub use queue::{QueueState, TargetStatus};
pub use schedules::{DueSchedule, StoredSchedule};
pub use set_aside::Statuses;
pub use signals::{Signal, Signals};
pub use sweep::Stray;
pub use templates::TemplateHead;

use crate::model::Change;
use pool::{Fetched, Pool, Query};

/// A list ends once it has come to this size, however many items were asked for.
pub const PAGE_BYTES: usize = 4 << 20;

/// The start of a list.
pub struct Page<T> {
    pub items: Vec<T>,
    /// Their size, as JSON.
    pub bytes: usize,
    /// It ends early for its size, and more items follow.
    pub is_cut: bool,
}

impl<T> Page<T> {
    pub fn with_items<U>(&self, items: Vec<U>) -> Page<U> {
        Page { items, bytes: self.bytes, is_cut: self.is_cut }
    }
}

#[derive(Clone)]
pub struct Store {
    pool: Arc<Pool>,
    buckets: Arc<buckets::Buckets>,
    /// A thousand streams may want the table at once, and must leave connections to the rest.
    stream_turns: Arc<Semaphore>,
    signals: Arc<Signals>,
    observer: Arc<dyn Fn(&Change) + Send + Sync>,
    /// What [`check_writable`](Self::check_writable) last found.
    is_outdated: Arc<AtomicBool>,
    /// The highest that [`feed_head`](Self::feed_head) has given.
    highest_head: Arc<AtomicI64>,
}

impl Store {
    pub async fn connect(url: &str, route: Route) -> Result<Self> {
        Ok(Self {
            pool: Pool::open(url, route).await?.into(),
            buckets: Arc::default(),
            stream_turns: Semaphore::new(pool::CONNECTIONS / 3).into(),
            signals: Signals::new().into(),
            observer: Arc::new(|_| {}),
            is_outdated: Arc::default(),
            highest_head: Arc::default(),
        })
    }

    /// Shows `observer` every change that this replica has committed.
    pub fn observed_by(self, observer: impl Fn(&Change) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    /// To be held while a stream catches up from the table.
    pub async fn stream_turn(&self) -> SemaphorePermit<'_> {
        self.stream_turns.acquire().await.expect("it is never closed")
    }

    /// The id that marks this database's resources in a cluster.
    pub async fn installation(&self) -> Result<uuid::Uuid> {
        self.one(sqlx::query("select to_json(uid) from installation")).await
    }

    async fn run(&self, query: Query<'_>) -> Result<Vec<PgRow>> {
        Ok(self.run_within(query, usize::MAX).await?.rows)
    }

    async fn run_within(&self, query: Query<'_>, most_bytes: usize) -> Result<Fetched> {
        if self.is_outdated.load(Ordering::Relaxed) {
            return Err(Error::Outdated);
        }
        self.pool.run_within(query, most_bytes).await
    }

    async fn page<T: DeserializeOwned>(
        &self,
        query: Query<'_>,
        most_bytes: usize,
    ) -> Result<Page<T>> {
        let Fetched { rows, bytes, is_cut } = self.run_within(query, most_bytes).await?;
        Ok(Page { items: rows.iter().map(from_json).collect::<Result<_>>()?, bytes, is_cut })
    }

    /// Runs a query whose one column is JSON.
    async fn all<T: DeserializeOwned>(&self, query: Query<'_>) -> Result<Vec<T>> {
        self.run(query).await?.iter().map(from_json).collect()
    }

    async fn first<T: DeserializeOwned>(&self, query: Query<'_>) -> Result<Option<T>> {
        Ok(self.all(query).await?.into_iter().next())
    }

    async fn one<T: DeserializeOwned>(&self, query: Query<'_>) -> Result<T> {
        self.first(query).await?.ok_or_else(|| Error::internal("a row is missing"))
    }
}

fn from_json<T: DeserializeOwned>(row: &PgRow) -> Result<T> {
    Ok(row.try_get::<Json<T>, _>(0)?.0)
}

fn timestamp(time: jiff::Timestamp) -> jiff_sqlx::Timestamp {
    time.into()
}
