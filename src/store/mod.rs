//! All SQL. Rules live in the model: a job is read, changed there, and written back if no other
//! write came between. Rows travel as JSON, so one serde definition serves both directions.

mod changes;
mod clusters;
mod events;
mod intake;
mod jobs;
mod logs;
mod migrate;
mod queue;
mod signals;
mod sweep;
mod templates;

use std::{sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use sqlx::{
    ConnectOptions, Connection, PgPool, Postgres, Row,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow},
    types::Json,
};

pub use changes::{Checkpoint, Claim, Guards};
pub use clusters::{ClusterStatus, LEASE, Lease};
pub use events::Publication;
pub use intake::{Intake, NewJob};
pub use jobs::JobFilter;
pub use queue::{Pausable, QueueState, TargetStatus};
pub use signals::{Signal, Signals};
pub use sweep::Stray;

use crate::model::Change;

const CONNECTIONS: u32 = 12;
/// Past this, a connection is taken for one that has gone silent.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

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
    pool: PgPool,
    signals: Arc<Signals>,
    observer: Arc<dyn Fn(&Change) + Send + Sync>,
}

impl Store {
    /// Connects, so that a wrong URL shows at once and by its cause.
    pub async fn connect(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::Unavailable("its URL must begin with postgres://".to_owned()));
        }
        let options = url
            .parse::<PgConnectOptions>()?
            .application_name("firesteel")
            // PgBouncer refuses this start-up parameter.
            .extra_float_digits(None)
            .disable_statement_logging();
        let first = tokio::time::timeout(QUERY_TIMEOUT, options.connect()).await;
        first.map_err(|_| Error::Unavailable("it does not answer".to_owned()))??.close().await?;

        let pool = PgPoolOptions::new()
            .max_connections(CONNECTIONS)
            .acquire_timeout(Duration::from_secs(3))
            // A connection that was used a moment ago needs no round trip to prove it alive.
            .test_before_acquire(false)
            .before_acquire(|connection, usage| {
                Box::pin(async move {
                    let is_fresh = usage.idle_for < Duration::from_millis(500);
                    Ok(is_fresh || connection.ping().await.is_ok())
                })
            })
            .connect_lazy_with(options);
        Ok(Self { pool, signals: Arc::default(), observer: Arc::new(|_| {}) })
    }

    /// Shows `observer` every change that this replica has committed.
    pub fn observed_by(self, observer: impl Fn(&Change) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    pub fn signals(&self) -> &Signals {
        &self.signals
    }

    /// The id that marks this database's resources in a cluster. Also a cheap proof of life.
    pub async fn installation(&self) -> Result<uuid::Uuid> {
        self.one(sqlx::query("select to_json(id) from installation")).await
    }

    async fn run(&self, query: Query<'_>) -> Result<Vec<PgRow>> {
        let mut connection = self.pool.acquire().await?;
        match tokio::time::timeout(QUERY_TIMEOUT, query.fetch_all(&mut *connection)).await {
            Ok(rows) => Ok(rows?),
            Err(_) => {
                drop(connection.detach());
                Err(Error::Unavailable("it did not answer in time".to_owned()))
            }
        }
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
