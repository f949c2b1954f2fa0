//! Jinja as Airflow sets it up. This code runs only in the sandbox, since a template can exhaust
//! memory, time or the stack in ways that the engine cannot see.

mod arguments;
mod blocks;
mod capture;
mod context;
mod datetime;
mod errors;
mod filters;
mod json;
mod macros;
mod operators;
mod pendulum;
mod print;
mod printf;
mod python;
mod rewrite;
mod strptime;
#[cfg(test)]
mod tests;
mod timedelta;
mod values;

use std::{collections::HashMap, sync::Arc};

use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, syntax::SyntaxConfig};

pub use context::Context;

use super::{
    output::{Budget, Output},
    scan, slips, yaml,
};
use crate::model::{Content, Entries, Fault, Node, Path, text};

/// Stops an endless loop with a message that has a line, long before the sandbox's deadline would.
const FUEL: u64 = 5_000_000;
const CACHED_TEMPLATES: usize = 256;
const CACHED_BYTES: usize = 4 << 20;

/// A rendered document.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Rendered {
    pub document: Node,
    pub warnings: Vec<String>,
}

pub struct Engine {
    /// Also the cache of compiled templates, each named by its own source.
    environment: Environment<'static>,
    cached: (usize, usize),
    /// What each of those templates reads.
    paths: HashMap<String, Arc<[String]>>,
    /// What the templates of the last document read.
    paths_read: Vec<Arc<[String]>>,
    scanned: scan::Cache,
}

impl Default for Engine {
    fn default() -> Self {
        let mut environment = Environment::new();
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
        environment.set_syntax(syntax.expect("the default delimiters are valid"));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_fuel(Some(FUEL));
        environment.set_debug(true);
        environment.set_formatter(capture::format);
        environment.remove_global("debug");
        python::install(&mut environment);
        filters::install(&mut environment);
        datetime::install(&mut environment);
        operators::install(&mut environment);
        Self {
            environment,
            cached: (0, 0),
            paths: HashMap::new(),
            paths_read: Vec::new(),
            scanned: scan::Cache::default(),
        }
    }
}

impl Engine {
    pub fn render_text(&mut self, source: &str, context: Context) -> Result<Rendered, Fault> {
        self.paths_read.clear();
        let (output, nones) = self.run(&text::normalize(source), &Value::from_object(context))?;
        let mut rendered = yaml::build(&output, self.scanned.scan(output.text()))?;
        rendered.warnings.extend(nones.iter().map(|line| format!("line {line}: {NONE_WARNING}")));
        Ok(rendered)
    }

    /// Renders each key and string of `object` alone.
    pub fn render_object(&mut self, object: Node, context: Context) -> Result<Rendered, Fault> {
        self.paths_read.clear();
        let context = Value::from_object(context);
        let mut walk =
            ObjectWalk { engine: self, context, budget: Budget::default(), warnings: vec![] };
        let document = walk.node(object, &Path::default())?;
        Ok(Rendered { document, warnings: walk.warnings })
    }

    /// Finds a misspelt name among the parameters that the last document was rendered with.
    pub fn check_parameters(&self, parameters: &serde_json::Value) -> Result<(), Fault> {
        let paths = self.paths_read.iter().flat_map(|paths| paths.iter().map(String::as_str));
        let Some(given) = parameters.as_object() else { return Ok(()) };
        slips::in_parameters(&Vec::from_iter(paths), given, "spec.parameters")
    }

    /// The names that a template reads and that are not built in.
    pub fn free_names(&mut self, source: &str) -> Result<Vec<String>, Fault> {
        let source = text::normalize(source);
        let template = self.environment.template_from_str(&source);
        let template = template.map_err(|error| errors::explain(&error, &source))?;
        let is_global = |name: &str| self.environment.globals().any(|(global, _)| global == name);
        let mut names = Vec::from_iter(template.undeclared_variables(false));
        names.retain(|name| !Context::is_built_in(name) && !is_global(name));
        names.sort();
        Ok(names)
    }

    fn run(&mut self, source: &str, context: &Value) -> Result<(Output, Vec<u32>), Fault> {
        let explain = |error| errors::explain(&error, source);
        if self.environment.get_template(source).is_err() {
            self.make_room(source.len());
            let rewritten = rewrite::rewrite(&self.environment, source).map_err(explain)?;
            self.environment.add_template_owned(source.to_owned(), rewritten).map_err(explain)?;
        }
        let template = self.environment.get_template(source).map_err(explain)?;
        if !self.paths.contains_key(source) {
            let mut names = template.undeclared_variables(true);
            // The rewritten operators are no parameters that a caller could have misspelt.
            names.retain(|name| !name.starts_with("__"));
            let paths = slips::paths_read(names, source);
            self.paths.insert(source.to_owned(), paths.into());
        }
        self.paths_read.push(self.paths[source].clone());
        capture::render(&template, context.clone()).map_err(explain)
    }

    fn make_room(&mut self, bytes: usize) {
        self.cached = (self.cached.0 + 1, self.cached.1 + bytes);
        if self.cached.0 > CACHED_TEMPLATES || self.cached.1 > CACHED_BYTES {
            self.environment.clear_templates();
            self.paths.clear();
            self.cached = (1, bytes);
        }
    }
}

const NONE_WARNING: &str = "an expression gave None; give it a default if that is not meant";

struct ObjectWalk<'a> {
    engine: &'a mut Engine,
    context: Value,
    budget: Budget,
    warnings: Vec<String>,
}

impl ObjectWalk<'_> {
    fn node(&mut self, node: Node, path: &Path) -> Result<Node, Fault> {
        let content = match node.content {
            Content::Text(text) => self.string(text, true, path)?,
            Content::List(items) => {
                let items = items.into_iter().enumerate();
                let items = items.map(|(index, item)| self.node(item, &path.join(index)));
                Content::List(items.collect::<Result<_, _>>()?)
            }
            Content::Map(entries) => {
                let mut rendered = Entries::default();
                for (key, value) in entries {
                    let path = path.join(&key);
                    let key = Node::new(None, self.string(key, false, &path)?);
                    let key = key.as_str().unwrap_or_default();
                    if rendered.insert(key.to_owned(), self.node(value, &path)?).is_some() {
                        let message =
                            format!("{path}: the key {} is repeated; keep one", text::quote(key));
                        return Err(Fault::on_line(None, message));
                    }
                }
                Content::Map(rendered)
            }
            other => other,
        };
        Ok(Node::new(None, content))
    }

    fn string(
        &mut self,
        source: String,
        may_be_typed: bool,
        path: &Path,
    ) -> Result<Content, Fault> {
        if !["{{", "{%", "{#"].iter().any(|delimiter| source.contains(delimiter)) {
            return Ok(Content::Text(source));
        }
        let fault = |message: String| Fault::on_line(None, format!("{path}: {message}"));
        let (output, nones) =
            self.engine.run(&source, &self.context).map_err(|f| fault(f.message))?;
        if !nones.is_empty() {
            self.warnings.push(format!("{path}: {NONE_WARNING}"));
        }
        match output.fill(output.text(), may_be_typed, None, path.0.len(), &mut self.budget) {
            Ok(Content::Null) => Ok(Content::Text(String::new())),
            Ok(Content::Plain(text)) => Ok(Content::Text(text)),
            filled => filled.map_err(fault),
        }
    }
}
