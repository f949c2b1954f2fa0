//! Settings and parameter files, which are read as strictly as manifests but are not templates.

use serde_json::Value;

use super::{manifest, typing, yaml};
use crate::model::{Faults, Findings, Node, Path, Schema};

/// A YAML or JSON file, typed by a schema, with its lines kept for messages.
pub struct Document {
    pub value: Value,
    source: Node,
}

impl Document {
    pub fn read(text: &str, schema: &Schema) -> Result<Self, Faults> {
        let source = yaml::parse(text)?;
        let mut findings = Findings::default();
        let value = typing::settings(&source, schema, &mut findings);
        typing::require(&value, schema, &mut findings);
        let document = Self { value, source };
        document.locate(findings.errors).or(document)
    }

    pub fn locate(&self, findings: Vec<(Path, String)>) -> Faults {
        manifest::locate(findings, &self.source)
    }
}
