//! Gives a document's scalars their types, and its fields their approval, from a schema.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::{Map, Number, Value};

use super::{hints, yaml};
use crate::model::{Content, Entries, Findings, Node, Path, Schema, text};

/// Past this many, more errors of one document help nobody and cost time.
const MOST_FINDINGS: usize = 50;

/// What to do with a field that the schema does not know.
#[derive(Clone, Copy, Debug)]
pub enum Unknown {
    /// With a hint to add to the message.
    Refuse(&'static str),
    Drop,
    Keep,
}

/// The document as JSON without nulls. What is wrong is left out, and reported.
pub fn typed(document: &Node, schema: &Schema, unknown: Unknown, findings: &mut Findings) -> Value {
    let mut typer = Typer { root: schema, unknown, findings, path: Vec::new(), keeps_empty: false };
    typer.value(document, schema).unwrap_or_default()
}

/// As [`typed`], for a file of settings. There a key that is left empty still counts, since
/// dropping `auth:` or a grant's `targets:` would open what was meant to be closed.
pub fn settings(document: &Node, schema: &Schema, findings: &mut Findings) -> Value {
    let unknown = Unknown::Refuse("");
    let mut typer = Typer { root: schema, unknown, findings, path: Vec::new(), keeps_empty: true };
    typer.value(document, schema).unwrap_or_default()
}

/// Reports each required field that `value` lacks, unless its fault has been told already.
pub fn require(value: &Value, schema: &Schema, findings: &mut Findings) {
    require_at(value, schema, &mut Vec::new(), findings);
}

fn require_at<'a>(
    value: &'a Value,
    schema: &Schema,
    path: &mut Vec<Cow<'a, str>>,
    findings: &mut Findings,
) {
    let mut descend = |step, value: &'a Value, schema: &Schema| {
        path.push(step);
        require_at(value, schema, path, findings);
        path.pop();
    };
    let may_have_fields = |value: &Value| value.is_array() || value.is_object();
    match (value, schema) {
        (Value::Array(items), Schema::List(item)) => {
            for (index, value) in
                items.iter().enumerate().filter(|(_, value)| may_have_fields(value))
            {
                descend(index.to_string().into(), value, item);
            }
        }
        (Value::Object(map), Schema::Map(item)) => {
            map.iter().for_each(|(key, value)| descend(key.into(), value, item));
        }
        (Value::Object(map), Schema::Object { fields, required }) => {
            for (key, value) in map.iter().filter(|(_, value)| may_have_fields(value)) {
                descend(key.into(), value, fields.get(key).unwrap_or(&Schema::Any));
            }
            for field in required.iter().filter(|field| !map.contains_key(*field)) {
                let path = Path::from_iter(&*path).join(field);
                let errors = &findings.errors;
                if errors.len() < MOST_FINDINGS && !errors.iter().any(|(told, _)| *told == path) {
                    findings.error(path, "is required; add it");
                }
            }
        }
        _ => {}
    }
}

struct Typer<'a> {
    root: &'a Schema,
    unknown: Unknown,
    keeps_empty: bool,
    findings: &'a mut Findings,
    path: Vec<Cow<'a, str>>,
}

impl<'a> Typer<'a> {
    fn value(&mut self, node: &'a Node, schema: &Schema) -> Option<Value> {
        let result = match (&node.content, schema) {
            (Content::Null, Schema::Object { .. }) if self.keeps_empty => Ok(Map::new().into()),
            (Content::Null, Schema::Any) if self.keeps_empty => Ok(Value::Null),
            (Content::Null, Schema::List(_)) if self.keeps_empty => {
                Err("is empty; give it items, or write []".to_owned())
            }
            (Content::Null, _) => return None,
            (Content::Expression { text, .. }, Schema::String { .. }) => {
                scalar(text, false, schema)
            }
            (Content::Expression { value, .. }, _) => return self.value(value, schema),
            (Content::Text(text), _) => scalar(text, false, schema),
            (Content::Plain(text), _) => scalar(text, true, schema),
            (Content::List(items), Schema::List(item)) => Ok(self.list(items, item)),
            (Content::List(items), Schema::Any) => Ok(self.list(items, schema)),
            (Content::Map(entries), Schema::Map(item)) => Ok(self.map(entries, None, item)),
            (Content::Map(entries), Schema::Any) => Ok(self.map(entries, None, schema)),
            (Content::Map(entries), Schema::Object { fields, .. }) => {
                Ok(self.map(entries, Some(fields), &Schema::Any))
            }
            (Content::List(_), _) => Err(format!("is a list, but must be {}", wanted(schema))),
            (Content::Map(_), Schema::String { .. }) => {
                Err("is a map, but must be a string; quote a value that holds \": \"".to_owned())
            }
            (Content::Map(_), _) => Err(format!("is a map, but must be {}", wanted(schema))),
        };
        result.map_err(|message| self.error(message)).ok()
    }

    fn list(&mut self, items: &'a [Node], schema: &Schema) -> Value {
        let mut values = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            self.path.push(index.to_string().into());
            let errors = self.findings.errors.len();
            match self.value(item, schema).filter(|value| !value.is_null()) {
                Some(value) => values.push(value),
                // Dropping it would shift every argument after it.
                None if self.findings.errors.len() == errors => {
                    self.error("is empty; remove the item, or write \"\"".to_owned());
                }
                None => {}
            }
            self.path.pop();
        }
        values.into()
    }

    fn map(
        &mut self,
        entries: &'a Entries,
        fields: Option<&BTreeMap<String, Schema>>,
        others: &Schema,
    ) -> Value {
        let mut map = Map::with_capacity(entries.len());
        for (key, node) in entries {
            self.path.push(key.into());
            let schema = match (fields, fields.and_then(|fields| fields.get(key))) {
                (Some(fields), None) if !matches!(self.unknown, Unknown::Keep) => {
                    self.unknown_field(key, fields);
                    None
                }
                (_, known) => Some(known.unwrap_or(others)),
            };
            if key.contains('\0') {
                self.error(NUL.to_owned());
            } else if let Some(value) = schema.and_then(|schema| self.value(node, schema)) {
                map.insert(key.clone(), value);
            }
            self.path.pop();
        }
        map.into()
    }

    fn unknown_field(&mut self, key: &str, fields: &BTreeMap<String, Schema>) {
        if self.findings.errors.len() + self.findings.warnings.len() >= MOST_FINDINGS {
            if let (Unknown::Refuse(_), []) = (self.unknown, self.findings.errors.as_slice()) {
                self.error("is not a known field".to_owned());
            }
            return;
        }
        let parent = Path::from_iter(&self.path[..self.path.len() - 1]);
        let advice = hints::for_unknown(key, fields, &parent, self.root);
        match self.unknown {
            Unknown::Refuse(hint) => self.error(format!("is not a known field{advice}{hint}")),
            _ => self
                .findings
                .warn(Path::from_iter(&self.path), format!("was dropped as unknown{advice}")),
        }
    }

    fn error(&mut self, message: String) {
        if self.findings.errors.len() < MOST_FINDINGS {
            self.findings.error(Path::from_iter(&self.path), message);
        }
    }
}

const NUL: &str = "holds a NUL character, which no program can be given; remove it";

fn scalar(text: &str, is_plain: bool, schema: &Schema) -> Result<Value, String> {
    if text.contains('\0') {
        return Err(NUL.to_owned());
    }
    // A number that would not print as it was written, such as 3.10 or 010, is safer as text.
    let faithful = || text.parse::<Number>().ok().filter(|n| is_plain && n.to_string() == text);
    let converted = match schema {
        Schema::String { allowed } => {
            (allowed.is_empty() || allowed.iter().any(|choice| choice == text)).then(|| text.into())
        }
        Schema::Integer { min, max } => {
            integer(text, is_plain).filter(|number| (min..=max).contains(&number)).map(Value::from)
        }
        Schema::Number => text.trim().parse::<Number>().ok().map(Value::from),
        Schema::Boolean => match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true.into()),
            "false" | "no" | "off" => Some(false.into()),
            _ => None,
        },
        Schema::IntOrString => {
            Some(faithful().filter(Number::is_i64).map_or(text.into(), Value::from))
        }
        Schema::Any => Some(match text {
            "true" | "True" | "TRUE" if is_plain => true.into(),
            "false" | "False" | "FALSE" if is_plain => false.into(),
            _ if is_plain && yaml::spells_null(text) => Value::Null,
            _ => faithful().map_or(text.into(), Value::from),
        }),
        Schema::List(_) | Schema::Map(_) | Schema::Object { .. } => None,
    };
    converted.ok_or_else(|| format!("is {}, but must be {}", text::quote(text), wanted(schema)))
}

/// An unquoted literal follows YAML 1.1, as kubectl does: `defaultMode: 0644` is octal.
fn integer(text: &str, is_plain: bool) -> Option<i64> {
    let text = text.trim();
    let in_base = |prefix, base| i64::from_str_radix(text.strip_prefix(prefix)?, base).ok();
    let literal = in_base("0x", 16).or(in_base("0o", 8)).or(in_base("0", 8)).filter(|_| is_plain);
    literal.or_else(|| text.strip_suffix(".0").unwrap_or(text).parse().ok())
}

fn wanted(schema: &Schema) -> String {
    match schema {
        Schema::String { allowed } if !allowed.is_empty() => {
            format!("one of {}", allowed.join(", "))
        }
        Schema::Integer { min, max } if *min > i32::MIN.into() => {
            format!("an integer from {min} to {max}")
        }
        Schema::Integer { .. } => "an integer".to_owned(),
        Schema::String { .. } | Schema::Any => "a string".to_owned(),
        Schema::IntOrString => "an integer or a string".to_owned(),
        Schema::Number => "a number".to_owned(),
        Schema::Boolean => "true or false".to_owned(),
        Schema::List(_) => "a list".to_owned(),
        Schema::Map(_) | Schema::Object { .. } => "a map".to_owned(),
    }
}
