//! Job specs and filters, from their requests.

use std::collections::BTreeMap;

use prost::Message;
use strum::IntoEnumIterator;

use super::{fields::Fields, job, parameters, retry};
use crate::{
    model::{
        Application, Cause, Faults, JobFilter, JobSpec, JobState, Overlap, PerRole, PodSize,
        RequestedSource, Source, TemplateRef, limits, quantity, sql, text,
    },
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
            let application = application(given, &mut own);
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

fn application(given: &proto::Application, fields: &mut Fields) -> Application {
    if given.encoded_len() > limits::TEMPLATE_BYTES {
        fields.faults.add("", "is larger than the limit of 256 KiB; pass large data in a file");
        return Application::default();
    }
    if given.main_file.is_empty() && given.sql.is_empty() {
        fields
            .faults
            .add("main_file", "is required: the jar, Python or R file to run, unless sql is given");
    }
    let lists = [
        ("main_file", std::slice::from_ref(&given.main_file)),
        ("jars", &given.jars),
        ("py_files", &given.py_files),
        ("files", &given.files),
        ("archives", &given.archives),
        ("packages", &given.packages),
    ];
    for (field, _) in lists.iter().filter(|(_, items)| items.iter().any(|item| item.contains(',')))
    {
        fields
            .faults
            .add(*field, "holds a comma, at which Spark would split it; give one file per item");
    }
    for (field, variables) in [("env", &given.env), ("secret_env", &given.secret_env)] {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        };
        for name in variables.keys().filter(|name| !is_name(name)) {
            fields.faults.add(
                field,
                format!(
                    "{} is not a variable's name; use letters, digits and _",
                    text::quote(name)
                ),
            );
        }
    }
    let mut secret_env = BTreeMap::new();
    for (variable, reference) in &given.secret_env {
        let is_part = |part: &str| !part.is_empty() && !part.contains(['/', ':', ',']);
        match reference.split_once('/').filter(|(name, key)| is_part(name) && is_part(key)) {
            Some((name, key)) => {
                _ = secret_env.insert(variable.clone(), (name.to_owned(), key.to_owned()))
            }
            None => fields.faults.add(
                format!("secret_env.{}", variable.escape_debug()),
                "must be \"secret-name/key\"",
            ),
        }
    }
    let executors = given.executors.unwrap_or(0);
    if executors < 0 {
        fields.faults.add("executors", "cannot be negative");
    }
    if given.max_executors != 0 && given.max_executors < executors.max(1) {
        fields.faults.add("max_executors", "is below executors; raise it, or leave it out");
    }
    if given.retries < -1 {
        fields.faults.add("retries", "must be zero or more, or -1 for no end");
    }
    Application {
        main_file: given.main_file.clone(),
        sql: statements(given, fields),
        main_class: fields.identifier("main_class", &given.main_class),
        arguments: given.arguments.clone(),
        spark_version: fields.identifier("spark_version", &given.spark_version),
        image: fields.identifier("image", &given.image),
        spark_conf: given.spark_conf.clone(),
        env: given.env.clone(),
        secret_env,
        jars: given.jars.clone(),
        py_files: given.py_files.clone(),
        files: given.files.clone(),
        archives: given.archives.clone(),
        packages: given.packages.clone(),
        sizes: PerRole {
            driver: pod_size("driver", given.driver.clone().unwrap_or_default(), fields),
            executor: pod_size("executor", given.executor.clone().unwrap_or_default(), fields),
        },
        executors: given.executors,
        max_executors: Some(given.max_executors).filter(|most| *most > executors),
        retries: if given.retries < 0 { i32::MAX } else { given.retries },
    }
}

fn statements(given: &proto::Application, fields: &mut Fields) -> Vec<sql::Statement> {
    let Some(text) = fields.text("sql", &given.sql, limits::TEMPLATE_BYTES) else {
        return Vec::new();
    };
    let others = [
        ("main_file", !given.main_file.is_empty()),
        ("main_class", !given.main_class.is_empty()),
        ("arguments", !given.arguments.is_empty()),
    ];
    for (field, _) in others.into_iter().filter(|(_, is_set)| *is_set) {
        fields.faults.add(field, "does not go with sql; leave it out");
    }
    sql::split(&text).unwrap_or_else(|fault| {
        fields.faults.0.extend(Faults::from(fault).within("sql").0);
        Vec::new()
    })
}

fn pod_size(pod: &str, size: proto::PodSize, fields: &mut Fields) -> PodSize {
    if size.cores < 0 {
        fields.faults.add(format!("{pod}.cores"), "cannot be negative");
    }
    let mut memory = |name: &str, amount: String| {
        if !amount.is_empty() && quantity::spark_bytes(&amount).is_none() {
            fields.faults.add(
                format!("{pod}.{name}"),
                "is not an amount of memory; write it like 512m or 4g",
            );
        }
        Some(amount).filter(|amount| !amount.is_empty())
    };
    PodSize {
        cores: Some(size.cores).filter(|cores| *cores > 0),
        memory: memory("memory", size.memory),
        memory_overhead: memory("memory_overhead", size.memory_overhead),
    }
}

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
