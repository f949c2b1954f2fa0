//! Spark's own properties, which both operators pass on under `sparkConf`.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::Tree;
use crate::model::{Defaults, Findings, Path, PodRole, Size, quantity, text};

pub const IMAGE: &str = "spark.kubernetes.container.image";
const MIB: i64 = 1 << 20;

pub fn image_key(role: PodRole) -> String {
    format!("spark.kubernetes.{}.container.image", role.name())
}

pub fn account_key(role: PodRole) -> String {
    format!("spark.kubernetes.authenticate.{}.serviceAccountName", role.name())
}

#[derive(Debug, Default)]
pub struct Conf(BTreeMap<String, String>);

/// What a job takes from its target's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub size: Size,
    /// Dynamic allocation has no maximum, so the job can outgrow `size`.
    pub unbounded: bool,
}

impl Conf {
    pub fn of(spec: &Value) -> Self {
        let entries = spec["sparkConf"].entries();
        Self(entries.filter_map(|(key, value)| Some((key.clone(), value.text(&[])?))).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Lets a typed field, if it is set, override the property that it stands for.
    pub fn overlay(&mut self, key: &str, value: Option<String>) {
        self.0.extend(value.map(|value| (key.to_owned(), value)));
    }

    pub fn image(&self, role: PodRole) -> Option<&str> {
        self.get(&image_key(role)).or(self.get(IMAGE))
    }

    /// The driver and the most executors that the application can have, sized as Spark sizes pods.
    pub fn footprint(&self, runs_on_jvm: bool) -> Footprint {
        let count = |key: &str| self.get(key)?.trim().parse::<i64>().ok().filter(|n| *n >= 0);
        let dynamic = |name: &str| count(&format!("spark.dynamicAllocation.{name}Executors"));
        let instances = count("spark.executor.instances");
        let is_dynamic = self.is_true("spark.dynamicAllocation.enabled");
        let executors = if is_dynamic {
            instances.max(dynamic("min")).max(dynamic("initial")).max(dynamic("max")).unwrap_or(0)
        } else {
            instances.unwrap_or(2)
        };
        let pod = |role| self.pod_size(role, runs_on_jvm);
        Footprint {
            size: pod(PodRole::Driver).plus(executors, pod(PodRole::Executor)),
            unbounded: is_dynamic && dynamic("max").is_none(),
        }
    }

    fn pod_size(&self, role: PodRole, runs_on_jvm: bool) -> Size {
        let own = |name: &str| self.get(&format!("spark.{}.{name}", role.name()));
        let bytes = |value: Option<&str>| quantity::spark_bytes(value?);
        let cores = self.get(&format!("spark.kubernetes.{}.request.cores", role.name()));
        let heap = bytes(own("memory")).unwrap_or(1024 * MIB);
        let factor = own("memoryOverheadFactor")
            .or(self.get("spark.kubernetes.memoryOverheadFactor"))
            .and_then(|factor| factor.parse::<f64>().ok())
            .unwrap_or(if runs_on_jvm { 0.1 } else { 0.4 });
        let least = bytes(own("minMemoryOverhead")).unwrap_or(384 * MIB);
        let by_factor = (((heap / MIB) as f64 * factor) as i64).saturating_mul(MIB).max(least);
        let mut parts = vec![heap, bytes(own("memoryOverhead")).unwrap_or(by_factor)];
        if role == PodRole::Executor {
            let off_heap = self.get("spark.memory.offHeap.size");
            parts.extend(bytes(own("pyspark.memory")).filter(|_| !runs_on_jvm));
            parts.extend(bytes(off_heap).filter(|_| self.is_true("spark.memory.offHeap.enabled")));
        }
        Size {
            millicores: cores.or(own("cores")).and_then(quantity::millicores).unwrap_or(1000),
            memory_bytes: parts.into_iter().fold(0, i64::saturating_add),
        }
    }

    fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }
}

/// Adds the target's properties, except those that the job sets in any way.
pub fn fill_properties(spec: &mut Value, own: &Conf, defaults: &Defaults) {
    for (key, value) in defaults.spark_conf.iter().filter(|(key, _)| own.get(key).is_none()) {
        spec.fill(&["sparkConf", key], value.as_str());
    }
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
    if defaults.images.is_empty() || PodRole::BOTH.iter().all(|role| own.image(*role).is_some()) {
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

pub fn check(spec: &mut Value, findings: &mut Findings) {
    for (key, value) in spec["sparkConf"].entries() {
        let path = || in_spec(&["sparkConf", key]);
        check_key(key, path, findings);
        warn_of_secret(key, value, path, findings);
        if !key.starts_with("spark.") {
            findings.warn(path(), "Spark ignores a property that does not begin with \"spark.\"");
        }
    }
    for role in PodRole::BOTH {
        for name in ["memory", "memoryOverhead"] {
            mend_memory(spec, &["sparkConf", &format!("spark.{}.{name}", role.name())], findings);
        }
    }
}

/// A key becomes the left side of `--conf key=value`, where `=` would end it early.
pub fn check_key(key: &str, path: impl Fn() -> Path, findings: &mut Findings) {
    if key.is_empty() || key.contains(|c: char| c == '=' || c.is_whitespace()) {
        findings
            .error(path(), "a key cannot be empty or hold = or white space; write `key: value`");
    }
}

pub fn mend_memory(spec: &mut Value, path: &[&str], findings: &mut Findings) {
    let Some(given) = spec.at(path).as_str().map(str::to_owned) else { return };
    let quoted = text::quote(&given);
    match quantity::spark_bytes(&given) {
        Some(_) if quantity::is_spark_notation(&given) => {}
        Some(bytes) => {
            let spelled = quantity::spell_for_spark(bytes);
            findings
                .warn(in_spec(path), format!("{quoted} became {spelled}, which Spark can read"));
            spec.put(path, spelled);
        }
        None => {
            let message = format!("{quoted} is not an amount of memory; write it like 512m or 4g");
            findings.error(in_spec(path), message);
        }
    }
}

pub fn warn_of_secret(name: &str, value: &Value, path: impl Fn() -> Path, findings: &mut Findings) {
    static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
        let ending = r"secret|passw(or)?d|token|(access|secret|api|private|account)[._-]?key";
        Regex::new(&format!(r"(?i-u)({ending})$|\.account\.key\.")).expect("a valid pattern")
    });
    let names_a_secret = name.contains(".secretKeyRef.") || name.contains(".secrets.");
    let is_literal = value.as_str().is_some_and(|text| !text.is_empty() && !text.starts_with('$'));
    if is_literal && !names_a_secret && SECRET_NAME.is_match(name) {
        let message = "looks like a secret in plain text, which every reader of the job can see; \
                       read it from a Kubernetes Secret";
        findings.warn(path(), message);
    }
}

/// Warns of secrets in a list of `{name, value}` variables.
pub fn check_env(env: &Value, path: &Path, findings: &mut Findings) {
    for (index, variable) in env.items().iter().enumerate() {
        let name = variable["name"].as_str().unwrap_or_default();
        warn_of_secret(name, &variable["value"], || path.join(index).join("value"), findings);
    }
}

pub fn check_pod_template(spec: &Value, path: &[&str], findings: &mut Findings) {
    for (index, container) in spec.at(path)["spec"]["containers"].items().iter().enumerate() {
        let env = in_spec(path).join("spec").join("containers").join(index).join("env");
        check_env(&container["env"], &env, findings);
    }
}

pub fn in_spec(path: &[&str]) -> Path {
    ["spec"].iter().chain(path).collect()
}
