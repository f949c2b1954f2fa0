//! Hides one job's secrets in any text or document.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::AhoCorasick;
use percent_encoding::utf8_percent_encode;
use regex::Regex;
use serde_json::Value;

use super::{
    SHORTEST_SECRET, is_telling,
    keys::{self, Rules},
    scalar,
};
use crate::model::text::URL_RESERVED;

/// As Spark writes it.
pub const REDACTED: &str = "*********(redacted)";
/// Enough for dozens of private keys. Of a job with more, nothing is shown.
const MOST_SPELLING_BYTES: usize = 256 << 10;

/// The default knows no job, and hides only what shows by itself that it is secret.
#[derive(Debug, Default)]
pub struct Mask {
    rules: Rules,
    /// Each secret, in each of its spellings.
    spellings: Vec<String>,
    searcher: Option<AhoCorasick>,
    hides_all: bool,
}

impl Mask {
    /// `stored` are the secrets that were [found in the job's parameters](super::in_parameters).
    pub fn of(manifest: &str, stored: &[String]) -> Self {
        let mut manifest = match manifest.parse() {
            Ok(parsed) => parsed,
            Err(_) if manifest.is_empty() => Value::Null,
            Err(_) => return Self::everything(),
        };
        let rules = Rules::of(&manifest);
        let mut found = Vec::new();
        collect_inline(&manifest, &mut found);
        rules.visit("", &mut manifest, &mut |key, value| {
            found.extend(scalar(value).filter(|_| !keys::is_reference(key)));
        });
        found.retain(|secret| is_telling(secret));

        let spellings =
            BTreeSet::from_iter(found.iter().chain(stored).flat_map(|s| spellings_of(s)));
        let spellings = Vec::from_iter(spellings);
        if spellings.iter().map(String::len).sum::<usize>() > MOST_SPELLING_BYTES {
            return Self::everything();
        }
        match AhoCorasick::new(&spellings) {
            Ok(searcher) => Self { rules, spellings, searcher: Some(searcher), hides_all: false },
            Err(_) => Self::everything(),
        }
    }

    /// For a job whose secrets can no longer be told from the rest.
    pub fn everything() -> Self {
        Self { hides_all: true, ..Self::default() }
    }

    /// The length of all that it looks for.
    pub fn bytes(&self) -> usize {
        self.spellings.iter().map(String::len).sum()
    }

    pub fn hide_in(&self, text: &mut String) {
        let mut places = Vec::from_iter(values_matched(&keys::INLINE, text));
        places.extend(self.whole_secrets(text));
        places.extend(self.cut_secrets(text));
        places.extend((self.hides_all && !text.is_empty()).then_some(0..text.len()));
        redact(text, places);
    }

    /// Hides secrets in a manifest, or in a job's spec as JSON.
    pub fn hide_in_document(&self, document: &mut Value) {
        if let Some(Value::String(template)) = document.get_mut("text") {
            let places = Vec::from_iter(values_matched(&keys::YAML_LINE, template));
            redact(template, places);
        }
        if let Some(parameters) = document.get_mut("parameters") {
            self.hide_pieces(parameters);
        }
        // Outside these, a number must stay one for the spec to be read back.
        for (key, value) in document.as_object_mut().into_iter().flatten() {
            self.hide_values(value, ["spec", "object", "parameters"].contains(&key.as_str()));
        }
        self.rules.visit("", document, &mut |_, value| *value = REDACTED.into());
    }

    /// Leaves the keys and the numbers as they are.
    pub fn hide_in_strings(&self, json: &mut Value) {
        self.hide_values(json, false);
    }

    fn hide_values(&self, value: &mut Value, hides_numbers: bool) {
        match value {
            Value::String(text) => self.hide_in(text),
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.hide_values(item, hides_numbers))
            }
            Value::Object(map) => {
                map.values_mut().for_each(|item| self.hide_values(item, hides_numbers))
            }
            _ if hides_numbers && scalar(value).is_some_and(|n| self.spellings.contains(&n)) => {
                *value = REDACTED.into();
            }
            _ => {}
        }
    }

    /// A template can put a secret together from several parameters.
    fn hide_pieces(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_pieces(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.hide_pieces(item)),
            _ => {
                let piece = scalar(value).filter(|piece| is_telling(piece));
                if piece.is_some_and(|piece| self.spellings.iter().any(|s| s.contains(&piece))) {
                    *value = REDACTED.into();
                }
            }
        }
    }

    /// A very short secret counts only as a whole word, or nothing would be left to read.
    fn whole_secrets(&self, text: &str) -> Vec<Range<usize>> {
        let is_word = |place: &Range<usize>| {
            !text[..place.start].ends_with(char::is_alphanumeric)
                && !text[place.end..].starts_with(char::is_alphanumeric)
        };
        let found = self.searcher.iter().flat_map(|searcher| searcher.find_overlapping_iter(text));
        let places = found.map(|found| found.range());
        places.filter(|place| place.len() >= SHORTEST_SECRET || is_word(place)).collect()
    }

    /// A message that has been cut short may end in the first part of a secret.
    fn cut_secrets(&self, text: &str) -> Option<Range<usize>> {
        let end = text.rfind('…')?;
        let beginnings = self.spellings.iter().filter_map(|secret| {
            let mut lengths = (SHORTEST_SECRET..=secret.len().min(end)).rev();
            lengths.find(|&length| text.as_bytes()[..end].ends_with(&secret.as_bytes()[..length]))
        });
        beginnings.max().map(|length| end - length..end)
    }
}

/// As it is, as JSON, a URL and the Spark UI write it, and line by line, as a log holds it.
fn spellings_of(secret: &str) -> Vec<String> {
    let quoted = Value::from(secret).to_string();
    let lines = secret.lines().map(str::trim).filter(|line| is_telling(line));
    let whole = [
        secret.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        utf8_percent_encode(secret, URL_RESERVED).to_string(),
        secret
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;"),
    ];
    whole.into_iter().chain(lines.map(str::to_owned)).collect()
}

fn collect_inline(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => {
            found.extend(values_matched(&keys::INLINE, text).map(|place| text[place].to_owned()));
        }
        Value::Array(items) => items.iter().for_each(|item| collect_inline(item, found)),
        Value::Object(map) => map.values().for_each(|item| collect_inline(item, found)),
        _ => {}
    }
}

/// The place of the one group that has taken part in each match.
fn values_matched(pattern: &Regex, text: &str) -> impl Iterator<Item = Range<usize>> {
    let groups =
        pattern.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
    groups.map(|group| group.range())
}

/// Places that overlap become one.
fn redact(text: &mut String, mut places: Vec<Range<usize>>) {
    if places.is_empty() {
        return;
    }
    places.sort_by_key(|place| place.start);
    let (mut redacted, mut copied) = (String::new(), None);
    for place in places {
        if copied < Some(place.start) {
            redacted.extend([&text[copied.unwrap_or(0)..place.start], REDACTED]);
        }
        copied = copied.max(Some(place.end));
    }
    *text = redacted + &text[copied.unwrap_or(0)..];
}
