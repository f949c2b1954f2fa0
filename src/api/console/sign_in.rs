//! Signing in, with an OpenID provider or a token, and out.

use std::time::Duration;

use axum::{
    Extension, Form,
    extract::{Path, Query, State},
    response::{AppendHeaders, Html, IntoResponse, Redirect},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use percent_encoding::utf8_percent_encode;
use serde_json::json;
use tonic::Status;

use super::{
    Console,
    browser::Browser,
    page::{Answer, Fields},
    views,
};
use crate::{
    api::connect::http_status,
    model::{SESSION_LIFETIME, text},
    service::{self, Error, SignIn},
};

pub const CALLBACK_PATH: &str = "/sign-in/callback";
pub const SESSION_COOKIE: &str = "session";
/// Holds a sign-in that is under way, with the page that is to follow it.
const PENDING_COOKIE: &str = "sign-in";
const PENDING_LIFETIME: Duration = Duration::from_mins(15);

/// Where to sign in on the way to `wanted`.
pub fn path_before(wanted: &str) -> String {
    format!("/sign-in?next={}", utf8_percent_encode(wanted, text::URL_RESERVED))
}

pub async fn show(State(console): State<Console>, Query(query): Query<Fields>) -> Answer {
    console.sign_in_page(query.get("next"), None)
}

pub async fn with_token(
    State(console): State<Console>,
    Extension(browser): Extension<Browser>,
    Form(form): Form<Fields>,
) -> Answer {
    let token = form.get("token").trim();
    let session =
        console.service.sign_in_with_token(token.strip_prefix("Bearer ").unwrap_or(token)).await;
    console.conclude(&browser, session, form.get("next"))
}

pub async fn begin(
    State(console): State<Console>,
    Extension(browser): Extension<Browser>,
    Path(issuer): Path<String>,
    Query(query): Query<Fields>,
) -> Answer {
    let own_url = console.service.settings().public_url.clone().unwrap_or(browser.origin.clone());
    let next = own_path(query.get("next"));
    match console.service.begin_sign_in(&issuer, format!("{own_url}{CALLBACK_PATH}")).await {
        Ok((sign_in, url)) => {
            let pending = BASE64.encode(json!([sign_in, next]).to_string());
            let cookie = browser.set_cookie(PENDING_COOKIE, "/", &pending, PENDING_LIFETIME);
            Ok(([cookie], Redirect::to(url.as_str())).into_response())
        }
        Err(error) => console.sign_in_page(next, Some(error)),
    }
}

pub async fn finish(
    State(console): State<Console>,
    Extension(browser): Extension<Browser>,
    Query(query): Query<Fields>,
) -> Answer {
    let pending =
        browser.cookie(PENDING_COOKIE, "/").and_then(|pending| BASE64.decode(pending).ok());
    let pending =
        pending.and_then(|pending| serde_json::from_slice::<(SignIn, String)>(&pending).ok());
    let Some((sign_in, next)) = pending.filter(|(sign_in, _)| sign_in.expects(query.get("state")))
    else {
        let problem = "this sign-in has taken too long, or was begun elsewhere; begin again";
        return console.sign_in_page("/", Some(Error::Unauthenticated(problem.to_owned())));
    };
    let session = match query.given("error") {
        Some(code) => Err(Error::Unauthenticated(format!(
            "{} answered {}",
            sign_in.issuer,
            text::quote(code)
        ))),
        None => console.service.finish_sign_in(&sign_in, query.get("code")).await,
    };
    console.conclude(&browser, session, &next)
}

pub async fn sign_out(
    State(console): State<Console>,
    Extension(browser): Extension<Browser>,
) -> Answer {
    if let Some(secret) = browser.cookie(SESSION_COOKIE, "/") {
        console.service.sign_out(secret).await?;
    }
    Ok(([browser.remove_cookie(SESSION_COOKIE, "/")], Redirect::to("/sign-in")).into_response())
}

impl Console {
    fn conclude(&self, browser: &Browser, session: service::Result<String>, next: &str) -> Answer {
        match session {
            Ok(secret) => {
                let cookies = [
                    browser.set_cookie(SESSION_COOKIE, "/", &secret, SESSION_LIFETIME),
                    browser.remove_cookie(PENDING_COOKIE, "/"),
                ];
                Ok((AppendHeaders(cookies), Redirect::to(own_path(next))).into_response())
            }
            Err(error) => self.sign_in_page(next, Some(error)),
        }
    }

    fn sign_in_page(&self, next: &str, error: Option<Error>) -> Answer {
        let (settings, next) = (self.service.settings(), own_path(next));
        let Some(auth) = &settings.auth else { return Ok(Redirect::to(next).into_response()) };
        let issuers = auth.issuers.iter().filter(|issuer| issuer.client_id.is_some());
        let status = error.map(Status::from);
        let content = json!({
            "issuers": Vec::from_iter(issuers.map(|issuer| &issuer.name)),
            "next": next,
            "problem": status.as_ref().map(Status::message),
        });
        let code = status.map(|status| http_status(status.code())).unwrap_or_default();
        Ok((code, Html(views::render("sign_in.html", None, content)?)).into_response())
    }
}

/// A link to the sign-in must not lead on to another site.
fn own_path(next: &str) -> &str {
    let is_plain =
        next.len() < 2000 && next.chars().all(|letter| letter.is_ascii_graphic() && letter != '\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sign_in_leads_only_to_a_page_of_ours() {
        assert_eq!(super::own_path("/jobs?state=failed"), "/jobs?state=failed");
        for foreign in
            ["", "https://a.example", "//a.example", "/\\a.example", "/\t/a.example", "jobs"]
        {
            assert_eq!(super::own_path(foreign), "/", "{foreign}");
        }
    }
}
