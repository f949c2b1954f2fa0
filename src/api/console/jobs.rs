//! `/jobs`: a list of jobs, or of groups of them. All that decides on it is in the address.

use jiff::Timestamp;
use serde_json::json;
use strum::IntoEnumIterator;
use uuid::Uuid;

use super::{
    page::{Answer, Fields, ROWS_PER_PAGE, Visit},
    views::{data, data_of_all},
};
use crate::{
    api::{convert, paging::Page},
    model::{self, Dimension, Faults, JobFilter, JobState, text},
    proto,
};

const FIELDS: [&str; 15] = [
    "name",
    "state",
    "target",
    "label",
    "creator",
    "template",
    "schedule",
    "cluster",
    "reason",
    "cause",
    "signature",
    "since",
    "before",
    "group",
    "page",
];

pub async fn list(mut visit: Visit) -> Answer {
    let group = visit.query.given("group").map(str::to_owned);
    if group.is_some() {
        // Counting reads every job that matches.
        visit.query.set_default("since", "24h");
    }
    let Visit { service, caller, query, .. } = &visit;
    let filter = convert::filter(&filter_in(query)?)?;
    let mut content = json!({
        "targets": visit.targets(),
        "states": Vec::from_iter(JobState::iter().map(word_for)),
        "dimensions": Vec::from_iter(Dimension::OF_JOBS.iter().map(Dimension::to_string)),
        "has_filter": filter != JobFilter::default(),
    });
    if let Some(group) = group {
        let summary = service
            .summarize_jobs(caller, &filter, &convert::summary_dimensions(&[group])?)
            .await?;
        content["summary"] = data(&convert::summary(summary));
    } else {
        let page = Page::<Uuid>::new("jobs", ROWS_PER_PAGE, query.get("page"))?;
        let found = service.list_jobs(caller, &filter, page.after, page.fetch_size()).await?;
        let (jobs, next_page) = page.fill(found, |view| (view.job.id, convert::job(view)));
        (content["jobs"], content["next_page"]) = (data_of_all(&jobs), next_page.into());
    }
    visit.page("jobs.html", content)
}

/// `since` counts back from `before`, or from now.
pub fn filter_in(query: &Fields) -> Result<proto::JobFilter, Faults> {
    // A misspelt filter would widen a bulk cancel.
    if let Some(unknown) = query.0.keys().find(|name| !FIELDS.contains(&name.as_str())) {
        let problem =
            format!("has {}, which is none of {}", text::quote(unknown), FIELDS.join(", "));
        return Err(Faults::one("address", problem));
    }
    let mut faults = Faults::default();
    let time = |given: &str| {
        given
            .parse::<Timestamp>()
            .map_err(|_| "is no time; write it like 2024-02-01T06:00:00Z".to_owned())
    };
    let before = query.given("before").and_then(|given| faults.check("before", time(given)));
    let since =
        query.given("since").and_then(|given| faults.check("since", text::parse_duration(given)));
    let after = since.and_then(|since| before.unwrap_or_else(model::now).checked_sub(since).ok());
    let label = query.given("label").and_then(|given| {
        faults.check(
            "label",
            given.split_once('=').ok_or("has no value; write it like team=ads".to_owned()),
        )
    });
    let states = query.given("state").and_then(|given| faults.check("state", states_called(given)));
    let field = |name| query.get(name).to_owned();
    faults.or(proto::JobFilter {
        target: field("target"),
        states: states.unwrap_or_default(),
        labels: label.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        name: field("name"),
        creator: field("creator"),
        template: field("template"),
        schedule: field("schedule"),
        cluster: field("cluster"),
        reason: field("reason"),
        cause: field("cause"),
        signature: field("signature"),
        created_after: after.map(convert::timestamp),
        created_before: before.map(convert::timestamp),
        ..proto::JobFilter::default()
    })
}

fn word_for(state: JobState) -> String {
    <&str>::from(state).to_lowercase()
}

/// The one state of that name, or for `active` all that are not final.
fn states_called(word: &str) -> Result<Vec<i32>, String> {
    let is_meant = |state: &JobState| {
        word_for(*state).eq_ignore_ascii_case(word) || (word == "active" && !state.is_final())
    };
    let states = Vec::from_iter(JobState::iter().filter(is_meant).map(convert::state));
    if states.is_empty() {
        return Err(format!(
            "{} is no state; use one such as failed, or active",
            text::quote(word)
        ));
    }
    Ok(states)
}
