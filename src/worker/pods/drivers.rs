//! Follows the logs of a namespace's running drivers, and examines each driver that ends.

use std::collections::HashMap;

use jiff::Timestamp;
use parking_lot::Mutex;
use uuid::Uuid;

use super::update::PodUpdate;
use crate::{
    cluster::LogSource,
    diagnosis,
    model::{self, AttemptId, Change, Run, text},
    worker::{
        Result,
        lease::Leadership,
        logs::{self, FollowedLog, Reading},
    },
};

/// With their backoff, these outlast a few minutes without the database.
const WRITE_TRIES: u32 = 15;

pub struct Drivers {
    leadership: Leadership,
    /// By the pod's name, which is how a log is asked for, and which a rerun may use again.
    running: Mutex<HashMap<String, Running>>,
}

struct Running {
    job: Uuid,
    run: Run,
    log: FollowedLog,
    /// Where the log ended when it was last read for a stall, and whether that found one. Nothing
    /// before the first reading, when an earlier leader may have recorded one.
    last_reading: Option<(Option<Timestamp>, bool)>,
}

/// A driver whose end has yet to be examined.
pub struct Ended {
    update: PodUpdate,
    log: Option<FollowedLog>,
}

impl Ended {
    pub fn update(&self) -> &PodUpdate {
        &self.update
    }
}

impl Drivers {
    pub fn new(leadership: Leadership) -> Self {
        Self { leadership, running: Mutex::default() }
    }

    /// Begins or stops following the pod's log, and gives the pod back if it is an ended driver.
    pub fn track(&self, update: PodUpdate) -> Option<Ended> {
        let (pod, mut running) = (update.pod(), self.running.lock());
        let known = running.remove(pod.name()).filter(|known| known.run == pod.run());
        if update.is_running_driver() {
            let driver = known.unwrap_or_else(|| {
                let Leadership { context, cluster, .. } = &self.leadership;
                let source = LogSource::new(pod.0, pod.container());
                let log = FollowedLog::start(context.log_streams.clone(), cluster.clone(), source);
                Running { job: update.job, run: pod.run(), log, last_reading: None }
            });
            if pod.is_deleting() {
                driver.log.hurry();
            }
            running.insert(pod.name().to_owned(), driver);
            return None;
        }
        update.is_ended_driver().then(|| Ended { log: known.map(|known| known.log), update })
    }

    /// Saves the driver's log, and records what its end shows.
    pub async fn examine(&self, attempt: AttemptId, Ended { update, log }: Ended) {
        let (context, driver) = (&self.leadership.context, update.pod());
        let mut reading = Reading::default();
        if driver.has_log() && !update.is_gone {
            reading = logs::read(&self.leadership.cluster, driver, logs::READ_TIME).await;
        }
        reading.followed = log.map(FollowedLog::into_lines).unwrap_or_default();
        let (job, run) = (update.job, driver.run());
        persist(job, || async {
            let log = logs::save(context, attempt, (driver.name(), driver.uid()), &reading).await?;
            let settings = context.settings.current();
            let diagnosis = diagnosis::of_driver(driver, &log.lines, &settings.diagnosis_rules);
            let record = |change: &mut Change| match reading.is_interrupted {
                true => change.driver_examined_in_part(&run, diagnosis.clone()),
                false => change.driver_examined(&run, diagnosis.clone()),
            };
            context.store.update(&[job], record).await?;
            Ok(())
        })
        .await;
    }

    /// Reads each followed log that has grown, and records it when its driver gets nowhere, or gets on again.
    pub async fn find_stalls(&self) -> Result<()> {
        let context = &self.leadership.context;
        let (settings, pods) =
            (context.settings.current(), Vec::from_iter(self.running.lock().keys().cloned()));
        for pod in pods {
            let grown = self.running.lock().get(&pod).and_then(|driver| {
                let end_time = driver.log.end_time();
                let has_grown = end_time.is_some()
                    && driver.last_reading.is_none_or(|(read, _)| read != end_time);
                has_grown.then(|| {
                    (
                        driver.job,
                        driver.run.clone(),
                        driver.log.lines(),
                        end_time,
                        driver.last_reading,
                    )
                })
            });
            let Some((job, run, lines, end_time, last_reading)) = grown else { continue };
            let stall = diagnosis::of_running_log(&lines, &settings.diagnosis_rules);
            if stall.is_some() || last_reading.is_none_or(|(_, was_stalled)| was_stalled) {
                context
                    .store
                    .update(&[job], |change| change.driver_stalled(&run, stall.clone()))
                    .await?;
            }
            if let Some(driver) = self.running.lock().get_mut(&pod) {
                driver.last_reading = Some((end_time, stall.is_some()));
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Saves what was followed of pods that went while their watch was broken.
    pub async fn save_lost(&self) {
        let lost =
            Vec::from_iter(self.running.lock().extract_if(|_, driver| driver.log.has_lost_pod()));
        let context = &self.leadership.context;
        for (pod, Running { job, run, log, .. }) in lost {
            let reading = Reading { followed: log.into_lines(), ..Reading::default() };
            persist(job, || async {
                let Some(job) = context.store.jobs_by_id(&[job]).await?.pop() else {
                    return Ok(());
                };
                let latest = job.attempt.pods.driver.as_ref();
                if latest.is_some_and(|latest| latest.run == run && !latest.is_examined) {
                    logs::save(context, job.attempt_id(), (&pod, &run.uid), &reading).await?;
                }
                Ok(())
            })
            .await;
        }
    }
}

/// Tries `write` until it works or the tries run out, since a log that is dropped may be gone for good.
async fn persist<F: Future<Output = Result<()>>>(job: Uuid, write: impl Fn() -> F) {
    for tries in 1..=WRITE_TRIES {
        let Err(error) = write().await else { return };
        if tries == WRITE_TRIES {
            tracing::warn!(%job, error = text::with_root_cause(&error), "a driver's log could not be saved");
        } else {
            tokio::time::sleep(model::backoff(tries)).await;
        }
    }
}
