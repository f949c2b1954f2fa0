//! Which target a job goes to.

use std::sync::Arc;

use super::{Error, Renderer};
use crate::model::{Caller, Faults, JobSpec, Role, Target, text};

impl Renderer {
    /// The one that the spec names, or else the one in the manifest's namespace, or the default.
    pub(super) fn choose_target(
        &self,
        caller: &Caller,
        spec: &JobSpec,
        namespace: Option<&str>,
    ) -> Result<&Arc<Target>, Error> {
        let usable =
            || self.targets.values().filter(|target| caller.is(Role::Submitter, &target.name));
        let in_namespace = |target: &Target| Some(target.namespace.as_str()) == namespace;
        let only_one = usable().count() == 1;
        let chosen = match &spec.target {
            Some(name) => usable().find(|target| target.name == *name),
            None => usable()
                .filter(|target| in_namespace(target) || target.is_default || only_one)
                .min_by_key(|target| (!in_namespace(target), !target.is_default)),
        };
        chosen.ok_or_else(|| {
            let names = Vec::from_iter(usable().map(|target| target.name.as_str())).join(", ");
            let advice = if names.is_empty() {
                "ask an admin for a grant".into()
            } else {
                format!("use one of {names}")
            };
            let fault = |problem| Faults::one("spec.target", format!("{problem}; {advice}"));
            match &spec.target {
                // Whether a target exists is told only to those who could use it.
                Some(name) if !caller.is(Role::Submitter, name) => Error::Denied(fault(format!(
                    "{} may not submit to {}",
                    caller.name,
                    text::quote(name)
                ))),
                Some(name) => {
                    Error::Invalid(fault(format!("there is no target {}", text::quote(name))))
                }
                None => Error::Invalid(fault("is required, since there is no default".to_owned())),
            }
        })
    }
}
