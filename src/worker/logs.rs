//! Saves the end of a driver's log while its pod still exists, and reads from it why the run ended.

use std::{collections::VecDeque, pin::pin, time::Duration};

use futures::StreamExt;
use uuid::Uuid;

use super::Result;
use crate::{
    cluster::{Cluster, LogQuery, Pod},
    diagnosis,
    model::{Change, Diagnosis, LogLine, SavedLog, limits},
    operator::SparkPod,
    store::Store,
};

/// The most that saving a log may hold up a deletion.
const DELETION_DELAY: Duration = Duration::from_millis(2900);
const READ_TIME: Duration = Duration::from_secs(20);
/// A log can be asked for by lines only. These make up the limit unless they are very short.
const TAIL_LINES: usize = 50_000;

/// A driver pod whose Spark container has started.
pub struct Driver<'a>(SparkPod<'a>);

impl<'a> Driver<'a> {
    pub fn of(pod: &'a Pod) -> Option<Self> {
        Some(SparkPod(pod)).filter(|pod| pod.is_driver() && pod.has_started()).map(Self)
    }

    pub fn uid(&self) -> &str {
        self.0.uid()
    }

    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }

    pub fn note(&self, change: &mut Change) {
        change.driver_started(self.uid(), self.0.info());
    }

    /// Saves the log, and gives the cause of the driver's end if it failed.
    pub async fn examine(
        &self,
        store: &Store,
        cluster: &Cluster,
        job: Uuid,
    ) -> Result<Option<Diagnosis>> {
        let mut lines = VecDeque::new();
        // What could be read before a failure is still worth keeping.
        _ = tokio::time::timeout(READ_TIME, self.read_tail(cluster, &mut lines)).await;
        let log = SavedLog {
            pod: self.0.name().to_owned(),
            pod_uid: self.uid().to_owned(),
            lines: lines.into(),
        };
        if !log.lines.is_empty() {
            store.save_log(job, &log).await?;
        }
        Ok(self.0.termination().and_then(|end| {
            let reason = end.reason.as_deref().unwrap_or("Error");
            diagnosis::of_driver(
                &diagnosis::Exit { pod: &log.pod, code: end.exit_code, reason },
                &log.lines,
            )
        }))
    }

    async fn read_tail(&self, cluster: &Cluster, tail: &mut VecDeque<LogLine>) -> Result<()> {
        let query = LogQuery {
            container: self.0.container(),
            tail_lines: Some(TAIL_LINES),
            ..LogQuery::default()
        };
        let mut lines = pin!(cluster.log(self.0.0, query).await?);
        let mut bytes = 0;
        while let Some(line) = lines.next().await {
            bytes += tail.push_back_mut(line?).text.len() + 1;
            while bytes > limits::SAVED_LOG_BYTES {
                bytes -= tail.pop_front().map_or(bytes, |line| line.text.len() + 1);
            }
        }
        Ok(())
    }
}

/// Saves the log of a driver that is about to go with its resource, if that can be done quickly.
pub async fn save_before_deletion(store: &Store, cluster: &Cluster, change: &mut Change) {
    if change.job.expired
        || change.job.notes.driver.as_ref().is_some_and(|driver| driver.is_examined)
    {
        return;
    }
    let save = async {
        let pods = cluster.pods_of(&change.job.resource.namespace, change.job.id).await?;
        if let Some(driver) =
            pods.iter().filter_map(Driver::of).max_by_key(|driver| driver.0.create_time())
        {
            let diagnosis = driver.examine(store, cluster, change.job.id).await?;
            driver.note(change);
            if driver.has_ended() {
                change.driver_examined(driver.uid(), diagnosis);
            }
        }
        Result::Ok(())
    };
    _ = tokio::time::timeout(DELETION_DELAY, save).await;
}
