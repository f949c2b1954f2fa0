//! The web console. A page is rendered here, whole, from the same messages that the API gives, so it
//! shows a viewer no more than a call would. Its scripts only keep it up to date.

mod assets;
mod browser;
mod bulk;
mod chart;
mod frame;
mod job;
mod jobs;
mod log;
mod overview;
mod page;
mod schedules;
mod sign_in;
pub mod spark_ui;
mod template_form;
mod templates;
mod timeline;
mod usage;
mod views;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, Request},
    middleware::{from_fn, from_fn_with_state},
    routing::{any, get, post},
};
use http::{Method, header};
use tonic::Status;
use tower::ServiceExt;

use super::gate;
use crate::{model::Caller, service::Service};

#[derive(Clone)]
struct Console {
    service: Arc<Service>,
    /// Nothing unless Spark UIs are served.
    ui_port: Option<u16>,
}

/// `calls` answers whoever asks for an unknown path and is no browser.
pub fn routes(service: Arc<Service>, ui_port: Option<u16>, calls: Router) -> Router {
    let console = Console { service: service.clone(), ui_port };
    let pages = Router::new()
        .route("/", get(overview::show))
        .route("/jobs", get(jobs::list))
        .route("/jobs/cancel", get(bulk::ask_to_cancel).post(bulk::cancel))
        .route("/jobs/rerun", get(bulk::ask_to_rerun).post(bulk::rerun))
        .route("/jobs/{id}", get(job::show))
        .route("/jobs/{id}/cancel", post(job::cancel))
        .route("/jobs/{id}/rerun", post(job::rerun))
        .route("/jobs/{id}/manifest.json", get(job::download_manifest))
        .route("/jobs/{id}/log.jsonl", get(log::follow))
        .route("/jobs/{id}/log.txt", get(log::download))
        .route("/jobs/{id}/spark-ui", post(spark_ui::open))
        .route("/templates", get(templates::list))
        .route("/templates/{name}", get(templates::show).post(template_form::send))
        .route("/schedules", get(schedules::list))
        .route("/schedules/{name}", get(schedules::show))
        .route("/schedules/{name}/pause", post(schedules::pause))
        .route("/schedules/{name}/resume", post(schedules::resume))
        .route("/schedules/{name}/trigger", post(schedules::trigger))
        .route("/usage", get(usage::show))
        .route("/usage.csv", get(usage::download))
        // Inside the gate too, where it is known who has met the error.
        .layer(from_fn(frame::show_errors))
        .with_state(console.clone());
    let before_sign_in = Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::with_token))
        .route("/sign-in/with/{issuer}", get(sign_in::begin))
        .route(sign_in::CALLBACK_PATH, get(sign_in::finish))
        .route("/sign-out", post(sign_in::sign_out))
        // Anyone can send these, so all of them together get one caller's share of memory.
        .layer(DefaultBodyLimit::max(64 << 10))
        .layer(from_fn_with_state(service.clone(), gate::admit))
        .layer(Extension(Arc::new(Caller::new("signing-in".to_owned(), &[]))))
        .with_state(console.clone());

    let unknown = async move |request: Request| {
        let accepted = request.headers().get(header::ACCEPT).and_then(|types| types.to_str().ok());
        if request.method() == Method::GET
            && accepted.is_some_and(|types| types.contains("text/html"))
        {
            return Ok(frame::error_page(
                &Status::not_found("there is no page at this address"),
                None,
            ));
        }
        calls.oneshot(request).await
    };
    gate::guard(pages, service)
        .merge(before_sign_in)
        .layer(from_fn(frame::show_errors))
        .layer(from_fn_with_state(console, frame::protect))
        .route("/assets/{name}", get(assets::serve))
        .route("/{*unknown}", any(unknown))
}
