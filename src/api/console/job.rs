//! `/jobs/ID`: one job, and what can be done to it.

use axum::{Form, extract::Path};
use serde_json::json;

use super::{
    page::{Answer, Fields, Visit, download, go_to},
    timeline,
    views::{as_yaml, data, data_of_all},
};
use crate::{
    api::{convert, paging::Page},
    model::{self, JobRef, Role},
    proto,
    service::Error,
};

const EVENTS_PER_PAGE: i32 = 500;

pub async fn show(visit: Visit, Path(id): Path<String>) -> Answer {
    let Visit { service, caller, query, .. } = &visit;
    let view = service.get_job(caller, &convert::job_ref(&id)?).await?;
    let page = Page::<i64>::new("events", EVENTS_PER_PAGE, query.get("events"))?;
    let events = service
        .list_events(caller, &JobRef::Id(view.job.id), page.after, page.fetch_size())
        .await?;
    let all_events = Vec::from_iter(events.items.iter().map(|event| &event.what));
    let has_more = events.is_cut || all_events.len() == page.fetch_size();
    let stretches =
        timeline::stretches(&all_events, (!has_more).then(model::now), view.job.end_time());
    let (events, next_events) = page.fill(events, |event| (event.cursor, convert::event(event)));

    let (attempt, has_ended) = (view.job.attempt.number, view.job.has_ended());
    let job = convert::job(view);
    let content = json!({
        "job": data(&job),
        "has_ended": has_ended,
        "latest_attempt": attempt,
        "may_change": caller.is(Role::Submitter, &job.target),
        "serves_ui": visit.ui_origin.is_some(),
        "manifest": job.manifest.parse().ok().as_ref().map(as_yaml),
        "events": data_of_all(&events),
        "next_events": next_events,
        "stretches": stretches,
    });
    visit.page("job.html", content)
}

pub async fn download_manifest(visit: Visit, Path(id): Path<String>) -> Answer {
    let view = visit.service.get_job(&visit.caller, &convert::job_ref(&id)?).await?;
    if view.documents.manifest.is_empty() {
        return Err(Error::Forbidden("a job's manifest takes the role submitter".to_owned()).into());
    }
    download(&format!("{}.json", view.job.id), "application/json", view.documents.manifest)
}

pub async fn cancel(visit: Visit, Path(id): Path<String>) -> Answer {
    let view =
        visit.service.cancel_job(&visit.caller, &convert::job_ref(&id)?, None, false).await?;
    go_to("jobs", view.job.id)
}

pub async fn rerun(visit: Visit, Path(job_id): Path<String>, Form(form): Form<Fields>) -> Answer {
    let options = proto::RerunOptions {
        apply_suggestions: form.get("with") == "suggestions",
        ..Default::default()
    };
    let request =
        proto::RerunJobRequest { job_id, request_id: form.request_id(), options: Some(options) };
    let rerun = visit.service.rerun_job(&visit.caller, &convert::rerun_request(request)?).await?;
    go_to("jobs", rerun.job.job.id)
}
