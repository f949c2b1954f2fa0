//! All SQL. Rules live in the model: a job is read, changed there, and written back if no other
//! write came between. Rows travel as JSON, so one serde definition serves both directions.

mod changes;
mod clusters;
mod events;
mod intake;
mod jobs;
mod list;
mod logs;
mod migrate;
mod pool;
mod queue;
mod signals;
mod sweep;
mod templates;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use sqlx::{
    Postgres, Row,
    postgres::{PgArguments, PgRow},
    types::Json,
};
use tokio::sync::{Semaphore, SemaphorePermit};

pub use changes::{Checkpoint, Claim, Guards};
pub use clusters::{ClusterStatus, LEASE, Lease};
pub use events::Publication;
pub use intake::{Intake, NewJob};
pub use list::JobFilter;
pub use queue::{Pausable, QueueState, TargetStatus};
pub use signals::{Signal, Signals};
pub use sweep::Stray;

use crate::model::Change;
use pool::Pool;

type Query<'q> = sqlx::query::Query<'q, Postgres, PgArguments>;
pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A write may or may not have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("more jobs wait to be stored than the database can take")]
    Overloaded,
    /// Another write came first. Read again, and retry.
    #[error("another write came first")]
    Conflict,
    #[error("another replica has taken the lease")]
    Fenced,
    #[error("the database refused a statement: {0}")]
    Internal(String),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let Some(refusal) = error.as_database_error() else {
            return match error {
                sqlx::Error::ColumnDecode { .. } | sqlx::Error::Encode(_) => {
                    Self::Internal(error.to_string())
                }
                _ => Self::Unavailable(error.to_string()),
            };
        };
        // Only the message: a statement's detail can quote a whole row.
        let message = refusal.message().to_owned();
        let code = refusal.code().unwrap_or_default();
        match (code.as_ref(), code.get(..2)) {
            ("23505", _) | (_, Some("40")) => Self::Conflict,
            // Connections, logins, a missing database, resources, shutdowns; a standby.
            (_, Some("08" | "28" | "3D" | "53" | "55" | "57" | "58")) | ("25006", _) => {
                Self::Unavailable(message)
            }
            _ => Self::Internal(message),
        }
    }
}

#[derive(Clone)]
pub struct Store {
    pool: Arc<Pool>,
    /// A thousand streams may want the table at once, and must leave connections to the rest.
    stream_turns: Arc<Semaphore>,
    signals: Arc<Signals>,
    observer: Arc<dyn Fn(&Change) + Send + Sync>,
}

impl Store {
    pub async fn connect(url: &str) -> Result<Self> {
        Ok(Self {
            pool: Pool::open(url).await?.into(),
            stream_turns: Semaphore::new(pool::CONNECTIONS / 3).into(),
            signals: Signals::new().into(),
            observer: Arc::new(|_| {}),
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

    /// The id that marks this database's resources in a cluster. Also a cheap proof of life.
    pub async fn installation(&self) -> Result<uuid::Uuid> {
        self.one(sqlx::query("select to_json(id) from installation")).await
    }

    async fn run(&self, query: Query<'_>) -> Result<Vec<PgRow>> {
        self.pool.run(query).await
    }

    /// Runs a query whose one column is JSON.
    async fn all<T: DeserializeOwned>(&self, query: Query<'_>) -> Result<Vec<T>> {
        self.run(query).await?.iter().map(|row| Ok(row.try_get::<Json<T>, _>(0)?.0)).collect()
    }

    async fn first<T: DeserializeOwned>(&self, query: Query<'_>) -> Result<Option<T>> {
        Ok(self.all(query).await?.into_iter().next())
    }

    async fn one<T: DeserializeOwned>(&self, query: Query<'_>) -> Result<T> {
        self.first(query).await?.ok_or_else(|| Error::Internal("a row is missing".to_owned()))
    }
}

fn timestamp(time: jiff::Timestamp) -> jiff_sqlx::Timestamp {
    time.into()
}
