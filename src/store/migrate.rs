//! Brings a database to this release's format, or says why it cannot be used.

use sqlx::{Connection, migrate::Migrator, types::Json};

use super::{Error, Store};
use crate::model::{self, Hold};

static MIGRATOR: Migrator = sqlx::migrate!();

#[derive(Debug, thiserror::Error)]
pub enum MigrateError {
    #[error(
        "the database has format {0}, which is newer than this binary knows; \
         run the release that migrated it, or a later one"
    )]
    Newer(i64),
    #[error("the database has not been migrated to this release; run `firesteel migrate`")]
    Older,
    #[error("the migration failed: {0}")]
    Failed(sqlx::migrate::MigrateError),
    #[error(transparent)]
    Store(#[from] Error),
}

impl Store {
    /// Safe to run from several replicas at once: they take turns.
    pub async fn migrate(&self) -> Result<(), MigrateError> {
        // A connection of its own, so that the lock that orders the replicas goes with it.
        let mut connection = self.pool.connect().await?;
        let outcome = MIGRATOR.run_direct(None, &mut connection, false).await;
        connection.close().await.map_err(Error::from)?;
        outcome.map_err(|error| match error {
            sqlx::migrate::MigrateError::VersionMissing(version) => MigrateError::Newer(version),
            error => MigrateError::Failed(error),
        })
    }

    pub async fn check_format(&self) -> Result<(), MigrateError> {
        let has_any = sqlx::query("select to_json(to_regclass('_sqlx_migrations') is not null)");
        let latest = sqlx::query("select to_json(coalesce(max(version), 0)) from _sqlx_migrations");
        let stored: i64 = if self.one(has_any).await? { self.one(latest).await? } else { 0 };
        match stored.cmp(&MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or(0)) {
            std::cmp::Ordering::Less => Err(MigrateError::Older),
            std::cmp::Ordering::Equal => Ok(()),
            std::cmp::Ordering::Greater => Err(MigrateError::Newer(stored)),
        }
    }

    /// Pauses every target, because jobs that are queued in a backup may have run since.
    pub async fn pause_after_restore(&self) -> Result<Vec<String>, Error> {
        let hold = Hold {
            actor: "migrate --restored".to_owned(),
            time: model::now(),
            message: "cancel the queued jobs that have run since the backup, then resume"
                .to_owned(),
        };
        let pause = "update targets set hold = $1, revision = revision + 1 returning to_json(name)";
        self.all(sqlx::query(pause).bind(Json(hold))).await
    }
}
