//! A template's output, with a placeholder where each expression's value belongs.
//!
//! The YAML parser sees only the author's text and the placeholders. Values go in afterwards, in
//! one pass that never looks inside them, so no value can alter the document's structure.

use crate::model::{Content, Node, limits};

const OPEN: char = '\u{e000}';
const CLOSE: char = '\u{e001}';

/// What an expression came to.
pub struct Evaluated {
    pub text: String,
    /// What it is as a whole scalar, if that is more than its text.
    pub structure: Option<serde_json::Value>,
}

#[derive(Default)]
pub struct Output {
    text: String,
    values: Vec<Evaluated>,
    /// The source line of each line of `text`. Empty if they are the same.
    lines: Vec<u32>,
}

impl Output {
    pub fn verbatim(text: &str) -> Self {
        let mut output = Self::default();
        output.push_literal(text);
        output
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Appends the author's own text, which begins on `line` of the source.
    pub fn push_source(&mut self, text: &str, line: u32) {
        for (piece, line) in text.split_inclusive('\n').zip(line..) {
            // A line belongs to where its first visible character was written.
            if self.text.trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n') {
                self.lines.pop();
                self.lines.push(line);
            }
            self.push_literal(piece);
            if piece.ends_with('\n') {
                self.lines.push(line + 1);
            }
        }
    }

    pub fn push_value(&mut self, value: Evaluated) {
        self.text.extend([OPEN.to_string(), self.values.len().to_string(), CLOSE.to_string()]);
        self.values.push(value);
    }

    /// Text that looks like a placeholder goes in as a value, so that it comes out as written.
    fn push_literal(&mut self, text: &str) {
        for (index, piece) in text.split(OPEN).enumerate() {
            if index > 0 {
                self.push_value(Evaluated { text: OPEN.into(), structure: None });
            }
            self.text.push_str(piece);
        }
    }

    pub fn source_line(&self, output_line: usize) -> Option<u32> {
        match self.lines.last() {
            Some(last) => Some(*self.lines.get(output_line.saturating_sub(1)).unwrap_or(last)),
            None => output_line.try_into().ok(),
        }
    }

    /// Puts the values into one scalar. Only a plain one that is a single expression keeps a type.
    pub fn fill(
        &self,
        scalar: &str,
        is_plain: bool,
        line: Option<u32>,
        depth: usize,
        budget: &mut Budget,
    ) -> Result<Content, String> {
        if !scalar.contains(OPEN) {
            budget.spend(scalar.len(), depth)?;
            return Ok(match is_plain {
                true if scalar.is_empty() => Content::Null,
                true => Content::Plain(scalar.to_owned()),
                false => Content::Text(scalar.to_owned()),
            });
        }
        let mut pieces = scalar.split(OPEN);
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        budget.spend(filled.len(), depth)?;
        for piece in pieces {
            let Some((value, rest)) = self.placeholder(piece) else {
                filled.extend([OPEN.to_string().as_str(), piece]);
                continue;
            };
            budget.spend(value.text.len() + rest.len(), depth)?;
            let is_whole =
                is_plain && scalar.len() == OPEN.len_utf8() + piece.len() && rest.is_empty();
            if let Some(structure) = value.structure.as_ref().filter(|_| is_whole) {
                let node = Node::from_json(structure, line);
                budget.spend_on(&node, depth)?;
                return Ok(match node.content {
                    text @ Content::Text(_) => text,
                    _ => Content::Expression { text: value.text.clone(), value: node.into() },
                });
            }
            filled.extend([value.text.as_str(), rest]);
        }
        Ok(Content::Text(filled))
    }

    /// An author can spell a placeholder with YAML's escapes, so the index is not trusted.
    fn placeholder<'a>(&self, piece: &'a str) -> Option<(&Evaluated, &'a str)> {
        let (index, rest) = piece.split_once(CLOSE)?;
        Some((self.values.get(index.parse::<usize>().ok()?)?, rest))
    }
}

/// Stops aliases, loops and repeated values from building more than any manifest could hold.
#[derive(Default)]
pub struct Budget {
    spent: usize,
    values: usize,
}

impl Budget {
    /// Twice the manifest's limit, since an expression is counted as text and as a structure.
    const BYTES: usize = 2 * limits::MANIFEST_BYTES;
    /// The least that a node takes in JSON, counted twice for the same reason.
    const NODE_BYTES: usize = 4;

    pub fn too_deep() -> String {
        format!("the nesting is deeper than the limit of {}", limits::NESTING)
    }

    pub fn too_large() -> String {
        "the manifest is larger than the limit of 1 MiB; pass large data in a file".to_owned()
    }

    pub fn spend(&mut self, bytes: usize, depth: usize) -> Result<(), String> {
        self.spent += bytes + Self::NODE_BYTES;
        if depth > limits::NESTING {
            Err(Self::too_deep())
        } else if self.spent > Self::BYTES {
            Err(Self::too_large())
        } else {
            Ok(())
        }
    }

    /// Counts one value or key. In memory each takes a hundred times what it can in text.
    pub fn spend_on_value(&mut self, depth: usize) -> Result<(), String> {
        self.values += 1;
        if self.values > limits::MANIFEST_VALUES {
            return Err(
                "the manifest has more than the limit of 100,000 values; pass large data in a file"
                    .to_owned(),
            );
        }
        self.spend(0, depth)
    }

    pub fn spend_on(&mut self, node: &Node, depth: usize) -> Result<(), String> {
        self.spend_on_value(depth)?;
        self.spend(node.as_str().map_or(0, str::len), depth)?;
        match node.structure() {
            Content::List(items) => {
                items.iter().try_for_each(|item| self.spend_on(item, depth + 1))
            }
            Content::Map(entries) => entries.iter().try_for_each(|(key, value)| {
                self.spent += key.len();
                self.spend_on(value, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}
