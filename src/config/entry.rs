//! A value of the configuration file that knows where it stands, for messages.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::{
    model::{Findings, Path, did_you_mean, text},
    operator::Tree,
};

#[derive(Clone)]
pub struct Entry<'a> {
    pub value: &'a Value,
    pub path: Path,
}

impl<'a> Entry<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { value, path: Path::default() }
    }

    pub fn get(&self, key: &str) -> Self {
        Self { value: &self.value[key], path: self.path.join(key) }
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null()
    }

    pub fn text(&self) -> Option<String> {
        self.value.text(&[])
    }

    pub fn entries(&self) -> Vec<(String, Self)> {
        self.value.entries().map(|(key, _)| (key.clone(), self.get(key))).collect()
    }

    /// A list's items. Anything else that is set counts as a list of itself.
    pub fn items(&self) -> Vec<Self> {
        match self.value {
            Value::Null => Vec::new(),
            Value::Array(items) => {
                let item = |(index, value)| Self { value, path: self.path.join(index) };
                items.iter().enumerate().map(item).collect()
            }
            _ => vec![self.clone()],
        }
    }

    pub fn strings(&self) -> BTreeMap<String, String> {
        self.entries()
            .into_iter()
            .map(|(key, entry)| (key, entry.text().unwrap_or_default()))
            .collect()
    }

    pub fn duration(&self, findings: &mut Findings) -> Option<Duration> {
        text::parse_duration(&self.text()?).map_err(|problem| self.refuse(problem, findings)).ok()
    }

    pub fn refuse(&self, message: impl Into<String>, findings: &mut Findings) {
        findings.error(self.path.clone(), message);
    }

    /// Reports `name` unless it is among `known`, and tells whether it is.
    pub fn check_known(
        &self,
        what: &str,
        name: &str,
        known: &[&str],
        findings: &mut Findings,
    ) -> bool {
        if !known.contains(&name) {
            let advice = did_you_mean(name, known.iter().copied())
                .unwrap_or_else(|| format!("use one of {}", known.join(", ")));
            self.refuse(format!("there is no {what} {}; {advice}", text::quote(name)), findings);
        }
        known.contains(&name)
    }

    pub fn check_name(&self, name: &str, findings: &mut Findings) {
        if !text::is_plain_name(name) {
            self.refuse(text::PLAIN_NAME, findings);
        }
    }
}
