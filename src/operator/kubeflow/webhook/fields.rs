//! The fields that only the webhook carries to a pod, and where in the pod each ends up.

use serde_json::{Value, json};

use crate::{model::PodRole, operator::Tree};

/// Volumes with such a name are passed to Spark as properties, and need no webhook.
const LOCAL_DIR_PREFIX: &str = "spark-local-dir-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Pod,
    /// The container that runs Spark.
    Container,
}

/// The fields of `driver` and `executor` that arrive as they are, with their names in the pod.
const COPIED: [(&str, Place, &str); 18] = [
    ("env", Place::Container, "env"),
    ("envFrom", Place::Container, "envFrom"),
    ("ports", Place::Container, "ports"),
    ("lifecycle", Place::Container, "lifecycle"),
    ("securityContext", Place::Container, "securityContext"),
    ("sidecars", Place::Pod, "containers"),
    ("initContainers", Place::Pod, "initContainers"),
    ("podSecurityContext", Place::Pod, "securityContext"),
    ("affinity", Place::Pod, "affinity"),
    ("tolerations", Place::Pod, "tolerations"),
    ("nodeSelector", Place::Pod, "nodeSelector"),
    ("schedulerName", Place::Pod, "schedulerName"),
    ("priorityClassName", Place::Pod, "priorityClassName"),
    ("dnsConfig", Place::Pod, "dnsConfig"),
    ("hostAliases", Place::Pod, "hostAliases"),
    ("hostNetwork", Place::Pod, "hostNetwork"),
    ("shareProcessNamespace", Place::Pod, "shareProcessNamespace"),
    ("terminationGracePeriodSeconds", Place::Pod, "terminationGracePeriodSeconds"),
];

/// One thing that the webhook would add to a pod.
pub struct Addition {
    /// The field of the manifest that asks for it.
    pub field: &'static str,
    pub place: Place,
    /// A part of the pod's spec, or of the container.
    pub part: Value,
}

/// What the webhook would add to the pods of `role`.
pub fn additions(spec: &Value, role: PodRole) -> Vec<Addition> {
    let own = &spec[role.name()];
    let mut additions = Vec::new();
    let mut add = |field, place, part| additions.push(Addition { field, place, part });

    for (field, place, name) in COPIED {
        if !is_empty(own.at(&[field])) {
            add(field, place, json!({name: own[field]}));
        }
    }
    if own["hostNetwork"] == true {
        add("hostNetwork", Place::Pod, json!({"dnsPolicy": "ClusterFirstWithHostNet"}));
    }
    if let Some(scheduler) = spec.text(&["batchScheduler"]) {
        add("schedulerName", Place::Pod, json!({"schedulerName": scheduler}));
    }
    if own["gpu"]["quantity"].as_i64() > Some(0) {
        let limits =
            json!({own.text(&["gpu", "name"]).unwrap_or_default(): own["gpu"]["quantity"]});
        add("gpu", Place::Container, json!({"resources": {"limits": limits}}));
    }
    for config_map in own["configMaps"].items() {
        let name = config_map.text(&["name"]).unwrap_or_default();
        let volume = String::from_iter(format!("{name}-vol").chars().take(63));
        let mount = json!({"name": volume, "mountPath": config_map["path"], "readOnly": true});
        let volume = json!({"name": volume, "configMap": {"name": name}});
        add("configMaps", Place::Pod, json!({"volumes": [volume]}));
        add("configMaps", Place::Container, json!({"volumeMounts": [mount]}));
    }

    // The webhook passes over a mount that has no volume, and a volume that has no mount.
    let paired = |items: &Value, others: &Value| {
        let has_other =
            |item: &&Value| others.items().iter().any(|other| other["name"] == item["name"]);
        Vec::from_iter(
            items.items().iter().filter(|item| !is_local(item)).filter(has_other).cloned(),
        )
    };
    let (volumes, mounts) = (&spec["volumes"], &own["volumeMounts"]);
    if let mounted @ [_, ..] = paired(volumes, mounts).as_slice() {
        add("volumeMounts", Place::Pod, json!({"volumes": mounted}));
        add("volumeMounts", Place::Container, json!({"volumeMounts": paired(mounts, volumes)}));
    }
    additions
}

/// Removes the fields of `role` that its [`additions`] are made from.
pub fn remove(spec: &mut Value, role: PodRole) {
    for field in COPIED.map(|(field, ..)| field).into_iter().chain(["gpu", "configMaps"]) {
        spec.remove_at(&[role.name(), field]);
    }
    keep_local(spec, &[role.name(), "volumeMounts"]);
}

/// Leaves in a list of volumes, or of mounts, only those that need no webhook.
pub fn keep_local(spec: &mut Value, path: &[&str]) {
    let mut items = spec.remove_at(path).unwrap_or_default().items().to_vec();
    items.retain(is_local);
    spec.put(path, (!items.is_empty()).then_some(items));
}

/// The fields that need the webhook and have no place in a pod template, since Spark or the operator
/// would overwrite what they set.
pub fn without_substitute(spec: &Value) -> Vec<&'static [&'static str]> {
    let fields: [&[&str]; 5] = [
        &["sparkConfigMap"],
        &["hadoopConfigMap"],
        &["monitoring", "prometheus"],
        &["driver", "memoryLimit"],
        &["executor", "memoryLimit"],
    ];
    let prometheus_files = [["prometheus", "configFile"].as_slice(), &["metricsPropertiesFile"]];
    let has_own_files = prometheus_files.iter().all(|file| !spec["monitoring"].at(file).is_null());
    let is_needed = |field: &&[&str]| field[0] != "monitoring" || !has_own_files;
    fields.into_iter().filter(|field| !spec.at(field).is_null()).filter(is_needed).collect()
}

/// The volumes that the webhook makes of `sparkConfigMap` and `hadoopConfigMap`.
pub fn configuration_volumes(spec: &Value) -> Vec<Addition> {
    let fields = [
        ("sparkConfigMap", "spark-configmap-volume"),
        ("hadoopConfigMap", "hadoop-configmap-volume"),
    ];
    let addition = |(field, volume)| Addition {
        field,
        place: Place::Pod,
        part: json!({"volumes": [{"name": volume}]}),
    };
    fields.into_iter().filter(|(field, _)| !spec[field].is_null()).map(addition).collect()
}

fn is_local(volume: &Value) -> bool {
    volume["name"].as_str().is_some_and(|name| name.starts_with(LOCAL_DIR_PREFIX))
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
