//! Checks the fields that the operator makes its pods from.

use serde_json::Value;

use super::SparkApplication;
use crate::{
    model::{Findings, PodRole},
    operator::{
        Tree,
        conf::{self, in_spec},
    },
};

pub fn check(spec: &Value, findings: &mut Findings) {
    conf::check_labels(&spec["nodeSelector"], &in_spec(&["nodeSelector"]), findings);
    conf::check_names(&spec["volumes"], &in_spec(&["volumes"]), findings);
    if !spec["driver"]["podName"].is_null() {
        conf::warn_of_pod_name(in_spec(&["driver", "podName"]), findings);
    }
    for role in PodRole::BOTH {
        check_role(spec, role, findings);
    }
}

fn check_role(spec: &Value, role: PodRole, findings: &mut Findings) {
    let (pod, path) = (spec.at(&[role.name()]), in_spec(&[role.name()]));
    let given = |field| Some(pod.at(&[field])).filter(|value| !value.is_null());
    let own_volumes = pod.at(&["template", "spec", "volumes"]);
    let volumes = [spec.at(&["volumes"]).items(), own_volumes.items()].concat();
    conf::check_metadata(pod, &path, findings);
    if let Some(env) = given("env") {
        conf::check_env(env, &path.join("env"), findings);
    }
    conf::check_mounts(pod, &volumes, &path, findings);
    conf::check_pod_template(spec, &[role.name(), "template"], findings);
    for list in ["sidecars", "initContainers"] {
        if let Some(containers) = given(list) {
            conf::check_containers(containers, &volumes, &path.join(list), findings);
        }
    }

    let limit = match given("coreLimit") {
        Some(_) => [role.name(), "coreLimit"],
        None => ["sparkConf", conf::core_limit_key(role)],
    };
    conf::check_core_limit(&SparkApplication, spec, role, &limit, findings);

    if let Some(selector) = given("nodeSelector") {
        let path = path.join("nodeSelector");
        conf::check_labels(selector, &path, findings);
        let selects = |selector: &Value| selector.entries().next().is_some();
        if selects(spec.at(&["nodeSelector"])) && selects(selector) {
            findings.error(path, "cannot be used beside spec.nodeSelector; keep one of the two");
        }
    }
}
