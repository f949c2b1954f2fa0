//! What the rest of the service asks of an operator. A new operator implements this.

use std::time::Duration;

use serde_json::Value;

use super::{Footprint, Tree, conf, policy};
use crate::model::{
    Application, Bookmark, Defaults, Findings, Kind, Labels, Observation, Path, Schema, Snapshot,
    Traits,
};

/// One kind of resource, as one operator understands it. A `spec` here has been typed.
pub trait Dialect: Sync {
    /// The operator's name in a target's configuration.
    fn operator(&self) -> &'static str;

    fn kind(&self) -> Kind;

    /// Earlier API versions whose manifests are valid in [`kind`](Self::kind)'s.
    fn earlier_api_versions(&self) -> &'static [&'static str] {
        &[]
    }

    /// Our own small schema, which types manifests until the cluster's is known.
    fn outline(&self) -> &'static Schema;

    /// Where a manifest holds pod templates.
    fn pod_templates(&self) -> Vec<Path>;

    /// Reads what is new in a resource's status.
    fn observe(&self, resource: Snapshot, since: &Bookmark) -> Observation;

    /// The spec that runs `application`, if this kind runs applications.
    fn spec_for_application(&self, _application: &Application) -> Option<Value> {
        None
    }

    /// Fills in what the spec leaves unsaid.
    fn apply_defaults(&self, spec: &mut Value, defaults: &Defaults, findings: &mut Findings);

    /// Removes the operator's own TTL, which could delete a resource before its outcome is read.
    fn take_ttl(&self, _spec: &mut Value) -> Option<Duration> {
        None
    }

    /// Finds, and where it can mends, what the schema lets through but the operator cannot run.
    fn check(&self, spec: &mut Value, findings: &mut Findings);

    /// Rewrites a spec that its target has admitted, so that the operator does what it says.
    fn adapt(&self, _spec: &mut Value, _circumstances: &Circumstances, _findings: &mut Findings) {}

    /// What the service must remember of a spec that has been adapted.
    fn traits(&self, spec: &Value) -> Traits;

    /// Makes every pod of the job carry `labels`.
    fn label_pods(&self, spec: &mut Value, labels: &Labels);

    /// The Spark properties that the spec comes to, with its typed fields worked in.
    fn effective_conf(&self, spec: &Value) -> conf::Conf;

    /// Sets a Spark property in the place where it takes effect.
    fn set_property(&self, spec: &mut Value, key: &str, value: &str) {
        spec.put(&["sparkConf", key], value);
    }

    /// `conf` is the spec's [effective one](Self::effective_conf).
    fn footprint(&self, spec: &Value, conf: &conf::Conf) -> Footprint;

    /// How a policy judges the value at `path` in a spec.
    fn rule(&self, path: &[&str]) -> policy::Rule;
}

/// What a spec is [adapted](Dialect::adapt) to.
#[derive(Clone, Copy, Debug)]
pub struct Circumstances<'a> {
    pub schema: &'a Schema,
    /// Kubeflow's webhook is known to be off in a cluster that the job may go to.
    pub lacks_webhook: bool,
    pub start_timeout: Option<Duration>,
}
