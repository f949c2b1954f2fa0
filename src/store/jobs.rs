//! Reads jobs.

use std::collections::HashMap;

use jiff::Timestamp;
use sqlx::{Postgres, QueryBuilder, Row, types::Json};
use uuid::Uuid;

use super::{Result, Store, changes::due_for, timestamp};
use crate::model::{Documents, Job, JobRef, JobState, Labels, Scope, Worker};

/// Selects jobs as callers see them: with what their queue waits for.
macro_rules! select_explained {
    ($rest:literal) => {
        concat!("select to_json(j) from (select *, queue_wait(jobs) from jobs) j ", $rest)
    };
}

/// Every field that is set must match.
#[derive(Debug, Default)]
pub struct JobFilter {
    pub target: Option<String>,
    pub states: Vec<JobState>,
    pub labels: Labels,
    pub name: Option<String>,
    pub creator: Option<String>,
    pub template: Option<String>,
    pub request_id: Option<String>,
    pub created_after: Option<Timestamp>,
    pub created_before: Option<Timestamp>,
    pub cluster: Option<String>,
    pub reason: Option<String>,
    pub serial_key: Option<String>,
}

impl Store {
    /// Finds expired jobs too.
    pub async fn job(&self, reference: &JobRef) -> Result<Option<Job>> {
        self.first(match reference {
            JobRef::Id(id) => sqlx::query(select_explained!("where id = $1")).bind(id),
            JobRef::ResourceName(name) => {
                sqlx::query(select_explained!("where resource_name = $1")).bind(name)
            }
        })
        .await
    }

    pub async fn jobs_by_id(&self, ids: &[Uuid]) -> Result<Vec<Job>> {
        self.all(sqlx::query("select to_json(jobs) from jobs where id = any($1)").bind(ids)).await
    }

    pub async fn jobs_by_resource_name(&self, names: &[&str]) -> Result<Vec<Job>> {
        let query = "select to_json(jobs) from jobs where resource_name = any($1)";
        self.all(sqlx::query(query).bind(names)).await
    }

    pub async fn jobs_by_request(&self, creator: &str, request_ids: &[&str]) -> Result<Vec<Job>> {
        let query = select_explained!("where request_id = any($1) and creator = $2");
        self.all(sqlx::query(query).bind(request_ids).bind(creator)).await
    }

    /// The jobs that `worker` should look at, longest overdue first.
    pub async fn jobs_due(
        &self,
        worker: Worker<'_>,
        now: Timestamp,
        limit: usize,
    ) -> Result<Vec<Job>> {
        let query = "select to_json(jobs) from jobs
                     where due_for = $1 and due_time <= $2 order by due_time limit $3";
        self.all(sqlx::query(query).bind(due_for(worker)).bind(timestamp(now)).bind(limit as i64))
            .await
    }

    /// Nothing, once the job has expired.
    pub async fn documents(&self, id: Uuid) -> Result<Option<Documents>> {
        let query = sqlx::query("select spec, manifest, warnings from documents where job_id = $1");
        let Some(row) = self.run(query.bind(id)).await?.pop() else { return Ok(None) };
        let Json(warnings) = row.try_get(2)?;
        Ok(Some(Documents { spec: row.try_get(0)?, manifest: row.try_get(1)?, warnings }))
    }

    pub async fn manifests(&self, ids: &[Uuid]) -> Result<HashMap<Uuid, String>> {
        let query = sqlx::query("select job_id, manifest from documents where job_id = any($1)");
        let rows = self.run(query.bind(ids)).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }

    /// The newest jobs that match and are older than the job `before`.
    pub async fn list_jobs(
        &self,
        filter: &JobFilter,
        scope: &Scope,
        before: Option<Uuid>,
        limit: usize,
    ) -> Result<Vec<Job>> {
        let mut sql = QueryBuilder::<Postgres>::new(select_explained!("where not expired"));
        for (condition, value) in [
            (" and target = ", &filter.target),
            (" and name = ", &filter.name),
            (" and creator = ", &filter.creator),
            (" and template is not null and template ->> 'name' = ", &filter.template),
            (" and request_id = ", &filter.request_id),
            (" and cluster = ", &filter.cluster),
            (" and serial_key = ", &filter.serial_key),
        ] {
            if let Some(value) = value {
                sql.push(condition).push_bind(value);
            }
        }
        if let Some(reason) = &filter.reason {
            sql.push(" and (state = 'QUEUED' or reason <> '' and reason = ").push_bind(reason);
            sql.push(") and coalesce(queue_wait ->> 'reason', reason) = ").push_bind(reason);
        }
        let states = Vec::from_iter(filter.states.iter().map(<&str>::from));
        match states.as_slice() {
            [] => {}
            // Equality lets the index give the order as well.
            [state] => _ = sql.push(" and state = ").push_bind(*state),
            _ => _ = sql.push(" and state = any(").push_bind(states).push(")"),
        }
        if !filter.labels.is_empty() {
            sql.push(" and labels <> '{}' and labels @> ").push_bind(Json(&filter.labels));
        }
        if let Scope::Only(targets) = scope {
            sql.push(" and target = any(")
                .push_bind(Vec::from_iter(targets.iter().cloned()))
                .push(")");
        }
        // An id begins with its job's creation time, so the primary key serves these two.
        if let Some(time) = filter.created_after {
            sql.push(" and id >= ").push_bind(first_id_of(time.as_millisecond()));
            sql.push(" and create_time > ").push_bind(timestamp(time));
        }
        if let Some(time) = filter.created_before {
            sql.push(" and id < ").push_bind(first_id_of(time.as_millisecond() + 1));
            sql.push(" and create_time < ").push_bind(timestamp(time));
        }
        if let Some(before) = before {
            sql.push(" and id < ").push_bind(before);
        }
        sql.push(" order by id desc limit ").push_bind(limit as i64);
        self.all(sql.build()).await
    }
}

fn first_id_of(millisecond: i64) -> Uuid {
    Uuid::from_u128(u128::try_from(millisecond).unwrap_or(0) << 80)
}
