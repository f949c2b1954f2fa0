//! Jobs that cannot be read or written just now. Workers pass them over, so that they hold up no
//! other job, and take them back after a backoff.

use jiff::Timestamp;
use serde::Deserialize;
use uuid::Uuid;

use super::{Guards, Result, Store};
use crate::model::{Change, Collection, Problem, ProblemKind, text};

/// More than this are one fault, which the first few show as well as all.
const MOST_SHOWN: i64 = 20;

/// The condition that a row of `jobs` is not set aside.
macro_rules! not_set_aside {
    () => {
        " id <> all (array(select job_id from set_aside)) "
    };
}
pub(super) use not_set_aside;

/// Takes up the jobs that are due and meet `$condition`, and sets the time of their next try.
macro_rules! take_due {
    ($condition:literal) => {
        concat!(
            "update set_aside s set tries = tries + 1,
                due_time = now() + least(2 ^ least(tries - 1, 5), 30) * interval '1 s'
            where job_id in (
                select job_id from set_aside s where due_time <= now() and ",
            $condition,
            "   order by due_time limit 20)
            returning to_json(job_id)"
        )
    };
}

/// What the mirror has made of a job that is being set aside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Statuses {
    AllRecorded,
    Missed,
}

#[derive(Deserialize)]
struct Row {
    job_id: Uuid,
    target: String,
    message: String,
    since: Timestamp,
}

impl Store {
    pub async fn set_aside(&self, jobs: &[Uuid], why: &str, statuses: Statuses) -> Result<()> {
        tracing::warn!(?jobs, why, "jobs are set aside");
        let query = "
            insert into set_aside as known (job_id, message, is_behind)
            select distinct unnest($1::uuid[]), $2, $3
            on conflict (job_id) do update
            set message = $2, is_behind = known.is_behind or $3";
        let query = sqlx::query(query).bind(jobs).bind(text::storable(why));
        self.run(query.bind(statuses == Statuses::Missed)).await.map(drop)
    }

    pub async fn are_all_set_aside(&self, jobs: &[Uuid]) -> Result<bool> {
        let query = "select to_json($1::uuid[] <@ array(select job_id from set_aside))";
        self.one(sqlx::query(query).bind(jobs)).await
    }

    /// Those that the mirror of `collection` must try again, since their resources may have moved on.
    pub async fn set_aside_in(&self, collection: &Collection) -> Result<Vec<Uuid>> {
        let query = take_due!(
            "exists (select from attempts where job_id = s.job_id
                and coalesce(cluster, $1) = $1 and namespace = $2 and kind = $3
                and (s.is_behind or (uid is not null and delete_time is null)))"
        );
        self.all(super::clusters::about(query, collection)).await
    }

    /// The job has been written with all that its mirror had missed.
    pub async fn take_back(&self, job: Uuid) -> Result<()> {
        self.run(sqlx::query("delete from set_aside where job_id = $1").bind(job)).await.map(drop)
    }

    /// Takes back those that no mirror has anything to tell of, if they can be written again.
    pub async fn take_back_unmirrored(&self) -> Result<()> {
        let due = take_due!(
            "not exists (select from attempts where job_id = s.job_id
                and (s.is_behind or (uid is not null and delete_time is null)))"
        );
        for id in self.all::<Uuid>(sqlx::query(due)).await? {
            let rewrite = self.jobs_by_id(&[id]).await?.pop().map(Change::rewrite);
            let is_written = match rewrite {
                Some(rewrite) => self.commit_all(&[rewrite], &Guards::default()).await.is_ok(),
                None => false,
            };
            let query = "delete from set_aside where job_id = $1
                and (($2 and not is_behind) or not exists (select from jobs where id = $1))";
            self.run(sqlx::query(query).bind(id).bind(is_written)).await?;
        }
        Ok(())
    }

    /// The longest set aside first.
    pub async fn set_aside_problems(&self) -> Result<Vec<Problem>> {
        let query = "select to_json(r) from (
            select job_id, target, s.message, since from set_aside s join jobs on id = job_id
            order by since limit $1) r";
        let rows: Vec<Row> = self.all(sqlx::query(query).bind(MOST_SHOWN)).await?;
        let problem = |Row { job_id, target, message, since }| Problem {
            kind: ProblemKind::JobSetAside,
            message: format!("job {job_id} is set aside, and is tried again by itself: {message}"),
            since,
            job: Some((job_id, target)),
        };
        Ok(rows.into_iter().map(problem).collect())
    }

    pub async fn set_aside_count(&self) -> Result<u32> {
        self.one(sqlx::query("select to_json(count(*)) from set_aside")).await
    }
}
