//! Jobs and events, as callers see them.

use jiff::Timestamp;
use prost::Message;

use crate::{
    api::Api,
    diagnosis,
    model::{
        Caller, Documents, Event, EventSource, EventType, Hold, Job, JobState, Role, Size, Wait,
    },
    proto,
};

pub(super) const STATES: [(JobState, proto::JobState); 9] = [
    (JobState::Queued, proto::JobState::Queued),
    (JobState::Submitted, proto::JobState::Submitted),
    (JobState::Running, proto::JobState::Running),
    (JobState::Retrying, proto::JobState::Retrying),
    (JobState::Suspended, proto::JobState::Suspended),
    (JobState::Stopping, proto::JobState::Stopping),
    (JobState::Succeeded, proto::JobState::Succeeded),
    (JobState::Failed, proto::JobState::Failed),
    (JobState::Cancelled, proto::JobState::Cancelled),
];

fn state(state: JobState) -> i32 {
    STATES.iter().find(|(own, _)| *own == state).map_or(0, |(_, state)| *state as i32)
}

pub fn timestamp(time: Timestamp) -> prost_types::Timestamp {
    std::time::SystemTime::from(time).into()
}

/// What a viewer may not see is left out here, and nowhere else.
pub fn job(api: &Api, caller: &Caller, job: Job, documents: Option<Documents>) -> proto::Job {
    let may_see_contents = caller.is(Role::Submitter, &job.submission.target);
    let documents = documents.filter(|_| may_see_contents).unwrap_or_default();
    let diagnosis = diagnosis::of_job(&job).map(|diagnosis| proto::Diagnosis {
        cause: diagnosis.cause,
        summary: diagnosis.summary,
        advice: diagnosis.advice,
        evidence: if may_see_contents { diagnosis.evidence } else { Vec::new() },
        retryable: diagnosis.retryable,
    });
    let Wait { reason, message } = stranded(api, &job).unwrap_or_else(|| job.explanation());
    let (resource_expiry, record_expiry) = (job.resource_expire_time(), job.record_expire_time());
    let Job { submission, resource, spark, .. } = job;
    let target = api.targets.get(&submission.target);
    let history_url =
        target.zip(spark.application_id.as_ref()).and_then(|(target, id)| target.history_link(id));
    proto::Job {
        id: job.id.to_string(),
        name: submission.name,
        target: submission.target,
        state: state(job.state),
        operator_state: job.operator_state,
        reason,
        message,
        attempt: job.attempt,
        labels: submission.labels,
        request_id: submission.request_id.unwrap_or_default(),
        creator: submission.creator,
        rerun_of: submission.rerun_of.map(|id| id.to_string()).unwrap_or_default(),
        spec: proto::JobSpec::decode(documents.spec.as_slice())
            .ok()
            .filter(|_| !documents.spec.is_empty()),
        manifest: documents.manifest,
        warnings: documents.warnings,
        resource: Some(proto::Resource {
            cluster: resource.cluster.unwrap_or_default(),
            api_version: resource.kind.api_version().to_owned(),
            kind: resource.kind.name().to_owned(),
            namespace: resource.namespace,
            name: resource.name,
            uid: resource.uid.unwrap_or_default(),
            expire_time: resource_expiry.map(timestamp),
            delete_time: resource.delete_time.map(timestamp),
        }),
        spark: Some(proto::SparkInfo {
            application_id: spark.application_id.unwrap_or_default(),
            driver_pod: spark.driver_pod.unwrap_or_default(),
            ui_url: spark.ui_url.unwrap_or_default(),
            history_url: history_url.unwrap_or_default(),
        }),
        diagnosis,
        template: submission
            .template
            .map(|t| proto::TemplateRef { name: t.name, version: t.version }),
        logical_time: Some(timestamp(submission.logical_time)),
        create_time: Some(timestamp(submission.create_time)),
        submit_time: job.submit_time.map(timestamp),
        start_time: job.start_time.map(timestamp),
        end_time: job.end_time.map(timestamp),
        expire_time: record_expiry.map(timestamp),
    }
}

/// Why nothing will happen to a live job whose target or cluster has left the configuration.
fn stranded(api: &Api, job: &Job) -> Option<Wait> {
    let target = &job.submission.target;
    match &job.resource.cluster {
        _ if job.state.is_final() => None,
        Some(cluster) if !api.clusters.contains_key(cluster) => {
            let message =
                format!("cluster {cluster} is no longer configured; restore it, or abandon it");
            Some(Wait::new("ClusterRemoved", message))
        }
        None if !api.targets.contains_key(target) => {
            let message =
                format!("target {target} is no longer configured; restore it, or cancel the job");
            Some(Wait::new("TargetRemoved", message))
        }
        _ => None,
    }
}

pub fn event(event: &Event) -> proto::Event {
    let what = &event.what;
    proto::Event {
        job_id: what.job_id.to_string(),
        index: what.index,
        cursor: event.cursor.to_string(),
        time: Some(timestamp(what.time)),
        r#type: match what.event_type {
            EventType::Normal => proto::EventType::Normal,
            EventType::Warning => proto::EventType::Warning,
        } as i32,
        source: match what.source {
            EventSource::Service => proto::EventSource::Service,
            EventSource::Operator => proto::EventSource::Operator,
            EventSource::Kubernetes => proto::EventSource::Kubernetes,
        } as i32,
        reason: what.reason.clone(),
        message: what.message.clone(),
        state: state(what.state),
        attempt: what.attempt,
        job_name: event.job_name.clone(),
        target: event.target.clone(),
        labels: event.labels.clone(),
        request_id: event.request_id.clone().unwrap_or_default(),
        actor: what.actor.clone().unwrap_or_default(),
    }
}

pub fn hold(hold: Hold) -> proto::Hold {
    proto::Hold { actor: hold.actor, time: Some(timestamp(hold.time)), message: hold.message }
}

pub fn capacity(jobs: i64, size: Size) -> proto::Capacity {
    proto::Capacity {
        jobs: jobs.try_into().unwrap_or(i32::MAX),
        cores: size.cores(),
        memory_gib: size.memory_gib(),
    }
}
