//! The flags that choose jobs, which `list`, `summary`, `cancel` and `rerun` share.

use anyhow::{Result, ensure};
use jiff::Timestamp;
use strum::IntoEnumIterator;
use tonic::Code;

use super::{input, pages};
use crate::{
    client::{self, Client},
    model::{Cause, Reason},
    proto::{Job, JobFilter, JobState, ListJobsRequest, TemplateRef},
};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    #[command(flatten)]
    common: CommonFilter,
    #[arg(long, value_name = "ID", group = "filter", value_parser = input::word)]
    request_id: Option<String>,
}

/// All but `--request-id`, which means the new request's to `rerun`.
#[derive(clap::Args)]
#[group(id = "filter")]
#[command(next_help_heading = "Filters")]
pub struct CommonFilter {
    #[arg(short, long, value_parser = input::word)]
    target: Option<String>,
    /// Any of these, such as running,queued
    #[arg(short, long = "state", value_name = "STATE", value_delimiter = ',', value_parser = state)]
    states: Vec<JobState>,
    /// All of these
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = input::pair)]
    labels: Vec<(String, String)>,
    #[arg(long, value_parser = input::word)]
    name: Option<String>,
    /// Who submitted the job, such as token:billing
    #[arg(long, value_parser = input::word)]
    creator: Option<String>,
    /// The stored template that the job was made from
    #[arg(long, value_name = "NAME[@VERSION]", value_parser = input::template_reference)]
    template: Option<TemplateRef>,
    /// Created after this time, or within this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = input::past_time)]
    since: Option<Timestamp>,
    /// Created before this time, or longer ago than this
    #[arg(long, value_name = "TIME", value_parser = input::past_time)]
    before: Option<Timestamp>,
    #[arg(long, value_parser = input::word)]
    cluster: Option<String>,
    /// What the column REASON shows, such as AtCapacity or OutOfMemory
    #[arg(long, value_parser = input::word)]
    reason: Option<String>,
    /// The cause in the job's diagnosis, such as OutOfMemory
    #[arg(long, value_parser = input::word)]
    cause: Option<String>,
    /// The signature in the job's diagnosis, which failures of the same kind share
    #[arg(long, value_parser = input::word)]
    signature: Option<String>,
    #[arg(long, value_name = "KEY", value_parser = input::word)]
    serial_key: Option<String>,
    /// The schedule that submitted the job
    #[arg(long, value_name = "NAME", value_parser = input::word)]
    schedule: Option<String>,
}

pub fn states() -> impl Iterator<Item = JobState> {
    (1..).map_while(|number| JobState::try_from(number).ok())
}

fn state(given: &str) -> Result<JobState, String> {
    let known = || Vec::from_iter(states().map(|state| state.name().to_lowercase())).join(", ");
    states()
        .find(|state| state.name().eq_ignore_ascii_case(given))
        .ok_or_else(|| format!("use {}", known()))
}

impl TryFrom<Filter> for JobFilter {
    type Error = anyhow::Error;

    fn try_from(flags: Filter) -> Result<Self> {
        Ok(Self { request_id: flags.request_id.unwrap_or_default(), ..flags.common.try_into()? })
    }
}

impl TryFrom<CommonFilter> for JobFilter {
    type Error = anyhow::Error;

    fn try_from(flags: CommonFilter) -> Result<Self> {
        let is_possible =
            flags.since.zip(flags.before).is_none_or(|(since, before)| since < before);
        ensure!(
            is_possible,
            "--since does not lie before --before, so nothing could match; swap them"
        );
        let template = flags.template.unwrap_or_default();
        Ok(Self {
            target: flags.target.unwrap_or_default(),
            states: flags.states.into_iter().map(Into::into).collect(),
            labels: input::labels(flags.labels)?,
            name: flags.name.unwrap_or_default(),
            creator: flags.creator.unwrap_or_default(),
            template: template.name,
            template_version: template.version,
            cause: flags.cause.unwrap_or_default(),
            signature: flags.signature.unwrap_or_default(),
            request_id: String::new(),
            created_after: flags.since.map(input::timestamp),
            created_before: flags.before.map(input::timestamp),
            cluster: flags.cluster.unwrap_or_default(),
            reason: flags.reason.unwrap_or_default(),
            serial_key: flags.serial_key.unwrap_or_default(),
            schedule: flags.schedule.unwrap_or_default(),
        })
    }
}

/// For a call that takes one filter: a word from the column REASON that is only ever a cause is asked for as one.
pub fn with_reason_resolved(mut filter: JobFilter) -> JobFilter {
    let is_cause = Cause::built_in().any(|cause| cause.as_ref() == filter.reason);
    let is_reason = Reason::iter().any(|reason| reason.as_ref() == filter.reason);
    if is_cause && !is_reason && filter.cause.is_empty() {
        filter.cause = std::mem::take(&mut filter.reason);
    }
    filter
}

/// The newest `limit` jobs that match. The column REASON shows a job's cause where it has one, so a
/// reason is looked for among the causes too.
pub async fn list(client: &Client, filter: JobFilter, limit: usize) -> Result<Vec<Job>> {
    let mut jobs = pages(client, filter.clone(), limit).await?;
    if !filter.reason.is_empty() && filter.cause.is_empty() {
        let by_cause = JobFilter { cause: filter.reason.clone(), reason: String::new(), ..filter };
        match pages(client, by_cause, limit).await {
            Err(error) if error.code() == Code::InvalidArgument => {}
            more => jobs.extend(more?),
        }
        jobs.sort_by(|a, b| b.id.cmp(&a.id));
        jobs.dedup_by(|a, b| a.id == b.id);
        jobs.truncate(limit);
    }
    Ok(jobs)
}

pub async fn pages(
    client: &Client,
    filter: JobFilter,
    limit: usize,
) -> Result<Vec<Job>, client::Error> {
    let read_page = async |page_token, page_size| {
        let request = ListJobsRequest { filter: Some(filter.clone()), page_token, page_size };
        let page = client.retry(async || client.jobs().list_jobs(request.clone()).await).await?;
        Ok((page.jobs, page.next_page_token))
    };
    Ok(pages::read(limit, read_page).await?.0)
}
