//! What is wrong with a request or a file, in a form that names the place and the fix.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::text;

/// One mistake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The field of the request, such as `spec.text`.
    pub field: String,
    /// The line of the template or file.
    pub line: Option<u32>,
    pub message: String,
}

impl Fault {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), line: None, message: message.into() }
    }

    /// A fault in a text whose field the caller names later, with [`Faults::within`].
    pub fn on_line(line: Option<u32>, message: impl Into<String>) -> Self {
        Self { field: String::new(), line, message: message.into() }
    }

    /// The message with its line, for where the field is shown apart.
    pub fn description(&self) -> String {
        match self.line {
            Some(line) => format!("line {line}: {}", self.message),
            None => self.message.clone(),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.description())
    }
}

/// All the mistakes of one request, which are reported together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn one(field: impl Into<String>, message: impl Into<String>) -> Self {
        Fault::new(field, message).into()
    }

    pub fn add(&mut self, field: impl Into<String>, message: impl Into<String>) {
        self.0.push(Fault::new(field, message));
    }

    /// Adds the error of `result`, if it has one, so that checking can go on.
    pub fn check<T>(&mut self, field: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(field, message)).ok()
    }

    /// Places every fault under `parent`.
    #[must_use]
    pub fn within(mut self, parent: &str) -> Self {
        for fault in &mut self.0 {
            let dot = if fault.field.is_empty() || parent.is_empty() { "" } else { "." };
            fault.field = format!("{parent}{dot}{}", fault.field);
        }
        self
    }

    /// Gives `value` if nothing was wrong.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl From<Fault> for Faults {
    fn from(fault: Fault) -> Self {
        Self(vec![fault])
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Fault::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Faults {}

/// The advice for a `word` that looks like a slip for one of `known`.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(word, known).map(|meant| format!("did you mean {meant}?"))
}

/// The known name that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // The cost of a comparison is the product of two lengths, and no long name is typed by hand.
    let fold = |name: &str| text::cut(name, 48).to_lowercase().replace(['_', '-'], "");
    let word = fold(word);
    known
        .into_iter()
        .map(|name| (strsim::osa_distance(&word, &fold(name)), name))
        .filter(|(distance, _)| *distance <= word.len().div_ceil(3))
        .min()
        .map(|(_, name)| name)
}
