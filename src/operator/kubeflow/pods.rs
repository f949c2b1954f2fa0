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
        let (pod, path) = (&spec[role.name()], in_spec(&[role.name()]));
        let volumes =
            [spec["volumes"].items(), pod["template"]["spec"]["volumes"].items()].concat();
        conf::check_metadata(pod, &path, findings);
        conf::check_env(&pod["env"], &path.join("env"), findings);
        conf::check_mounts(pod, &volumes, &path, findings);
        conf::check_pod_template(spec, &[role.name(), "template"], findings);
        for list in ["sidecars", "initContainers"].into_iter().filter(|list| pod[list].is_array()) {
            conf::check_containers(&pod[list], &volumes, &path.join(list), findings);
        }

        let limit = match pod["coreLimit"] {
            Value::Null => ["sparkConf", conf::core_limit_key(role)],
            _ => [role.name(), "coreLimit"],
        };
        conf::check_core_limit(&SparkApplication, spec, role, &limit, findings);

        conf::check_labels(&pod["nodeSelector"], &path.join("nodeSelector"), findings);
        let selects = |selector: &Value| selector.entries().next().is_some();
        if selects(&spec["nodeSelector"]) && selects(&pod["nodeSelector"]) {
            let message = "cannot be used beside spec.nodeSelector; keep one of the two";
            findings.error(path.join("nodeSelector"), message);
        }
    }
}
