//! OpenID Connect: a provider's keys, the tokens that they sign, and signing in with it.

mod provider;
mod sign_in;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use jiff::Timestamp;
use jsonwebtoken::{Validation, errors::ErrorKind};
use serde_json::Value;

pub use provider::{Providers, parse_url};
pub use sign_in::{SignIn, client_secret};

use crate::model::{Issuer, limits, text};

/// For clocks that differ.
const LEEWAY_SECONDS: u64 = 30;

#[derive(Debug)]
pub enum Error {
    Refused(String),
    /// The provider cannot be asked, so it is not known whether the token is good.
    Unavailable(String),
}

/// Whose a token is, by the names that grants use.
pub struct Holder {
    pub name: String,
    pub groups: Vec<String>,
}

/// What a token says of itself, whoever has signed it. Null for one that is no JWT.
pub fn unverified_claims(token: &str) -> Value {
    let payload = token.split('.').nth(1).and_then(|payload| BASE64.decode(payload).ok());
    payload.and_then(|payload| serde_json::from_slice(&payload).ok()).unwrap_or_default()
}

pub fn expire_time(claims: &Value) -> Option<Timestamp> {
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}

impl Providers {
    /// For a token that has been sent to the API.
    pub async fn holder_of(&self, issuer: &Issuer, token: &str) -> Result<Holder, Error> {
        holder(issuer, &self.verify(issuer, token, &issuer.audience).await?)
    }

    /// Gives the claims of a token that `issuer` has signed for `audience`, and that is still good.
    async fn verify(&self, issuer: &Issuer, token: &str, audience: &str) -> Result<Value, Error> {
        let refused =
            |why: &str| Error::Refused(format!("the token of issuer {} {why}", issuer.name));
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("is not signed"))?;
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        rules.set_issuer(&[&issuer.url]);
        rules.set_audience(&[audience]);
        (rules.validate_nbf, rules.leeway) = (true, LEEWAY_SECONDS);

        let key_id = header.kid.as_deref();
        for key in self.find(issuer, key_id).await?.keys(key_id) {
            match jsonwebtoken::decode(token, key, &rules).map_err(|error| error.into_kind()) {
                Ok(verified) => return Ok(verified.claims),
                Err(ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm) => {}
                Err(ErrorKind::ExpiredSignature) => {
                    return Err(refused("has expired; get a new one"));
                }
                Err(ErrorKind::ImmatureSignature) => return Err(refused("is not valid yet")),
                Err(ErrorKind::InvalidAudience) => {
                    return Err(refused(&format!("is not meant for the audience {audience}")));
                }
                Err(_) => return Err(refused("is malformed, or lacks exp, aud or sub")),
            }
        }
        Err(refused("is not signed by any of its keys"))
    }
}

fn holder(issuer: &Issuer, claims: &Value) -> Result<Holder, Error> {
    let named = |kind: &str, claim: &Value| {
        let value = claim
            .as_str()
            .filter(|value| !value.is_empty() && !value.contains(char::is_control))?;
        let name = format!("{kind}:{}:{value}", issuer.name);
        text::check_storable(&name, limits::IDENTIFIER_BYTES).is_ok().then_some(name)
    };
    let groups = match &claims[&issuer.groups_claim] {
        Value::Array(groups) => groups.as_slice(),
        group => std::slice::from_ref(group),
    };
    Ok(Holder {
        name: named("oidc", &claims["sub"])
            .ok_or(Error::Refused("the token's subject is no usable name".to_owned()))?,
        groups: groups.iter().filter_map(|group| named("group", group)).collect(),
    })
}
