//! From a rendered document to a manifest that is fit to submit. No I/O happens here.

mod checked;
mod draft;

use std::{sync::Arc, time::Duration};

use serde_json::Value;

pub use checked::Checked;
pub use draft::{Draft, Options};

use super::Error;
use crate::{
    model::{FINALIZER, Fault, Faults, Findings, Node, Path, Schema, Size, Target},
    operator::{self, Circumstances, Dialect, Tree},
};

/// What is known of the clusters that a target's jobs of one kind may go to.
#[derive(Clone, Debug, Default)]
pub struct ClusterFacts {
    pub schema: Option<Arc<Schema>>,
    pub lacks_webhook: bool,
}

/// A sealed manifest as people may apply it themselves. No job would ever remove its finalizer.
pub fn without_finalizer(manifest: &str) -> String {
    let mut manifest = serde_json::from_str(manifest).expect("it has just been written as JSON");
    set_finalizer(&mut manifest, false);
    manifest.to_string()
}

/// Ours comes first, where it can be removed without a look at the others.
fn set_finalizer(manifest: &mut Value, is_wanted: bool) {
    let path = ["metadata", "finalizers"];
    let given = manifest.remove_at(&path).unwrap_or_default();
    let others = given.items().iter().filter(|name| *name != FINALIZER).cloned();
    let all = Vec::from_iter(is_wanted.then(|| FINALIZER.into()).into_iter().chain(others));
    manifest.put(&path, (!all.is_empty()).then_some(all));
}

/// Holds a finished manifest to its target's policy and limits, and gives its size.
fn admit(
    dialect: &dyn Dialect,
    manifest: &Value,
    target: &Target,
    source: &Node,
) -> Result<Size, Error> {
    let conf = dialect.effective_conf(&manifest["spec"]);
    locate(operator::confine(dialect, manifest, &conf, target).errors, source)
        .or(())
        .map_err(Error::Denied)?;

    let footprint = dialect.footprint(&manifest["spec"], &conf);
    let (size, name) = (footprint.size, &target.name);
    let limits_size = target.limits.size() != Size::default();
    let message = if let Some(limit) = target.limits.broken_by(1, size) {
        let (cores, memory) = (size.cores(), size.memory_gib());
        format!(
            "the job needs up to {cores} cores and {memory:.1} GiB, but target {name} allows \
             {limit} in all, so it could never start; make it smaller"
        )
    } else if footprint.unbounded && limits_size {
        format!("target {name} limits cores or memory, so dynamic allocation needs maxExecutors")
    } else if let Some(key) = footprint.unknown_property.filter(|_| limits_size) {
        format!(
            "target {name} limits cores or memory, so {key} must be a plain amount, without ${{…}}; write the value out"
        )
    } else {
        return Ok(size);
    };
    Err(Error::Invalid(Fault::on_line(None, message).into()))
}

fn adapt(
    dialect: &dyn Dialect,
    manifest: &mut Value,
    facts: &ClusterFacts,
    start_timeout: Option<Duration>,
    source: &Node,
) -> Result<(), Error> {
    let schema = facts.schema.as_deref().unwrap_or(dialect.outline());
    let circumstances = Circumstances { schema, lacks_webhook: facts.lacks_webhook, start_timeout };
    let mut findings = Findings::default();
    if let Some(spec) = manifest.at_mut(&["spec"]) {
        dialect.adapt(spec, &circumstances, &mut findings);
    }
    locate(findings.errors, source).or(()).map_err(Error::Invalid)
}

/// Gives each finding the line of the document where it was written.
pub fn locate(findings: Vec<(Path, String)>, document: &Node) -> Faults {
    let fault = |(path, message): (Path, String)| {
        let colon = if path.0.is_empty() { "the document " } else { ": " };
        Fault::on_line(document.line_of(&path), format!("{path}{colon}{message}"))
    };
    Faults(findings.into_iter().take(50).map(fault).collect())
}
