//! Stores new jobs. Commits follow one another under the feed's lock, so one writer takes all the
//! calls that are waiting and gives them one commit.

use sqlx::types::Json;
use tokio::sync::{mpsc, oneshot};

use super::{Error, Result, Store, changes::Batch};
use crate::model::{Change, Documents};

const WAITING_CALLS: usize = 4096;
/// A group is closed once it holds this much, so that no statement grows without bound.
const GROUP_BYTES: usize = 2 << 20;

#[derive(Clone)]
pub struct NewJob {
    pub change: Change,
    pub documents: Documents,
}

struct Call {
    jobs: Vec<NewJob>,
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

pub struct Intake(mpsc::Sender<Call>);

impl Intake {
    /// Starts the writer, which ends when the intake is dropped.
    pub fn start(store: Store) -> Self {
        let (sender, calls) = mpsc::channel(WAITING_CALLS);
        tokio::spawn(write_groups(store, calls));
        Self(sender)
    }

    /// Stores all of `jobs` or none, and hands them back. A used request id is an [`Error::Conflict`].
    pub async fn insert(&self, jobs: Vec<NewJob>) -> Result<Vec<NewJob>> {
        let (answer, answered) = oneshot::channel();
        self.0.try_send(Call { jobs, answer }).map_err(|_| Error::Overloaded)?;
        answered.await.map_err(|_| Error::Unavailable("the service is stopping".to_owned()))?
    }
}

async fn write_groups(store: Store, mut calls: mpsc::Receiver<Call>) {
    while let Some(first) = calls.recv().await {
        let mut bytes = first.bytes();
        let mut group = vec![first];
        while bytes < GROUP_BYTES
            && let Ok(call) = calls.try_recv()
        {
            bytes += call.bytes();
            group.push(call);
        }
        match store.insert(&group).await {
            // One call's conflict must fail that call alone.
            Err(Error::Conflict | Error::Internal(_)) if group.len() > 1 => {
                for call in group {
                    let result = store.insert(std::slice::from_ref(&call)).await;
                    call.finish(result);
                }
            }
            result => group.into_iter().for_each(|call| call.finish(result.clone())),
        }
    }
}

impl Store {
    async fn insert(&self, calls: &[Call]) -> Result<()> {
        let jobs = || calls.iter().flat_map(|call| &call.jobs);
        let batch: Batch = jobs().map(|job| &job.change).collect();
        let call = sqlx::query("select insert_jobs($1, $2, $3, $4, $5, $6)")
            .bind(Json(&batch.rows))
            .bind(Vec::from_iter(jobs().map(|job| job.change.job.id)))
            .bind(Vec::from_iter(jobs().map(|job| job.documents.spec.as_slice())))
            .bind(Vec::from_iter(jobs().map(|job| job.documents.manifest.as_str())))
            .bind(Vec::from_iter(jobs().map(|job| Json(&job.documents.warnings))))
            .bind(Json(&batch.events));
        self.run(call).await?;
        // This replica dispatches them, and its next write tells the others. Woken now, they would
        // only race it for the claim.
        batch.signals.into_iter().for_each(|signal| self.signals.raise(signal));
        jobs().for_each(|job| (self.observer)(&job.change));
        Ok(())
    }
}
