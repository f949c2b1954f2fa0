//! A pod as either operator has Spark make it.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod};

use crate::model::{ATTEMPT_LABEL, PodRole, Run, SparkInfo};

/// The exit codes of a process that was ended by SIGKILL or by SIGTERM.
const SIGNAL_EXIT_CODES: [i32; 2] = [137, 143];

#[derive(Clone, Copy)]
pub struct SparkPod<'a>(pub &'a Pod);

/// How far the container that runs Spark has come. Sidecars do not count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress<'a> {
    Waiting,
    Running,
    Exited(&'a ContainerStateTerminated),
    /// The pod was ended and the kubelet found no container: there never was one, or it has been
    /// removed. The exit code that it then reports is made up.
    Vanished,
}

impl<'a> SparkPod<'a> {
    pub fn name(self) -> &'a str {
        self.0.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn uid(self) -> &'a str {
        self.0.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn create_time(self) -> Option<Timestamp> {
        self.0.metadata.creation_timestamp.as_ref().map(|time| time.0)
    }

    /// A SparkCluster's master stands in for a driver, and its workers for executors.
    pub fn role(self) -> PodRole {
        match self.label("spark-role") {
            Some("driver" | "master") => PodRole::Driver,
            _ => PodRole::Executor,
        }
    }

    pub fn is_driver(self) -> bool {
        self.role() == PodRole::Driver
    }

    pub fn info(self) -> SparkInfo {
        let application_id = self.label("spark-app-selector").map(str::to_owned);
        SparkInfo { application_id, driver_pod: Some(self.name().to_owned()), ui_url: None }
    }

    /// Spark names the port of a driver's UI, and Apache's operator that of a master's.
    pub fn ui_port(self) -> i32 {
        let containers = self.0.spec.iter().flat_map(|spec| &spec.containers);
        let own = containers.filter(|container| container.name == self.container());
        let mut ports = own.flat_map(|container| container.ports.iter().flatten());
        let named = ports.find(|port| matches!(port.name.as_deref(), Some("spark-ui" | "web")));
        named.map_or(4040, |port| port.container_port)
    }

    /// The container that runs Spark, beside any sidecars. A template may have renamed it.
    pub fn container(self) -> &'a str {
        const NAMES: [&str; 4] =
            ["spark-kubernetes-driver", "spark-kubernetes-executor", "master", "worker"];
        let containers = || self.0.spec.iter().flat_map(|spec| &spec.containers);
        let by_name = containers().find(|container| NAMES.contains(&container.name.as_str()));
        // The image's entry point takes the role as its first argument.
        let by_role = containers().find(|container| {
            matches!(
                container.args.iter().flatten().next().map(String::as_str),
                Some("driver" | "executor")
            )
        });
        by_name.or(by_role).or(containers().next()).map_or("", |container| &container.name)
    }

    /// The init container that has failed for good, so that Spark will never start.
    pub fn failed_init_container(self) -> Option<&'a ContainerStatus> {
        // The phase follows only seconds later, and by then an operator may have deleted the pod.
        let policy = self.0.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
        let status = self.0.status.as_ref().filter(|status| {
            policy == Some("Never") || status.phase.as_deref() == Some("Failed")
        })?;
        let is_sidecar = |name: &str| {
            let mut all = self.0.spec.iter().flat_map(|spec| spec.init_containers.iter().flatten());
            all.any(|each| each.name == name && each.restart_policy.is_some())
        };
        status.init_container_statuses.iter().flatten().find(|init| {
            let end = init.state.as_ref().and_then(|state| state.terminated.as_ref());
            end.is_some_and(|end| end.exit_code != 0) && !is_sidecar(&init.name)
        })
    }

    /// The container whose log is the pod's. One that kept Spark from starting takes its place.
    pub fn log_container(self) -> &'a str {
        self.failed_init_container().map_or(self.container(), |init| &init.name)
    }

    /// Which of its job's attempts the pod belongs to.
    pub fn attempt(self) -> i32 {
        self.label(ATTEMPT_LABEL).and_then(|number| number.parse().ok()).unwrap_or(1)
    }

    pub fn run(self) -> Run {
        // A kubelet also counts a restart when it has lost a container that will never have one.
        let status = self.container_status().filter(|_| self.is_restarted());
        let restarts = status.map_or(0, |status| status.restart_count);
        Run { uid: self.uid().to_owned(), restarts }
    }

    pub fn progress(self) -> Progress<'a> {
        let Some(status) = self.container_status() else { return Progress::Waiting };
        if status.state.as_ref().is_some_and(|state| state.running.is_some()) {
            return Progress::Running;
        }
        // While a container waits to be restarted, its end is its last state.
        let mut states = status.state.iter().chain(&status.last_state);
        match states.find_map(|state| state.terminated.as_ref()) {
            Some(end) if end.reason.as_deref() == Some("ContainerStatusUnknown") => {
                Progress::Vanished
            }
            Some(end) => Progress::Exited(end),
            None => Progress::Waiting,
        }
    }

    /// Whether the kubelet has a log of the container.
    pub fn has_log(self) -> bool {
        matches!(self.progress(), Progress::Running | Progress::Exited(_))
    }

    pub fn has_ended(self) -> bool {
        matches!(self.progress(), Progress::Exited(_) | Progress::Vanished)
    }

    /// The end of Spark, if it has exited with 0 and was not made to. A program may answer a
    /// signal with that code too.
    pub fn success(self) -> Option<&'a ContainerStateTerminated> {
        let Progress::Exited(end) = self.progress() else { return None };
        let status = self.0.status.as_ref()?;
        let is_disrupted = status.reason.is_some()
            || status.conditions.iter().flatten().any(|each| each.type_ == "DisruptionTarget");
        (end.exit_code == 0 && !is_disrupted && !self.is_deleting()).then_some(end)
    }

    /// Whether any container runs, or may yet. The phase trails the containers by a moment.
    pub fn is_alive(self) -> bool {
        let phase = self.0.status.as_ref().and_then(|status| status.phase.as_deref());
        if matches!(phase, Some("Succeeded" | "Failed")) {
            return false;
        }
        let has_terminated = |status: &ContainerStatus| {
            status.state.as_ref().is_some_and(|state| state.terminated.is_some())
        };
        let statuses = self.container_statuses();
        statuses.is_empty() || !statuses.iter().all(has_terminated)
    }

    /// Whether Spark has exited for good, and only sidecars keep the pod running.
    pub fn is_kept_by_sidecars(self) -> bool {
        self.has_ended() && self.is_alive() && !self.is_restarted()
    }

    /// Whether Kubernetes starts its containers again when they exit, as in a StatefulSet.
    pub fn is_restarted(self) -> bool {
        self.0.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()) == Some("Always")
    }

    pub fn is_deleting(self) -> bool {
        self.0.metadata.deletion_timestamp.is_some()
    }

    /// Whether it is the pod's deletion that ends Spark, as opposed to following its end.
    pub fn is_ended_by_deletion(self) -> bool {
        let Some(deadline) = &self.0.metadata.deletion_timestamp else { return false };
        let Progress::Exited(end) = self.progress() else { return true };
        let grace = self.0.metadata.deletion_grace_period_seconds.unwrap_or(0);
        let requested = deadline.0.checked_sub(SignedDuration::from_secs(grace)).ok();
        // The times are whole seconds, so within the same second only the exit code tells.
        SIGNAL_EXIT_CODES.contains(&end.exit_code)
            || end.finished_at.as_ref().map(|time| time.0) > requested
    }

    pub(super) fn label(self, key: &str) -> Option<&'a str> {
        self.0.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    fn container_status(self) -> Option<&'a ContainerStatus> {
        let own =
            || self.container_statuses().iter().find(|status| status.name == self.container());
        self.failed_init_container().or_else(own)
    }

    fn container_statuses(self) -> &'a [ContainerStatus] {
        let status = self.0.status.as_ref();
        status.and_then(|status| status.container_statuses.as_deref()).unwrap_or_default()
    }
}
