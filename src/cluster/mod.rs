//! All calls to Kubernetes. Nothing here decides what becomes of a job.

mod access;
mod connection;
mod create;
mod discovery;
mod error;
mod events;
mod finalizer;
mod lenient;
mod mark;
mod object;
mod pods;
mod resources;
mod rights;
mod set;
mod warnings;
mod watch;
mod web;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use tokio::sync::watch::Sender;

pub use connection::Credentials;
pub use error::{Error, Result};
pub use events::KubernetesEvent;
pub use mark::FoundMark;
pub use object::{Listing, Object, WatchEvent};
pub use pods::{LogQuery, LogSource, Pod, PodNews, PodVersion};
pub use resources::Deletion;
pub use set::Clusters;
pub use warnings::PodEvent;
pub use watch::ended_by_timeout;
pub use web::{WebPage, WebRequest};

use crate::model::{Kind, Schema};
use connection::Connection;

/// What this replica last learned of a cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// Nothing until the cluster has been asked once; then why it cannot be used, if it cannot.
    pub health: Option<std::result::Result<(), String>>,
    /// Since when its credentials have led to another cluster than the one that had its name.
    pub replaced_since: Option<Timestamp>,
    /// Whether this replica has had the time to notice a service on another copy of its database.
    pub is_settled: bool,
    pub kinds: Vec<Kind>,
    /// These outlive an outage.
    pub schemas: BTreeMap<Kind, Arc<Schema>>,
    /// Whether Kubeflow's webhook has been probed since the start, if there is one to probe.
    pub is_probed: bool,
    /// The namespaces in which it has been found to be off.
    pub lacks_webhook: BTreeSet<String>,
}

impl View {
    pub fn is_reachable(&self) -> bool {
        self.health == Some(Ok(()))
    }

    /// Whether all has been asked once that a manifest is made from.
    pub fn is_discovered(&self) -> bool {
        self.is_probed || self.error().is_some()
    }

    pub fn error(&self) -> Option<&str> {
        self.health.as_ref()?.as_ref().err().map(String::as_str)
    }
}

pub struct Cluster {
    pub name: String,
    pub view: Sender<View>,
    connection: Connection,
}

impl Cluster {
    pub fn is_reachable(&self) -> bool {
        self.view.borrow().is_reachable()
    }

    pub fn is_replaced(&self) -> bool {
        self.view.borrow().replaced_since.is_some()
    }

    pub fn is_settled(&self) -> bool {
        self.view.borrow().is_settled
    }

    pub fn serves(&self, kind: &Kind) -> bool {
        self.view.borrow().kinds.contains(kind)
    }

    /// Makes no call: a cluster may be away when the service starts.
    pub fn new(name: String, credentials: Credentials) -> Self {
        Self { name, view: Sender::default(), connection: Connection::new(credentials) }
    }
}
