//! Who mirrors each cluster, and who is to do so next.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Error, Query, Result, Signal, Store, migrate::FORMAT};

/// How long a cluster goes unmirrored after its replica dies. Postgres's clock keeps the time.
pub const LEASE: Duration = Duration::from_secs(10);
/// How long a free lease is kept for its heir.
const HEIR_TIME: Duration = Duration::from_secs(2);

/// The right to mirror a cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lease {
    pub cluster: String,
    epoch: i64,
}

fn extension(lease: &Lease, by: Duration) -> Query<'_> {
    let query = "update leases set expire_time = now() + $3 where cluster = $1 and epoch = $2
                 returning to_json(heir is not null)";
    sqlx::query(query).bind(&lease.cluster).bind(lease.epoch).bind(by)
}

impl Store {
    pub async fn acquire_lease(&self, cluster: &str, holder: &str) -> Result<Option<Lease>> {
        // The first condition spares the holder's writes from waiting on every other replica's try.
        let query = "
            insert into leases select $1, $2, 1, now() + $3, $4
            where not exists (select from leases where cluster = $1
                    and (expire_time > now() or heir <> $2 and expire_time > now() - $5))
                and $4 >= (select oldest_writer from installation)
            on conflict (cluster) do update
                set holder = $2, epoch = leases.epoch + 1, expire_time = excluded.expire_time, format = $4,
                    heir = null
                where leases.expire_time <= now()
            returning to_json(leases)";
        let query = sqlx::query(query).bind(cluster).bind(holder).bind(LEASE).bind(FORMAT);
        self.first(query.bind(HEIR_TIME)).await
    }

    /// Tells whether the lease has an heir, for whom it should be released.
    pub async fn renew_lease(&self, lease: &Lease) -> Result<bool> {
        self.first(extension(lease, LEASE)).await?.ok_or(Error::Fenced)
    }

    pub async fn release_lease(&self, lease: &Lease) -> Result<()> {
        // Straight to the pool, since a replica that is outdated must still let go.
        let released = self.pool.run(extension(lease, Duration::ZERO)).await?;
        if released.is_empty() {
            return Err(Error::Fenced);
        }
        // The replica may be about to stop, so this cannot be left for later.
        self.notify([Signal::Lease].into()).await
    }

    /// By cluster, the replica that has its lease, or is about to get it.
    pub async fn leaders(&self) -> Result<BTreeMap<String, String>> {
        let query =
            "select coalesce(json_object_agg(cluster, coalesce(heir, holder)), '{}') from leases
                     where expire_time > now() or heir is not null and expire_time > now() - $1";
        self.one(sqlx::query(query).bind(HEIR_TIME)).await
    }

    /// `heirs` has a replica for each cluster that is to move.
    pub async fn name_heirs(&self, heirs: &BTreeMap<&str, &str>) -> Result<()> {
        let query = "update leases set heir = nullif($1 ->> cluster, holder) where $1 ? cluster";
        self.run(sqlx::query(query).bind(Json(heirs))).await.map(drop)
    }
}
