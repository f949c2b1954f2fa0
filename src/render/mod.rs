//! From a job's spec to its checked manifest: render, parse, type, apply the target, check, name.

mod document;
mod error;
#[cfg(fuzzing)]
pub mod fuzz;
mod hints;
mod inspect;
mod jinja;
mod manifest;
mod name;
mod output;
mod sandbox;
mod scan;
mod slips;
#[cfg(test)]
mod tests;
mod typing;
mod yaml;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

pub use document::Document;
pub use error::Error;
pub use inspect::inspect;
pub use manifest::{Checked, ClusterFacts, without_finalizer};
pub use sandbox::{Pool, PoolError, Turn, WORKER_COMMAND, run_worker};

use crate::{
    model::{Application, Faults, JobSpec, Kind, Node, Source, Target},
    operator::DIALECTS,
};
use jinja::Rendered;
use manifest::{Draft, Options};
use sandbox::{Inputs, Reply, Task};

/// Where one caller's jobs may go, and what is known of those places.
pub trait Placement: Sync {
    /// The target for `spec`, whose manifest may have named a `namespace`.
    fn target(&self, spec: &JobSpec, namespace: Option<&str>) -> Result<Arc<Target>, Error>;

    fn facts(&self, target: &Target, kind: &Kind) -> ClusterFacts;
}

/// The manifests of some specs, which are taken one by one so that only one is ever held as a tree.
pub struct Rendering<'a> {
    turn: Turn<'a>,
    /// For each spec that is still to come, what kept it from being sent to the sandbox.
    refusals: std::vec::IntoIter<Option<Faults>>,
}

impl<'a> Rendering<'a> {
    pub async fn start(
        mut turn: Turn<'a>,
        specs: &[JobSpec],
        now: Timestamp,
    ) -> Result<Self, PoolError> {
        let mut tasks = Vec::new();
        let refusals =
            specs.iter().map(|spec| task_for(spec, now).map(|task| tasks.extend(task)).err());
        let refusals = Vec::from_iter(refusals).into_iter();
        turn.send(&tasks).await?;
        Ok(Self { turn, refusals })
    }

    /// Is given the same specs again, in order. Gives nothing after a template that overran a limit.
    pub async fn next(
        &mut self,
        placement: &dyn Placement,
        spec: &JobSpec,
    ) -> Option<Result<Checked, Error>> {
        let rendered = match (self.refusals.next()?, &spec.source) {
            (Some(faults), _) => Err(Error::Invalid(faults)),
            (_, Source::Application(application)) => describe(placement, spec, application),
            (_, Source::Object(object)) if spec.verbatim => Ok(unrendered(&object.clone().into())),
            _ => match self.turn.reply().await? {
                Reply::Document(rendered) => Ok(rendered),
                Reply::Fault(fault) => Err(Error::Invalid(fault.into())),
                Reply::Names(_) => return None,
            },
        };
        let checked = rendered.and_then(|rendered| check(placement, spec, rendered));
        Some(checked.map_err(|error| error.in_source(&spec.source)))
    }
}

fn check(placement: &dyn Placement, spec: &JobSpec, rendered: Rendered) -> Result<Checked, Error> {
    let draft = Draft::new(rendered.document, rendered.warnings).map_err(Error::Invalid)?;
    let target = placement.target(spec, draft.namespace())?;
    let facts = placement.facts(&target, &draft.dialect.kind());
    let options = Options {
        drop_unknown_fields: spec.drop_unknown_fields,
        start_timeout: spec.time_limits(None, &target.time_limits).start_timeout,
    };
    draft.check(target, &facts, options)
}

/// Writes an application as a manifest for its target's operator.
fn describe(
    placement: &dyn Placement,
    spec: &JobSpec,
    application: &Application,
) -> Result<Rendered, Error> {
    let target = placement.target(spec, None)?;
    if application.spark_version.is_none() && target.defaults.spark_version.is_none() {
        let message = format!("is required, since target {} has no default", target.name);
        return Err(Error::Invalid(Faults::one("spec.application.spark_version", message)));
    }
    let mut dialects =
        Vec::from_iter(DIALECTS.iter().filter(|dialect| {
            target.operator.as_ref().is_none_or(|name| name == dialect.operator())
        }));
    // One that a cluster is known to serve comes first.
    dialects
        .sort_by_cached_key(|dialect| placement.facts(&target, &dialect.kind()).schema.is_none());
    let (kind, spec) = dialects
        .iter()
        .find_map(|dialect| Some((dialect.kind(), dialect.spec_for_application(application)?)))
        .expect("every operator runs applications");
    Ok(unrendered(&json!({"apiVersion": kind.api_version(), "kind": kind.name(), "spec": spec})))
}

fn unrendered(manifest: &Value) -> Rendered {
    Rendered { document: Node::from_json(manifest, None), warnings: Vec::new() }
}

/// The sandbox's share of the work on `spec`, if it has any.
fn task_for(spec: &JobSpec, now: Timestamp) -> Result<Option<Task>, Faults> {
    let inputs = |parameters, template_name: Option<&String>| Inputs {
        parameters: Value::Object(parameters).to_string(),
        job_name: spec.name.as_ref().or(template_name).map_or("job", String::as_str).to_owned(),
        logical_time: spec.logical_time.unwrap_or(now),
        interval_end: spec.interval_end,
    };
    Ok(Some(match &spec.source {
        Source::Application(_) => return Ok(None),
        Source::Object(_) if spec.verbatim => return Ok(None),
        Source::Text(text) if spec.verbatim => Task::Parse(text.clone()),
        Source::Text(text) => Task::RenderText(text.clone(), inputs(spec.parameters.clone(), None)),
        Source::Object(object) => {
            let object = Node::from_json(&object.clone().into(), None);
            Task::RenderObject(object, inputs(spec.parameters.clone(), None))
        }
        Source::Template(template) => {
            let parameters = template.bind(&spec.parameters)?;
            Task::RenderText(template.text.clone(), inputs(parameters, Some(&template.name)))
        }
    }))
}
