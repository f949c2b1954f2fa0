//! What providers publish of themselves. It is kept, so that checking a token needs no call.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jsonwebtoken::{
    DecodingKey,
    jwk::{AlgorithmParameters, Jwk},
};
use moka::future::Cache;
use reqwest::{RequestBuilder, Url};
use serde_json::Value;
use url::Host;

use super::Error;
use crate::{
    model::{Issuer, text},
    outbound,
};

/// How long a key that has been withdrawn may still be taken.
const FRESH_FOR: Duration = Duration::from_mins(10);
/// How long the keys serve while their provider is away.
const KEPT_FOR: Duration = Duration::from_hours(24);
/// Anyone can present a token with an unknown key, and so make us ask.
const ASKED_AT_MOST_EVERY: Duration = Duration::from_secs(5);

pub(super) struct Provider {
    /// Its `openid-configuration`.
    description: Value,
    /// Each with its id.
    keys: Vec<(Option<String>, DecodingKey)>,
    read_time: Instant,
}

/// By their issuers' URLs.
pub struct Providers {
    last_good: Cache<String, Arc<Provider>>,
    last_asked: Cache<String, Result<Arc<Provider>, String>>,
}

impl Default for Providers {
    fn default() -> Self {
        Self {
            last_good: Cache::builder().time_to_live(KEPT_FOR).build(),
            last_asked: Cache::builder().time_to_live(ASKED_AT_MOST_EVERY).build(),
        }
    }
}

impl Providers {
    /// Asks again if `key_id` is new, as it is after a provider has changed its keys.
    pub(super) async fn find(
        &self,
        issuer: &Issuer,
        key_id: Option<&str>,
    ) -> Result<Arc<Provider>, Error> {
        let known = self.last_good.get(&issuer.url).await;
        let known = known.filter(|known| known.keys(key_id).next().is_some());
        if let Some(fresh) = known.clone().filter(|known| known.read_time.elapsed() < FRESH_FOR) {
            return Ok(fresh);
        }
        match self.last_asked.get_with_by_ref(&issuer.url, Provider::read(&issuer.url)).await {
            Ok(provider) => {
                self.last_good.insert(issuer.url.clone(), provider.clone()).await;
                Ok(provider)
            }
            Err(problem) => known.ok_or(unavailable(issuer, &problem)),
        }
    }
}

impl Provider {
    async fn read(issuer_url: &str) -> Result<Arc<Self>, String> {
        let client = outbound::client().await.map_err(describe)?;
        let url = format!("{}/.well-known/openid-configuration", issuer_url.trim_end_matches('/'));
        let description = json_from(client.get(url)).await?;
        if description["issuer"] != issuer_url {
            return Err(format!(
                "it calls itself {}; configure exactly that",
                description["issuer"]
            ));
        }
        let mut provider = Self { description, keys: Vec::new(), read_time: Instant::now() };
        let published = json_from(client.get(provider.address("jwks_uri")?)).await?;
        provider.keys =
            published["keys"].as_array().into_iter().flatten().filter_map(public_key).collect();
        Ok(Arc::new(provider))
    }

    /// Such as its `token_endpoint`.
    pub fn address(&self, name: &str) -> Result<Url, String> {
        let given = self.description[name].as_str().unwrap_or_default();
        parse_url(given).map_err(|problem| format!("its {name} {problem}"))
    }

    /// Those that may have signed a token which names `id`, or which names no key.
    pub fn keys(&self, id: Option<&str>) -> impl Iterator<Item = &DecodingKey> {
        let named = self.keys.iter().filter(move |(own, _)| id.is_none() || own.as_deref() == id);
        named.map(|(_, key)| key)
    }
}

/// A symmetric key that is published would let anyone sign.
fn public_key(published: &Value) -> Option<(Option<String>, DecodingKey)> {
    let key: Jwk = serde_json::from_value(published.clone()).ok()?;
    if matches!(key.algorithm, AlgorithmParameters::OctetKey(_)) {
        return None;
    }
    Some((key.common.key_id.clone(), DecodingKey::from_jwk(&key).ok()?))
}

/// Keys that came in the clear could be anyone's.
pub fn parse_url(given: &str) -> Result<Url, &'static str> {
    let is_local = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        _ => url.domain() == Some("localhost"),
    };
    let is_safe = |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_local(url));
    Url::parse(given).ok().filter(is_safe).ok_or("must be a URL that begins with https://")
}

pub(super) async fn json_from(request: RequestBuilder) -> Result<Value, String> {
    let answer = request.send().await.map_err(describe)?;
    let (status, body) = (answer.status(), answer.bytes().await.map_err(describe)?);
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    match json["error"].as_str() {
        Some(code) => Err(format!("it answered {}", text::quote(code))),
        None if status.is_success() && json.is_object() => Ok(json),
        None => Err(format!("it answered {status}, and not as an OpenID provider does")),
    }
}

pub(super) fn describe(error: reqwest::Error) -> String {
    outbound::describe("it", error)
}

pub(super) fn unavailable(issuer: &Issuer, problem: &str) -> Error {
    Error::Unavailable(format!("issuer {}: {problem}", issuer.name))
}
