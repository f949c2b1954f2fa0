//! `/schedules`: their next and recent times, and what can be done to one.

use axum::{Form, extract::Path};
use serde_json::{Value, json};

use super::{
    page::{Answer, Fields, ROWS_PER_PAGE, Visit, go_to},
    views::{as_yaml, data, data_of_all},
};
use crate::{
    api::{convert, paging::Page},
    model::{JobFilter, Role, schedule::TickOutcome},
    proto,
    service::Service,
};

const COMING_TIMES: usize = 5;

pub async fn list(visit: Visit) -> Answer {
    let page = Page::<String>::new("schedules", ROWS_PER_PAGE, visit.query.get("page"))?;
    let found = visit
        .service
        .list_schedules(&visit.caller, page.after.as_deref(), page.fetch_size())
        .await?;
    let (schedules, next_page) =
        page.fill(found, |view| (view.schedule.name.clone(), convert::schedule(view)));
    visit.page(
        "schedules.html",
        json!({"schedules": data_of_all(&schedules), "next_page": next_page}),
    )
}

pub async fn show(visit: Visit, Path(name): Path<String>) -> Answer {
    visit.page("schedule.html", content(&visit, &name).await?)
}

pub async fn pause(visit: Visit, Path(name): Path<String>, Form(form): Form<Fields>) -> Answer {
    let message = convert::message(form.get("message"))?.unwrap_or_default();
    visit.service.pause_schedule(&visit.caller, convert::schedule_name(&name)?, message).await?;
    go_to("schedules", name)
}

pub async fn resume(visit: Visit, Path(name): Path<String>) -> Answer {
    visit.service.resume_schedule(&visit.caller, convert::schedule_name(&name)?).await?;
    go_to("schedules", name)
}

pub async fn trigger(visit: Visit, Path(name): Path<String>, Form(form): Form<Fields>) -> Answer {
    let name = convert::schedule_name(&name)?;
    match visit
        .service
        .trigger_schedule(&visit.caller, name, None, &form.request_id())
        .await?
        .outcome
    {
        TickOutcome::Job(job) => go_to("jobs", job),
        TickOutcome::NoJob(_, why) => {
            let mut content = content(&visit, name).await?;
            content["not_triggered"] = why.into();
            visit.page("schedule.html", content)
        }
    }
}

async fn content(Visit { service, caller, .. }: &Visit, name: &str) -> Answer<Value> {
    let view = service.get_schedule(caller, convert::schedule_name(name)?).await?;
    let schedule = view.schedule.clone();
    let coming = match schedule.definition.timing.parse() {
        Ok(cron) if !schedule.is_paused() => {
            Service::preview_schedule(cron, None, COMING_TIMES).await?
        }
        _ => Vec::new(),
    };
    let of_schedule = JobFilter { schedule: Some(schedule.name.clone()), ..JobFilter::default() };
    let jobs =
        service.list_jobs(caller, &of_schedule, None, schedule.progress.recent.len()).await?.items;
    let states = jobs.iter().map(|view| (view.job.id.to_string(), <&str>::from(view.job.state())));
    let shown = convert::schedule(view);
    // Who has paused it, and why, is no more a viewer's business than its spec.
    let may_trigger = caller.is(Role::Submitter, &schedule.target);
    Ok(json!({
        "schedule": data(&shown),
        "spec": shown.spec.as_ref().map(|spec| as_yaml(&proto::to_json(spec))),
        "target": schedule.target,
        "hold": schedule.progress.hold.as_ref().filter(|_| may_trigger),
        "states": Value::from_iter(states),
        "coming": coming,
        "may_trigger": may_trigger,
        "may_change": schedule.may_be_changed_by(caller),
    }))
}
