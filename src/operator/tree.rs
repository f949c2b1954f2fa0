//! Reading and writing deep inside a JSON document.

use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::model::cluster_time;

/// Most maps of a manifest are so small that to hash a key takes longer than to look through them.
const SMALL_MAP: usize = 32;

/// Paths are lists of keys, since a key such as `spark.executor.cores` holds dots of its own.
pub trait Tree {
    /// What stands at `path`, or null.
    fn at(&self, path: &[&str]) -> &Value;
    fn at_mut(&mut self, path: &[&str]) -> Option<&mut Value>;
    /// Sets `path`, making the maps above it. Null sets nothing.
    fn put(&mut self, path: &[&str], value: impl Into<Value>);
    /// Sets `path` unless it is set.
    fn fill(&mut self, path: &[&str], value: impl Into<Value>);
    fn remove_at(&mut self, path: &[&str]) -> Option<Value>;
    /// A scalar as text, unless it is absent or empty.
    fn text(&self, path: &[&str]) -> Option<String>;
    /// A time that a cluster has written, unless no clock could have shown it.
    fn time(&self, key: &str) -> Option<Timestamp>;
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    fn items(&self) -> &[Value];
}

impl Tree for Value {
    fn at(&self, path: &[&str]) -> &Value {
        path.iter().fold(self, |value, key| match value {
            Self::Object(map) if map.len() <= SMALL_MAP => {
                map.iter().find(|(known, _)| known == key).map_or(&Self::Null, |(_, found)| found)
            }
            _ => &value[key],
        })
    }

    fn at_mut(&mut self, path: &[&str]) -> Option<&mut Value> {
        path.iter().try_fold(self, |value, key| value.get_mut(key))
    }

    fn put(&mut self, path: &[&str], value: impl Into<Value>) {
        let value = value.into();
        if value.is_null() {
            return;
        }
        let slot = path.iter().try_fold(self, |parent, key| {
            if parent.is_null() {
                *parent = Map::new().into();
            }
            Some(parent.as_object_mut()?.entry(*key).or_insert(Value::Null))
        });
        if let Some(slot) = slot {
            *slot = value;
        }
    }

    fn fill(&mut self, path: &[&str], value: impl Into<Value>) {
        if self.at(path).is_null() {
            self.put(path, value);
        }
    }

    fn remove_at(&mut self, path: &[&str]) -> Option<Value> {
        let (key, parent) = path.split_last()?;
        self.at_mut(parent)?.as_object_mut()?.shift_remove(*key)
    }

    fn text(&self, path: &[&str]) -> Option<String> {
        match self.at(path) {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            Value::Bool(truth) => Some(truth.to_string()),
            _ => None,
        }
    }

    fn time(&self, key: &str) -> Option<Timestamp> {
        cluster_time(self[key].as_str()?)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flatten()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}
