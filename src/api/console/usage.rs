//! `/usage`: what jobs have held, as a chart, a table and a file.

use std::sync::Arc;

use jiff::ToSpan;
use serde_json::json;

use super::{
    chart::Chart,
    page::{self, Answer, Visit},
    views::{data, data_of_all},
};
use crate::{
    api::{convert, usage_table},
    model::{
        Dimension,
        usage::{self, UsageQuery},
    },
    proto::{self, UsageRow},
    service::Error,
};

pub async fn show(mut visit: Visit) -> Answer {
    let daily = daily_query(&visit)?;
    let whole = UsageQuery { group_by: daily.group_by[1..].to_vec(), ..daily };
    let amount: fn(&UsageRow) -> f64 = match visit.query.get("show") {
        "jobs" => |row| row.jobs as f64,
        "memory" => |row| row.memory_gib_hours,
        "cost" => |row| row.cost.unwrap_or(0.0),
        _ => |row| row.core_hours,
    };
    // Nothing older is kept, so a chart need never be wider.
    let first_kept = daily.to.saturating_sub(usage::RETENTION);
    let chart =
        Chart::by_day(daily.from.max(first_kept), daily.to, &rows(&visit, &daily).await?, amount);
    let mut rows = rows(&visit, &whole).await?;
    rows.sort_by(|a, b| amount(b).total_cmp(&amount(a)));

    let labels =
        Vec::from_iter(visit.service.settings().usage_labels.iter().cloned().map(Dimension::Label));
    let dimensions =
        Dimension::OF_USAGE.iter().filter(|each| **each != Dimension::Day).chain(&labels);
    let content = json!({
        "chart": chart,
        "rows": data_of_all(&rows),
        "total": data(&usage_table::total(&rows)),
        "dimensions": Vec::from_iter(dimensions.map(Dimension::to_string)),
    });
    visit.query.set_default("from", daily.from);
    visit.query.set_default("to", daily.to);
    visit.query.set_default("by", &whole.group_by[0]);
    visit.page("usage.html", content)
}

pub async fn download(visit: Visit) -> Answer {
    let daily = daily_query(&visit)?;
    let columns = Vec::from_iter(daily.group_by.iter().map(Dimension::to_string));
    let csv = usage_table::csv(&columns, &rows(&visit, &daily).await?);
    let csv = csv.map_err(|error| Error::Internal(Arc::from(error.into_boxed_dyn_error())))?;
    page::download(
        &format!("usage-{}-to-{}.csv", daily.from, daily.to),
        "text/csv; charset=utf-8",
        csv,
    )
}

/// By day, and by what the address names. Without a first day, it covers thirty.
fn daily_query(Visit { query, .. }: &Visit) -> Answer<UsageQuery> {
    let mut daily = convert::usage_query(&proto::GetUsageRequest {
        from_date: query.get("from").to_owned(),
        to_date: query.get("to").to_owned(),
        group_by: ["day", query.given("by").unwrap_or("target")].map(str::to_owned).into(),
    })?;
    if query.given("from").is_none() {
        daily.from = daily.to.saturating_sub(29.days());
    }
    Ok(daily)
}

async fn rows(visit: &Visit, query: &UsageQuery) -> Answer<Vec<UsageRow>> {
    Ok(visit
        .service
        .usage(&visit.caller, query)
        .await?
        .into_iter()
        .map(convert::usage_row)
        .collect())
}
