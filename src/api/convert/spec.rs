//! Job specs, from their requests.

use prost::Message;

use super::{application, fields::Fields, parameters, retry};
use crate::{
    model::{Faults, JobSpec, Overlap, RequestedSource, Source, TemplateRef, limits, sql},
    proto::{self, job_spec},
    service::SubmitRequest,
};

/// `field` is where the request stands in its call.
pub fn submit_request(field: String, request: proto::SubmitJobRequest) -> SubmitRequest {
    SubmitRequest {
        field,
        request_id: request.request_id,
        spec: spec(request.spec.as_ref()),
        // Encoded anew, so that the bytes do not depend on how the client ordered fields and maps.
        encoded_spec: request.spec.as_ref().map(Message::encode_to_vec).unwrap_or_default(),
        identity: request.spec.as_ref().and_then(parameters::encode_as_struct),
    }
}

fn spec(spec: Option<&proto::JobSpec>) -> Result<JobSpec<RequestedSource>, Faults> {
    let spec = spec.ok_or_else(|| Faults::one("spec", "is required"))?;
    let mut fields = Fields::default();
    let source = source(spec, &mut fields);
    let parameters = parameters::read(spec, &mut fields);
    let is_rendered =
        !spec.verbatim && !matches!(spec.source, Some(job_spec::Source::Application(_)));
    if matches!(&spec.source, Some(job_spec::Source::Application(given)) if !given.sql.is_empty()) {
        fields.faults.0.extend(sql::check_parameters(&parameters).0);
    } else if !is_rendered && !parameters.is_empty() {
        fields
            .faults
            .add("parameters", "have no effect, since this source is not rendered; leave them out");
    }
    let (overlap, parallel) = turns(spec, &mut fields);
    let checked = JobSpec {
        source,
        parameters,
        logical_time: fields.time("logical_time", spec.logical_time),
        interval_end: fields.time("interval_end", spec.interval_end),
        name: fields.identifier("name", &spec.name),
        target: fields.identifier("target", &spec.target),
        labels: fields.labels("labels", &spec.labels),
        resource_ttl: fields.duration("resource_ttl", spec.resource_ttl),
        record_ttl: fields.duration("record_ttl", spec.record_ttl),
        timeout: fields.duration("timeout", spec.timeout),
        start_timeout: fields.duration("start_timeout", spec.start_timeout),
        queue_timeout: fields.duration("queue_timeout", spec.queue_timeout),
        stall_timeout: fields.duration("stall_timeout", spec.stall_timeout),
        warn_after: fields.duration("warn_after", spec.warn_after),
        retry: spec.retry.as_ref().and_then(|given| retry::policy(given, &mut fields)),
        priority: fields.priority(spec.priority),
        serial_key: fields.identifier("serial_key", &spec.serial_key),
        overlap,
        parallel,
        notify: channels(&spec.notify, &mut fields),
        drop_unknown_fields: spec.drop_unknown_fields,
        verbatim: spec.verbatim,
    };
    fields.faults.within("spec").or(checked)
}

/// Nothing, if it is not set.
pub(super) fn overlap(number: i32, fields: &mut Fields) -> Option<Overlap> {
    let known = proto::Overlap::try_from(number)
        .map_err(|_| "is none of wait, skip and replace".to_owned());
    match fields.faults.check("overlap", known)? {
        proto::Overlap::Unspecified => None,
        proto::Overlap::Wait => Some(Overlap::Wait),
        proto::Overlap::Skip => Some(Overlap::Skip),
        proto::Overlap::Replace => Some(Overlap::Replace),
    }
}

fn turns(spec: &proto::JobSpec, fields: &mut Fields) -> (Overlap, u32) {
    let overlap = overlap(spec.overlap, fields).unwrap_or_default();
    let parallel = u32::try_from(spec.parallel).ok().filter(|most| *most <= limits::PARALLEL_JOBS);
    let parallel = fields
        .faults
        .check("parallel", parallel.ok_or("must be from 1 to 1,000".to_owned()))
        .unwrap_or(1)
        .max(1);
    for (field, is_set) in [("overlap", overlap != Overlap::Wait), ("parallel", spec.parallel > 0)]
    {
        if is_set && spec.serial_key.is_empty() {
            fields.faults.add(field, "is about the jobs that share a serial_key; set one");
        }
    }
    if overlap == Overlap::Replace && parallel > 1 {
        fields
            .faults
            .add("parallel", "does not go with replace, which leaves one job; leave it out");
    }
    (overlap, parallel)
}

fn channels(names: &[String], fields: &mut Fields) -> Vec<String> {
    if names.len() > limits::CHANNELS {
        fields.faults.add("notify", "names more than the limit of 200 channels");
        return Vec::new();
    }
    names.to_vec()
}

fn source(spec: &proto::JobSpec, fields: &mut Fields) -> RequestedSource {
    let bytes = if spec.verbatim { limits::MANIFEST_BYTES } else { limits::TEMPLATE_BYTES };
    RequestedSource::Inline(match &spec.source {
        Some(job_spec::Source::Text(text)) => {
            Source::Text(fields.text("text", text, bytes).unwrap_or_default())
        }
        Some(job_spec::Source::Object(object)) => {
            Source::Object(fields.object("object", object, bytes))
        }
        Some(job_spec::Source::Application(given)) => {
            let mut own = Fields::default();
            let application = application::read(given, &mut own);
            fields.faults.0.extend(own.faults.within("application").0);
            Source::Application(application.into())
        }
        Some(job_spec::Source::Template(template)) => {
            if spec.verbatim {
                fields.faults.add(
                    "verbatim",
                    "does not go with a stored template, which is always rendered",
                );
            }
            if template.version < 0 {
                fields.faults.add("template.version", "cannot be negative; zero means the latest");
            }
            if fields.identifier("template.name", &template.name).is_none() {
                fields.faults.add("template.name", "is required");
            }
            return RequestedSource::Stored(TemplateRef {
                name: template.name.clone(),
                version: template.version,
            });
        }
        None => {
            fields
                .faults
                .add("source", "is required; set one of text, object, template and application");
            Source::Text(String::new())
        }
    })
}
