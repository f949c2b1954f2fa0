//! Follows the pods of a namespace's jobs through two shared watches: one of the pods, and one of
//! Kubernetes' warnings about pods. No job's state depends on anything here.

use std::{collections::HashSet, pin::pin, time::Duration};

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use uuid::Uuid;

use super::{Complaints, Result, leader::Term, logs};
use crate::{
    cluster::{Pod, PodEvent},
    diagnosis,
    model::{Change, JOB_LABEL, PodWarning},
};

const CONCURRENT_PODS: usize = 16;

pub async fn run(term: Term, namespace: String) {
    let follower = Follower { term, namespace, handled: Mutex::default() };
    let place = format!("{}/{}", follower.term.cluster.name, follower.namespace);
    tokio::join!(
        keep(format!("pod watch in {place}"), || follower.follow_pods()),
        keep(format!("event watch in {place}"), || follower.follow_warnings()),
    );
}

async fn keep<F: Future<Output = Result<()>>>(name: String, follow: impl Fn() -> F) {
    let mut complaints = Complaints::of(name);
    loop {
        complaints.note(follow().await);
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

struct Follower {
    term: Term,
    namespace: String,
    /// Digests of what has been recorded already. It only saves work: jobs refuse repeats too.
    handled: Mutex<HashSet<u64>>,
}

impl Follower {
    async fn follow_pods(&self) -> Result<()> {
        let pods = self.term.cluster.follow_pods(&self.namespace, self.term.workers.installation);
        pods.err_into().try_for_each_concurrent(CONCURRENT_PODS, |pod| self.on_pod(pod)).await
    }

    async fn follow_warnings(&self) -> Result<()> {
        let mut events = pin!(self.term.cluster.follow_pod_warnings(&self.namespace));
        while let Some(event) = events.next().await {
            self.on_warning(event?).await?;
        }
        Ok(())
    }

    async fn on_pod(&self, pod: Pod) -> Result<()> {
        let Some(job) = job_of(&pod) else { return Ok(()) };
        let (store, uid) = (&self.term.workers.store, &pod.metadata.uid);
        for warning in diagnosis::warnings(&pod) {
            self.once((uid, &warning.reason), self.warn(job, &warning)).await?;
        }
        let Some(driver) = logs::Driver::of(&pod) else { return Ok(()) };
        let note =
            async { Ok(store.update(&[job], |change| driver.note(change)).await.map(drop)?) };
        self.once((uid, "seen"), note).await?;
        if driver.has_ended() {
            let examine = async {
                let diagnosis = driver.examine(store, &self.term.cluster, job).await?;
                let record =
                    |change: &mut Change| change.driver_examined(driver.uid(), diagnosis.clone());
                Ok(store.update(&[job], record).await.map(drop)?)
            };
            self.once((uid, "ended"), examine).await?;
        }
        Ok(())
    }

    async fn on_warning(&self, event: PodEvent) -> Result<()> {
        let (pod, reason) = (&event.involved_object, event.reason.as_deref().unwrap_or_default());
        let Some(name) = pod.name.as_deref().filter(|_| diagnosis::is_worth_telling(reason)) else {
            return Ok(());
        };
        let record = async {
            let found = self.term.cluster.pod(&self.namespace, name).await?;
            let Some(job) =
                found.filter(|found| found.metadata.uid == pod.uid).as_ref().and_then(job_of)
            else {
                return Ok(());
            };
            self.warn(
                job,
                &PodWarning::new(reason, name, event.message.as_deref().unwrap_or_default()),
            )
            .await
        };
        self.once((&pod.uid, reason), record).await
    }

    async fn warn(&self, job: Uuid, warning: &PodWarning) -> Result<()> {
        Ok(self
            .term
            .workers
            .store
            .update(&[job], |change| change.pod_warning(warning))
            .await
            .map(drop)?)
    }

    async fn once(
        &self,
        key: impl std::hash::Hash,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
        if self.handled.lock().len() > 200_000 {
            self.handled.lock().clear();
        }
        if !self.handled.lock().insert(digest) {
            return Ok(());
        }
        // One failure drops the work on other pods too, so none of it may count as done.
        work.await.inspect_err(|_| self.handled.lock().clear())
    }
}

fn job_of(pod: &Pod) -> Option<Uuid> {
    pod.metadata.labels.as_ref()?.get(JOB_LABEL)?.parse().ok()
}
