//! A manifest that has been checked, until it is sealed as one attempt's.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;
use uuid::Uuid;

use super::{ClusterFacts, adapt, admit, locate, set_finalizer};
use crate::{
    model::{
        ATTEMPT_LABEL, Attempt, AttemptId, Fault, Faults, Findings, INSTALLATION_LABEL, JOB_LABEL,
        Job, Labels, Node, Resource, Size, Target, limits,
    },
    operator::{self, Dialect, Tree},
    render::{Error, name, output::Budget},
};

/// Spark properties, by name.
type Properties = BTreeMap<String, String>;

/// A manifest that has passed every check and lacks only its job's identity.
/// Nothing else can be sealed, so nothing else can be submitted.
pub struct Checked {
    pub(super) dialect: &'static dyn Dialect,
    pub(super) manifest: Value,
    pub target: Arc<Target>,
    pub size: Size,
    /// The name and the TTL that the manifest asked for.
    pub name: Option<String>,
    pub resource_ttl: Option<Duration>,
    pub warnings: Vec<String>,
}

impl Checked {
    /// An earlier job's manifest with `properties` set, checked against what its target allows today,
    /// and adapted to what its clusters are like today.
    pub fn rerun(
        earlier: &Job,
        manifest: &str,
        properties: &Properties,
        target: Arc<Target>,
        facts: &ClusterFacts,
    ) -> Result<Self, Error> {
        let mut checked = Self::next_attempt(earlier, manifest, properties, target)?;
        let start_timeout = earlier.time_limits.start_timeout;
        adapt(checked.dialect, &mut checked.manifest, facts, start_timeout, &Node::default())?;
        Ok(checked)
    }

    /// A job's stored manifest with `properties` set, checked against what its target allows today.
    pub fn next_attempt(
        job: &Job,
        manifest: &str,
        properties: &Properties,
        target: Arc<Target>,
    ) -> Result<Self, Error> {
        let dialect = operator::of(&job.attempt.resource.kind);
        let mut manifest: Value = serde_json::from_str(manifest).map_err(|error| {
            let message = format!("what is stored is not JSON ({error}); submit the job anew");
            Error::Invalid(Fault::on_line(None, message).into())
        })?;
        if !properties.is_empty() {
            let (spec, mut findings) = (&mut manifest["spec"], Findings::default());
            properties.iter().for_each(|(key, value)| dialect.set_property(spec, key, value));
            dialect.check(spec, &mut findings);
            findings.errors.append(&mut findings.ignored);
            locate(findings.errors, &Node::default()).or(()).map_err(Error::Invalid)?;
        }
        // The policy is about what the job asks for, and our finalizer is none of that.
        set_finalizer(&mut manifest, false);
        let size = admit(dialect, &manifest, &target, &Node::default())?;
        Ok(Self {
            dialect,
            manifest,
            target,
            size,
            name: None,
            resource_ttl: None,
            warnings: vec![],
        })
    }

    /// Names and labels the manifest, and gives the attempt, with the bytes that are both
    /// stored and sent.
    pub fn seal(
        &mut self,
        job_name: &str,
        id: AttemptId,
        installation: Uuid,
    ) -> Result<(Attempt, String), Error> {
        let name = name::resource_name(job_name, id);
        let labels = [(JOB_LABEL, id.job), (INSTALLATION_LABEL, installation)];
        let mut labels: Labels = labels.map(|(key, id)| (key.to_owned(), id.to_string())).into();
        // A copy of a later attempt's manifest has the label already, and must not keep its number.
        if id.number > 1 || !self.manifest.at(&["metadata", "labels", ATTEMPT_LABEL]).is_null() {
            labels.insert(ATTEMPT_LABEL.to_owned(), id.number.to_string());
        }
        self.manifest.put(&["metadata", "name"], name.as_str());
        for (key, value) in &labels {
            self.manifest.put(&["metadata", "labels", key], value.as_str());
        }
        self.dialect.label_pods(&mut self.manifest["spec"], &labels);

        let traits = self.dialect.traits(&self.manifest["spec"]);
        set_finalizer(&mut self.manifest, traits.has_finalizer);
        let manifest = serde_json::to_string(&self.manifest).expect("any value can be written");
        if size_in_etcd(&manifest) > limits::MANIFEST_BYTES {
            return Err(Error::Invalid(Faults::one("spec", Budget::too_large())));
        }
        let resource = Resource::planned(self.dialect.kind(), self.target.namespace.clone(), name);
        Ok((Attempt::new(id.number, resource, traits), manifest))
    }
}

/// The API server writes some characters as six, so a manifest can pass here and not fit there.
fn size_in_etcd(manifest: &str) -> usize {
    let markup = manifest.bytes().filter(|byte| matches!(byte, b'<' | b'>' | b'&')).count();
    let line_ends = manifest.matches('\u{2028}').count() + manifest.matches('\u{2029}').count();
    manifest.len() + 5 * markup + 3 * line_ends
}
