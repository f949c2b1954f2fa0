//! The `spark:` and `kubernetes:` form of the file that Airflow's `SparkKubernetesOperator` takes.

use serde_json::json;

use crate::model::{Content, Entries, Fault, Faults, Node, PodRole, did_you_mean, quantity, text};

const SETTINGS: [&str; 11] = [
    "env_vars",
    "env_from",
    "volume_mounts",
    "affinity",
    "tolerations",
    "node_selector",
    "volumes",
    "image_pull_secrets",
    "config_map_mounts",
    "from_env_config_map",
    "from_env_secret",
];

/// With these Airflow chooses a cluster, which is the target's business here.
const CONNECTION_SETTINGS: [&str; 4] =
    ["in_cluster", "conn_id", "kube_config_file", "cluster_context"];

/// Gives the manifest that Airflow would make of `document`. A plain manifest keeps its meaning.
pub fn unwrap_airflow_template(
    mut document: Node,
    warnings: &mut Vec<String>,
) -> Result<Node, Faults> {
    let mut faults = Faults::default();
    let (mut manifest, kubernetes) = match document.remove("spark") {
        Some(spark) => {
            let kubernetes = document.remove("kubernetes");
            for (key, node) in entries(&document) {
                let message =
                    format!("{} cannot stand beside spark: and kubernetes:", text::quote(key));
                faults.0.push(Fault::on_line(node.line, message));
            }
            (spark, kubernetes)
        }
        None => (document, None),
    };
    let Some(top) = manifest.entries_mut() else { return faults.or(manifest) };
    if top.contains_key("apiGroup") {
        let mut part = |key| Some(top.shift_remove(key)?.as_str()?.to_owned());
        if let (Some(group), Some(version)) = (part("apiGroup"), part("version")) {
            top.entry("apiVersion".into()).or_insert(scalar(format!("{group}/{version}"), None));
        }
    }
    if let Some(spec) = top.get_mut("spec").and_then(Node::entries_mut) {
        for pod in PodRole::BOTH.map(PodRole::name) {
            if let Some(pod) = spec.get_mut(pod).and_then(Node::entries_mut) {
                apply_container_resources(pod, &mut faults);
            }
        }
        // Airflow's own template has this, which the operator knows only for a schedule.
        if spec.shift_remove("successfulRunHistoryLimit").is_some() {
            warnings.push(
                "spec.successfulRunHistoryLimit was dropped, since one job has no history"
                    .to_owned(),
            );
        }
        if let Some(mut kubernetes) = kubernetes {
            let mut given = CONNECTION_SETTINGS.to_vec();
            given.retain(|key| kubernetes.remove(key).is_some_and(|node| !node.is_empty()));
            if !given.is_empty() {
                warnings.push(format!(
                    "the target chooses the cluster, not kubernetes: {}",
                    given.join(", ")
                ));
            }
            apply_settings(spec, &kubernetes, &mut faults);
        }
    }
    faults.or(manifest)
}

fn apply_settings(spec: &mut Entries, kubernetes: &Node, faults: &mut Faults) {
    for (key, node) in entries(kubernetes).filter(|(key, _)| !SETTINGS.contains(&key.as_str())) {
        let advice =
            did_you_mean(key, SETTINGS).unwrap_or_else(|| format!("use {}", SETTINGS.join(", ")));
        let message = format!("kubernetes: {} is not a setting; {advice}", text::quote(key));
        faults.0.push(Fault::on_line(node.line, message));
    }
    let nothing = Node::default();
    let setting = |key| kubernetes.get(key).unwrap_or(&nothing);
    let object = |value| Node::from_json(&value, kubernetes.line);

    let mut env = items(setting("env_vars"));
    env.extend(entries(setting("env_vars")).map(|(name, value)| {
        let pair =
            [("name".into(), scalar(name.clone(), value.line)), ("value".into(), value.clone())];
        Node::new(value.line, Content::Map(Entries::from_iter(pair)))
    }));
    let mut env_from = items(setting("env_from"));
    for (key, reference) in
        [("from_env_config_map", "configMapRef"), ("from_env_secret", "secretRef")]
    {
        env_from.extend(names(setting(key)).map(|name| object(json!({reference: {"name": name}}))));
    }
    let (mut volumes, mut mounts) = (items(setting("volumes")), items(setting("volume_mounts")));
    for (name, path) in entries(setting("config_map_mounts")) {
        volumes.push(object(json!({"name": name, "configMap": {"name": name}})));
        mounts.push(object(json!({"name": name, "mountPath": path.as_str()})));
    }
    let pull_secrets = names(setting("image_pull_secrets")).map(|name| object(json!(name)));

    let list = |items| Node::new(kubernetes.line, Content::List(items));
    replace(spec, "volumes", list(volumes));
    replace(spec, "imagePullSecrets", list(pull_secrets.collect()));
    let labels = spec.shift_remove("labels").unwrap_or_default();
    for pod in PodRole::BOTH.map(PodRole::name) {
        let Some(pod) = spec.entry(pod.into()).or_default().entries_mut() else { continue };
        let own_env = pod.get("env").map(items).unwrap_or_default();
        replace(pod, "env", list([own_env, env.clone()].concat()));
        replace(pod, "envFrom", list(env_from.clone()));
        replace(pod, "volumeMounts", list(mounts.clone()));
        replace(pod, "affinity", setting("affinity").clone());
        replace(pod, "tolerations", setting("tolerations").clone());
        replace(pod, "nodeSelector", setting("node_selector").clone());
        replace(pod, "labels", labels.clone());
    }
}

fn apply_container_resources(pod: &mut Entries, faults: &mut Faults) {
    /// Airflow leaves Spark's 40% overhead inside the limit.
    const OVERHEAD_FACTOR: f64 = 1.4;

    let Some(resources) = pod.shift_remove("container_resources") else { return };
    let is_given = |node: &&Node| !node.is_empty() && node.as_str() != Some("0");
    let given = |group, key| resources.get(group)?.get(key).filter(is_given);
    let mut convert = |group, key, field: &str, conversion: fn(&str) -> Option<String>| {
        let Some(node) = given(group, key) else { return };
        match node.as_str().and_then(conversion) {
            Some(value) => replace(pod, field, scalar(value, node.line)),
            None => {
                let message = format!("container_resources.{group}.{key} is not a usable amount");
                faults.0.push(Fault::on_line(node.line, message));
            }
        }
    };
    // Airflow drops a request below one core, and Spark then asks for more than the limit allows.
    let request = given("cpu", "request").and_then(Node::as_str).and_then(quantity::millicores);
    if request.is_some_and(|millicores| millicores < 1000) {
        convert("cpu", "request", "coreRequest", |cores| Some(cores.to_owned()));
    } else {
        convert("cpu", "request", "cores", |cores| {
            Some((quantity::millicores(cores)? / 1000).to_string())
        });
    }
    convert("cpu", "limit", "coreLimit", |cores| Some(cores.to_owned()));
    convert("memory", "limit", "memory", |limit| {
        let mib = (quantity::spark_bytes(limit)? >> 20) as f64;
        Some(format!("{}m", (mib / OVERHEAD_FACTOR).floor()))
    });
    if given("gpu", "quantity").is_some() {
        replace(pod, "gpu", resources.get("gpu").cloned().unwrap_or_default());
    }
}

/// Airflow's file lists every setting, so an empty one means "not used", not "erase".
fn replace(entries: &mut Entries, key: &str, node: Node) {
    if !node.is_empty() {
        entries.insert(key.to_owned(), node);
    }
}

fn scalar(text: String, line: Option<u32>) -> Node {
    Node::new(line, Content::Text(text))
}

fn items(node: &Node) -> Vec<Node> {
    if let Content::List(items) = node.structure() { items.clone() } else { Vec::new() }
}

fn entries(node: &Node) -> impl Iterator<Item = (&String, &Node)> {
    let entries = if let Content::Map(entries) = node.structure() { Some(entries) } else { None };
    entries.into_iter().flatten()
}

/// Names given as a list of strings, a list of `{name}`, or one string with commas.
fn names(node: &Node) -> impl Iterator<Item = &str> {
    let nodes = match node.structure() {
        Content::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    let texts = nodes.iter().filter_map(|node| node.get("name").unwrap_or(node).as_str());
    texts.flat_map(|text| text.split(',')).map(str::trim).filter(|name| !name.is_empty())
}
