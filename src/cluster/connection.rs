//! Requests to one API server, over a client that is rebuilt when its credentials go stale.

use std::{error::Error as _, path::PathBuf, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt, Stream, StreamExt};
use http::{HeaderValue, Method, Request, header};
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use tokio::{sync::Mutex, time::timeout};

use super::{Error, Result};
use crate::model::text;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const USER_AGENT: &str = concat!("firesteel/", env!("CARGO_PKG_VERSION"));

/// Where a cluster's address and credentials come from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Credentials {
    /// Without one: `KUBECONFIG`, `~/.kube/config` or the pod's own account.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl Credentials {
    /// Reads the files, which also shows whether they can be used. It calls nobody.
    pub async fn default_namespace(&self) -> std::result::Result<String, String> {
        Ok(self.load().await?.default_namespace)
    }

    async fn load(&self) -> std::result::Result<Config, String> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = match &self.kubeconfig {
            Some(path) => {
                let unusable = |error| format!("{}: {}", path.display(), without_text(&error));
                let file = Kubeconfig::read_from(path).map_err(unusable)?;
                Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?
            }
            None if self.context.is_some() => {
                Config::from_kubeconfig(&options).await.map_err(|error| without_text(&error))?
            }
            None => Config::infer().await.map_err(|error| {
                let cause = error.source().and_then(|cause| cause.downcast_ref()).map(without_text);
                format!(
                    "found no cluster; pass --kubeconfig, or try `firesteel dev` ({})",
                    cause.unwrap_or_default()
                )
            })?,
        };
        // Whether a create is tried again is for the dispatcher alone to decide.
        config.default_retry = false;
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
        config.connect_timeout = Some(Duration::from_secs(3));
        if matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            config.proxy_url = None;
        }
        Ok(config)
    }
}

/// A parser's message quotes the lines around a mistake, and those of a kubeconfig hold credentials.
fn without_text(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(mistake) => {
            let place = mistake.location().map(|place| format!(", near line {}", place.line()));
            format!("it is not a valid kubeconfig{}", place.unwrap_or_default())
        }
        KubeconfigError::ParseCertificates(_) => "a certificate in it is not valid PEM".to_owned(),
        _ => error.to_string(),
    }
}

/// A request's path and query, with every part that comes from outside escaped.
#[derive(Clone, Debug)]
pub struct Url(String);

const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

impl Url {
    pub fn new(trusted: impl Into<String>) -> Self {
        Self(trusted.into())
    }

    pub fn in_namespace(api: &str, namespace: &str, plural: &str) -> Self {
        Self(format!("{api}/namespaces")).join(namespace).join(plural)
    }

    #[must_use]
    pub fn join(self, segment: &str) -> Self {
        Self(format!("{}/{}", self.0, utf8_percent_encode(segment, ESCAPED)))
    }

    #[must_use]
    pub fn with(self, key: &str, value: impl ToString) -> Self {
        let separator = if self.0.contains('?') { '&' } else { '?' };
        Self(format!(
            "{}{separator}{key}={}",
            self.0,
            utf8_percent_encode(&value.to_string(), ESCAPED)
        ))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn request(
        &self,
        method: Method,
        content_type: &str,
        body: impl Into<Vec<u8>>,
    ) -> Request<Vec<u8>> {
        let builder = Request::builder().method(method).uri(&self.0);
        builder
            .header(header::CONTENT_TYPE, content_type)
            .body(body.into())
            .expect("every part of the URL is escaped")
    }

    pub fn json(&self, method: Method, body: impl Into<Vec<u8>>) -> Request<Vec<u8>> {
        self.request(method, "application/json", body)
    }
}

pub struct Connection {
    credentials: parking_lot::Mutex<Credentials>,
    client: Mutex<Option<Client>>,
}

impl Connection {
    pub fn new(credentials: Credentials) -> Self {
        Self { credentials: credentials.into(), client: Mutex::default() }
    }

    /// Their files are read anew, even if they are the same ones.
    pub async fn use_credentials(&self, credentials: Credentials) {
        *self.credentials.lock() = credentials;
        self.reset().await;
    }

    pub async fn get<T: DeserializeOwned>(&self, url: &Url) -> Result<T> {
        self.call(url.json(Method::GET, "")).await
    }

    /// A GET for which "not found" is an answer.
    pub async fn find<T: DeserializeOwned>(&self, url: &Url) -> Result<Option<T>> {
        match self.get(url).await {
            Err(error) if error.is_absent() => Ok(None),
            found => found.map(Some),
        }
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request<Vec<u8>>) -> Result<T> {
        self.call_with(self.client().await?, request).await
    }

    pub async fn call_with<T: DeserializeOwned>(
        &self,
        client: Client,
        request: Request<Vec<u8>>,
    ) -> Result<T> {
        self.guard(async {
            let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
            let body = body.collect_bytes().await?;
            if head.status.is_success() {
                return serde_json::from_slice(&body).map_err(Error::no_answer);
            }
            // A proxy, or the server's own load shedding, answers in plain text.
            let status = serde_json::from_slice::<kube::core::Status>(&body).ok();
            let status = status.filter(|status| !status.message.is_empty()).unwrap_or_else(|| {
                let text = format!("{}: {}", head.status, String::from_utf8_lossy(&body).trim());
                kube::core::Status::failure(&text, "")
            });
            let seconds =
                head.headers.get(header::RETRY_AFTER).and_then(|v| v.to_str().ok()?.parse().ok());
            Err(Error::status(
                status.with_code(head.status.as_u16()),
                seconds.map(Duration::from_secs),
            ))
        })
        .await
    }

    /// Opens a response that goes on. The caller decides how long it may be silent.
    pub async fn open(&self, url: &Url) -> Result<impl AsyncBufRead + use<>> {
        let client = self.client().await?;
        self.guard(async { Ok(client.request_stream(url.json(Method::GET, "")).await?) }).await
    }

    /// Opens a response that holds a JSON value on each line.
    pub async fn open_json<T: DeserializeOwned>(
        &self,
        url: &Url,
    ) -> Result<impl Stream<Item = Result<T>> + use<T>> {
        Ok(self.open(url).await?.lines().map(|line| {
            let parsed = line.and_then(|line| Ok(serde_json::from_str(&line)?));
            parsed.map_err(Error::no_answer)
        }))
    }

    /// Drops the client, with its pooled connections, and reads the credentials anew next time.
    pub async fn reset(&self) {
        *self.client.lock().await = None;
    }

    async fn guard<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let result = timeout(REQUEST_TIMEOUT, call).await;
        if matches!(&result, Err(_) | Ok(Err(Error::Status { code: 401, .. }))) {
            self.reset().await;
        }
        result.unwrap_or_else(|_| Err(Error::no_answer("the request timed out")))
    }

    pub async fn client(&self) -> Result<Client> {
        let mut slot = self.client.lock().await;
        let is_valid =
            |client: &&Client| client.valid_until().is_none_or(|end| end > jiff::Timestamp::now());
        if let Some(client) = slot.as_ref().filter(is_valid) {
            return Ok(client.clone());
        }
        let credentials = self.credentials.lock().clone();
        let config = credentials.load().await.map_err(Error::not_sent)?;
        // Building a client runs the kubeconfig's exec plugin, and blocks while it does.
        let built =
            timeout(REQUEST_TIMEOUT, tokio::task::spawn_blocking(|| Client::try_from(config)))
                .await;
        match built {
            Ok(Ok(Ok(client))) => Ok(slot.insert(client).clone()),
            Ok(Ok(Err(error))) => Err(Error::not_sent(text::root_cause(&Error::from(error)))),
            _ => Err(Error::not_sent("its credential plugin did not finish")),
        }
    }
}
