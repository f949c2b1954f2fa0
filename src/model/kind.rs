//! What Kubernetes calls a job's resource.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A custom resource kind, spelled `group/version/Kind`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Kind(String);

impl Kind {
    pub fn new(api_version: &str, name: &str) -> Self {
        Self([api_version, name].join("/"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn api_version(&self) -> &str {
        self.0.rsplit_once('/').unwrap_or_default().0
    }

    pub fn group(&self) -> &str {
        self.api_version().split_once('/').unwrap_or_default().0
    }

    pub fn version(&self) -> &str {
        self.api_version().split_once('/').unwrap_or_default().1
    }

    pub fn name(&self) -> &str {
        self.0.rsplit_once('/').unwrap_or_default().1
    }

    pub fn plural(&self) -> String {
        format!("{}s", self.name().to_lowercase())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// One object in one cluster. A second create under the same name has another UID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub cluster: String,
    pub uid: String,
}

/// The resources of one kind in one namespace of one cluster: what one watch follows.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collection {
    pub cluster: String,
    pub namespace: String,
    pub kind: Kind,
}
