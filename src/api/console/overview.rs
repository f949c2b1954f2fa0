//! `/`: how the service stands, and how jobs have fared.

use std::time::Duration;

use jiff::{ToSpan, tz::TimeZone};
use serde_json::json;

use super::{
    chart::Chart,
    page::{Answer, Visit},
    views::data,
};
use crate::{
    api::convert,
    model::{self, Dimension, JobFilter, JobState, Role, usage::UsageQuery},
    proto,
};

const CHARTED_DAYS: i32 = 14;

pub async fn show(visit: Visit) -> Answer {
    let (status, outcomes, failures) =
        tokio::try_join!(status(&visit), outcomes(&visit), failures(&visit))?;
    visit.page(
        "overview.html",
        json!({"status": data(&status), "outcomes": outcomes, "failures": data(&failures)}),
    )
}

/// Only an admin is told of clusters and of the service's problems.
async fn status(Visit { service, caller, .. }: &Visit) -> Answer<proto::GetStatusResponse> {
    if caller.is_everywhere(Role::Admin) {
        return Ok(convert::status(service.status(caller).await?));
    }
    let targets = service.list_targets(caller).await?.into_iter().map(convert::target).collect();
    Ok(proto::GetStatusResponse { targets, ..Default::default() })
}

/// From the sums of usage, which cost the same however many jobs there are, and outlive them.
async fn outcomes(Visit { service, caller, .. }: &Visit) -> Answer<Chart> {
    let to = TimeZone::UTC.to_datetime(model::now()).date();
    let from = to - (CHARTED_DAYS - 1).days();
    let query = UsageQuery { from, to, group_by: vec![Dimension::Day, Dimension::Outcome] };
    let rows =
        Vec::from_iter(service.usage(caller, &query).await?.into_iter().map(convert::usage_row));
    Ok(Chart::by_day(from, to, &rows, |row| row.jobs as f64))
}

async fn failures(Visit { service, caller, .. }: &Visit) -> Answer<proto::SummarizeJobsResponse> {
    let filter = JobFilter {
        states: [JobState::Failed].into(),
        ended_after: Some(model::now() - Duration::from_hours(24)),
        ..JobFilter::default()
    };
    Ok(convert::summary(service.summarize_jobs(caller, &filter, &[Dimension::Cause]).await?))
}
