//! Establishes who is calling: by a static token, a ServiceAccount's token, or a certificate.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};

use super::refuse;
use crate::{
    api::{Error, Result},
    cluster::Clusters,
    model::{Caller, Grant, Role},
};

/// How long a revoked ServiceAccount token may still be taken.
const REVIEW_LIFETIME: Duration = Duration::from_secs(30);
const CACHED_REVIEWS: usize = 10_000;
/// Anyone can present a token, so anyone could otherwise flood the cluster with reviews.
const CONCURRENT_REVIEWS: usize = 16;

#[derive(Debug, Default)]
pub struct AuthSettings {
    /// Each with its caller's name.
    pub tokens: HashMap<TokenDigest, String>,
    /// Each cluster whose accounts may call, with the audience of their tokens.
    pub service_accounts: Vec<(String, String)>,
    pub grants: Vec<Grant>,
}

/// Tokens are random and long, so a plain hash protects them, and comparing hashes leaks nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TokenDigest(String);

impl TokenDigest {
    pub fn of(token: &str) -> Self {
        Self(sha256_hex(token.as_bytes()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let hex = text.strip_prefix("sha256:")?;
        (hex.len() == 64 && hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
            .then(|| Self(hex.to_ascii_lowercase()))
    }
}

impl std::fmt::Display for TokenDigest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    let digits = digest.as_ref().iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

pub struct Authenticator {
    settings: Option<AuthSettings>,
    clusters: Clusters,
    reviews: Mutex<HashMap<TokenDigest, (Instant, Option<String>)>>,
    reviewers: Semaphore,
}

pub async fn authenticate(
    State(authenticator): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    match authenticator.caller(&head).await {
        Ok(caller) => {
            head.extensions.insert(Arc::new(caller));
            next.run(Request::from_parts(head, body)).await
        }
        Err(error) => refuse(error),
    }
}

impl Authenticator {
    pub fn new(settings: Option<AuthSettings>, clusters: Clusters) -> Self {
        Self {
            settings,
            clusters,
            reviews: Mutex::default(),
            reviewers: Semaphore::new(CONCURRENT_REVIEWS),
        }
    }

    async fn caller(&self, request: &http::request::Parts) -> Result<Caller> {
        let Some(settings) = &self.settings else { return Ok(Caller::anonymous()) };
        let refusal = |message: &str| Error::Unauthenticated(message.to_owned());
        let name = match request.headers.get(http::header::AUTHORIZATION) {
            Some(header) => {
                let parts = header.to_str().ok().and_then(|header| header.split_once(' '));
                let token = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
                let (_, token) = token.ok_or_else(|| refusal("the authorization header must be `Bearer TOKEN`"))?;
                let name = self.holder(settings, token.trim()).await?;
                name.ok_or_else(|| refusal("the token is unknown, has expired, or is for another audience"))?
            }
            None => certificate_name(request)
                .ok_or_else(|| refusal("send `authorization: Bearer TOKEN`, or a client certificate with a common name"))?,
        };
        let caller = Caller::new(name, &settings.grants);
        if !caller.is_somewhere(Role::Viewer) {
            return Err(Error::Forbidden(format!(
                "{} has no grant; ask an admin for one",
                caller.name
            )));
        }
        Ok(caller)
    }

    async fn holder(&self, settings: &AuthSettings, token: &str) -> Result<Option<String>> {
        let digest = TokenDigest::of(token);
        if let Some(name) = settings.tokens.get(&digest) {
            return Ok(Some(format!("token:{name}")));
        }
        // Only a JWT is shown to a cluster: a mistyped static token is nobody else's business.
        if token.split('.').count() != 3 {
            return Ok(None);
        }
        let cached = || {
            let reviews = self.reviews.lock();
            reviews.get(&digest).filter(|(time, _)| time.elapsed() < REVIEW_LIFETIME).cloned()
        };
        if let Some((_, name)) = cached() {
            return Ok(name);
        }
        let turn = tokio::time::timeout(Duration::from_secs(1), self.reviewers.acquire()).await;
        let _turn = turn.map_err(|_| Error::busy("too many tokens wait to be reviewed"))?;
        if let Some((_, name)) = cached() {
            return Ok(name);
        }
        let name = self.review(settings, token).await?;
        let mut reviews = self.reviews.lock();
        if reviews.len() >= CACHED_REVIEWS {
            reviews.retain(|_, (time, name)| name.is_some() && time.elapsed() < REVIEW_LIFETIME);
        }
        reviews.insert(digest, (Instant::now(), name.clone()));
        Ok(name)
    }

    async fn review(&self, settings: &AuthSettings, token: &str) -> Result<Option<String>> {
        let mut outcome = Ok(None);
        for (cluster, audience) in &settings.service_accounts {
            match self.clusters[cluster].review_token(token, audience).await {
                Ok(Some((namespace, name))) => {
                    return Ok(Some(format!("sa:{cluster}:{namespace}:{name}")));
                }
                Ok(None) => {}
                Err(error) => {
                    tracing::warn!(cluster, %error, "a token could not be reviewed");
                    outcome = Err(Error::Unavailable(format!(
                        "cluster {cluster} cannot review the token now"
                    )));
                }
            }
        }
        outcome
    }
}

/// The handshake has verified the certificate against `tls.client_ca`.
fn certificate_name(request: &http::request::Parts) -> Option<String> {
    let chain = request.extensions.get::<TlsConnectInfo<TcpConnectInfo>>()?.peer_certs()?;
    let (_, certificate) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
    let name = certificate.subject().iter_common_name().next()?.as_str().ok()?;
    (name.len() <= 256 && !name.contains(char::is_control)).then(|| format!("cert:{name}"))
}
