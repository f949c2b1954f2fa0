//! What surrounds every page: the check against forged requests, the headers, and the page for an error.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};
use serde_json::json;
use tonic::{Code, Status};

use super::{Console, browser::Browser, sign_in, views};
use crate::{
    api::{connect::http_status, gate::SessionSecret},
    model::Caller,
};

/// No inline script or style, no eval, nothing from elsewhere, and no page around ours.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action 'self'";

const HEADERS: [(&str, &str); 4] = [
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub async fn protect(State(console): State<Console>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let browser = Browser::of(&head, console.service.settings().public_url.as_deref());
    // The form that opens a Spark UI is redirected to its origin.
    let policy = format!("{POLICY} {}", console.ui_origin(&browser).unwrap_or_default());

    let is_allowed = is_from_own_page(&head.headers, &browser.origin)
        || (head.method.is_safe() && is_navigation(&head.headers));
    let mut response = if is_allowed {
        if let Some(secret) = browser.cookie(sign_in::SESSION_COOKIE, "/") {
            head.extensions.insert(SessionSecret(secret.to_owned()));
        }
        head.extensions.insert(browser);
        next.run(Request::from_parts(head, body)).await
    } else {
        error_page(
            &Status::permission_denied(
                "this request was not sent from one of the console's own pages",
            ),
            None,
        )
    };
    let headers = response.headers_mut();
    headers.extend(
        HEADERS
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))),
    );
    let policy = policy.try_into().unwrap_or(HeaderValue::from_static(POLICY));
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    response
}

/// No script can set either header. Over plain HTTP, a browser sends only the second.
fn is_from_own_page(headers: &HeaderMap, own_origin: &str) -> bool {
    match headers.get("sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => headers.get(header::ORIGIN).is_some_and(|origin| origin == own_origin),
    }
}

/// Another site may link to a page, and may not load one as an image or a frame. Over plain HTTP, a
/// browser does not say which it is.
fn is_navigation(headers: &HeaderMap) -> bool {
    headers.get("sec-fetch-dest").is_none_or(|destination| destination == "document")
        || headers.get("sec-fetch-site").is_some_and(|site| site == "none")
}

/// The gate and the handlers answer a failure as a gRPC status. This makes a page of it.
pub async fn show_errors(request: Request, next: Next) -> Response {
    let caller = request.extensions().get::<Arc<Caller>>().cloned();
    let wanted =
        request.uri().path_and_query().filter(|_| request.method() == Method::GET).cloned();
    let response = next.run(request).await;
    match Status::from_header_map(response.headers()) {
        Some(status) if status.code() == Code::Unauthenticated => {
            Redirect::to(&sign_in::path_before(wanted.as_ref().map_or("/", |path| path.as_str())))
                .into_response()
        }
        Some(status) => error_page(&status, caller.as_deref()),
        None => response,
    }
}

pub fn error_page(status: &Status, caller: Option<&Caller>) -> Response {
    let title = match status.code() {
        Code::NotFound => "Not found",
        Code::PermissionDenied => "Not allowed",
        Code::InvalidArgument => "Something in the request is wrong",
        Code::FailedPrecondition | Code::AlreadyExists => "That cannot be done now",
        Code::Unavailable | Code::ResourceExhausted | Code::Aborted => "Try again in a moment",
        _ => "Something went wrong",
    };
    let page =
        views::render("error.html", caller, json!({"title": title, "message": status.message()}));
    (http_status(status.code()), Html(page.unwrap_or_else(|_| title.to_owned()))).into_response()
}

#[cfg(test)]
mod tests {
    use http::{HeaderMap, HeaderName};

    #[test]
    fn only_a_page_of_the_same_origin_may_send_a_form() {
        for (site, origin, expected) in [
            (Some("same-origin"), Some("https://public.example.com"), true),
            (Some("same-site"), Some("http://console:8080"), false),
            (Some("cross-site"), None, false),
            (None, Some("http://console:8080"), true),
            (None, Some("http://console:4040"), false),
            (None, Some("null"), false),
            (None, None, false),
        ] {
            let given = [("sec-fetch-site", site), ("origin", origin)].into_iter();
            let headers = HeaderMap::from_iter(given.filter_map(|(name, value)| {
                Some((HeaderName::from_static(name), value?.parse().ok()?))
            }));
            assert_eq!(
                super::is_from_own_page(&headers, "http://console:8080"),
                expected,
                "{headers:?}"
            );
        }
    }
}
