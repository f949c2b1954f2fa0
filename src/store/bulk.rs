//! Finds the jobs for a cancel or a rerun by filter, a part at a time.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::Row;
use strum::IntoEnumIterator;
use uuid::Uuid;

use super::{PAGE_BYTES, Page, Result, Store, filter::Selection, jobs::documents_in, timestamp};
use crate::model::{Documents, Job, JobFilter, JobState, RequestKey, Scope};

/// One that is being stopped for a timeout can still be cancelled, which keeps it from being retried.
const CANCELLABLE: &str = "end_time is null
    and (stop is null or (retry is not null and reason not in ('Cancelled', 'Skipped', 'Replaced')))";

/// What a bulk rerun's request id was first used for.
#[derive(Deserialize)]
pub struct Reruns {
    pub fingerprint: String,
    /// The jobs that existed then have lower ordinals.
    pub horizon: i64,
}

fn cancellable(filter: &JobFilter, scope: &Scope) -> Selection {
    let mut filter = filter.clone();
    if filter.states.is_empty() {
        // The index of states then passes over all that have ended, however many they are.
        filter.states = JobState::iter().filter(|state| !state.is_final()).collect();
    }
    let mut selection = Selection::new(&filter, scope);
    selection.narrow(CANCELLABLE);
    selection
}

impl Store {
    pub async fn count_cancellable(&self, filter: &JobFilter, scope: &Scope) -> Result<i64> {
        let selection = cancellable(filter, scope);
        let query = format!("select to_json(count(*)) from {}", selection.table("id", ""));
        self.one(selection.values.query(query)).await
    }

    /// The newest that are older than the job `before`.
    pub async fn cancellable(
        &self,
        filter: &JobFilter,
        scope: &Scope,
        before: Option<Uuid>,
        limit: usize,
    ) -> Result<Page<Job>> {
        let mut selection = cancellable(filter, scope);
        selection.narrow_by_id('<', before);
        self.page_of(selection, "desc", limit).await
    }

    /// Gives what the request id was first used for, which is this call unless it is a repeat.
    pub async fn begin_reruns(
        &self,
        creator: &str,
        key: Option<&RequestKey>,
        is_dry_run: bool,
    ) -> Result<Reruns> {
        let query = "
            with stored as (
                insert into bulk_reruns as first select $1, $2, $3, next_cursor() where $2 is not null and not $4
                on conflict (creator, request_id) do update set horizon = first.horizon returning *)
            select coalesce(
                (select to_json(stored) from stored),
                (select to_json(bulk_reruns) from bulk_reruns where (creator, request_id) = ($1, $2)),
                json_build_object('fingerprint', $3, 'horizon', next_cursor()))";
        let (id, fingerprint) = key.map(|key| (key.id.as_str(), key.fingerprint.as_str())).unzip();
        self.one(
            sqlx::query(query)
                .bind(creator)
                .bind(id)
                .bind(fingerprint.unwrap_or_default())
                .bind(is_dry_run),
        )
        .await
    }

    /// The oldest jobs after the job `after` that have ended, and have not been rerun.
    pub async fn rerunnable(
        &self,
        filter: &JobFilter,
        scope: &Scope,
        horizon: i64,
        after: Option<Uuid>,
        limit: usize,
    ) -> Result<Page<Job>> {
        let mut selection = Selection::new(filter, scope);
        selection.narrow(&format!(
            "end_time is not null and ordinal < {horizon}
             and (select true from jobs reruns where reruns.rerun_of = jobs.id limit 1) is null"
        ));
        selection.narrow_by_id('>', after);
        self.page_of(selection, "asc", limit).await
    }

    pub async fn already_rerun(&self, jobs: &[Uuid]) -> Result<Vec<Uuid>> {
        self.all(
            sqlx::query("select to_json(rerun_of) from jobs where rerun_of = any ($1)").bind(jobs),
        )
        .await
    }

    /// Those of as many of the first `jobs` as make a page, with the number of those jobs.
    pub async fn first_documents(
        &self,
        jobs: &[Uuid],
    ) -> Result<(usize, HashMap<Uuid, Documents>)> {
        let query = "
            select spec, manifest, warnings, secrets, job_id, place from (
                select documents.*, place, sum(octet_length(spec) + octet_length(manifest))
                    over (order by place rows between unbounded preceding and 1 preceding) as bytes_before
                from unnest($1::uuid[]) with ordinality given (id, place),
                    lateral (select * from documents where job_id = given.id limit 1) documents) sized
            where coalesce(bytes_before, 0) < $2 order by place";
        let rows = self.run(sqlx::query(query).bind(jobs).bind(PAGE_BYTES as i64 / 2)).await?;
        let covered = rows.last().map(|row| row.try_get::<i64, _>(5)).transpose()?;
        let documents = rows.iter().map(|row| Ok((row.try_get(4)?, documents_in(row)?)));
        Ok((covered.map_or(jobs.len(), |place| place as usize), documents.collect::<Result<_>>()?))
    }

    pub async fn forget_bulk_reruns(&self, cutoff: Timestamp) -> Result<()> {
        self.run(
            sqlx::query("delete from bulk_reruns where create_time < $1").bind(timestamp(cutoff)),
        )
        .await
        .map(drop)
    }
}
