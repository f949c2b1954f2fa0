//! Stores new jobs. A commit costs as much as several jobs, so a writer takes all the calls that are
//! waiting and gives them one commit.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use sqlx::types::Json;
use tokio::sync::{Mutex, mpsc, oneshot};

use super::{Error, Result, Store, changes::Batch, schedules::ScheduleRow};
use crate::model::{Change, Documents, FileKey, schedule::Schedule};

/// With two, Postgres works on one group while the other waits for its flush.
const WRITERS: usize = 2;
const WAITING_CALLS: usize = 4096;
/// A group is closed once it holds this much, so that no statement grows without bound.
const GROUP_BYTES: usize = 2 << 20;
/// Once so many calls have come during one commit, they wait for a processor anyway, so the next
/// commit waits a moment for more of them.
const CROWD: usize = 5;
const GATHERING_TIME: Duration = Duration::from_millis(5);

#[derive(Clone)]
pub struct NewJob {
    pub change: Change,
    pub documents: Documents,
    /// The uploaded files that its manifest names.
    pub files: BTreeSet<FileKey>,
    /// The schedule that it is from, as that is to be once the job is stored.
    pub schedule: Option<Box<Schedule>>,
}

struct Call {
    jobs: Vec<NewJob>,
    /// What accounts for the jobs' memory, even if their caller has gone.
    _held: Box<dyn Send + Sync>,
    answer: oneshot::Sender<Result<Vec<NewJob>>>,
}

impl Call {
    fn bytes(&self) -> usize {
        self.jobs.iter().map(|job| job.documents.manifest.len() + job.documents.spec.len()).sum()
    }

    fn finish(self, result: Result<()>) {
        // The caller may have gone; its jobs are stored all the same.
        _ = self.answer.send(result.map(|()| self.jobs));
    }
}

pub struct Intake {
    store: Store,
    sender: mpsc::Sender<Call>,
    /// Behind a lock so that the writers share it, and it outlives one that fails.
    calls: Mutex<mpsc::Receiver<Call>>,
}

impl Intake {
    pub fn new(store: Store) -> Self {
        let (sender, calls) = mpsc::channel(WAITING_CALLS);
        Self { store, sender, calls: Mutex::new(calls) }
    }

    /// Stores all of `jobs` or none, and hands them back. A used request id, or a schedule that has
    /// changed, is an [`Error::Conflict`].
    pub async fn insert(
        &self,
        jobs: Vec<NewJob>,
        held: impl Send + Sync + 'static,
    ) -> Result<Vec<NewJob>> {
        let (answer, answered) = oneshot::channel();
        self.sender
            .try_send(Call { jobs, _held: Box::new(held), answer })
            .map_err(|_| Error::Overloaded)?;
        answered.await.map_err(Error::unavailable)?
    }

    /// Without this, no [`insert`](Self::insert) is answered.
    pub async fn write_groups(&self) {
        let writer = |_| async {
            while let Some((group, is_full)) = self.next_group().await {
                let is_crowded = group.len() >= CROWD && !is_full;
                self.write(group).await;
                if is_crowded {
                    tokio::time::sleep(GATHERING_TIME).await;
                }
            }
        };
        join_all((0..WRITERS).map(writer)).await;
    }

    /// The calls that are waiting, and whether they have reached [`GROUP_BYTES`].
    async fn next_group(&self) -> Option<(Vec<Call>, bool)> {
        let mut calls = self.calls.lock().await;
        let first = calls.recv().await?;
        let mut bytes = first.bytes();
        let mut group = vec![first];
        while bytes < GROUP_BYTES
            && let Ok(call) = calls.try_recv()
        {
            bytes += call.bytes();
            group.push(call);
        }
        Some((group, bytes >= GROUP_BYTES))
    }

    async fn write(&self, group: Vec<Call>) {
        let mut groups = vec![group];
        while let Some(mut group) = groups.pop() {
            match self.store.insert(&group).await {
                // One call's conflict must fail that call alone. Halving finds it in few commits.
                Err(Error::Conflict | Error::Rejected(_) | Error::Internal(_))
                    if group.len() > 1 =>
                {
                    let later = group.split_off(group.len() / 2);
                    groups.extend([later, group]);
                }
                result => group.into_iter().for_each(|call| call.finish(result.clone())),
            }
        }
    }
}

impl Store {
    async fn insert(&self, calls: &[Call]) -> Result<()> {
        let jobs = || calls.iter().flat_map(|call| &call.jobs);
        let batch: Batch = jobs().map(|job| &job.change).collect();
        let uses =
            jobs().flat_map(|job| job.files.iter().map(|key| (job.change.job.id, key.as_str())));
        let (file_users, file_keys): (Vec<_>, Vec<_>) = uses.unzip();
        let schedules = jobs().filter_map(|job| job.schedule.as_deref());
        let query = "select insert_jobs($1, $2::json, $3::json, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)";
        let call = batch
            .call(query)?
            .bind(Vec::from_iter(jobs().map(|job| job.change.job.id)))
            .bind(Vec::from_iter(jobs().map(|job| job.documents.spec.as_slice())))
            .bind(Vec::from_iter(jobs().map(|job| job.documents.manifest.as_str())))
            .bind(Vec::from_iter(jobs().map(|job| Json(&job.documents.warnings))))
            .bind(Vec::from_iter(jobs().map(|job| Json(&job.documents.secrets))))
            .bind(file_users)
            .bind(file_keys)
            .bind(Json(Vec::from_iter(schedules.map(ScheduleRow::from))))
            .bind(Json(&batch.entries));
        self.run(call).await?;
        // This replica dispatches them, and its next write tells the others. Woken now, they would
        // only race it for the claim.
        batch.signals.into_iter().for_each(|signal| self.signals.raise(signal));
        jobs().for_each(|job| (self.observer)(&job.change));
        Ok(())
    }
}
