//! A parsed document whose scalars have no types yet, because only a schema can give them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Path;

/// A map's entries, in the order in which they were written.
pub type Entries = IndexMap<String, Node, foldhash::fast::RandomState>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The line of the source: for a map's value, that of its key.
    pub line: Option<u32>,
    pub content: Content,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Content {
    #[default]
    Null,
    /// A scalar that is text unless the schema says otherwise.
    Text(String),
    /// An unquoted scalar, which may spell a number or a boolean.
    Plain(String),
    List(Vec<Node>),
    Map(Entries),
    /// An expression that is a whole scalar: `text` where a string is wanted, else `value`.
    Expression {
        text: String,
        value: Box<Node>,
    },
}

impl Node {
    pub fn new(line: Option<u32>, content: Content) -> Self {
        Self { line, content }
    }

    pub fn from_json(value: &Value, line: Option<u32>) -> Self {
        let node = |value| Self::from_json(value, line);
        let content = match value {
            Value::Null => Content::Null,
            Value::String(text) => Content::Text(text.clone()),
            Value::Bool(_) | Value::Number(_) => Content::Plain(value.to_string()),
            Value::Array(items) => Content::List(items.iter().map(node).collect()),
            Value::Object(map) => {
                Content::Map(map.iter().map(|(key, value)| (key.clone(), node(value))).collect())
            }
        };
        Self { line, content }
    }

    /// The content, taking an expression for its value.
    pub fn structure(&self) -> &Content {
        match &self.content {
            Content::Expression { value, .. } => value.structure(),
            content => content,
        }
    }

    pub fn is_empty(&self) -> bool {
        match self.structure() {
            Content::Null => true,
            Content::List(items) => items.is_empty(),
            Content::Map(entries) => entries.is_empty(),
            _ => self.as_str() == Some(""),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self.structure() {
            Content::Text(text) | Content::Plain(text) => Some(text),
            _ => None,
        }
    }

    /// The child at a key or an index.
    pub fn get(&self, step: &str) -> Option<&Self> {
        match self.structure() {
            Content::Map(entries) => entries.get(step),
            Content::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => None,
        }
    }

    /// A map's entries, for changing. An empty node becomes a map.
    pub fn entries_mut(&mut self) -> Option<&mut Entries> {
        if *self.structure() == Content::Null {
            self.content = Content::Map(Entries::default());
        }
        match &mut self.content {
            Content::Expression { value, .. } => value.entries_mut(),
            Content::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        self.get(key)?;
        self.entries_mut()?.shift_remove(key)
    }

    /// The line of what stands at `path`, or of the nearest thing above it.
    pub fn line_of(&self, path: &Path) -> Option<u32> {
        let nodes = path.0.iter().scan(self, |node, step| {
            *node = node.get(step)?;
            Some(*node)
        });
        nodes.last()?.line
    }
}
