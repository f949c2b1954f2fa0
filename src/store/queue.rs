//! Targets' queues: what they hold, and what they wait for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::types::Json;
use uuid::Uuid;

use super::{Result, Store, set_aside::not_set_aside};
use crate::model::{
    Explanation, Hold, Kind, Settings, Target,
    queue::{Candidate, Usage},
};

/// The condition of the index `jobs_in_line`, for the target `$1`.
macro_rules! in_line {
    () => {
        " target = $1 and state = 'QUEUED' and cluster is null and turn is distinct from 'waiting' "
    };
}

/// Those of [`in_line`] that could go now, given the kinds `$2` and the time `$3`.
macro_rules! ready {
    () => {
        concat!(
            in_line!(),
            " and kind = any($2) and (retry_time is null or retry_time <= $3) and",
            not_set_aside!()
        )
    };
}

/// Sums what the live jobs of the target `t` hold.
macro_rules! usage {
    () => {
        "select count(*) as jobs,
                least(coalesce(sum(millicores), 0), 4e18)::bigint as millicores,
                least(coalesce(sum(memory_bytes), 0), 4e18)::bigint as memory_bytes
         from jobs where target = t.name and cluster is not null and end_time is null"
    };
}

/// A target and its clusters, read at one moment.
#[derive(Debug, Deserialize)]
pub struct QueueState {
    pub revision: i64,
    pub hold: Option<Hold>,
    pub served: Vec<String>,
    pub waits: BTreeMap<Kind, Explanation>,
    /// Counted only if the target has limits.
    pub usage: Usage,
    pub has_waiting_turns: bool,
    pub clusters: Vec<ClusterState>,
}

#[derive(Debug, Deserialize)]
pub struct ClusterState {
    pub name: String,
    pub revision: i64,
    pub hold: Option<Hold>,
    /// In the target's namespace, and counted only up to the cap.
    pub backlog: usize,
}

#[derive(Debug, Deserialize)]
pub struct TargetStatus {
    pub name: String,
    pub hold: Option<Hold>,
    pub usage: Usage,
    pub queued_by_reason: BTreeMap<String, i64>,
    pub oldest_queued_time: Option<Timestamp>,
    pub not_picked_up: i64,
}

impl TargetStatus {
    /// Whether any of its jobs has not ended.
    pub fn has_jobs(&self) -> bool {
        !self.queued_by_reason.is_empty() || self.usage.jobs > 0
    }
}

impl Store {
    /// Gives each configured target, cluster and channel its row.
    pub async fn register(&self, settings: &Settings) -> Result<()> {
        let query = "
            with new_clusters as (
                insert into clusters (name, published_through)
                select unnest($2::text[]), feed_head() on conflict do nothing)
            insert into targets (name) select unnest($1::text[]) on conflict do nothing";
        let targets = Vec::from_iter(settings.targets.keys().map(String::as_str));
        let clusters = Vec::from_iter(settings.clusters.keys().map(String::as_str));
        self.run(sqlx::query(query).bind(targets).bind(clusters)).await?;
        self.register_channels(&settings.channel_names()).await
    }

    pub async fn targets_with_queue(&self) -> Result<Vec<String>> {
        // With a parameter Postgres would plan this anew each time, at ten times the cost.
        let query = "
            select to_json(t.name) from targets t
            where (select true from jobs
                   where target = t.name and state = 'QUEUED' and cluster is null
                       and turn is distinct from 'waiting'
                   order by priority desc limit 1)
               or (select true from jobs where target = t.name and turn = 'waiting'
                   order by serial_key limit 1)";
        self.all(sqlx::query(query)).await
    }

    /// `backlog_caps` holds each of the target's clusters, with zero for no cap.
    pub async fn queue_state(
        &self,
        target: &Target,
        backlog_caps: &BTreeMap<&str, usize>,
    ) -> Result<QueueState> {
        let query = concat!(
            "select to_json(r) from (
                select t.*,
                    (select u from (",
            usage!(),
            " and $3) u) as usage,
                    coalesce((select true from jobs where target = t.name and turn = 'waiting'
                              order by serial_key limit 1), false) as has_waiting_turns,
                    array(select s from (
                        select c.name, c.revision, c.hold,
                            (select count(*) from (
                                select from jobs where cluster = c.name and namespace = $4
                            and end_time is null and operator_state = '' limit cap.value::bigint) b) as backlog
                        from clusters c join jsonb_each_text($2) cap on cap.key = c.name) s) as clusters
                from targets t where name = $1) r"
        );
        let query = sqlx::query(query).bind(&target.name).bind(Json(backlog_caps));
        self.one(query.bind(target.limits.bound_capacity()).bind(&target.namespace)).await
    }

    /// The first jobs of each creator's line, at the highest priority that has a job ready.
    /// The index is entered once per creator, so the length of the queue does not matter.
    pub async fn candidates(
        &self,
        target: &str,
        kinds: &[&str],
        now: Timestamp,
        each: usize,
    ) -> Result<Vec<Candidate>> {
        let query = concat!(
            "with recursive lines as (
                (select priority, creator from jobs where",
            ready!(),
            "    order by priority desc, creator limit 1)
                union all
                select next.* from lines, lateral (
                    select priority, creator from jobs where",
            ready!(),
            "       and priority = lines.priority and creator > lines.creator
                    order by creator limit 1) next)
            select to_json(front) from lines, lateral (
                select id, creator, ordinal, kind, millicores, memory_bytes from jobs where",
            ready!(),
            "   and priority = lines.priority and creator = lines.creator
                order by ordinal limit $4) front"
        );
        let query = sqlx::query(query).bind(target).bind(kinds).bind(super::timestamp(now));
        self.all(query.bind(each as i64)).await
    }

    pub async fn set_waits(&self, target: &str, waits: &BTreeMap<Kind, Explanation>) -> Result<()> {
        let query = sqlx::query("update targets set waits = $2 where name = $1");
        self.run(query.bind(target).bind(Json(waits))).await.map(drop)
    }

    pub async fn queue_length(&self, target: &str) -> Result<i64> {
        let query = concat!(
            "select to_json((select count(*) from jobs where",
            in_line!(),
            ") + (select count(*) from jobs where target = $1 and turn = 'waiting'))"
        );
        self.one(sqlx::query(query).bind(target)).await
    }

    /// How many jobs leave the queue before this one if no more come. Each count stops at `most`.
    pub async fn jobs_ahead(&self, target: &str, job: Uuid, most: i64) -> Result<i64> {
        // At one priority, creators take turns. Those that were served longer ago than the job's own go first.
        let query = concat!(
            "with recursive job as (select priority, creator, ordinal, serial_key, turn from jobs where id = $2),
            served as (select array(select jsonb_array_elements_text(served)) as creators from targets where name = $1),
            own as (select count(*) as jobs from job, lateral (select from jobs where", in_line!(),
            "   and priority = job.priority and creator = job.creator and ordinal < job.ordinal limit $3) earlier),
            lines as (
                select '' collate \"C\" as creator, null::bigint as ordinal
                union all
                select next.* from lines, job, lateral (select creator, ordinal from jobs where", in_line!(),
            "       and priority = job.priority and creator > lines.creator order by creator, ordinal limit 1) next),
            turns as (
                select creator, row_number() over (order by array_position(creators, creator) nulls first, ordinal) as place
                from lines, served)
            select to_json(case when turn = 'waiting' then (
                select count(*) from (
                    select from jobs where target = $1 and serial_key = job.serial_key and turn = 'holding'
                    union all
                    select from jobs where target = $1 and serial_key = job.serial_key and turn = 'waiting'
                        and ordinal < job.ordinal limit $3) earlier)
            else own.jobs
                + (select count(*) from (select from jobs where", in_line!(), " and priority > job.priority limit $3) higher)
                + (select count(*) from (select from turns, lateral (select from jobs where", in_line!(),
            "       and priority = job.priority and creator = turns.creator and creator <> job.creator
                    limit own.jobs + (turns.place < (select place from turns where creator = job.creator))::integer) line
                  limit $3) others)
            end) from job, own"
        );
        Ok(self.first(sqlx::query(query).bind(target).bind(job).bind(most)).await?.unwrap_or(0))
    }

    /// Every target that has ever been configured.
    pub async fn target_statuses(&self) -> Result<Vec<TargetStatus>> {
        let query = concat!(
            "select to_json(r) from (
                select name, hold, queue.*, (select u from (",
            usage!(),
            ") u) as usage,
                    (select count(*) from jobs where target = t.name and cluster is not null
                     and end_time is null and reason = 'NotPickedUp') as not_picked_up
                from targets t, lateral (
                    select coalesce(jsonb_object_agg(why, jobs), '{}') as queued_by_reason,
                           min(oldest) as oldest_queued_time
                    from (select coalesce(wait_in_queue(jobs, t.waits) ->> 'reason', nullif(reason, ''), 'Dispatching') as why,
                                 count(*) as jobs, min(create_time) as oldest
                          from jobs where target = t.name and state = 'QUEUED' group by 1) reasons) queue
                order by name) r"
        );
        self.all(sqlx::query(query)).await
    }
}
