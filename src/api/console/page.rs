//! What handlers take and give.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    extract::FromRequestParts,
    response::{Html, IntoResponse, Redirect, Response},
};
use http::{header, request::Parts};
use percent_encoding::utf8_percent_encode;
use serde_json::{Value, json};
use tonic::Status;
use url::form_urlencoded;

use super::{Console, browser::Browser, views};
use crate::{
    model::{
        Caller, Faults, Role, TokenDigest,
        text::{self, URL_RESERVED},
    },
    service::{self, Service},
};

pub const ROWS_PER_PAGE: i32 = 50;

pub type Answer<T = Response> = Result<T, Failure>;

/// It is answered as the gate's refusals are, so that one layer makes a page of both.
pub struct Failure(service::Error);

impl<E: Into<service::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        Status::from(self.0).into_http()
    }
}

/// The fields of a query or of a form. One that is empty counts as absent.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct Fields(pub BTreeMap<String, String>);

impl Fields {
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    pub fn set_default(&mut self, name: &str, value: impl ToString) {
        self.0.entry(name.to_owned()).or_insert_with(|| value.to_string());
    }

    /// Zero if it is absent.
    pub fn number(&self, name: &str) -> Result<i32, Faults> {
        let parsed = self.given(name).map_or(Ok(0), str::parse);
        parsed.map_err(|_| Faults::one(name, "must be a whole number"))
    }

    /// Equal for two clicks that send the same form, and for nothing else. The page's nonce is stored
    /// nowhere, so the id tells nothing of a secret among the fields.
    pub fn request_id(&self) -> String {
        let digest = TokenDigest::of(&json!(self).to_string());
        self.given("nonce")
            .map(|_| format!("console-{}", hex::encode(&digest.bytes()[..16])))
            .unwrap_or_default()
    }
}

/// One request that has passed the gate.
pub struct Visit {
    pub service: Arc<Service>,
    pub caller: Arc<Caller>,
    pub query: Fields,
    /// Nothing unless Spark UIs are served.
    pub ui_origin: Option<String>,
}

impl FromRequestParts<Console> for Visit {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, console: &Console) -> Answer<Self> {
        let browser = request.extensions.get::<Browser>().expect("the frame has added it");
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let mut query = Fields::default();
        for (name, value) in pairs.filter(|(_, value)| !value.trim().is_empty()) {
            if query.0.insert(name.to_string(), value.trim().to_owned()).is_some() {
                let problem = format!("has {} twice; keep one", text::quote(&name));
                return Err(Faults::one("address", problem).into());
            }
        }
        Ok(Self {
            service: console.service.clone(),
            caller: request.extensions.get::<Arc<Caller>>().expect("the gate has added it").clone(),
            query,
            ui_origin: console.ui_origin(browser),
        })
    }
}

impl Visit {
    pub fn page(&self, view: &str, mut content: Value) -> Answer {
        content["query"] = json!(self.query);
        Ok(Html(views::render(view, Some(&self.caller), content)?).into_response())
    }

    /// The names of the targets that the caller can see.
    pub fn targets(&self) -> Vec<String> {
        let scope = self.caller.scope(Role::Viewer);
        self.service
            .settings()
            .targets
            .keys()
            .filter(|name| scope.contains(name))
            .cloned()
            .collect()
    }
}

/// Sends the browser to the page of one of the jobs or schedules.
pub fn go_to(section: &str, name: impl ToString) -> Answer {
    Ok(Redirect::to(&format!(
        "/{section}/{}",
        utf8_percent_encode(&name.to_string(), URL_RESERVED)
    ))
    .into_response())
}

/// `name` must hold nothing of a user's.
pub fn download(name: &str, content_type: &str, body: impl IntoResponse) -> Answer {
    let disposition = format!("attachment; filename=\"{name}\"");
    Ok(([(header::CONTENT_TYPE, content_type), (header::CONTENT_DISPOSITION, &disposition)], body)
        .into_response())
}
