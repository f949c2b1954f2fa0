//! What each replica says of itself, so that any of them can tell it.

use std::time::Duration;

use sqlx::types::Json;

use super::{Result, Store};
use crate::model::{Problem, balance::Replicas};

/// How long a report counts. That of a replica which has died must be gone before its leases are.
const REPORT_LIFETIME: Duration = Duration::from_secs(7);

impl Store {
    /// Replaces what `replica` has said before: what is wrong with it, and which clusters it could mirror.
    pub async fn report(
        &self,
        replica: &str,
        problems: &[Problem],
        clusters: &[&str],
    ) -> Result<()> {
        let query = "
            with outdated as (delete from replicas where name in (
                select name from replicas where expire_time < now() and name <> $1 for update skip locked))
            insert into replicas (name, problems, clusters, expire_time) values ($1, $2, $3, now() + $4)
            on conflict (name) do update set (problems, clusters, expire_time) = ($2, $3, now() + $4)";
        let query = sqlx::query(query).bind(replica).bind(Json(problems)).bind(clusters);
        self.run(query.bind(REPORT_LIFETIME)).await.map(drop)
    }

    pub async fn withdraw_report(&self, replica: &str) -> Result<()> {
        self.run(sqlx::query("delete from replicas where name = $1").bind(replica)).await.map(drop)
    }

    pub async fn problems(&self) -> Result<Vec<Problem>> {
        let query = "select jsonb_array_elements(problems) from replicas
                     where expire_time > now() order by name";
        self.all(sqlx::query(query)).await
    }

    pub async fn live_replicas(&self) -> Result<Replicas> {
        let query = "select coalesce(json_object_agg(name, clusters), '{}') from replicas
                     where expire_time > now()";
        self.one(sqlx::query(query)).await
    }
}
