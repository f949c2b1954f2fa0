//! Brings a database to this release's format, or says why it cannot be used.
//!
//! A format is the number of the last migration. The database also records the oldest format that
//! may still write to it, so that the replicas of one release can run on while the next rolls out.

use std::{sync::atomic::Ordering, time::Instant};

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::{Connection, PgConnection};

use super::{Error, Store, from_json};
use crate::model;

/// The format that this release reads and writes.
pub(super) const FORMAT: i32 = 10;

/// The present text of every SQL function.
const FUNCTIONS: [&str; 6] = [
    include_str!("../../migrations/functions/feed.sql"),
    include_str!("../../migrations/functions/files.sql"),
    include_str!("../../migrations/functions/reads.sql"),
    include_str!("../../migrations/functions/schedules.sql"),
    include_str!("../../migrations/functions/usage.sql"),
    include_str!("../../migrations/functions/writes.sql"),
];

#[derive(Debug, thiserror::Error)]
pub enum MigrateError {
    #[error(
        "the database has format {0}, which is newer than this binary knows; \
         run the release that migrated it, or a later one"
    )]
    Newer(i32),
    #[error("the database has not been migrated to this release; run `firesteel migrate`")]
    Older,
    #[error("the migration failed")]
    Failed(#[source] sqlx::migrate::MigrateError),
    #[error(transparent)]
    Store(#[from] Error),
}

impl From<sqlx::Error> for MigrateError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

impl From<sqlx::migrate::MigrateError> for MigrateError {
    fn from(error: sqlx::migrate::MigrateError) -> Self {
        match error {
            // It has failed outside any migration, such as on a standby.
            sqlx::migrate::MigrateError::Execute(cause) => cause.into(),
            _ => Self::Failed(error),
        }
    }
}

#[derive(Deserialize)]
struct Installation {
    oldest_writer: i32,
    is_read_only: bool,
    time: Timestamp,
}

impl Store {
    /// Applies all that is missing in one transaction. Replicas that start together take turns.
    pub async fn migrate(&self) -> Result<(), MigrateError> {
        // A connection of its own, since a migration may outlast the pool's deadline.
        let mut connection = self.pool.hosts.connect().await?;
        let mut transaction = connection.begin().await?;
        // The database's own timeouts are meant for the service's statements.
        sqlx::raw_sql("set local statement_timeout = 0; set local lock_timeout = 0")
            .execute(&mut *transaction)
            .await?;
        sqlx::query("select pg_advisory_xact_lock(hashtext('firesteel migrate'))")
            .execute(&mut *transaction)
            .await?;
        // A later release's functions must not be replaced by ours.
        if stored_format(&mut transaction).await? <= FORMAT {
            sqlx::migrate!().set_locking(false).run_direct(None, &mut *transaction, false).await?;
            for functions in FUNCTIONS {
                sqlx::raw_sql(functions).execute(&mut *transaction).await?;
            }
        }
        transaction.commit().await?;
        connection.close().await?;
        self.check_format().await
    }

    /// Whether this release can start on the database as it is.
    pub async fn check_format(&self) -> Result<(), MigrateError> {
        let mut connection = self.pool.hosts.connect().await?;
        let stored = stored_format(&mut connection).await?;
        connection.close().await?;
        if stored < FORMAT {
            return Err(MigrateError::Older);
        }
        match self.check_writable().await {
            Err(Error::Outdated) => Err(MigrateError::Newer(stored)),
            result => Ok(result?),
        }
    }

    /// Whether the database answers, and lets this release write. Once it is too new for that,
    /// every other call fails with [`Error::Outdated`]. This also sets the clock by the database's.
    pub async fn check_writable(&self) -> Result<(), Error> {
        let query = "select json_build_object(
            'oldest_writer', oldest_writer,
            'is_read_only', current_setting('transaction_read_only')::boolean,
            'time', clock_timestamp()) from installation";
        let asked = Instant::now();
        let row = self.pool.run(sqlx::query(query)).await?.pop();
        let row = row.ok_or_else(|| Error::internal("there is no installation"))?;
        let Installation { oldest_writer, is_read_only, time } = from_json(&row)?;
        model::follow_clock(time, asked.elapsed());

        let is_outdated = FORMAT < oldest_writer;
        self.is_outdated.store(is_outdated, Ordering::Relaxed);
        if is_outdated {
            return Err(Error::Outdated);
        }
        if is_read_only {
            self.pool.disconnect();
            return Err(Error::ReadOnly);
        }
        Ok(())
    }
}

/// Zero for an empty database.
async fn stored_format(connection: &mut PgConnection) -> sqlx::Result<i32> {
    let has_any = sqlx::query_scalar("select to_regclass('_sqlx_migrations') is not null");
    if !has_any.fetch_one(&mut *connection).await? {
        return Ok(0);
    }
    let latest = "select coalesce(max(version), 0)::integer from _sqlx_migrations";
    sqlx::query_scalar(latest).fetch_one(connection).await
}
