//! Jobs and events, as callers get them.

use jiff::Timestamp;
use prost::Message;
use prost_reflect::DynamicMessage;

use super::{fields::timestamp, parameters, retry};
use crate::{
    model::{
        Diagnosis, Event, EventSource, EventType, Job, JobState, Resource, SparkInfo, secrets::Mask,
    },
    proto,
    service::{JobView, Submitted},
};

pub fn state(state: JobState) -> i32 {
    let state = match state {
        JobState::Queued => proto::JobState::Queued,
        JobState::Submitted => proto::JobState::Submitted,
        JobState::Running => proto::JobState::Running,
        JobState::Retrying => proto::JobState::Retrying,
        JobState::Suspended => proto::JobState::Suspended,
        JobState::Stopping => proto::JobState::Stopping,
        JobState::Succeeded => proto::JobState::Succeeded,
        JobState::Failed => proto::JobState::Failed,
        JobState::Cancelled => proto::JobState::Cancelled,
    };
    state.into()
}

pub fn submitted(submitted: Submitted) -> proto::SubmitJobResponse {
    proto::SubmitJobResponse { job: Some(job(submitted.job)), created: submitted.is_new }
}

pub fn job(view: JobView) -> proto::Job {
    let JobView { job, documents, history_url, earlier_attempts, suggestions, usage, spec_mask } =
        view;
    let (resource, state, run) = (
        resource(&job.attempt.resource, job.resource_expire_time()),
        state(job.state()),
        job.run(),
    );
    let (end_time, expire_time) = (job.end_time(), job.record_expire_time());
    let Job { submission, attempt, .. } = job;
    let spec = Some(documents.spec.as_slice()).filter(|spec| !spec.is_empty());
    let spec =
        spec.and_then(|spec| proto::JobSpec::decode(spec).ok()).map(parameters::with_both_forms);
    proto::Job {
        id: job.id.to_string(),
        name: submission.name,
        target: submission.target,
        state,
        operator_state: job.operator_state,
        reason: job.reason.map(String::from).unwrap_or_default(),
        message: job.message,
        attempt: run,
        labels: submission.labels,
        request_id: submission.request.map(|request| request.id).unwrap_or_default(),
        creator: submission.creator,
        schedule: submission.schedule.unwrap_or_default(),
        rerun_of: submission.rerun_of.map(|id| id.to_string()).unwrap_or_default(),
        spec: spec.and_then(|spec| match &spec_mask {
            Some(mask) => masked_spec(spec, mask),
            None => Some(spec),
        }),
        manifest: documents.manifest,
        warnings: documents.warnings,
        resource: Some(resource),
        spark: Some(spark(attempt.spark, history_url)),
        diagnosis: attempt.diagnosis.map(diagnosis),
        template: submission
            .template
            .map(|template| proto::TemplateRef { name: template.name, version: template.version }),
        logical_time: Some(timestamp(submission.logical_time)),
        create_time: Some(timestamp(submission.create_time)),
        submit_time: attempt.submit_time.map(timestamp),
        start_time: attempt.start_time.map(timestamp),
        end_time: end_time.map(timestamp),
        expire_time: expire_time.map(timestamp),
        priority: submission.priority,
        usage: usage.map(|held| proto::Usage {
            core_seconds: held.core_seconds,
            memory_gib_seconds: held.memory_gib_seconds,
        }),
        earlier_attempts: earlier_attempts.into_iter().map(retry::earlier_attempt).collect(),
        suggestions: suggestions.into_iter().map(retry::setting_change).collect(),
    }
}

/// Through JSON, so that a field which is added later is masked too.
pub(super) fn masked_spec(mut spec: proto::JobSpec, mask: &Mask) -> Option<proto::JobSpec> {
    let parameters_json = std::mem::take(&mut spec.parameters_json);
    let descriptor = proto::DESCRIPTOR_POOL.get_message_by_name("firesteel.v1.JobSpec")?;
    let message =
        DynamicMessage::decode(descriptor.clone(), spec.encode_to_vec().as_slice()).ok()?;
    let mut json = serde_json::to_value(message).ok()?;
    mask.hide_in_document(&mut json);
    let mut masked: proto::JobSpec =
        DynamicMessage::deserialize(descriptor, json).ok()?.transcode_to().ok()?;
    // If the parameters hold a secret, they are shown only as a Struct.
    if masked.parameters == spec.parameters {
        masked.parameters_json = parameters_json;
    }
    Some(masked)
}

pub(super) fn spark(spark: SparkInfo, history_url: Option<String>) -> proto::SparkInfo {
    proto::SparkInfo {
        application_id: spark.application_id.unwrap_or_default(),
        driver_pod: spark.driver_pod.unwrap_or_default(),
        ui_url: spark.ui_url.unwrap_or_default(),
        history_url: history_url.unwrap_or_default(),
    }
}

pub(super) fn resource(resource: &Resource, expire_time: Option<Timestamp>) -> proto::Resource {
    proto::Resource {
        cluster: resource.cluster.clone().unwrap_or_default(),
        api_version: resource.kind.api_version().to_owned(),
        kind: resource.kind.name().to_owned(),
        namespace: resource.namespace.clone(),
        name: resource.name.clone(),
        uid: resource.uid().unwrap_or_default().to_owned(),
        expire_time: expire_time.map(timestamp),
        delete_time: resource.delete_time().map(timestamp),
    }
}

pub(super) fn diagnosis(diagnosis: Diagnosis) -> proto::Diagnosis {
    let retryable = diagnosis.is_retryable();
    let Diagnosis { cause, summary, advice, evidence, present_values, signature, .. } = diagnosis;
    let advice = Vec::from_iter([advice].into_iter().chain(present_values)).join(" ");
    proto::Diagnosis { cause: cause.into(), summary, advice, evidence, retryable, signature }
}

pub fn event(event: Event) -> proto::Event {
    let what = event.what;
    let event_type = match what.event_type {
        EventType::Normal => proto::EventType::Normal,
        EventType::Warning => proto::EventType::Warning,
    };
    let source = match what.source {
        EventSource::Service => proto::EventSource::Service,
        EventSource::Operator => proto::EventSource::Operator,
        EventSource::Kubernetes => proto::EventSource::Kubernetes,
    };
    proto::Event {
        job_id: what.job_id.to_string(),
        index: what.index,
        cursor: event.cursor.to_string(),
        time: Some(timestamp(what.time)),
        r#type: event_type.into(),
        source: source.into(),
        reason: what.reason,
        message: what.message,
        state: state(what.state),
        attempt: what.operator_run,
        job_name: event.job_name,
        target: event.target,
        labels: event.labels,
        request_id: event.request_id.unwrap_or_default(),
        actor: what.actor.unwrap_or_default(),
    }
}
