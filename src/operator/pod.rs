//! A pod as either operator has Spark make it.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, Pod};

use crate::model::SparkInfo;

#[derive(Clone, Copy)]
pub struct SparkPod<'a>(pub &'a Pod);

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

    /// A SparkCluster's master stands in for a driver.
    pub fn is_driver(self) -> bool {
        matches!(self.label("spark-role"), Some("driver" | "master"))
    }

    pub fn info(self) -> SparkInfo {
        let application_id = self.label("spark-app-selector").map(str::to_owned);
        SparkInfo { application_id, driver_pod: Some(self.name().to_owned()), ui_url: None }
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

    pub fn has_started(self) -> bool {
        self.state().is_some_and(|state| state.running.is_some() || state.terminated.is_some())
    }

    /// Sidecars may keep the pod itself running.
    pub fn has_ended(self) -> bool {
        self.termination().is_some()
    }

    pub fn termination(self) -> Option<&'a ContainerStateTerminated> {
        self.state()?.terminated.as_ref()
    }

    fn state(self) -> Option<&'a ContainerState> {
        let statuses = self.0.status.as_ref()?.container_statuses.as_ref()?;
        statuses.iter().find(|status| status.name == self.container())?.state.as_ref()
    }

    fn label(self, key: &str) -> Option<&'a str> {
        self.0.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }
}
