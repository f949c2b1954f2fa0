//! Saves the end of a driver's log, and reads from it why the run ended.

mod follow;
mod tail;

use std::{pin::pin, time::Duration};

use futures::StreamExt;

pub use follow::{FollowedLog, Streams};

use super::{Context, Error, Result};
use crate::{
    cluster::{self, Cluster, LogQuery, LogSource},
    diagnosis,
    model::{AttemptId, Change, LogLine, SavedLog, limits},
    operator::SparkPod,
    store,
};
use tail::Tail;

/// The most that saving a log may hold up a deletion.
const DELETION_DELAY: Duration = Duration::from_millis(2900);
pub const READ_TIME: Duration = Duration::from_secs(20);
/// A log can be asked for by lines only. These make up the limit unless they are very short.
const TAIL_LINES: usize = 50_000;

/// What has been read of the end of a driver's log.
#[derive(Default)]
pub struct Reading {
    /// What the kubelet gave when it was asked for all that is kept.
    pub lines: Vec<LogLine>,
    pub is_whole: bool,
    /// It fell short through a fault that may pass.
    pub is_interrupted: bool,
    pub has_timed_out: bool,
    /// What came while the driver ran.
    pub followed: Vec<LogLine>,
}

/// Reads from the kubelet. What comes before a failure is still worth keeping.
pub async fn read(cluster: &Cluster, driver: SparkPod<'_>, patience: Duration) -> Reading {
    let mut tail = Tail::new(limits::SAVED_LOG_BYTES);
    let read_all = async {
        let source = LogSource::new(driver.0, driver.log_container());
        let query = LogQuery { tail_lines: Some(TAIL_LINES), ..LogQuery::default() };
        let mut lines = pin!(cluster.log(&source, query).await?);
        while let Some(line) = lines.next().await {
            tail.push(line?);
        }
        cluster::Result::Ok(())
    };
    let started = tokio::time::Instant::now();
    let (is_read, is_interrupted) = match tokio::time::timeout(patience, read_all).await {
        Ok(Ok(())) => (true, false),
        // A missing right can be granted, too.
        Ok(Err(error)) => (false, error.is_transient() || error.code() == Some(403)),
        Err(_) => (false, true),
    };
    let lines = tail.take();
    // The client has a timeout of its own, so the clock tells a hang from a refusal.
    let has_timed_out = is_interrupted && started.elapsed() >= DELETION_DELAY;
    Reading {
        is_whole: is_read && !lines.is_empty(),
        is_interrupted,
        has_timed_out,
        lines,
        followed: Vec::new(),
    }
}

/// Saves a reading. If it fell short, it is made up from what was saved and followed before.
pub async fn save(
    context: &Context,
    attempt: AttemptId,
    (pod, pod_uid): (&str, &str),
    reading: &Reading,
) -> Result<SavedLog> {
    let (store, settings) = (&context.store, context.settings.current());
    let mut lines = reading.lines.clone();
    if !reading.is_whole {
        let saved = store.saved_log(attempt).await?.filter(|saved| saved.pod_uid == pod_uid);
        let mut tail = Tail::new(limits::SAVED_LOG_BYTES);
        tail.merge(saved.map(|saved| saved.lines).unwrap_or_default());
        tail.merge(lines);
        tail.merge(reading.followed.clone());
        lines = tail.take();
    }
    let log = SavedLog { pod: pod.to_owned(), pod_uid: pod_uid.to_owned(), lines };
    if !log.lines.is_empty()
        && let Some(job) = store.jobs_by_id(&[attempt.job]).await?.pop()
    {
        store.save_log(attempt, &log, settings.storage_of(&job.submission.target)).await?;
    }
    Ok(log)
}

/// Saves the log of the job's latest driver, if it is still wanted and that can be done quickly.
pub async fn save_latest(context: &Context, cluster: &Cluster, change: &mut Change) -> Result<()> {
    let driver = change.job.attempt.pods.driver.as_ref();
    if change.job.is_expired() || driver.is_some_and(|d| d.is_examined && d.reread_time.is_none()) {
        return Ok(());
    }
    // Nothing but a stop is so urgent that it is worth the log. Otherwise a slow read is made again.
    let has_ended = change.job.has_attempt_ended();
    let patience = if change.job.waits_for_log() { READ_TIME } else { DELETION_DELAY };
    let read = read_latest(context, cluster, change, patience);
    let result = if has_ended {
        read.await
    } else {
        tokio::time::timeout(DELETION_DELAY, read).await.unwrap_or(Ok(()))
    };
    match result {
        Err(Error::Cluster(error)) if !(has_ended && error.is_transient()) => Ok(()),
        Err(Error::Store(store::Error::Storage(_))) if !has_ended => Ok(()),
        result => result,
    }
}

/// Reads and saves the log of the job's latest driver, and examines the driver if it has ended.
pub async fn read_latest(
    context: &Context,
    cluster: &Cluster,
    change: &mut Change,
    patience: Duration,
) -> Result<()> {
    let pods = cluster.pods_of(&change.job.attempt.resource.namespace, change.job.id).await?;
    let drivers = pods.iter().map(SparkPod).filter(|pod| {
        pod.is_driver() && pod.has_log() && pod.attempt() == change.job.attempt.number
    });
    let Some(driver) = drivers.max_by_key(|driver| driver.create_time()) else {
        change.log_lost();
        return Ok(());
    };
    let reading = read(cluster, driver, patience).await;
    let settings = context.settings.current();
    let log =
        save(context, change.job.attempt_id(), (driver.name(), driver.uid()), &reading).await?;
    let (run, rules) = (driver.run(), &settings.diagnosis_rules);
    let diagnosis = diagnosis::of_driver(driver, &log.lines, rules);
    change.driver_started(&run, driver.info());
    if driver.has_ended() && reading.is_whole {
        change.driver_examined(&run, diagnosis);
    } else if driver.has_ended() && reading.is_interrupted {
        change.driver_examined_in_part(&run, diagnosis);
        if reading.has_timed_out {
            change.log_read_hung(&run);
        }
    } else {
        if !driver.has_ended() {
            change.driver_stalled(&run, diagnosis::of_running_log(&log.lines, rules));
        }
        // The rest is left to the pods' watch, which has followed the log.
        change.log_lost();
    }
    Ok(())
}
