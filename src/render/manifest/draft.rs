//! A rendered document on its way to being checked.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{Checked, ClusterFacts, adapt, admit, locate, set_finalizer};
use crate::{
    model::{Content, Fault, Faults, Findings, Node, Path, Target, limits, text},
    operator::{self, DIALECTS, Dialect, Tree},
    render::{
        Error,
        typing::{self, Unknown},
    },
};

/// What the API server writes into an object, and refuses or ignores in a new one.
const SERVER_FIELDS: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

const DROP_ADVICE: &str = " (drop_unknown_fields drops such fields)";

/// What a job's spec says about its manifest.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub drop_unknown_fields: bool,
    pub start_timeout: Option<Duration>,
}

/// A document whose kind is known.
pub struct Draft {
    pub dialect: &'static dyn Dialect,
    document: Node,
    warnings: Vec<String>,
}

impl Draft {
    pub fn new(document: Node, mut warnings: Vec<String>) -> Result<Self, Faults> {
        let mut document = operator::unwrap_airflow_template(document, &mut warnings)?;
        let dialect = identify(&document)?;
        let kind = dialect.kind();
        if let Some(given) = document.entries_mut().and_then(|top| top.get_mut("apiVersion"))
            && given.as_str() != Some(kind.api_version())
        {
            warnings.push(format!(
                "apiVersion became {}, which has the same fields",
                kind.api_version()
            ));
            given.content = Content::Text(kind.api_version().to_owned());
        }
        let removed = strip_server_fields(&mut document);
        if !removed.is_empty() {
            warnings.push(format!("removed what belongs to a live object: {}", removed.join(", ")));
        }
        Ok(Self { dialect, document, warnings })
    }

    pub fn namespace(&self) -> Option<&str> {
        self.document.get("metadata")?.get("namespace")?.as_str()
    }

    /// Types the document, applies `target`, checks the result, and adapts it to its operator.
    pub fn check(
        self,
        target: Arc<Target>,
        facts: &ClusterFacts,
        options: Options,
    ) -> Result<Checked, Error> {
        let schema = facts.schema.as_deref();
        let Self { dialect, mut document, mut warnings } = self;
        let unknown = match schema {
            None => {
                let kind = dialect.kind();
                warnings.push(format!("no cluster has told its schema for {kind} yet, so a wrong field shows only at creation"));
                Unknown::Keep
            }
            Some(_) if options.drop_unknown_fields => Unknown::Drop,
            Some(_) => Unknown::Refuse(DROP_ADVICE),
        };
        let schema = schema.unwrap_or(dialect.outline());
        let name = take_name(&mut document);

        let mut findings = Findings::default();
        let mut manifest = typing::typed(&document, schema, unknown, &mut findings);
        let mut resource_ttl = None;
        if let Some(spec) = manifest.at_mut(&["spec"]).filter(|spec| spec.is_object()) {
            dialect.apply_defaults(spec, &target.defaults, &mut findings);
            dialect.check(spec, &mut findings);
            resource_ttl = dialect.take_ttl(spec).map(|ttl| ttl.min(limits::LONGEST_DURATION));
        } else if findings.errors.is_empty() {
            findings.error(["spec"], "is required; add it");
        }
        operator::check_metadata(&manifest["metadata"], &["metadata"].into(), &mut findings);
        settle_ignored(&mut manifest, options, &mut findings);
        // Kubeflow's CRD requires `metadata`, which a job need not write.
        manifest.fill(&["metadata", "namespace"], target.namespace.as_str());
        typing::require(&manifest, schema, &mut findings);
        if name
            .as_ref()
            .is_some_and(|name| name.len() > limits::IDENTIFIER_BYTES || name.contains('\0'))
        {
            findings.error(["metadata", "name"], "must be at most 512 bytes, without a NUL");
        }
        locate(findings.errors, &document).or(()).map_err(Error::Invalid)?;
        warnings.extend(locate(findings.warnings, &document).0.iter().map(Fault::description));

        // A copy of another job's manifest has our finalizer, which is nothing that it asks for.
        set_finalizer(&mut manifest, false);
        // Admitted first, so that a refusal names the field that was written.
        let size = admit(dialect, &manifest, &target, &document)?;
        adapt(dialect, &mut manifest, facts, options.start_timeout, &document)?;
        Ok(Checked { dialect, manifest, target, size, name, resource_ttl, warnings })
    }
}

/// A job runs without a setting that it has asked for only if it has agreed to that.
fn settle_ignored(manifest: &mut Value, options: Options, findings: &mut Findings) {
    for (path, message) in std::mem::take(&mut findings.ignored) {
        if options.drop_unknown_fields {
            manifest.remove_at(&Vec::from_iter(path.0.iter().map(String::as_str)));
            findings.warn(path, format!("was dropped: {message}"));
        } else {
            findings.error(path, format!("{message}{DROP_ADVICE}"));
        }
    }
}

fn identify(document: &Node) -> Result<&'static dyn Dialect, Faults> {
    let field = |name| document.get(name).and_then(Node::as_str);
    let (line, problem) = match (field("apiVersion"), field("kind")) {
        (Some(api_version), Some(kind)) => match operator::for_manifest(api_version, kind) {
            Some(dialect) => return Ok(dialect),
            None => {
                let known_kind = DIALECTS.iter().any(|dialect| dialect.kind().name() == kind);
                let culprit = Path::from([if known_kind { "apiVersion" } else { "kind" }]);
                let (api_version, kind) = (text::quote(api_version), text::quote(kind));
                (
                    document.line_of(&culprit),
                    format!("apiVersion {api_version} with kind {kind} is not supported"),
                )
            }
        },
        _ if document.is_empty() => (None, "the manifest is empty".to_owned()),
        _ => (document.line, "the manifest needs an apiVersion and a kind".to_owned()),
    };
    let known = DIALECTS
        .map(|dialect| format!("{} {}", dialect.kind().api_version(), dialect.kind().name()));
    Err(Fault::on_line(line, format!("{problem}; use one of {}", known.join(", "))).into())
}

fn metadata(document: &mut Node) -> Option<&mut Node> {
    document.entries_mut()?.get_mut("metadata")
}

fn strip_server_fields(document: &mut Node) -> Vec<&'static str> {
    let mut removed = Vec::from_iter(document.remove("status").map(|_| "status"));
    let Some(metadata) = metadata(document) else { return removed };
    removed.extend(SERVER_FIELDS.iter().filter(|field| metadata.remove(field).is_some()));
    if removed.contains(&"uid") {
        let ties = ["finalizers", "ownerReferences"];
        removed.extend(ties.iter().filter(|field| metadata.remove(field).is_some()));
    }
    if let Some(annotations) =
        metadata.entries_mut().and_then(|fields| fields.get_mut("annotations"))
    {
        let last_applied = "kubectl.kubernetes.io/last-applied-configuration";
        removed.extend(annotations.remove(last_applied).map(|_| last_applied));
    }
    removed
}

fn take_name(document: &mut Node) -> Option<String> {
    let metadata = metadata(document)?;
    let mut take =
        |field| Some(metadata.remove(field)?.as_str()?.to_owned()).filter(|n| !n.is_empty());
    let (name, prefix) = (take("name"), take("generateName"));
    name.or(prefix.map(|prefix| prefix.trim_end_matches('-').to_owned()))
}
