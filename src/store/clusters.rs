//! What is stored about clusters: how far their watches have come, and their schemas.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Query, Result, Store, set_aside::not_set_aside};
use crate::model::{Collection, Hold, Kind, Schema};

#[derive(Debug, Deserialize)]
pub struct KnownResource {
    pub name: String,
    pub uid: String,
}

#[derive(Debug, Deserialize)]
pub struct ClusterStatus {
    pub name: String,
    pub hold: Option<Hold>,
    pub leader: Option<String>,
    pub sync_time: Option<Timestamp>,
    pub pickup_time: Option<Timestamp>,
    pub watch_error: Option<String>,
    pub backlog: i32,
    pub not_picked_up: i32,
    pub live_jobs: i32,
}

pub(super) fn about<'q>(sql: &'static str, collection: &'q Collection) -> Query<'q> {
    sqlx::query(sql)
        .bind(&collection.cluster)
        .bind(&collection.namespace)
        .bind(collection.kind.as_str())
}

impl Store {
    pub async fn watch_position(&self, collection: &Collection) -> Result<Option<u64>> {
        let query = "select to_json(position) from watches
                     where (cluster, namespace, kind) = ($1, $2, $3) and position is not null";
        self.first(about(query, collection)).await
    }

    /// Whether the mirror has recorded everything that happened in `collection` up to `time`.
    pub async fn is_mirrored_past(&self, collection: &Collection, time: Timestamp) -> Result<bool> {
        let query = "select from watches where (cluster, namespace, kind) = ($1, $2, $3) and sync_time > $4";
        Ok(!self.run(about(query, collection).bind(super::timestamp(time))).await?.is_empty())
    }

    /// Whether the operator has picked a resource up `since`: in `collection`, or, as its workers
    /// serve all namespaces in turn, in one where a resource from before `submit_time` still waits.
    pub async fn is_operator_busy(
        &self,
        collection: &Collection,
        since: Timestamp,
        submit_time: Timestamp,
    ) -> Result<bool> {
        let query = "
            select from watches w where cluster = $1 and kind = $3 and pickup_time > $4
                and (namespace = $2 or exists (
                    select from jobs
                    where cluster = $1 and end_time is null and operator_state = ''
                        and namespace = w.namespace and kind = $3
                        and (select submit_time from attempts
                             where job_id = id and number = latest_attempt) <= $5))";
        let query = about(query, collection)
            .bind(super::timestamp(since))
            .bind(super::timestamp(submit_time));
        Ok(!self.run(query).await?.is_empty())
    }

    /// The resources in `collection` that have been seen, and not seen to be gone.
    pub async fn known_resources(&self, collection: &Collection) -> Result<Vec<KnownResource>> {
        let query = "select json_build_object('name', resource_name, 'uid', uid) from attempts
                     where (cluster, namespace, kind) = ($1, $2, $3) and uid is not null and delete_time is null";
        self.all(about(query, collection)).await
    }

    /// The namespaces in which jobs have, or may come to have, a resource in `cluster`.
    /// A target's namespace can change while its jobs run or wait.
    pub async fn namespaces_in_use(&self, cluster: &str, targets: &[&str]) -> Result<Vec<String>> {
        let query = "
            select to_json(namespace) from (
                select namespace from attempts where cluster = $1 and uid is not null and delete_time is null
                union
                select namespace from jobs where state = 'QUEUED' and (cluster = $1 or target = any($2))) n";
        self.all(sqlx::query(query).bind(cluster).bind(targets)).await
    }

    /// The jobs that run in `cluster`, or still have something there to clean up.
    pub async fn jobs_bound_to(&self, cluster: &str, limit: usize) -> Result<Vec<Uuid>> {
        let query = concat!(
            "select to_json(id) from jobs
            where cluster = $1 and (end_time is null or due_for = 'resources/' || $1) and",
            not_set_aside!(),
            "limit $2"
        );
        self.all(sqlx::query(query).bind(cluster).bind(limit as i64)).await
    }

    pub async fn schemas(&self, cluster: &str) -> Result<BTreeMap<Kind, Arc<Schema>>> {
        let query =
            "select coalesce(jsonb_object_agg(kind, schema), '{}') from schemas where cluster = $1";
        self.one(sqlx::query(query).bind(cluster)).await
    }

    pub async fn save_schema(&self, cluster: &str, kind: &Kind, schema: &Schema) -> Result<()> {
        let query = "insert into schemas values ($1, $2, $3)
                     on conflict (cluster, kind) do update set schema = excluded.schema";
        self.run(sqlx::query(query).bind(cluster).bind(kind.as_str()).bind(Json(schema)))
            .await
            .map(drop)
    }

    /// Every cluster that has ever been configured.
    pub async fn cluster_statuses(&self) -> Result<Vec<ClusterStatus>> {
        // A watch that has not been current for minutes, and has no error, is no longer run.
        let query = "
            select to_json(r) from (
                select c.name, c.hold, watches.*, live.*,
                    (select holder from leases where cluster = c.name and expire_time > now()) as leader
                from clusters c,
                lateral (select coalesce(min(sync_time) filter (where is_kept), max(sync_time)) as sync_time,
                                max(pickup_time) as pickup_time, max(error) as watch_error
                         from (select *, error is not null or sync_time > now() - interval '5 minutes' as is_kept
                               from watches where cluster = c.name) w) watches,
                lateral (select count(*) as live_jobs,
                                count(*) filter (where operator_state = '') as backlog,
                                count(*) filter (where reason = 'NotPickedUp') as not_picked_up
                         from jobs where cluster = c.name and end_time is null) live
                order by c.name) r";
        self.all(sqlx::query(query)).await
    }
}
