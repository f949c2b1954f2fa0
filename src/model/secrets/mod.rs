//! What is secret in a job, and how it is hidden. What is stored and submitted never changes.
//!
//! A value is found by its key, as Spark finds it, and is then hidden wherever it turns up.

mod keys;
mod mask;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

pub use mask::{Mask, REDACTED};

use super::Parameter;

/// Shorter values of a secret-looking key, such as a count, are hidden only beside that key.
const SHORTEST_SECRET: usize = 4;

/// The values of the parameters that are declared secret, or are named like it. The manifest cannot
/// tell these, so they are stored beside it.
pub fn in_parameters(given: &Map<String, Value>, declared: &[Parameter]) -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in given {
        if declared.iter().any(|parameter| parameter.secret && parameter.name == *name) {
            collect_scalars(value, &mut found);
        } else {
            collect_named(name, value, &mut found);
        }
    }
    found
}

/// A quick look that errs toward yes. It spares most lists and streams the reading of a manifest.
pub fn may_be_in(manifest: &str) -> bool {
    keys::HINT.is_match(manifest)
}

/// Finds the values, at any depth, whose own key is named like a secret. A list's items have its key.
fn collect_named(key: &str, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_named(key, item, found)),
        Value::Object(map) => map.iter().for_each(|(key, item)| collect_named(key, item, found)),
        _ => {
            if let Some(spelled) = spelled_collection(value) {
                collect_named(key, &spelled, found);
            }
            if keys::is_secret_name(key) {
                found.extend(scalar(value).filter(|text| is_telling(text)));
            }
        }
    }
}

fn collect_scalars(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_scalars(item, found)),
        Value::Object(map) => map.values().for_each(|item| collect_scalars(item, found)),
        _ => {
            found.extend(scalar(value));
            if let Some(spelled) = spelled_collection(value) {
                collect_scalars(&spelled, found);
            }
        }
    }
}

/// A command line passes a map or a list as the string that spells it.
fn spelled_collection(value: &Value) -> Option<Value> {
    value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))?.parse().ok()
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        // A whole number may have come as a float, as every number of a request does.
        Value::Number(number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
        _ => None,
    }
}

/// Whether `value` is worth hiding in every other text.
fn is_telling(value: &str) -> bool {
    value.len() >= SHORTEST_SECRET && value.to_lowercase().parse::<bool>().is_err()
}
