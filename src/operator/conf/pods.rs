//! What the API server would refuse in a pod. A resource's schema lets it through, and the job
//! would fail only once its operator had got as far as making that pod.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{check_env, in_spec};
use crate::{
    model::{Findings, Path, PodRole, quantity, text},
    operator::{Dialect, Tree},
};

const NAME_RULE: &str =
    "at most 63 letters, digits, dashes, underscores and dots, with a letter or digit at each end";

/// The labels and the annotations' keys of an object, or of whatever has such fields.
pub fn check_metadata(metadata: &Value, path: &Path, findings: &mut Findings) {
    if let labels @ Value::Object(_) = metadata.at(&["labels"]) {
        check_labels(labels, &path.join("labels"), findings);
    }
    for (key, _) in metadata.at(&["annotations"]).entries() {
        check_key(&key.to_lowercase(), || path.join("annotations").join(key), findings);
    }
}

/// Labels, or a node selector.
pub fn check_labels(labels: &Value, path: &Path, findings: &mut Findings) {
    for (key, value) in labels.entries() {
        check_label(key, value, || path.join(key), findings);
    }
}

/// The properties that become a pod's labels, annotations and node selector.
pub fn check_property(key: &str, value: &Value, findings: &mut Findings) {
    let path = || in_spec(&["sparkConf", key]);
    let Some(rest) = key.strip_prefix("spark.kubernetes.") else { return };
    let rest = rest.strip_prefix("driver.").or(rest.strip_prefix("executor.")).unwrap_or(rest);
    if let Some(label) = rest.strip_prefix("label.").or(rest.strip_prefix("node.selector.")) {
        check_label(label, value, path, findings);
    } else if let Some(annotation) = rest.strip_prefix("annotation.") {
        check_key(&annotation.to_lowercase(), path, findings);
    } else if rest == "pod.name" {
        warn_of_pod_name(path(), findings);
    }
}

pub fn warn_of_pod_name(path: Path, findings: &mut Findings) {
    let message = "is the same for each run, so two runs at once, or one beside the last one's \
                   pod, will fail; leave it out";
    findings.warn(path, message);
}

pub fn check_pod_template(spec: &Value, path: &[&str], findings: &mut Findings) {
    let template @ Value::Object(_) = spec.at(path) else { return };
    let path = in_spec(path);
    check_metadata(&template["metadata"], &path.join("metadata"), findings);
    let (pod, path) = (&template["spec"], path.join("spec"));
    check_labels(&pod["nodeSelector"], &path.join("nodeSelector"), findings);
    check_names(&pod["volumes"], &path.join("volumes"), findings);
    // Kubeflow's operator also has volumes of its own, outside the template.
    let volumes = [pod["volumes"].items(), spec["volumes"].items()].concat();
    for list in ["containers", "initContainers"] {
        check_containers(&pod[list], &volumes, &path.join(list), findings);
    }
}

pub fn check_containers(list: &Value, volumes: &[Value], path: &Path, findings: &mut Findings) {
    check_names(list, path, findings);
    for (index, container) in list.items().iter().enumerate() {
        let path = path.join(index);
        check_env(&container["env"], &path.join("env"), findings);
        check_mounts(container, volumes, &path, findings);
        check_resources(&container["resources"], &path.join("resources"), findings);
    }
}

/// It is only a warning, since Spark and admission webhooks add volumes too.
pub fn check_mounts(container: &Value, volumes: &[Value], path: &Path, findings: &mut Findings) {
    let known = BTreeSet::from_iter(volumes.iter().filter_map(|volume| volume["name"].as_str()));
    let mut places = BTreeSet::new();
    for (index, mount) in container["volumeMounts"].items().iter().enumerate() {
        let path = path.join("volumeMounts").join(index);
        if let Some(name) = mount["name"].as_str().filter(|name| !known.contains(name)) {
            let message = format!("the manifest has no volume {}; add it", text::quote(name));
            findings.warn(path.join("name"), message);
        }
        if mount["mountPath"].as_str().is_some_and(|place| !places.insert(place)) {
            findings.error(path.join("mountPath"), "is taken by another mount; choose another");
        }
    }
}

/// Containers and volumes. Spark names its own container, if the template does not.
pub fn check_names(list: &Value, path: &Path, findings: &mut Findings) {
    let mut taken = BTreeSet::new();
    for (index, item) in list.items().iter().enumerate() {
        let message = match item["name"].as_str() {
            Some(name) if !text::is_dns_label(name) => {
                "must be at most 63 lower-case letters, digits and dashes"
            }
            Some(name) if !taken.insert(name) => "is used twice; choose another",
            _ => continue,
        };
        findings.error(path.join(index).join("name"), message);
    }
}

/// The limit that stands at `path`, if one does, must cover what the role requests.
pub fn check_core_limit(
    dialect: &dyn Dialect,
    spec: &Value,
    role: PodRole,
    path: &[&str],
    findings: &mut Findings,
) {
    let Some(limit) = spec.text(path).filter(|limit| !limit.contains("${")) else { return };
    let (conf, path) = (dialect.effective_conf(spec), in_spec(path));
    let (request, role) = (conf.requested_cores(role).unwrap_or("1"), role.name());
    match (quantity::millicores(request), quantity::millicores(&limit)) {
        (_, None) => findings.error(path, "is not an amount of cores; write it like 2 or 1200m"),
        (Some(asked), Some(most)) if asked > most => {
            let message = format!(
                "is below the {request} cores that the {role} requests, so the cluster would \
                 refuse its pod; raise it, or request less"
            );
            findings.error(path, message);
        }
        _ => {}
    }
}

fn check_resources(resources: &Value, path: &Path, findings: &mut Findings) {
    let amount = |kind, name| quantity::kubernetes(&resources.text(&[kind, name])?);
    for kind in ["requests", "limits"] {
        for (name, _) in resources[kind].entries() {
            let message = match (amount(kind, name), amount("limits", name)) {
                (None, _) => "is not an amount; write it like 500m, 2 or 4Gi",
                (Some(own), Some(limit)) if own > limit => "is above its limit; lower it",
                _ => continue,
            };
            findings.error(path.join(kind).join(name), message);
        }
    }
}

fn check_label(key: &str, value: &Value, path: impl Fn() -> Path, findings: &mut Findings) {
    check_key(key, &path, findings);
    let value = value.text(&[]).unwrap_or_default();
    // Spark fills these in.
    let filled = value.replace("{{APP_ID}}", "spark-0").replace("{{EXECUTOR_ID}}", "0");
    if !value.is_empty() && !value.contains("${") && !is_name(&filled) {
        let message =
            format!("is no label's value, which takes {NAME_RULE}; put it in an annotation");
        findings.error(path(), message);
    }
}

fn check_key(key: &str, path: impl Fn() -> Path, findings: &mut Findings) {
    let (domain, name) = key.split_once('/').unwrap_or(("unsaid", key));
    let is_domain = domain.len() <= 253 && domain.split('.').all(text::is_dns_label);
    if !is_domain || !is_name(name) {
        findings.error(path(), format!("the key takes {NAME_RULE}, after a domain and a / if any"));
    }
}

fn is_name(name: &str) -> bool {
    let is_alphanumeric = |letter: char| letter.is_ascii_alphanumeric();
    text::is_plain_name(name)
        && name.starts_with(is_alphanumeric)
        && name.ends_with(is_alphanumeric)
}
