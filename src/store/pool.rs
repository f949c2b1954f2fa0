//! Connections to Postgres.
//!
//! sqlx's own pool pings every connection that is given back, without a deadline. That doubles the
//! round trips, and a link that has gone silent keeps its places in the pool for good. Here a
//! connection is kept only if its statement was answered.

use std::{
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use sqlx::{
    ConnectOptions, Connection, PgConnection,
    postgres::{PgConnectOptions, PgRow},
};
use tokio::{sync::Semaphore, time::timeout};

use super::{Error, Query, Result};

pub const CONNECTIONS: usize = 12;
/// Past this, a connection is taken for one that has gone silent.
const ANSWER_TIME: Duration = Duration::from_secs(10);
const PING_TIME: Duration = Duration::from_secs(1);
/// A connection that was used this recently needs no round trip to prove it alive.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

pub struct Pool {
    pub options: PgConnectOptions,
    places: Semaphore,
    /// Each with the time of its last answer, the latest last.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
}

impl Pool {
    /// Connects, so that a wrong URL shows at once and by its cause.
    pub async fn open(url: &str) -> Result<Self> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::Unavailable("its URL must begin with postgres://".to_owned()));
        }
        let options = url
            .parse::<PgConnectOptions>()?
            .application_name("firesteel")
            // PgBouncer refuses this start-up parameter.
            .extra_float_digits(None)
            .disable_statement_logging();
        let pool = Self { options, places: Semaphore::new(CONNECTIONS), idle: Mutex::default() };
        let first = pool.connect().await?;
        pool.idle().push((first, Instant::now()));
        Ok(pool)
    }

    /// A new connection, which is not counted among the pool's.
    pub async fn connect(&self) -> Result<PgConnection> {
        in_time(self.options.connect()).await
    }

    pub async fn run(&self, query: Query<'_>) -> Result<Vec<PgRow>> {
        let _place = in_time(async { Ok(self.places.acquire().await) }).await?;
        let mut connection = self.take().await?;
        let result = in_time(query.fetch_all(&mut connection)).await;
        match result {
            // What has happened to one connection has most likely happened to all.
            Err(Error::Unavailable(_)) => self.idle().clear(),
            _ => self.idle().push((connection, Instant::now())),
        }
        result
    }

    async fn take(&self) -> Result<PgConnection> {
        let latest = self.idle().pop();
        if let Some((mut connection, answered)) = latest {
            if answered.elapsed() < TRUSTED_FOR
                || matches!(timeout(PING_TIME, connection.ping()).await, Ok(Ok(())))
            {
                return Ok(connection);
            }
            self.idle().clear();
        }
        self.connect().await
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(PgConnection, Instant)>> {
        self.idle.lock().expect("no panic under this lock")
    }
}

async fn in_time<T>(call: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let late = |_| Error::Unavailable("it did not answer in time".to_owned());
    Ok(timeout(ANSWER_TIME, call).await.map_err(late)??)
}
