//! What the sweeper needs besides jobs' own duties: strays, stubs and counts.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::{Result, Signal, Store, timestamp};
use crate::model::{self, Collection, Job, Swept};

/// A resource with this installation's label that no job answers for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stray {
    #[serde(flatten)]
    pub collection: Collection,
    pub name: String,
    pub uid: String,
    pub due_time: Timestamp,
    /// Until then a create may still arrive, so our finalizer keeps the name taken.
    pub guard_time: Option<Timestamp>,
    /// It has no record, so it is deleted only if it has ended.
    pub is_orphan: bool,
}

impl Stray {
    /// The object with this UID and the name of `job`'s resource, which is to go at once.
    pub fn of(job: &Job, collection: Collection, uid: &str, now: Timestamp) -> Self {
        Self {
            collection,
            name: job.attempt.resource.name.clone(),
            uid: uid.to_owned(),
            due_time: now,
            guard_time: job.guard_time(),
            is_orphan: false,
        }
    }
}

impl Store {
    pub async fn add_strays(&self, strays: &[Stray]) -> Result<()> {
        self.run(sqlx::query("select add_strays($1)").bind(Json(strays))).await?;
        self.signals.raise(Signal::Duty);
        Ok(())
    }

    pub async fn strays_due(
        &self,
        cluster: &str,
        except_namespaces: &[String],
        limit: usize,
    ) -> Result<Vec<Stray>> {
        let query = "select to_json(strays) from strays
                     where cluster = $1 and due_time <= $2 and namespace <> all ($3)
            order by due_time limit $4";
        let query = sqlx::query(query).bind(cluster).bind(timestamp(model::now()));
        self.all(query.bind(except_namespaces).bind(limit as i64)).await
    }

    pub async fn remove_stray(&self, stray: &Stray) -> Result<()> {
        let query = sqlx::query("delete from strays where cluster = $1 and uid = $2");
        self.run(query.bind(&stray.collection.cluster).bind(&stray.uid)).await.map(drop)
    }

    pub async fn postpone_stray(&self, stray: &Stray, until: Timestamp) -> Result<()> {
        let query = sqlx::query("update strays set due_time = $3 where cluster = $1 and uid = $2");
        let query = query.bind(&stray.collection.cluster).bind(&stray.uid).bind(timestamp(until));
        self.run(query).await.map(drop)
    }

    /// Removes stubs whose last event is older than `cutoff`, and moves the feed's horizon past
    /// their events. Gives their number. Up to a week, a stub waits for the channels to get past it.
    /// It also waits until its usage is in the sums.
    pub async fn forget_stubs(&self, cutoff: Timestamp, limit: usize) -> Result<usize> {
        let query = "
            with stubs as (
                select id, event_count from jobs where expired and due_for is null and last_event_time <= $1
                    and (last_event_time < now() - interval '7 days' or coalesce(
                        (select cursor from events where job_id = id and index = event_count)
                            <= (select least(min(cursor), feed_head()) from channels), true))
                    and (select true from uncounted_jobs where job_id = id) is null
                    and (select true from uncounted_pods() where job_id = id and end_time is not null limit 1) is null
                order by last_event_time limit $2 for update skip locked),
            removed as (delete from jobs where id = any(array(select id from stubs))),
            their_pods as (delete from pods where job_id = any(array(select id from stubs))),
            their_usage as (delete from job_usage where job_id = any(array(select id from stubs)))
            update installation set last_sweep_time = now(), horizon = greatest(horizon,
                (select max((select cursor from events where job_id = id and index = event_count)) from stubs))
            returning (select to_json(count(*)) from stubs)";
        self.one(sqlx::query(query).bind(timestamp(cutoff)).bind(limit as i64)).await
    }

    pub async fn last_sweep_time(&self) -> Result<Option<Timestamp>> {
        let query =
            "select to_json(last_sweep_time) from installation where last_sweep_time is not null";
        self.first(sqlx::query(query)).await
    }

    /// What a sweep at `now` would remove.
    pub async fn count_due(&self, now: Timestamp) -> Result<Swept> {
        let query = "
            select json_build_object(
                'resources', count(*) filter (where uid is not null and delete_time is null
                    and (expired or stop is not null or end_time
                         + least((time_limits #>> '{resource_ttl,secs}')::numeric, 4e9) * interval '1 s' <= $1)),
                'records', count(*) filter (where due_for = 'records'),
                'orphans', (select count(*) from strays where is_orphan and due_time <= $1))
            from jobs, lateral (select uid, delete_time from attempts
                                where job_id = id and number = latest_attempt) attempt
            where due_for is not null and due_time <= $1 and end_time is not null";
        self.one(sqlx::query(query).bind(timestamp(now))).await
    }
}
