//! Retry policies, rerun options and earlier attempts.

use prost::Message;
use uuid::Uuid;

use super::{
    fields::{Fields, job_ref, timestamp},
    job, spec,
};
use crate::{
    model::{Attempt, Faults, RequestedRetry, RetryPolicy, SettingChange, limits, text},
    proto,
    service::{BulkRerun, BulkRerunRequest, RerunOptions, RerunRequest, SubmitRequest},
};

pub fn policy(given: &proto::RetryPolicy, fields: &mut Fields) -> Option<RetryPolicy> {
    let requested = RequestedRetry {
        max_attempts: Some(given.max_attempts.into()).filter(|most| *most != 0),
        backoff: fields.duration("retry.backoff", given.backoff),
        max_backoff: fields.duration("retry.max_backoff", given.max_backoff),
        causes: given.causes.clone(),
        max_memory: fields.identifier("retry.max_memory", &given.max_memory),
    };
    let policy = RetryPolicy::try_from(requested);
    policy.map_err(|faults| fields.faults.0.extend(faults.within("retry").0)).ok()
}

pub fn rerun_request(request: proto::RerunJobRequest) -> Result<RerunRequest, Faults> {
    let proto::RerunJobRequest { job_id, request_id, options } = request;
    let (options, encoded) = rerun_options(options)?;
    // No options encode as nothing, so a request id that was stored without them still matches.
    let identity = [format!("rerun of {job_id}").into_bytes(), encoded].concat();
    Ok(RerunRequest { job: job_ref(&job_id)?, request_id, identity, options })
}

pub fn bulk_rerun_request(
    request: proto::BatchRerunJobsRequest,
) -> Result<BulkRerunRequest, Faults> {
    let proto::BatchRerunJobsRequest { filter, options, dry_run, request_id } = request;
    let (filter, (options, encoded)) = (filter.unwrap_or_default(), rerun_options(options)?);
    // A caller who asks for "the last six hours" again has other times, and means the same.
    let timeless = proto::JobFilter { created_after: None, created_before: None, ..filter.clone() };
    let identity = [timeless.encode_length_delimited_to_vec(), encoded].concat();
    Ok(BulkRerunRequest {
        filter: super::filter(&filter)?,
        options,
        is_dry_run: dry_run,
        request_id,
        identity,
    })
}

pub fn bulk_rerun(
    BulkRerun { jobs, refused_jobs, refusals }: BulkRerun,
) -> proto::BatchRerunJobsResponse {
    let refusal = |(job, message): (Uuid, String)| proto::Refusal {
        job_id: job.to_string(),
        message: text::cut(&message, limits::STATUS_MESSAGE_BYTES).into_owned(),
    };
    proto::BatchRerunJobsResponse {
        jobs,
        refused_jobs,
        refusals: refusals.into_iter().map(refusal).collect(),
    }
}

/// Gives them with their encoding.
fn rerun_options(given: Option<proto::RerunOptions>) -> Result<(RerunOptions, Vec<u8>), Faults> {
    let given = given.unwrap_or_default();
    if given.encoded_len() > limits::PARAMETER_BYTES {
        return Err(Faults::one("options", "are larger than the limit of 256 KiB; set fewer"));
    }
    let encoded = given.encode_to_vec();
    let proto::RerunOptions { spark_conf, apply_suggestions, render_again } = given;
    Ok((
        RerunOptions { spark_conf, apply_suggestions, render_again, read_spec: stored_spec },
        encoded,
    ))
}

fn stored_spec(encoded: &[u8]) -> SubmitRequest {
    let spec = proto::JobSpec::decode(encoded).ok();
    spec::submit_request(String::new(), proto::SubmitJobRequest { spec, ..Default::default() })
}

pub fn earlier_attempt((attempt, history_url): (Attempt, Option<String>)) -> proto::Attempt {
    let retry = attempt.observed.retry;
    proto::Attempt {
        number: attempt.number,
        resource: Some(job::resource(&attempt.resource, None)),
        spark: Some(job::spark(attempt.spark, history_url)),
        start_time: attempt.start_time.map(timestamp),
        end_time: retry.as_ref().map(|retry| timestamp(retry.failure_time)),
        changes: retry.into_iter().flat_map(|retry| retry.changes).map(setting_change).collect(),
        diagnosis: attempt.diagnosis.map(job::diagnosis),
    }
}

pub fn setting_change(change: SettingChange) -> proto::SettingChange {
    let SettingChange { setting, current, proposed, why } = change;
    proto::SettingChange { setting, current, proposed, why }
}
