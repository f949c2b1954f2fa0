//! What `--ui-listen` serves: running jobs' Spark UIs, and the way there from the console.
//!
//! A job's author decides what its UI holds, scripts too. So the UIs have an origin of their own, where
//! the console's session is worth nothing. They do share that origin with each other, so each stands
//! under a path that another job's script cannot guess, and opens only with the cookie for that path.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, Path, Query, RawQuery, Request, State},
    middleware::{Next, from_fn, from_fn_with_state},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use http::{HeaderName, Method, header, request::Parts};
use serde::Deserialize;
use tonic::{Code, Status};
use uuid::Uuid;

use super::{
    Console,
    browser::Browser,
    page::{Answer, Fields, Visit},
};
use crate::{
    api::{connect::http_status, convert, gate},
    model::{Caller, SESSION_LIFETIME, TokenDigest},
    service::{Error, Service, UiPage, UiRequest},
};

const COOKIE: &str = "spark-ui";

/// No header of the driver's is passed on but its type and its redirect, so it can set no cookie.
const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, "frame-ancestors 'none'; worker-src 'none'"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

/// Spark's tables save their state under their page's path, where another job's script would find it.
const KEEP_PATH_OUT_OF_STORAGE: &str = r#"<script>{
  const save = Storage.prototype.setItem;
  Storage.prototype.setItem = function (key, value) {
    if (!`${key}${value}`.includes("/ui/")) save.call(this, key, value);
  };
}</script>"#;

/// A kill's form holds an id.
const MOST_FORM_BYTES: usize = 4096;

#[derive(Deserialize)]
struct Address {
    job: Uuid,
    key: String,
    #[serde(default)]
    path: String,
}

impl Address {
    fn new(job: Uuid, secret: &str) -> Self {
        // Not the digest that is stored.
        let digest = TokenDigest::of(&format!("path {secret}"));
        Self { job, key: hex::encode(&digest.bytes()[..16]), path: String::new() }
    }

    fn root(&self) -> String {
        format!("/ui/{}/{}", self.job, self.key)
    }
}

impl Console {
    pub(super) fn ui_origin(&self, browser: &Browser) -> Option<String> {
        let port = self.ui_port?;
        self.service.settings().ui_url.clone().or_else(|| browser.origin_with_port(port))
    }
}

/// In the console. It is a POST, so that no job's script can open another job's UI for itself.
pub(super) async fn open(visit: Visit, Path(id): Path<String>) -> Answer {
    let is_off = || {
        Error::Precondition("Spark UIs are not served; an admin must pass --ui-listen".to_owned())
    };
    let origin = visit.ui_origin.as_ref().ok_or_else(is_off)?;
    let pass = visit.service.open_spark_ui(&visit.caller, &convert::job_ref(&id)?).await?;
    Ok(Redirect::to(&format!("{origin}/enter?pass={pass}")).into_response())
}

pub fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/ui/{job}/{key}/", get(relay))
        .route("/ui/{job}/{key}/{*path}", get(relay).post(relay))
        .layer(DefaultBodyLimit::max(MOST_FORM_BYTES))
        .layer(from_fn_with_state(service.clone(), gate::admit))
        .route_layer(from_fn_with_state(service.clone(), authenticate))
        .route("/enter", get(enter))
        .fallback(async || Status::unauthenticated("").into_http::<axum::body::Body>())
        .layer(from_fn(show_errors))
        .with_state(service)
}

async fn enter(
    State(service): State<Arc<Service>>,
    Query(query): Query<Fields>,
    request: Parts,
) -> Answer {
    let (job, secret) = service.enter_spark_ui(query.get("pass")).await?;
    let root = Address::new(job, &secret).root();
    let browser = Browser::of(&request, service.settings().ui_url.as_deref());
    let cookie = browser.set_cookie(COOKIE, &root, &secret, SESSION_LIFETIME);
    Ok(([cookie], Redirect::to(&format!("{root}/"))).into_response())
}

async fn authenticate(
    State(service): State<Arc<Service>>,
    Path(address): Path<Address>,
    request: Request,
    next: Next,
) -> Answer {
    let (mut head, body) = request.into_parts();
    let browser = Browser::of(&head, service.settings().ui_url.as_deref());
    let secret = browser.cookie(COOKIE, &address.root());
    let secret = secret.filter(|secret| Address::new(address.job, secret).key == address.key);
    let caller = service.caller_in_session(secret.unwrap_or_default(), Some(address.job)).await?;
    head.extensions.insert(Arc::new(caller));
    Ok(next.run(Request::from_parts(head, body)).await)
}

async fn relay(
    State(service): State<Arc<Service>>,
    Extension(caller): Extension<Arc<Caller>>,
    Path(address): Path<Address>,
    RawQuery(query): RawQuery,
    method: Method,
    form: String,
) -> Answer {
    let request = UiRequest {
        form: (method == Method::POST).then_some(form),
        root: address.root(),
        path: address.path,
        query,
    };
    let mut page = service.spark_ui_page(&caller, address.job, request).await?;
    if page.is("text/html") {
        let head = format!("<head>{KEEP_PATH_OUT_OF_STORAGE}");
        page.body = String::from_utf8_lossy(&page.body).replacen("<head>", &head, 1).into_bytes();
    }
    let UiPage { status, content_type, location, body } = page;
    let content_type = content_type.map(|value| [(header::CONTENT_TYPE, value)]);
    Ok((status, content_type, location.map(|value| [(header::LOCATION, value)]), body)
        .into_response())
}

/// In plain text, since this origin serves nothing of the console's.
async fn show_errors(request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    let Some(status) = Status::from_header_map(response.headers()) else {
        return (HEADERS, response).into_response();
    };
    let message = match status.code() {
        Code::Unauthenticated => "open the Spark UI from its job's page in the console",
        _ => status.message(),
    };
    (http_status(status.code()), HEADERS, format!("Firesteel: {message}\n")).into_response()
}
