//! Cancelling or rerunning all the jobs of a list. The count is shown first.

use axum::Form;
use serde_json::{Value, json};

use super::{
    jobs::filter_in,
    page::{Answer, Fields, Visit},
    views::data,
};
use crate::{api::convert, model, proto};

pub async fn ask_to_cancel(visit: Visit) -> Answer {
    let outcome = cancel_jobs(&visit, true).await?;
    question(visit, "cancel", outcome)
}

pub async fn ask_to_rerun(visit: Visit) -> Answer {
    let outcome = rerun_jobs(&visit, String::new(), true).await?;
    question(visit, "rerun", outcome)
}

pub async fn cancel(visit: Visit) -> Answer {
    let outcome = cancel_jobs(&visit, false).await?;
    visit.page("bulk.html", json!({"action": "cancel", "outcome": outcome, "is_done": true}))
}

pub async fn rerun(visit: Visit, Form(form): Form<Fields>) -> Answer {
    let outcome = rerun_jobs(&visit, form.request_id(), false).await?;
    visit.page("bulk.html", json!({"action": "rerun", "outcome": outcome, "is_done": true}))
}

fn question(visit: Visit, action: &str, outcome: Value) -> Answer {
    // A job that is submitted while the question is open has not been counted, and is left alone.
    let mut counted = visit.query.clone();
    counted.set_default("before", model::now());
    visit.page("bulk.html", json!({"action": action, "outcome": outcome, "counted": counted}))
}

async fn cancel_jobs(visit: &Visit, is_dry_run: bool) -> Answer<Value> {
    let filter = convert::filter(&filter_in(&visit.query)?)?;
    Ok(json!({"jobs": visit.service.cancel_jobs(&visit.caller, &filter, None, is_dry_run).await?}))
}

async fn rerun_jobs(visit: &Visit, request_id: String, dry_run: bool) -> Answer<Value> {
    let filter = Some(filter_in(&visit.query)?);
    let request = convert::bulk_rerun_request(proto::BatchRerunJobsRequest {
        filter,
        options: None,
        dry_run,
        request_id,
    })?;
    Ok(data(&convert::bulk_rerun(visit.service.rerun_jobs(&visit.caller, &request).await?)))
}
