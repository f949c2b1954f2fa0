//! The resolved targets, as `check-config` prints them.

use serde_json::{Value, json};

use super::Config;
use crate::{
    model::{PodRole, Target, quantity, text::spell_duration},
    operator::Tree,
};

impl Config {
    /// Has the form of the file's `targets` section, with every default spelled out.
    pub fn summary(&self) -> Value {
        json!({"targets": Value::from_iter(self.settings.targets.values().map(|t| (t.name.clone(), summarize(t))))})
    }
}

fn summarize(target: &Target) -> Value {
    let Target { defaults, time_limits, limits, .. } = target;
    let mut summary = json!({"default": target.is_default, "namespace": target.namespace, "clusters": target.clusters});
    summary.put(&["operator"], target.operator.clone());
    summary.put(&["spark_version"], defaults.spark_version.clone());
    let mut put_all = |path: &[&str], map: &crate::model::Labels| {
        summary.put(path, (!map.is_empty()).then(|| json!(map)));
    };
    put_all(&["images"], &defaults.images);
    put_all(&["spark_conf"], &defaults.spark_conf);
    put_all(&["workload_identity"], &target.workload_identity);
    for role in PodRole::BOTH {
        put_all(&["node_selector", role.name()], defaults.node_selector.of(role));
    }
    for role in PodRole::BOTH {
        summary.put(&["service_account", role.name()], defaults.service_account.of(role).clone());
    }
    summary.put(&["resource_ttl"], spell_duration(time_limits.resource_ttl));
    summary.put(&["record_ttl"], spell_duration(time_limits.record_ttl));
    // Left out, it would mean the default.
    summary.put(&["start_timeout"], spell_duration(time_limits.start_timeout.unwrap_or_default()));
    summary.put(&["timeout"], time_limits.timeout.map(spell_duration));
    summary.put(&["stall_timeout"], time_limits.stall_timeout.map(spell_duration));
    if let Some(retry) = &target.retry {
        summary.put(&["retry", "max_attempts"], retry.max_attempts);
        summary.put(&["retry", "backoff"], spell_duration(retry.backoff));
        summary.put(&["retry", "max_backoff"], spell_duration(retry.max_backoff));
        summary.put(&["retry", "causes"], (!retry.causes.is_empty()).then(|| json!(retry.causes)));
        summary.put(&["retry", "max_memory"], retry.max_memory.map(quantity::spell_for_spark));
    }
    summary.put(&["limits", "jobs"], limits.jobs);
    summary.put(&["limits", "cores"], limits.millicores.map(|_| limits.size().cores()));
    summary.put(&["limits", "memory"], limits.memory_bytes.map(quantity::spell_for_spark));
    summary.put(&["limits", "queued"], limits.queued);
    for (key, value) in json!(target.policy).entries() {
        summary.put(&["policy", key], value.clone());
    }
    summary.put(&["prices"], target.prices.map(|prices| json!(prices)));
    summary.put(&["history_url"], target.history_url.clone());
    summary.put(&["storage"], target.storage.clone());
    summary
}
