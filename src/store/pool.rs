//! Connections to Postgres.
//!
//! sqlx's own pool pings every connection that is given back, without a deadline. That doubles the
//! round trips, and a link that has gone silent keeps its places in the pool for good. Here every
//! wait has a deadline, and no statement outlives its place.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures::TryStreamExt;
use parking_lot::Mutex;
use sqlx::{
    Connection, PgConnection, Postgres, Row,
    postgres::{PgArguments, PgRow},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};

use super::{Error, Result, hosts::Hosts};

pub type Query<'q> = sqlx::query::Query<'q, Postgres, PgArguments>;

pub const CONNECTIONS: usize = 12;
/// Past this, a connection is taken for one that has gone silent.
const ANSWER_TIME: Duration = Duration::from_secs(10);
const PING_TIME: Duration = Duration::from_secs(2);
/// A connection that was used this recently needs no round trip to prove it alive.
const TRUSTED_FOR: Duration = Duration::from_millis(500);
/// How long a statement whose caller has gone may go on, and how long its end then takes.
const GRACE: Duration = Duration::from_millis(500);

/// Postgres gives up before we do, so that nothing goes on there which nobody waits for.
const TIMEOUTS: &str = "set statement_timeout = '9s'; set lock_timeout = '5s'";
/// The SQL functions count on each of their statements to see what has been committed before it.
const ISOLATION: &str = "set default_transaction_isolation = 'read committed'";
/// Makes closing a connection end its statement.
const NOTICE_CLOSING: &str = "set client_connection_check_interval = '250ms'";

/// What stands between the service and Postgres.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// A transaction pooler. It passes on no notifications, and would hand our settings to others.
    Pooled,
}

pub struct Pool {
    pub hosts: Hosts,
    route: Route,
    places: Arc<Semaphore>,
    /// Each with the time until which it needs no ping. The latest is last.
    idle: Mutex<Vec<(PgConnection, Instant)>>,
}

/// The first rows of an answer.
pub struct Fetched {
    pub rows: Vec<PgRow>,
    /// The size of their first columns.
    pub bytes: usize,
    /// Further rows have been dropped.
    pub is_cut: bool,
}

impl Pool {
    /// Connects, so that a wrong URL shows at once and by its cause.
    pub async fn open(url: &str, route: Route) -> Result<Self> {
        let (hosts, places) = (Hosts::parse(url)?, Semaphore::new(CONNECTIONS).into());
        let pool = Self { hosts, route, places, idle: Mutex::default() };
        let first = pool.connect().await?;
        pool.idle.lock().push((first, Instant::now()));
        Ok(pool)
    }

    pub async fn run(self: &Arc<Self>, query: Query<'_>) -> Result<Vec<PgRow>> {
        Ok(self.run_within(query, usize::MAX).await?.rows)
    }

    /// Keeps rows until they have come to `most_bytes`.
    pub async fn run_within(
        self: &Arc<Self>,
        query: Query<'_>,
        most_bytes: usize,
    ) -> Result<Fetched> {
        let mut loan = self.lend().await?;
        let result = in_time(fetch(query, loan.connection(), most_bytes)).await;
        match result {
            // What has happened to one connection has most likely happened to all.
            Err(Error::Unavailable(_) | Error::Unusable(_) | Error::ReadOnly) => loan.condemn(),
            _ => loan.give_back(),
        }
        result
    }

    /// Makes the next statement look for the primary again.
    pub fn disconnect(&self) {
        self.idle.lock().clear();
    }

    async fn connect(&self) -> Result<PgConnection> {
        let mut connection = self.hosts.connect().await?;
        if self.route == Route::Direct {
            in_time(sqlx::raw_sql(TIMEOUTS).execute(&mut connection)).await?;
            in_time(sqlx::raw_sql(ISOLATION).execute(&mut connection)).await?;
            // A server on Windows cannot, and then the timeouts alone end a statement.
            _ = in_time(sqlx::raw_sql(NOTICE_CLOSING).execute(&mut connection)).await;
        }
        Ok(connection)
    }

    async fn lend(self: &Arc<Self>) -> Result<Loan> {
        let place = timeout(ANSWER_TIME, self.places.clone().acquire_owned()).await;
        let place = place.map_err(|_| Error::late())?.expect("it is never closed");
        let latest = self.idle.lock().pop();
        let mut connection = None;
        if let Some((mut idle, trusted_until)) = latest {
            if Instant::now() < trusted_until || answers(&mut idle, PING_TIME).await {
                connection = Some(idle);
            } else {
                self.disconnect();
            }
        }
        let connection = match connection {
            Some(connection) => connection,
            None => self.connect().await?,
        };
        Ok(Loan { pool: self.clone(), held: Some((connection, place)) })
    }

    fn keep(&self, mut connection: PgConnection) {
        // One large statement must not leave a large buffer for good.
        connection.shrink_buffers();
        self.idle.lock().push((connection, Instant::now() + TRUSTED_FOR));
    }
}

struct Loan {
    pool: Arc<Pool>,
    held: Option<(PgConnection, OwnedSemaphorePermit)>,
}

impl Loan {
    fn connection(&mut self) -> &mut PgConnection {
        &mut self.held.as_mut().expect("it is held until the loan ends").0
    }

    fn give_back(mut self) {
        if let Some((connection, _place)) = self.held.take() {
            self.pool.keep(connection);
        }
    }

    fn condemn(mut self) {
        self.held = None;
        self.pool.disconnect();
    }
}

impl Drop for Loan {
    /// The caller has gone in the middle of a statement. Under load that is common, and a new
    /// connection for each would only add to the load, so a quick statement is waited for.
    fn drop(&mut self) {
        let Some((mut connection, place)) = self.held.take() else { return };
        let pool = self.pool.clone();
        tokio::spawn(async move {
            if answers(&mut connection, GRACE).await {
                pool.keep(connection);
            } else {
                drop(connection);
                sleep(GRACE).await;
            }
            drop(place);
        });
    }
}

async fn fetch(
    query: Query<'_>,
    connection: &mut PgConnection,
    most_bytes: usize,
) -> sqlx::Result<Fetched> {
    let mut fetched = Fetched { rows: Vec::new(), bytes: 0, is_cut: false };
    let mut rows = query.fetch(connection);
    while let Some(row) = rows.try_next().await? {
        if fetched.bytes < most_bytes {
            let first = row.try_get_raw(0).ok().and_then(|column| column.as_bytes().ok());
            fetched.bytes += first.map_or(0, <[u8]>::len);
            fetched.rows.push(row);
        } else {
            fetched.is_cut = true;
        }
    }
    Ok(fetched)
}

/// A ping also reads past the answer to a statement that nobody waits for.
async fn answers(connection: &mut PgConnection, patience: Duration) -> bool {
    matches!(timeout(patience, connection.ping()).await, Ok(Ok(())))
}

async fn in_time<T>(call: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    Ok(timeout(ANSWER_TIME, call).await.map_err(|_| Error::late())??)
}
