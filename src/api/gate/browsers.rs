//! Keeps a web page that a user has open from calling the service in that user's name.
//!
//! No answer allows another origin, so a browser sends a foreign page's JSON only if it takes the page
//! for one of ours. A page can bring that about by pointing its own host name at this machine.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use http::{HeaderMap, Uri, Version, header};
use tonic::Status;
use url::{Host, Url};

use crate::{model::text, service::Service};

pub async fn refuse_foreign_pages(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    match check_request(&service, &request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => Status::permission_denied(refusal).into_http(),
    }
}

fn check_request(service: &Service, request: &Request) -> Result<(), String> {
    // Browsers name a POST's origin, and speak HTTP/2 only to a host whose certificate has its name.
    if request.version() == Version::HTTP_2 && !request.headers().contains_key(header::ORIGIN) {
        return Ok(());
    }
    let header = |name| Some(request.headers().get(name)?.to_str().unwrap_or("unreadable"));
    let host = host_of(request.uri(), request.headers());
    let settings = service.settings();
    let own_urls = Vec::from_iter(
        [&settings.public_url, &settings.files.url].into_iter().flatten().map(String::as_str),
    );
    check(header(header::ORIGIN), host, &own_urls, settings.auth.is_some())
}

/// The name by which the service has been called, with its port.
pub fn host_of<'a>(uri: &'a Uri, headers: &'a HeaderMap) -> &'a str {
    let in_header = || headers.get(header::HOST)?.to_str().ok();
    uri.authority().map(|host| host.as_str()).or_else(in_header).unwrap_or_default()
}

fn check(
    origin: Option<&str>,
    host: &str,
    own_urls: &[&str],
    has_auth: bool,
) -> Result<(), String> {
    let own_urls = Vec::from_iter(own_urls.iter().flat_map(|url| Url::parse(url)));
    if let Some(origin) = origin {
        let is_same = origin
            .split_once("://")
            .is_some_and(|(_, its_host)| its_host.eq_ignore_ascii_case(host));
        if !is_same && !own_urls.iter().any(|url| url.origin().ascii_serialization() == origin) {
            return Err(format!("a web page of {} may not call this service", text::quote(origin)));
        }
    }
    let is_own = Url::parse(&format!("http://{host}")).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => {
            name == "localhost" || own_urls.iter().any(|own| own.domain() == Some(name))
        }
        _ => true,
    });
    // With `auth`, such a page has no credential to send.
    if is_own || has_auth {
        return Ok(());
    }
    Err(format!(
        "without `auth`, this service does not answer to the name {}; call it by its address, or set public_url",
        text::quote(host)
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_request_must_come_from_no_page_or_from_one_of_ours() {
        // Whether it is taken without `auth`, and with it.
        let table = [
            (None, "127.0.0.1:50051", [true, true]),
            (None, "[::1]:50051", [true, true]),
            (None, "LOCALHOST:50051", [true, true]),
            (None, "firesteel.example.com", [true, true]),
            (None, "firesteel.spark.svc:50051", [false, true]),
            (None, "localhost.evil.example", [false, true]),
            (None, "", [false, true]),
            (Some("http://localhost:50051"), "localhost:50051", [true, true]),
            (Some("https://firesteel.example.com"), "10.0.0.1:50051", [true, true]),
            (Some("http://firesteel.example.com"), "10.0.0.1:50051", [false, false]),
            (Some("http://localhost:3000"), "localhost:50051", [false, false]),
            (Some("https://evil.example"), "127.0.0.1:50051", [false, false]),
            (Some("null"), "127.0.0.1:50051", [false, false]),
            (Some("http://evil.example:50051"), "evil.example:50051", [false, true]),
        ];
        for (origin, host, expected) in table {
            let is_taken = |has_auth| {
                super::check(origin, host, &["https://firesteel.example.com"], has_auth).is_ok()
            };
            assert_eq!([false, true].map(is_taken), expected, "{origin:?} to {host}");
        }
    }
}
