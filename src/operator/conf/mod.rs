//! Spark's own properties, which both operators pass on under `sparkConf`.

mod checks;
mod defaults;
mod footprint;
mod pods;

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::Value;

pub use checks::{check, check_env, check_key, check_main_file, mend_memory, warn_of_secret};
pub use defaults::{choose_image, fill_node_selector, fill_properties, give_ivy_a_cache};
pub use footprint::{Footprint, Memory};
pub use pods::{
    check_containers, check_core_limit, check_labels, check_metadata, check_mounts, check_names,
    check_pod_template, warn_of_pod_name,
};

use super::Tree;
use crate::model::{Path, PodRole};

pub const IMAGE: &str = "spark.kubernetes.container.image";
pub const PACKAGES: &str = "spark.jars.packages";
/// Where Ivy may keep packages. Its own choice, the home folder, is not writable in the usual images.
pub const IVY_CACHE: &str = "/tmp/.ivy2";

/// The name of a property that each role has, with the role's name between its two parts.
macro_rules! role_key {
    ($role:expr, $before:literal, $after:literal) => {
        match $role {
            PodRole::Driver => concat!($before, ".driver.", $after),
            PodRole::Executor => concat!($before, ".executor.", $after),
        }
    };
}
pub(crate) use role_key;

pub fn image_key(role: PodRole) -> &'static str {
    role_key!(role, "spark.kubernetes", "container.image")
}

pub fn cores_key(role: PodRole) -> &'static str {
    role_key!(role, "spark", "cores")
}

pub fn core_request_key(role: PodRole) -> &'static str {
    role_key!(role, "spark.kubernetes", "request.cores")
}

pub fn core_limit_key(role: PodRole) -> &'static str {
    role_key!(role, "spark.kubernetes", "limit.cores")
}

pub fn memory_key(role: PodRole) -> &'static str {
    role_key!(role, "spark", "memory")
}

pub fn overhead_key(role: PodRole) -> &'static str {
    role_key!(role, "spark", "memoryOverhead")
}

pub fn account_key(role: PodRole) -> &'static str {
    role_key!(role, "spark.kubernetes.authenticate", "serviceAccountName")
}

#[derive(Debug, Default)]
pub struct Conf(BTreeMap<Cow<'static, str>, String>);

impl Conf {
    pub fn of(spec: &Value) -> Self {
        let entries = spec["sparkConf"].entries();
        Self(
            entries
                .filter_map(|(key, value)| Some((key.clone().into(), value.text(&[])?)))
                .collect(),
        )
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), value.as_str()))
    }

    /// Lets a typed field, if it is set, override the property that it stands for.
    pub fn overlay(&mut self, key: &'static str, value: Option<String>) {
        self.0.extend(value.map(|value| (key.into(), value)));
    }

    /// Lets a typed field stand for a property, unless that is set.
    pub fn underlay(&mut self, key: &'static str, value: Option<String>) {
        if let Some(value) = value {
            self.0.entry(key.into()).or_insert(value);
        }
    }

    /// Spark requests as many cores as it runs tasks at once, unless it is told otherwise.
    pub fn requested_cores(&self, role: PodRole) -> Option<&str> {
        self.get(core_request_key(role)).or(self.get(cores_key(role)))
    }

    pub fn has_images(&self) -> bool {
        PodRole::BOTH.iter().all(|role| self.image(*role).is_some())
    }

    pub fn image(&self, role: PodRole) -> Option<&str> {
        self.get(image_key(role)).or(self.get(IMAGE))
    }
}

pub fn in_spec(path: &[&str]) -> Path {
    ["spec"].iter().chain(path).collect()
}
