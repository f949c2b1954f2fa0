//! The Spark properties that the operator has fields of its own for.

use serde_json::Value;

use crate::{
    model::PodRole,
    operator::{
        Tree,
        conf::{self, Conf},
        policy,
    },
};

/// The properties that `spec` comes to.
pub fn effective_conf(spec: &Value) -> Conf {
    let mut conf = Conf::of(spec);
    let list = |path: &[&str]| {
        let items = Vec::from_iter(spec.at(path).items().iter().filter_map(Value::as_str));
        (!items.is_empty()).then(|| items.join(","))
    };
    // The operator passes these before `sparkConf`, which therefore beats them.
    conf.underlay("spark.kubernetes.memoryOverheadFactor", spec.text(&["memoryOverheadFactor"]));
    conf.underlay("spark.kubernetes.container.image.pullPolicy", spec.text(&["imagePullPolicy"]));
    conf.underlay("spark.kubernetes.container.image.pullSecrets", list(&["imagePullSecrets"]));

    conf.overlay(conf::IMAGE, spec.text(&["image"]));
    conf.overlay(conf::PACKAGES, list(&["deps", "packages"]));
    conf.overlay("spark.executor.instances", spec.text(&["executor", "instances"]));
    if spec["dynamicAllocation"]["enabled"] == true {
        let keys = [
            ("spark.dynamicAllocation.enabled", "enabled"),
            ("spark.dynamicAllocation.initialExecutors", "initialExecutors"),
            ("spark.dynamicAllocation.minExecutors", "minExecutors"),
            ("spark.dynamicAllocation.maxExecutors", "maxExecutors"),
        ];
        for (key, field) in keys {
            conf.overlay(key, spec.text(&["dynamicAllocation", field]));
        }
    }
    for role in PodRole::BOTH {
        let pod = spec.at(&[role.name()]);
        conf.overlay(conf::cores_key(role), pod.text(&["cores"]));
        conf.overlay(conf::core_request_key(role), pod.text(&["coreRequest"]));
        conf.overlay(conf::memory_key(role), pod.text(&["memory"]));
        conf.overlay(conf::overhead_key(role), pod.text(&["memoryOverhead"]));
        conf.overlay(conf::image_key(role), pod.text(&["image"]));
        conf.overlay(conf::account_key(role), pod.text(&["serviceAccount"]));
        conf.underlay(conf::account_key(role), policy::template_account(pod.at(&["template"])));
    }
    conf
}

/// Sets a property in its field if the spec uses that, since the field would beat `sparkConf`.
pub fn set_property(spec: &mut Value, key: &str, value: &str) {
    let field = match Vec::from_iter(key.split('.'))[..] {
        [
            "spark",
            pod @ ("driver" | "executor"),
            name @ ("cores" | "memory" | "memoryOverhead" | "instances"),
        ] => vec![pod, name],
        ["spark", pod @ ("driver" | "executor"), "extraJavaOptions"] => vec![pod, "javaOptions"],
        ["spark", "dynamicAllocation", name] => vec!["dynamicAllocation", name],
        ["spark", "kubernetes", "container", "image"] => vec!["image"],
        ["spark", "kubernetes", pod, "container", "image"] => vec![pod, "image"],
        ["spark", "kubernetes", pod, "request", "cores"] => vec![pod, "coreRequest"],
        ["spark", "kubernetes", pod, "limit", "cores"] => vec![pod, "coreLimit"],
        ["spark", "kubernetes", "authenticate", pod, "serviceAccountName"] => {
            vec![pod, "serviceAccount"]
        }
        ["spark", "jars", name @ ("packages" | "repositories")] => vec!["deps", name],
        ["spark", name @ ("jars" | "files" | "archives")] => vec!["deps", name],
        ["spark", "submit", "pyFiles"] => vec!["deps", "pyFiles"],
        _ => vec!["sparkConf", key],
    };
    let typed = match spec.at(&field) {
        Value::String(_) => Some(value.into()),
        Value::Array(_) => Some(Value::from_iter(value.split(','))),
        Value::Number(_) => value.parse::<i32>().ok().filter(|number| *number > 0).map(Value::from),
        Value::Bool(_) => value.parse::<bool>().ok().map(Value::from),
        Value::Null | Value::Object(_) => None,
    };
    match typed {
        Some(typed) => {
            spec.remove_at(&["sparkConf", key]);
            spec.put(&field, typed);
        }
        None => {
            spec.remove_at(&field);
            spec.put(&["sparkConf", key], value);
        }
    }
}

/// Moves the properties that the webhook refuses in `sparkConf` to their fields, unless those are set.
pub fn move_refused_properties(spec: &mut Value) {
    let mut shift = |key: &str, field: &[&str]| {
        if let Some(value) = spec.remove_at(&["sparkConf", key]) {
            spec.fill(field, value);
        }
    };
    shift(conf::IMAGE, &["image"]);
    shift("spark.kubernetes.driver.master", &["driver", "kubernetesMaster"]);
    for role in PodRole::BOTH {
        shift(conf::image_key(role), &[role.name(), "image"]);
        shift(conf::account_key(role), &[role.name(), "serviceAccount"]);
    }
}
