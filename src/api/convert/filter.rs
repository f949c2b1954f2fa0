//! Which jobs a call is about, from its request.

use strum::IntoEnumIterator;

use super::{fields::Fields, job};
use crate::{
    model::{Cause, Faults, JobFilter, JobState},
    proto,
};

pub fn filter(filter: &proto::JobFilter) -> Result<JobFilter, Faults> {
    let mut fields = Fields::default();
    let state = |number: &i32| JobState::iter().find(|state| job::state(*state) == *number);
    let states = filter.states.iter().map(state).collect::<Option<_>>();
    let checked = JobFilter {
        states: fields
            .faults
            .check("states", states.ok_or("holds an unknown state".to_owned()))
            .unwrap_or_default(),
        target: fields.identifier("target", &filter.target),
        labels: fields.labels("labels", &filter.labels),
        name: fields.identifier("name", &filter.name),
        creator: fields.identifier("creator", &filter.creator),
        template: fields.identifier("template", &filter.template),
        request_id: fields.identifier("request_id", &filter.request_id),
        ended_after: None,
        created_after: fields.time("created_after", filter.created_after),
        created_before: fields.time("created_before", filter.created_before),
        cluster: fields.identifier("cluster", &filter.cluster),
        reason: fields.identifier("reason", &filter.reason),
        serial_key: fields.identifier("serial_key", &filter.serial_key),
        schedule: fields.identifier("schedule", &filter.schedule),
        cause: fields.identifier("cause", &filter.cause).map(Cause::from),
        signature: fields.identifier("signature", &filter.signature),
        template_version: Some(filter.template_version).filter(|version| *version != 0),
    };
    if checked.template_version.is_some() && checked.template.is_none() {
        fields.faults.add("template_version", "needs a template; set that too");
    }
    fields.faults.within("filter").or(checked)
}
