//! What a schema lets through, but Spark cannot run or nobody should write.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{in_spec, memory_key, overhead_key, pods};
use crate::{
    model::{Findings, Path, PodRole, quantity, text},
    operator::Tree,
};

pub fn check(spec: &mut Value, findings: &mut Findings) {
    for (key, value) in spec["sparkConf"].entries() {
        let path = || in_spec(&["sparkConf", key]);
        check_key(key, path, findings);
        warn_of_secret(key, value, path, findings);
        pods::check_property(key, value, findings);
        if !key.starts_with("spark.") {
            findings.ignored.push((path(), text::not_a_spark_property(key)));
        }
    }
    for role in PodRole::BOTH {
        for key in [memory_key(role), overhead_key(role)] {
            mend_memory(spec, &["sparkConf", key], findings);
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
    let Some(given) = spec.at(path).as_str() else { return };
    match quantity::spark_bytes(given) {
        Some(_) if quantity::is_spark_notation(given) => {}
        Some(bytes) => {
            let (quoted, spelled) = (text::quote(given), quantity::spell_for_spark(bytes));
            findings
                .warn(in_spec(path), format!("{quoted} became {spelled}, which Spark can read"));
            spec.put(path, spelled);
        }
        None => {
            let quoted = text::quote(given);
            let message = format!("{quoted} is not an amount of memory; write it like 512m or 4g");
            findings.error(in_spec(path), message);
        }
    }
}

pub fn warn_of_secret(name: &str, value: &Value, path: impl Fn() -> Path, findings: &mut Findings) {
    // Narrower than the names that are masked: a needless mask costs less than a needless warning.
    static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
        let ending = r"secret|passw(or)?d|token|(access|secret|api|private|account)[._-]?key";
        Regex::new(&format!(r"(?i-u)({ending})$|\.account\.key\.")).expect("a valid pattern")
    });
    let names_a_secret = name.contains(".secretKeyRef.") || name.contains(".secrets.");
    let is_literal = value.as_str().is_some_and(|text| !text.is_empty() && !text.starts_with('$'));
    if is_literal && !names_a_secret && SECRET_NAME.is_match(name) {
        let message = "looks like a secret in plain text, which everyone who can read the resource \
                       in Kubernetes can see; read it from a Kubernetes Secret";
        findings.warn(path(), message);
    }
}

/// Checks, and warns of secrets in, a list of `{name, value}` variables.
pub fn check_env(env: &Value, path: &Path, findings: &mut Findings) {
    for (index, variable) in env.items().iter().enumerate() {
        let name = variable["name"].as_str().unwrap_or_default();
        if name.is_empty()
            || name.contains(|letter| letter == '=' || !(' '..='~').contains(&letter))
        {
            findings.error(path.join(index).join("name"), "must be a name in ASCII, without =");
        }
        if variable.text(&["value"]).is_some() && !variable["valueFrom"].is_null() {
            findings
                .error(path.join(index).join("valueFrom"), "cannot stand beside value; keep one");
        }
        warn_of_secret(name, &variable["value"], || path.join(index).join("value"), findings);
    }
}

/// Without a scheme, Spark looks for a file where the job is submitted, and not in its image.
pub fn check_main_file(spec: &Value, field: &str, findings: &mut Findings) {
    let Some(file) = spec[field].as_str().filter(|file| file.starts_with('/')) else { return };
    let uri = text::quote(&format!("local://{file}"));
    let message =
        format!("is looked for on the operator's disk; for a file in the image, write {uri}");
    findings.warn(in_spec(&[field]), message);
}
