//! Reads jobs.

use std::collections::HashMap;

use jiff::Timestamp;
use sqlx::{Row, types::Json};
use uuid::Uuid;

use super::{Result, Store, changes::due_for, timestamp};
use crate::model::{Documents, Job, JobRef, Worker};

/// Selects jobs as callers see them: with what their queue waits for.
macro_rules! select_explained {
    ($rest:literal) => {
        concat!(
            "select to_json(j) from (select *, ",
            $crate::store::jobs::queue_wait!(),
            " from jobs) j ",
            $rest
        )
    };
}
pub(super) use select_explained;

macro_rules! queue_wait {
    () => {
        "queue_wait(jobs, (select waits from targets where name = jobs.target))"
    };
}
pub(super) use queue_wait;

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
}
