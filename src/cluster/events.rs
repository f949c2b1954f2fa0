//! Kubernetes Events on jobs' resources.

use http::Method;
use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Cluster, Result, connection::Url};
use crate::model::{EventType, Kind, text};

/// One state of one resource, however often it has been entered.
pub struct KubernetesEvent<'a> {
    pub kind: &'a Kind,
    pub namespace: &'a str,
    pub resource_name: &'a str,
    pub uid: &'a str,
    pub event_type: EventType,
    pub reason: &'a str,
    pub message: &'a str,
    pub count: i32,
    pub first_time: Timestamp,
    pub last_time: Timestamp,
}

impl Cluster {
    /// Creates or updates the Event. The count is absolute, so publishing twice does no harm.
    pub async fn publish(&self, event: &KubernetesEvent<'_>) -> Result<()> {
        let state: String =
            event.reason.chars().filter(char::is_ascii_alphanumeric).take(100).collect();
        let name = format!("{}.{}", event.resource_name, state.to_ascii_lowercase());
        let whole_seconds = |time: Timestamp| format!("{time:.0}");
        let message = match event.message {
            "" => format!("{} is {}", event.kind.name(), event.reason),
            message => text::cut(message, 1024).into_owned(),
        };
        let object = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": event.namespace},
            "involvedObject": {
                "apiVersion": event.kind.api_version(),
                "kind": event.kind.name(),
                "namespace": event.namespace,
                "name": event.resource_name,
                "uid": event.uid,
            },
            "type": <&str>::from(event.event_type),
            "reason": event.reason,
            "message": message,
            "count": event.count,
            "firstTimestamp": whole_seconds(event.first_time),
            "lastTimestamp": whole_seconds(event.last_time),
            "source": {"component": "firesteel"},
        });
        let url = Url::in_namespace("/api/v1", event.namespace, "events")
            .join(&name)
            .with("fieldManager", "firesteel")
            .with("force", true);
        let apply = url.request(Method::PATCH, "application/apply-patch+yaml", object.to_string());
        self.connection.call::<IgnoredAny>(apply).await.map(drop)
    }
}
