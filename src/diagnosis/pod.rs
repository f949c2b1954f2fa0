//! What pods' statuses and Kubernetes' events about them say.

use k8s_openapi::api::core::v1::Pod;

use super::Cause;
use crate::model::PodWarning;

/// Whether a Warning event with this reason says something that a pod's status does not.
pub fn is_worth_telling(reason: &str) -> bool {
    matches!(
        reason,
        "FailedScheduling"
            | "FailedMount"
            | "FailedAttachVolume"
            | "FailedCreatePodSandBox"
            | "Evicted"
            | "NodeNotReady"
    )
}

/// What is wrong with a pod, by its status.
pub fn warnings(pod: &Pod) -> Vec<PodWarning> {
    let (Some(name), Some(status)) = (&pod.metadata.name, &pod.status) else { return Vec::new() };
    let mut warnings = Vec::new();
    let mut warn = |reason: &str, message: &Option<String>| {
        warnings.push(PodWarning::new(reason, name, message.as_deref().unwrap_or(reason)));
    };
    if let Some("Evicted" | "NodeLost" | "NodeShutdown" | "Terminated") = status.reason.as_deref() {
        warn("Evicted", &status.message);
    }
    for condition in status.conditions.iter().flatten() {
        match (condition.type_.as_str(), condition.status.as_str(), condition.reason.as_deref()) {
            ("PodScheduled", "False", Some("Unschedulable")) => {
                warn("FailedScheduling", &condition.message)
            }
            ("DisruptionTarget", "True", _) => warn("Evicted", &condition.message),
            _ => {}
        }
    }
    let containers =
        status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    for (container, state) in containers.filter_map(|c| Some((&c.name, c.state.as_ref()?))) {
        if let Some(waiting) = &state.waiting {
            match waiting.reason.as_deref().unwrap_or_default() {
                "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
                    warn("ErrImagePull", &waiting.message);
                }
                reason @ "CreateContainerConfigError" => warn(reason, &waiting.message),
                _ => {}
            }
        }
        if state.terminated.as_ref().is_some_and(|end| end.reason.as_deref() == Some("OOMKilled")) {
            warn(
                "OOMKilled",
                &Some(format!("container {container} was killed at its memory limit")),
            );
        }
    }
    warnings
}

pub(super) fn cause(warning: &PodWarning) -> Option<Cause> {
    Some(match warning.reason.as_str() {
        "ErrImagePull" => Cause::ImagePull,
        "FailedScheduling" if warning.message.contains("persistentvolumeclaim") => {
            Cause::MissingDependency
        }
        "FailedScheduling" => Cause::Unschedulable,
        // Spark makes the driver's own ConfigMap after the pod, so this passes by itself.
        "FailedMount" if warning.message.contains("spark-conf-volume") => return None,
        "FailedMount" | "FailedAttachVolume" => Cause::MissingDependency,
        "CreateContainerConfigError"
            if warning.message.contains("find") || warning.message.contains("found") =>
        {
            Cause::MissingDependency
        }
        "Evicted" | "NodeNotReady" => Cause::Evicted,
        "OOMKilled" => Cause::ContainerMemory,
        _ => return None,
    })
}
