//! All that differs between the Spark operators: how to read a status, and where a setting goes.
//!
//! The rest of the service holds a [`Dialect`] and never asks whose it is. No I/O happens here.

mod apache;
mod conf;
mod confine;
mod dialect;
mod kubeflow;
mod life;
mod pod;
mod policy;
mod size;
#[cfg(test)]
mod tests;
mod tree;
pub mod uri;

use serde_json::Value;

pub use conf::{Footprint, IVY_CACHE, Memory, check_metadata};
pub use confine::confine;
pub use dialect::{Circumstances, Dialect};
pub use kubeflow::{
    unwrap_airflow_template,
    webhook::{
        has_answered_probe, is_completed_by_webhook, missing_settings, probe as webhook_probe,
    },
};
pub use pod::{Progress, SparkPod};
pub use tree::Tree;

use crate::model::{Bookmark, Effect, Kind, Node, Outcome, RunEnd, Schema, Snapshot};

/// In order of preference.
pub static DIALECTS: [&dyn Dialect; 3] =
    [&kubeflow::SparkApplication, &apache::SparkApplication, &apache::SparkCluster];

/// The dialect of a manifest's `apiVersion` and `kind`.
pub fn for_manifest(api_version: &str, kind: &str) -> Option<&'static dyn Dialect> {
    DIALECTS.into_iter().find(|dialect| {
        let own = dialect.kind();
        own.name() == kind
            && (own.api_version() == api_version
                || dialect.earlier_api_versions().contains(&api_version))
    })
}

/// Whether a document is meant as a job, bare or as Airflow wraps it.
pub fn is_job(document: &Node) -> bool {
    let kind = document.get("spark").unwrap_or(document).get("kind").and_then(Node::as_str);
    DIALECTS.iter().any(|dialect| Some(dialect.kind().name()) == kind)
}

/// The operators' own words for how a job has ended.
pub fn reasons() -> impl Iterator<Item = &'static str> {
    let others =
        ["Succeeded", "SubmissionFailed", "ResourceReleased", "TerminatedWithoutReleaseResources"];
    apache::FAILURES.into_iter().chain(others)
}

/// The dialect of a stored job's kind.
pub fn of(kind: &Kind) -> &'static dyn Dialect {
    for_manifest(kind.api_version(), kind.name()).expect("only known kinds are stored or watched")
}

/// How the resource with this status ended, if it has.
pub fn outcome(kind: &Kind, status: &Value) -> Option<Outcome> {
    let observation = of(kind).observe(Snapshot { spec: "{}", status }, &Bookmark::default());
    match observation.transitions.into_iter().next_back()?.effect {
        Effect::End(outcome) => Some(outcome),
        _ => None,
    }
}

/// The end of a run, if that is the last thing which this status tells of besides clearing up.
pub fn last_run_end(kind: &Kind, status: &Value) -> Option<RunEnd> {
    let observation = of(kind).observe(Snapshot { spec: "{}", status }, &Bookmark::default());
    let last = observation.transitions.into_iter().next_back()?;
    match last.effect {
        Effect::End(Outcome { is_clean_up: true, .. }) => None,
        Effect::End(Outcome { succeeded, time, .. }) => Some(RunEnd { succeeded, time }),
        _ => last.run_end,
    }
}

/// The schema of a whole manifest around the outline of its spec.
fn manifest_outline(spec: &str) -> Schema {
    let mut manifest = Schema::from_outline(include_str!("manifest.yaml"));
    if let Schema::Object { fields, .. } = &mut manifest {
        fields.insert("spec".to_owned(), Schema::from_outline(spec));
    }
    manifest
}
