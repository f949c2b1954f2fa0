//! The duties that concern a job's pods.

use std::time::Duration;

use super::{MIRROR_WAIT, POLL, Sweeper};
use crate::{
    cluster::Pod,
    model::{self, Change, Collection, Job},
    operator::SparkPod,
    worker::{Result, logs},
};

/// How long after its job's last event a pod is kept for a log that cannot be read.
const LOG_PATIENCE: Duration = Duration::from_mins(1);

impl Sweeper<'_> {
    /// Kubeflow's operator looks at a driver only when its pod's phase changes, which a sidecar
    /// prevents. Woken, it goes by Spark's container, and its restart policy holds as usual.
    pub(super) async fn wake_operator(
        &self,
        change: &mut Change,
        collection: &Collection,
    ) -> Result<()> {
        let job = &change.job;
        let pods = self.live_pods(job).await?;
        if pods.iter().map(SparkPod).any(|pod| pod.is_driver() && pod.is_kept_by_sidecars()) {
            let uid = job.attempt.resource.uid().unwrap_or_default();
            self.cluster.touch(collection, &job.attempt.resource.name, uid).await?;
            change.postpone(3 * MIRROR_WAIT);
        } else if let Some(driver) = &mut change.job.attempt.pods.driver {
            driver.is_kept_by_sidecars = false;
        }
        Ok(())
    }

    /// Deletes the pods that outlive their job, such as a driver that the operator has lost track
    /// of. Those that have ended stay with the resource, for people to look at.
    pub(super) async fn stop_pods(
        &self,
        change: &mut Change,
        collection: &Collection,
    ) -> Result<()> {
        let mut pods = self.live_pods(&change.job).await?;
        if pods.is_empty() {
            change.pods_stopped();
            return Ok(());
        }
        pods.retain(|pod| !SparkPod(pod).is_deleting());
        let overdue = change.now.duration_since(change.job.pod_stop_time());
        if overdue.is_negative() || pods.is_empty() {
            // A pod on a dead node is being deleted for ever, so the looks grow rarer.
            let delay = Duration::try_from(overdue / 4).unwrap_or_default();
            change.postpone(delay.clamp(MIRROR_WAIT, 30 * MIRROR_WAIT));
            return Ok(());
        }
        // A StatefulSet would only replace its pods, so the whole resource has to go.
        if pods.iter().any(|pod| SparkPod(pod).is_restarted()) {
            return self.delete(change, collection).await;
        }
        // This is stored before the deletion, whose effect it must be there to explain.
        let mut running = pods.iter().map(SparkPod).filter(|pod| !pod.has_ended());
        if running.any(|pod| change.driver_stopped(&pod.run())) {
            return Ok(());
        }
        logs::save_latest(self.context, self.cluster, change).await?;
        self.delete_pods(&collection.namespace, &pods).await?;
        change.postpone(MIRROR_WAIT);
        Ok(())
    }

    /// Deletes what the operator would have deleted, now that the log has been saved.
    pub(super) async fn delete_kept_pods(
        &self,
        change: &mut Change,
        collection: &Collection,
    ) -> Result<()> {
        if !self.secure_log(change).await? {
            return Ok(());
        }
        let job = &change.job;
        if job.attempt.pods.has_unexamined_driver()
            && change.now < job.last_event_time + LOG_PATIENCE
        {
            change.postpone(MIRROR_WAIT);
            return Ok(());
        }
        let pods = self.cluster.pods_of(&collection.namespace, job.id).await?;
        self.delete_pods(&collection.namespace, &pods).await?;
        change.job.attempt.pods.are_kept_for_log = false;
        Ok(())
    }

    pub(super) async fn clear_pods(
        &self,
        change: &mut Change,
        collection: &Collection,
    ) -> Result<()> {
        let mut pods = self.cluster.pods_of(&collection.namespace, change.job.id).await?;
        // Someone else has deleted the resource, maybe while no replica ran.
        if has_ended_driver(&pods) && !self.secure_log(change).await? {
            return self.keep_for_log(change, collection, pods).await;
        }
        let job = &change.job;
        self.delete_pods(&collection.namespace, &pods).await?;
        pods.retain(|pod| SparkPod(pod).is_alive());
        let is_forced = job.phase.stop().is_some_and(|stop| stop.is_forced);
        if !pods.is_empty() {
            self.force_pods(job).await?;
            pods = self.live_pods(job).await?;
        }
        match pods.first().filter(|_| !is_forced) {
            Some(pod) => change.wait_to_stop(&waiting_for(pod), POLL),
            None => change.pods_cleared(),
        }
        Ok(())
    }

    /// Stops all that runs, and leaves the driver's pod until its kubelet has given up the log.
    async fn keep_for_log(
        &self,
        change: &mut Change,
        collection: &Collection,
        mut pods: Vec<Pod>,
    ) -> Result<()> {
        pods.retain(|pod| SparkPod(pod).is_alive());
        self.delete_pods(&collection.namespace, &pods).await?;
        if pods.is_empty() {
            change.pods_stopped();
        }
        let failed_reads =
            change.job.attempt.pods.driver.as_ref().map_or(0, |driver| driver.failed_reads);
        change.postpone(model::backoff(failed_reads));
        Ok(())
    }

    /// Does nothing unless the job's stop is forced.
    pub(super) async fn force_pods(&self, job: &Job) -> Result<()> {
        if job.phase.stop().is_some_and(|stop| stop.is_forced) {
            for pod in self.live_pods(job).await? {
                self.cluster.force_delete_pod(&job.attempt.resource.namespace, &pod).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn live_pods(&self, job: &Job) -> Result<Vec<Pod>> {
        let mut pods = self.cluster.pods_of(&job.attempt.resource.namespace, job.id).await?;
        pods.retain(|pod| SparkPod(pod).is_alive());
        Ok(pods)
    }

    pub(super) async fn delete_pods(&self, namespace: &str, pods: &[Pod]) -> Result<()> {
        for pod in pods.iter().filter(|pod| !SparkPod(pod).is_deleting()) {
            self.cluster.delete_pod(namespace, pod).await?;
        }
        Ok(())
    }
}

pub(super) fn has_ended_driver(pods: &[Pod]) -> bool {
    pods.iter().map(SparkPod).any(|pod| pod.is_driver() && pod.has_ended())
}

pub(super) fn waiting_for(pod: &Pod) -> String {
    let name = SparkPod(pod).name();
    match pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) {
        Some(node) => format!(
            "pod {name} has not ended yet; if its node {node} is lost, cancel the job with force"
        ),
        None => format!("pod {name} has not ended yet"),
    }
}
