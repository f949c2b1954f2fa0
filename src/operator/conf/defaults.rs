//! A target's settings, filled in where a job is silent.

use serde_json::Value;

use super::{Conf, IVY_CACHE, in_spec};
use crate::{
    model::{Defaults, Findings, PodRole, text},
    operator::Tree,
};

/// Adds the target's properties, except those that the job sets in any way.
pub fn fill_properties(spec: &mut Value, own: &Conf, defaults: &Defaults) {
    for (key, value) in defaults.spark_conf.iter() {
        if own.get(key).is_none() && !overrides_general_property(key, own) {
            spec.fill(&["sparkConf", key], value.as_str());
        }
    }
}

/// Whether `key` is for one role, and would beat what the job says for all its pods.
fn overrides_general_property(key: &str, own: &Conf) -> bool {
    let is_set = |key: &str| own.get(key).is_some();
    match Vec::from_iter(key.splitn(4, '.'))[..] {
        ["spark", "kubernetes", "driver" | "executor", setting] => {
            let has_general_form = ["container.image", "scheduler.name"].contains(&setting)
                || setting.starts_with("node.selector.");
            has_general_form && is_set(&format!("spark.kubernetes.{setting}"))
        }
        ["spark", role @ ("driver" | "executor"), "memoryOverhead" | "memoryOverheadFactor"] => {
            is_set("spark.kubernetes.memoryOverheadFactor")
                || is_set(&format!("spark.{role}.memoryOverheadFactor"))
        }
        _ => false,
    }
}

/// For a job that fetches packages.
pub fn give_ivy_a_cache(spec: &mut Value) {
    spec.fill(&["sparkConf", "spark.jars.ivy"], IVY_CACHE);
}

/// Adds the target's node selector for `role`, except labels that the job selects by already.
/// Properties are used because they need no webhook.
pub fn fill_node_selector(spec: &mut Value, role: PodRole, defaults: &Defaults, own: &[Value]) {
    for (label, value) in defaults.node_selector.of(role) {
        let for_all_pods = format!("spark.kubernetes.node.selector.{label}");
        if spec["sparkConf"][for_all_pods].is_null() && own.iter().all(|own| own[label].is_null()) {
            let key = format!("spark.kubernetes.{}.node.selector.{label}", role.name());
            spec.fill(&["sparkConf", &key], value.as_str());
        }
    }
}

/// Fills in the Spark version at `path`, and gives the target's image for it if the job needs one.
pub fn choose_image<'a>(
    spec: &mut Value,
    path: &[&str],
    own: &Conf,
    defaults: &'a Defaults,
    findings: &mut Findings,
) -> Option<&'a str> {
    spec.fill(path, defaults.spark_version.clone());
    if defaults.images.is_empty() || own.has_images() {
        return None;
    }
    let version = spec.text(path)?;
    let image = defaults.image_for(&version);
    if image.is_none() {
        let versions = Vec::from_iter(defaults.images.keys().map(String::as_str)).join(", ");
        let message = format!(
            "the target has no image for Spark {}; choose one of {versions}, or name an image",
            text::quote(&version)
        );
        findings.error(in_spec(path), message);
    }
    image
}
