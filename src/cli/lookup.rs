//! Finds what people name, and tells a name that matches nothing from a list that is empty.

use anyhow::{Result, bail};
use strum::IntoEnumIterator;
use tonic::Code;

use super::{filter, jobs::handle};
use crate::{
    client::Client,
    model::{Cause, Reason, did_you_mean, text},
    operator,
    proto::{
        GetScheduleRequest, GetStatusRequest, GetTemplateRequest, JobFilter, ListTargetsRequest,
    },
};

/// Gives what the service knows a job by. Besides that, its own name will do if no other job has it.
pub async fn job(client: &Client, given: &str) -> Result<String> {
    if given.parse::<uuid::Uuid>().is_ok() {
        return Ok(given.to_owned());
    }
    let refusal = match client.get(given).await {
        Ok(_) => return Ok(given.to_owned()),
        Err(error)
            if given.is_empty()
                || ![Code::NotFound, Code::InvalidArgument].contains(&error.code()) =>
        {
            return Err(error.into());
        }
        Err(error) => error,
    };
    let named = JobFilter { name: given.to_owned(), ..JobFilter::default() };
    match filter::list(client, named, 3).await?.as_slice() {
        [] => Err(refusal.into()),
        [only] => Ok(only.id.clone()),
        several => {
            let newest = Vec::from_iter(several.iter().map(handle)).join(", ");
            bail!("several jobs are named {}; choose one, such as {newest}", text::quote(given))
        }
    }
}

/// For a filter that has matched nothing: fails if it names something that does not exist.
pub async fn check_filter(client: &Client, filter: &JobFilter) -> Result<()> {
    check_target(client, &filter.target).await?;
    check_reason(&filter.reason)?;
    if !filter.schedule.is_empty() {
        let request = GetScheduleRequest { name: filter.schedule.clone() };
        client.retry(async || client.schedules().get_schedule(request.clone()).await).await?;
    }
    // Not every caller may ask these two, and then the filter gets the benefit of the doubt.
    if !filter.template.is_empty() {
        let request =
            GetTemplateRequest { name: filter.template.clone(), version: filter.template_version };
        match client.retry(async || client.templates().get_template(request.clone()).await).await {
            Err(error) if error.code() != Code::PermissionDenied => return Err(error.into()),
            _ => {}
        }
    }
    if !filter.cluster.is_empty()
        && let Ok(status) =
            client.retry(async || client.admin().get_status(GetStatusRequest {}).await).await
    {
        let known = Vec::from_iter(status.clusters.iter().map(|cluster| cluster.name.as_str()));
        check_known("cluster", &filter.cluster, &known)?;
    }
    Ok(())
}

pub async fn check_target(client: &Client, target: &str) -> Result<()> {
    let list =
        client.retry(async || client.admin().list_targets(ListTargetsRequest {}).await).await?;
    check_known(
        "target",
        target,
        &Vec::from_iter(list.targets.iter().map(|each| each.name.as_str())),
    )
}

fn check_reason(reason: &str) -> Result<()> {
    let (ours, causes) = (Vec::from_iter(Reason::iter()), Vec::from_iter(Cause::built_in()));
    let mut known = Vec::from_iter(operator::reasons());
    known.extend(ours.iter().map(Reason::as_ref).chain(causes.iter().map(Cause::as_ref)));
    check_known("reason", reason, &known)
}

fn check_known(what: &str, given: &str, known: &[&str]) -> Result<()> {
    if given.is_empty() || known.contains(&given) {
        return Ok(());
    }
    let advice = match did_you_mean(given, known.iter().copied()) {
        Some(advice) => format!("; {advice}"),
        None if known.len() <= 10 => format!("; use one of {}", known.join(", ")),
        None => String::new(),
    };
    bail!("there is no {what} {}{advice}", text::quote(given))
}
