//! Follows the pods of a namespace's jobs through two shared watches: one of the pods, and one of
//! Kubernetes' warnings about pods.

mod drivers;
mod update;

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, Hash},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::{Stream, StreamExt, future::ready};
use parking_lot::Mutex;
use uuid::Uuid;

use super::{
    Result, WorkerName,
    lease::{Leadership, Task},
    read_ahead::{Batches, read_ahead},
};
use crate::{
    cluster::{self, PodEvent, PodNews},
    diagnosis,
    model::{self, AttemptId, Change, Job},
    operator::{self, SparkPod},
};
use drivers::{Drivers, Ended};
use update::{PodUpdate, job_of};

/// How many versions of pods that are waiting go into one commit.
const BATCH: usize = 128;
const CONCURRENT_EXAMINATIONS: usize = 16;
const MOST_DIGESTS: usize = 200_000;

/// Starts the namespace's three workers.
pub fn start(leadership: &Leadership, namespace: String) -> Vec<Task> {
    let place = format!("{}/{namespace}", leadership.cluster.name);
    let name = |kind| WorkerName::new(kind).at(&place);
    let follower = Arc::new(Follower {
        leadership: leadership.clone(),
        namespace,
        drivers: Drivers::new(leadership.clone()),
        handled: Mutex::default(),
    });
    vec![
        leadership.spawn(name("pod watch"), follower.clone(), Follower::follow_pods),
        leadership.spawn(name("warning watch"), follower.clone(), Follower::follow_warnings),
        leadership.spawn(name("log reader"), follower, Follower::read_followed_logs),
    ]
}

struct Follower {
    leadership: Leadership,
    namespace: String,
    drivers: Drivers,
    /// Digests of what has been recorded already. It only saves work: jobs refuse repeats too.
    /// A watch clears it as it starts, since the failure before may have dropped work half done.
    handled: Mutex<HashSet<u64>>,
}

impl Follower {
    async fn read_followed_logs(self: Arc<Self>) -> Result<()> {
        loop {
            self.drivers.save_lost().await;
            self.drivers.find_stalls().await?;
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    /// Versions are recorded in order. Only the reading of logs, which is slow, overlaps.
    async fn follow_pods(self: Arc<Self>) -> Result<()> {
        self.handled.lock().clear();
        let pods = self
            .leadership
            .cluster
            .watch_pods(&self.namespace, self.leadership.context.installation);
        read_ahead(pods, BATCH, |batches| self.examine_all(self.record_batches(batches))).await
    }

    /// After a failure the examinations under way go on, since they may hold the only copy of a log.
    async fn examine_all(
        &self,
        ended: impl Stream<Item = Result<(AttemptId, Ended)>>,
    ) -> Result<()> {
        let mut result = Ok(());
        ended
            .filter_map(|driver| ready(driver.map_err(|error| result = Err(error)).ok()))
            .for_each_concurrent(CONCURRENT_EXAMINATIONS, |(attempt, ended)| {
                self.drivers.examine(attempt, ended)
            })
            .await;
        result
    }

    /// Gives the drivers that must be examined, and ends at its first error.
    fn record_batches(
        &self,
        batches: Batches<cluster::Result<PodNews>>,
    ) -> impl Stream<Item = Result<(AttemptId, Ended)>> {
        async_stream::try_stream! {
            for await batch in batches {
                let mut to_examine = Vec::new();
                let result = self.record_in_order(batch, &mut to_examine).await;
                for driver in to_examine {
                    yield driver;
                }
                result?;
            }
        }
    }

    /// The versions that came before a listing or a failure are recorded before it.
    async fn record_in_order(
        &self,
        batch: Vec<cluster::Result<PodNews>>,
        to_examine: &mut Vec<(AttemptId, Ended)>,
    ) -> Result<()> {
        let Leadership { context, cluster, .. } = &self.leadership;
        let mut updates = Vec::new();
        for news in batch {
            if let Ok(PodNews::Version(version)) = news {
                updates.extend(PodUpdate::of(*version));
                continue;
            }
            to_examine.extend(self.record(std::mem::take(&mut updates)).await?);
            if let PodNews::Listing(uids) = news? {
                context.store.record_pod_listing(&cluster.name, &self.namespace, &uids).await?;
            }
        }
        to_examine.extend(self.record(updates).await?);
        Ok(())
    }

    /// Tells the jobs what is new, and gives the drivers that must now be examined.
    async fn record(&self, mut batch: Vec<PodUpdate>) -> Result<Vec<(AttemptId, Ended)>> {
        let Leadership { context, .. } = &self.leadership;
        self.record_lives(&batch).await?;
        self.find_missing_settings(&mut batch).await?;

        let are_new = Vec::from_iter(batch.iter().map(|update| self.is_first(update.essentials())));
        let mut by_job = HashMap::<Uuid, Vec<&PodUpdate>>::new();
        for (update, _) in batch.iter().zip(&are_new).filter(|(_, is_new)| **is_new) {
            by_job.entry(update.job).or_default().push(update);
        }
        let apply =
            |change: &mut Change| by_job[&change.job.id].iter().for_each(|each| each.apply(change));
        let ids = Vec::from_iter(by_job.keys().copied());
        let jobs = context.store.update(&ids, apply).await?;

        let ended =
            Vec::from_iter(batch.into_iter().filter_map(|update| self.drivers.track(update)));
        let mut to_examine = Vec::new();
        for ended in ended {
            if let Some(job) = jobs.iter().find(|job| awaits_examination(job, ended.update()))
                && self.is_first(("examined", ended.update().pod().run()))
            {
                to_examine.push((job.attempt_id(), ended));
            }
        }
        Ok(to_examine)
    }

    /// Records for usage when each pod began and ended.
    async fn record_lives(&self, batch: &[PodUpdate]) -> Result<()> {
        let now = model::now();
        let lives =
            batch.iter().filter_map(|update| update.pod().life(update.job, update.is_gone, now));
        let new = lives.filter(|life| {
            self.is_first((&life.uid, life.end_time, life.has_stopped, life.is_gone))
        });
        let latest = HashMap::<_, _>::from_iter(new.map(|life| (life.uid.clone(), life)));
        if !latest.is_empty() {
            let Leadership { context, cluster, .. } = &self.leadership;
            context
                .store
                .record_pods(&cluster.name, &self.namespace, &Vec::from_iter(latest.values()))
                .await?;
        }
        Ok(())
    }

    /// Holds a job's first driver and first executor against its manifest, if a webhook was to
    /// complete them.
    async fn find_missing_settings(&self, batch: &mut [PodUpdate]) -> Result<()> {
        for update in batch.iter_mut().filter(|update| !update.is_gone && update.pod().is_alive()) {
            let pod = update.pod();
            if operator::is_completed_by_webhook(pod)
                && self.is_first((update.job, pod.attempt(), pod.role()))
            {
                let mut manifests = self.leadership.context.store.manifests(&[update.job]).await?;
                let manifest = manifests.remove(&update.job);
                update.missing_settings =
                    manifest.and_then(|manifest| operator::missing_settings(&manifest, pod));
            }
        }
        Ok(())
    }

    async fn follow_warnings(self: Arc<Self>) -> Result<()> {
        self.handled.lock().clear();
        let mut events = pin!(self.leadership.cluster.watch_pod_warnings(&self.namespace));
        while let Some(event) = events.next().await {
            self.on_warning(event?).await?;
        }
        Ok(())
    }

    async fn on_warning(&self, event: PodEvent) -> Result<()> {
        let Some(warning) = diagnosis::warning_in(&event) else { return Ok(()) };
        let uid = &event.involved_object.uid;
        if !self.is_first((uid, &warning.reason)) {
            return Ok(());
        }
        let found = self.leadership.cluster.pod(&self.namespace, &warning.pod).await?;
        let Some(pod) = found.filter(|pod| pod.metadata.uid == *uid) else { return Ok(()) };
        // An event can come late, or be about a pod that is being taken down.
        let is_overcome = diagnosis::overcome(&pod).contains(&warning.reason);
        if let Some(job) = job_of(&pod).filter(|_| !is_overcome) {
            let warn = |change: &mut Change| {
                if change.job.attempt.number == SparkPod(&pod).attempt() {
                    change.pod_warning(&warning);
                }
            };
            self.leadership.context.store.update(&[job], warn).await?;
        }
        Ok(())
    }

    /// Whether `work` has not been done yet. From now on it counts as done.
    fn is_first(&self, work: impl Hash) -> bool {
        let mut handled = self.handled.lock();
        if handled.len() > MOST_DIGESTS {
            handled.clear();
        }
        let digest = handled.hasher().hash_one(work);
        handled.insert(digest)
    }
}

fn awaits_examination(job: &Job, driver: &PodUpdate) -> bool {
    let latest = job.attempt.pods.driver.as_ref().filter(|_| job.id == driver.job);
    latest.is_some_and(|latest| latest.run == driver.pod().run() && !latest.is_examined)
}
