//! Builds a [`Node`] tree from YAML events, within limits on depth and size.
//!
//! The tree loaders of YAML libraries type scalars and forget their quoting; rendering needs both.

use std::collections::HashMap;

use saphyr_parser::{Event, ScalarStyle, ScanError, Tag};

use super::{
    jinja::Rendered,
    output::{Budget, Output},
    scan::{Events, scan},
    slips,
};
use crate::{
    model::{Content, Entries, Fault, Node, text},
    operator,
};

/// More would only be the same mistake again.
const MOST_REPEATS: usize = 20;

/// Parses a file of settings. In that, a repeated key and a second document are mistakes.
pub fn parse(text: &str) -> Result<Node, Fault> {
    let output = Output::verbatim(&text::normalize(text));
    let (mut documents, repeats) = documents(&output, scan(output.text()))?;
    if let Some(Repeat { key, line, .. }) = repeats.first() {
        return Err(Fault::on_line(*line, format!("the key {key} is repeated; keep one")));
    }
    if let Some(second) = documents.get(1) {
        let message = "a second document begins here; a file holds one, so split it";
        return Err(Fault::on_line(second.line, message));
    }
    Ok(documents.pop().unwrap_or_default())
}

/// Builds a manifest from a template's output, with each value in the scalar where it was written.
/// It takes what kubectl takes, and says what it leaves out.
pub fn build<'a>(output: &'a Output, events: Events<'a>) -> Result<Rendered, Fault> {
    let (documents, repeats) = documents(output, events)?;
    let mut warnings =
        Vec::from_iter(repeats.into_iter().map(|Repeat { key, line, first_line }| {
            let first = first_line.unwrap_or_default();
            let message = format!("the key {key} repeats that of line {first}, and replaces it");
            Fault::on_line(line, message).description()
        }));
    let (jobs, mut others): (Vec<_>, Vec<_>) = documents.into_iter().partition(operator::is_job);
    let mut jobs = jobs.into_iter();
    let Some(document) = jobs.next() else {
        others.truncate(1);
        return Ok(Rendered { document: others.pop().unwrap_or_default(), warnings });
    };
    if let Some(second) = jobs.next() {
        return Err(Fault::on_line(
            second.line,
            "a second job begins here; a file holds one, so split it",
        ));
    }
    let is_secret = |other: &&Node| other.get("kind").and_then(Node::as_str) == Some("Secret");
    if let Some(secret) = others.iter().find(is_secret) {
        let message = "a Secret begins here, which would be stored with the job; apply it with kubectl, and remove it";
        return Err(Fault::on_line(secret.line, message));
    }
    warnings.extend(others.first().map(|other| {
        let message = "only the Spark document is used, and the others are not applied; apply them with kubectl";
        Fault::on_line(other.line, message).description()
    }));
    Ok(Rendered { document, warnings })
}

/// A key that a map has twice. The later value is kept.
struct Repeat {
    key: String,
    line: Option<u32>,
    first_line: Option<u32>,
}

fn documents<'a>(
    output: &'a Output,
    events: Events<'a>,
) -> Result<(Vec<Node>, Vec<Repeat>), Fault> {
    let (anchors, budget, repeats) = Default::default();
    let mut builder = Builder { events, output, anchors, budget, repeats };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Ok((documents, builder.repeats)),
            (Event::DocumentStart(_), _) => {
                let (event, line) = builder.next()?;
                let node = builder.node(event, line, 0)?;
                documents.extend((node.content != Content::Null).then_some(node));
            }
            _ => {}
        }
    }
}

struct Builder<'a> {
    events: Events<'a>,
    output: &'a Output,
    anchors: HashMap<usize, Node>,
    budget: Budget,
    repeats: Vec<Repeat>,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Option<u32>), Fault> {
        match self.events.next() {
            Some(Ok((event, line))) => Ok((event, self.output.source_line(line))),
            Some(Err(error)) => Err(self.explain(&error)),
            None => Ok((Event::StreamEnd, None)),
        }
    }

    fn node(&mut self, event: Event<'a>, line: Option<u32>, depth: usize) -> Result<Node, Fault> {
        let fault = |message| Fault::on_line(line, message);
        self.budget.spend_on_value(depth).map_err(fault)?;
        let (content, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_plain =
                    !is_string(tag.as_deref()).map_err(fault)? && style == ScalarStyle::Plain;
                let content = self.output.fill(&text, is_plain, line, depth, &mut self.budget);
                (content.map_err(fault)?, anchor)
            }
            Event::SequenceStart(anchor, _) => (self.list(depth + 1)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth + 1)?, anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor);
                let node =
                    node.ok_or_else(|| fault("an alias cannot be inside its own anchor".into()))?;
                self.budget.spend_on(node, depth).map_err(fault)?;
                (node.content.clone(), 0)
            }
            _ => return Err(fault("the YAML ends too early".into())),
        };
        let node = Node::new(line, content);
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Content, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                (event, line) => items.push(self.node(event, line, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content, Fault> {
        let (mut entries, mut merged) = (Entries::default(), Vec::new());
        loop {
            let (event, line) = self.next()?;
            if event == Event::MappingEnd {
                break;
            }
            // Judged before filling, so that no value can pose as the merge key.
            let is_merge =
                matches!(&event, Event::Scalar(key, ScalarStyle::Plain, ..) if key == "<<");
            let key = match self.node(event, line, depth)?.content {
                Content::Text(key)
                | Content::Plain(key)
                | Content::Expression { text: key, .. } => key,
                _ => {
                    let message = "a key must be text; quote a value that begins with { or [";
                    return Err(Fault::on_line(line, message));
                }
            };
            let (event, value_line) = self.next()?;
            let mut value = Node { line, ..self.node(event, value_line, depth)? };
            if matches!(&value.content, Content::Plain(text) if spells_null(text)) {
                value.content = Content::Null;
            }
            if is_merge {
                merged.push(value);
            } else if let (index, Some(first)) = entries.insert_full(key, value)
                && self.repeats.len() < MOST_REPEATS
            {
                let key = text::quote(entries.get_index(index).map_or("", |(key, _)| key));
                self.repeats.push(Repeat { key, line, first_line: first.line });
            }
        }
        merged.iter().try_for_each(|source| merge(&mut entries, source))?;
        Ok(Content::Map(entries))
    }

    fn explain(&self, error: &ScanError) -> Fault {
        let number = error.marker().line();
        let nearby = self.output.text().lines().enumerate().skip(number.saturating_sub(1)).take(2);
        let mut tabbed = nearby.filter(|(_, line)| line.trim_start_matches(' ').starts_with('\t'));
        if let Some((index, _)) = tabbed.next() {
            let message = "the line is indented with a tab; YAML takes only spaces";
            return Fault::on_line(self.output.source_line(index + 1), message);
        }
        let locate = |line| self.output.source_line(line);
        if let Some(fault) = slips::pasted_space(self.output.text(), number, locate) {
            return fault;
        }
        let message = match error.info() {
            info if info.contains("recursion limit") => Budget::too_deep(),
            info => format!("this is not valid YAML: {info}"),
        };
        Fault::on_line(self.output.source_line(number), message)
    }
}

pub fn spells_null(text: &str) -> bool {
    matches!(text, "~" | "null" | "Null" | "NULL")
}

fn is_string(tag: Option<&Tag>) -> Result<bool, String> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() => Err(format!(
            "the tag {} means nothing here; quote the value",
            text::quote(&tag.to_string())
        )),
        tag => Ok(tag.is_some_and(|tag| tag.suffix == "str")),
    }
}

/// A map's own keys win over merged ones, and earlier sources over later.
fn merge(entries: &mut Entries, source: &Node) -> Result<(), Fault> {
    match source.structure() {
        Content::Map(more) => {
            for (key, value) in more {
                entries.entry(key.clone()).or_insert_with(|| value.clone());
            }
            Ok(())
        }
        Content::List(sources) => sources.iter().try_for_each(|source| merge(entries, source)),
        _ => Err(Fault::on_line(source.line, "<< takes a map, or a list of maps")),
    }
}
