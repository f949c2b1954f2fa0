//! The servers that a database URL names, of which the one that takes writes is wanted.
//!
//! libpq takes several hosts and `target_session_attrs` in a URL. sqlx takes neither.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use sqlx::{ConnectOptions, PgConnection, postgres::PgConnectOptions};
use tokio::time::timeout;

use super::{Error, Result};

/// A host that is down must leave time to try the others.
const CONNECT_TIME: Duration = Duration::from_secs(5);

pub struct Hosts {
    all: Vec<PgConnectOptions>,
    /// The one that last took writes, which is tried first.
    primary: AtomicUsize,
}

impl Hosts {
    pub fn parse(url: &str) -> Result<Self> {
        let options = |url: String| {
            let options: PgConnectOptions = url.parse().map_err(Error::unusable)?;
            // PgBouncer refuses the start-up parameter `extra_float_digits`.
            let options = options.application_name("firesteel").extra_float_digits(None);
            Ok(options.disable_statement_logging())
        };
        let urls = url_for_each_host(url).map_err(Error::unusable)?;
        Ok(Self { all: urls.into_iter().map(options).collect::<Result<_>>()?, primary: 0.into() })
    }

    pub fn primary(&self) -> &PgConnectOptions {
        &self.all[self.primary.load(Ordering::Relaxed)]
    }

    /// Connects to a host that takes writes. If none does, a primary that can be read is still of use.
    pub async fn connect(&self) -> Result<PgConnection> {
        let first = self.primary.load(Ordering::Relaxed);
        let mut fallback = Err(Error::late());
        for index in (first..self.all.len()).chain(0..first) {
            let connected = timeout(CONNECT_TIME, connect(&self.all[index])).await;
            match connected.unwrap_or_else(|_| Err(Error::late())) {
                Ok((connection, Writes::Taken)) => {
                    self.primary.store(index, Ordering::Relaxed);
                    return Ok(connection);
                }
                Ok((connection, Writes::Refused)) => fallback = Ok(connection),
                Err(error) => fallback = fallback.or(Err(error)),
            }
        }
        fallback
    }
}

enum Writes {
    Taken,
    Refused,
}

async fn connect(options: &PgConnectOptions) -> Result<(PgConnection, Writes)> {
    let mut connection = options.connect().await?;
    let settings = "select pg_is_in_recovery(),
                           current_setting('transaction_read_only')::boolean,
                           current_setting('server_encoding')";
    let (is_standby, is_read_only, encoding): (bool, bool, String) =
        sqlx::query_as(settings).fetch_one(&mut connection).await?;
    // A standby may be behind, and would then deny a job that has been accepted.
    if is_standby {
        return Err(Error::ReadOnly);
    }
    // SQL_ASCII stores whatever bytes it is given.
    if encoding != "UTF8" && encoding != "SQL_ASCII" {
        return Err(Error::unusable(format!(
            "its encoding is {encoding}, which cannot hold every job's text; \
             use one that was made with `createdb --encoding UTF8 --template template0`"
        )));
    }
    Ok((connection, if is_read_only { Writes::Refused } else { Writes::Taken }))
}

/// No message quotes the URL, since it may hold a password.
fn url_for_each_host(url: &str) -> std::result::Result<Vec<String>, &'static str> {
    let rest = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://"));
    let rest = rest.ok_or("its URL must begin with postgres://")?;
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = address.split_once('/').unwrap_or((address, ""));
    let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));

    let mut parameters = Vec::new();
    for parameter in query.split('&') {
        match parameter.strip_prefix("target_session_attrs=") {
            None => parameters.push(parameter),
            Some("any" | "read-write" | "primary") => {}
            Some(_) => return Err("the service writes, so set target_session_attrs=read-write"),
        }
    }
    let query = parameters.join("&");
    Ok(hosts.split(',').map(|host| format!("postgres://{user}{host}/{database}?{query}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_gets_the_rest_of_the_url() {
        let table: [(&str, &[&str]); 4] = [
            ("postgresql://a", &["postgres://a/?"]),
            ("postgres:///db?host=/run", &["postgres:///db?host=/run"]),
            (
                "postgres://u:p,w@a:1,[::1]/db",
                &["postgres://u:p,w@a:1/db?", "postgres://u:p,w@[::1]/db?"],
            ),
            (
                "postgres://a,b/db?target_session_attrs=read-write&sslmode=require",
                &["postgres://a/db?sslmode=require", "postgres://b/db?sslmode=require"],
            ),
        ];
        for (url, expected) in table {
            assert_eq!(url_for_each_host(url).unwrap(), expected);
        }
        assert!(url_for_each_host("postgres://a/db?target_session_attrs=standby").is_err());
    }
}
