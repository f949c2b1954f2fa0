//! Reads jobs.

use std::collections::HashMap;

use serde::Deserialize;
use sqlx::{Row, postgres::PgRow, types::Json};
use uuid::Uuid;

use super::{
    Error, Query, Result, Statuses, Store, from_json,
    row::{AttemptRow, Rows, due_for},
    set_aside::not_set_aside,
    timestamp,
};
use crate::model::{self, Assignee, Attempt, Documents, Job, JobRef, secrets::Mask, text};

/// Selects the [`Rows`] of jobs. `explained` adds what their queue waits for, as callers see it.
macro_rules! select_jobs {
    (explained $rest:expr) => {
        select_jobs!($crate::store::jobs::queue_wait!(), $rest)
    };
    ($rest:expr) => {
        select_jobs!("null", $rest)
    };
    ($queue_wait:expr, $rest:expr) => {
        concat!(
            "select json_build_object(
                'job', jobs,
                'attempt', (select attempts from attempts where job_id = id and number = latest_attempt),
                'is_behind', id = any (array(select job_id from set_aside where is_behind)),
                'queue_wait', ",
            $queue_wait,
            ") from jobs ",
            $rest
        )
    };
}
pub(super) use select_jobs;

macro_rules! queue_wait {
    () => {
        "wait_in_queue(jobs, (select waits from targets where name = jobs.target))"
    };
}
pub(super) use queue_wait;

/// The jobs that some resources belong to.
#[derive(Default)]
pub struct Named {
    pub jobs: Vec<Job>,
    /// The resources whose statuses must not be recorded until their jobs have been taken back.
    pub behind: Vec<String>,
}

/// As much of a job as can always be read.
#[derive(Deserialize)]
struct Unreadable {
    attempt: Names,
}

#[derive(Deserialize)]
struct Names {
    job_id: Uuid,
    resource_name: String,
}

impl Store {
    /// Finds expired jobs too, and a job by the resource name of any of its attempts.
    pub async fn job(&self, reference: &JobRef) -> Result<Option<Job>> {
        let query = match reference {
            JobRef::Id(id) => sqlx::query(select_jobs!(explained "where id = $1")).bind(id),
            JobRef::ResourceName(name) => sqlx::query(select_jobs!(
                explained "where id = (select job_id from attempts where resource_name = $1)"
            ))
            .bind(name),
        };
        let rows: Option<Rows> = self.first(query).await?;
        rows.map(Job::try_from).transpose().map_err(Error::internal)
    }

    pub async fn jobs_by_id(&self, ids: &[Uuid]) -> Result<Vec<Job>> {
        self.jobs(sqlx::query(select_jobs!("where id = any($1)")).bind(ids)).await
    }

    pub async fn jobs_by_resource_name(&self, names: &[&str]) -> Result<Named> {
        let query = select_jobs!(
            "where id = any(array(select job_id from attempts where resource_name = any($1)))"
        );
        self.read_jobs(&self.run(sqlx::query(query).bind(names)).await?, Statuses::Missed).await
    }

    pub async fn jobs_by_request(&self, creator: &str, request_ids: &[&str]) -> Result<Vec<Job>> {
        let query = select_jobs!(explained "where request_id = any($1) and creator = $2");
        self.jobs(sqlx::query(query).bind(request_ids).bind(creator)).await
    }

    /// The jobs that `assignee` should look at, longest overdue first.
    pub async fn jobs_due(
        &self,
        assignee: Assignee<'_>,
        except_namespaces: &[String],
        limit: usize,
    ) -> Result<Vec<Job>> {
        let query = select_jobs!(explained concat!(
            "where due_for = $1 and due_time <= $2 and namespace <> all ($3) and",
            not_set_aside!(),
            "order by due_time limit $4"
        ));
        let query = sqlx::query(query).bind(due_for(assignee)).bind(timestamp(model::now()));
        self.jobs(query.bind(except_namespaces).bind(limit as i64)).await
    }

    /// Those of a cluster's [due jobs](Self::jobs_due) that have not ended.
    pub async fn live_jobs_due(
        &self,
        cluster: &str,
        except_namespaces: &[String],
        limit: usize,
    ) -> Result<Vec<Job>> {
        let query = select_jobs!(explained concat!(
            "where cluster is not null and end_time is null
                and due_for = $1 and due_time <= $2 and namespace <> all ($3) and",
            not_set_aside!(),
            "order by due_time limit $4"
        ));
        let query = sqlx::query(query).bind(due_for(Assignee::ClusterSweeper { cluster }));
        self.jobs(query.bind(timestamp(model::now())).bind(except_namespaces).bind(limit as i64))
            .await
    }

    /// The jobs that are overdue or stuck, and do not say so yet.
    pub async fn jobs_to_warn_of(&self, limit: usize) -> Result<Vec<Job>> {
        let query = select_jobs!(concat!(
            "where warn_time <= $1 and",
            not_set_aside!(),
            "order by warn_time limit $2"
        ));
        self.jobs(sqlx::query(query).bind(timestamp(model::now())).bind(limit as i64)).await
    }

    /// The attempts before the job's latest, oldest first.
    pub async fn earlier_attempts(&self, job: &Job) -> Result<Vec<Attempt>> {
        if job.attempt.number == 1 {
            return Ok(Vec::new());
        }
        let query = "select to_json(attempts) from attempts where job_id = $1 and number < $2 order by number";
        let rows: Vec<AttemptRow> =
            self.all(sqlx::query(query).bind(job.id).bind(job.attempt.number)).await?;
        Ok(rows.into_iter().map(Attempt::from).collect())
    }

    /// Jobs that failed before their causes and signatures were stored.
    pub async fn jobs_without_signature(&self, limit: usize) -> Result<Vec<Job>> {
        let query = select_jobs!(concat!(
            "where state = 'FAILED' and signature is null and not expired and",
            not_set_aside!(),
            "order by id desc limit $1"
        ));
        self.jobs(sqlx::query(query).bind(limit as i64)).await
    }

    /// Runs a query that [`select_jobs`] has made.
    pub(super) async fn jobs(&self, query: Query<'_>) -> Result<Vec<Job>> {
        Ok(self.read_jobs(&self.run(query).await?, Statuses::AllRecorded).await?.jobs)
    }

    /// A job that cannot be read is set aside, and left out.
    pub(super) async fn read_jobs(&self, rows: &[PgRow], statuses: Statuses) -> Result<Named> {
        let mut named = Named::default();
        for row in rows {
            let job = from_json(row).and_then(|rows: Rows| {
                named.behind.extend(rows.is_behind.then(|| rows.attempt.resource_name.clone()));
                Job::try_from(rows).map_err(Error::internal)
            });
            match job {
                Ok(job) => named.jobs.push(job),
                Err(error) => {
                    let Unreadable { attempt } = from_json(row)?;
                    let why = format!("its row cannot be read: {}", text::root_cause(&error));
                    self.set_aside(&[attempt.job_id], &why, statuses).await?;
                    named.behind.push(attempt.resource_name);
                }
            }
        }
        Ok(named)
    }

    /// Nothing, once the job has expired.
    pub async fn documents(&self, id: Uuid) -> Result<Option<Documents>> {
        let query = sqlx::query(
            "select spec, manifest, warnings, secrets from documents where job_id = $1",
        );
        self.run(query.bind(id)).await?.first().map(documents_in).transpose()
    }

    /// What hides each job's secrets. Those of a job that has expired can no longer be told.
    pub async fn masks(&self, ids: &[Uuid]) -> Result<HashMap<Uuid, Mask>> {
        let mut masks = HashMap::from_iter(ids.iter().map(|id| (*id, Mask::everything())));
        // A manifest can be large, and a page has up to a thousand jobs.
        for ids in ids.chunks(8) {
            let query = "select job_id, manifest, secrets from documents where job_id = any($1)";
            for row in self.run(sqlx::query(query).bind(ids)).await? {
                let Json::<Vec<String>>(secrets) = row.try_get(2)?;
                masks.insert(row.try_get(0)?, Mask::of(row.try_get(1)?, &secrets));
            }
        }
        Ok(masks)
    }

    pub async fn manifests(&self, ids: &[Uuid]) -> Result<HashMap<Uuid, String>> {
        let query = sqlx::query("select job_id, manifest from documents where job_id = any($1)");
        let rows = self.run(query.bind(ids)).await?;
        rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
    }
}

/// Reads a row that begins with a spec, a manifest, warnings and secrets.
pub(super) fn documents_in(row: &PgRow) -> Result<Documents> {
    let (Json(warnings), Json(secrets)) = (row.try_get(2)?, row.try_get(3)?);
    Ok(Documents { spec: row.try_get(0)?, manifest: row.try_get(1)?, warnings, secrets })
}
