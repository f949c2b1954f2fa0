//! The authorization code flow, with PKCE.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use reqwest::{Url, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::{
    Error, Holder, Providers, holder,
    provider::{describe, json_from, unavailable},
};
use crate::{
    model::{Issuer, TokenDigest, new_secret},
    outbound,
};

/// A sign-in that is under way. The browser keeps it, so that any replica can finish it.
#[derive(Serialize, Deserialize)]
pub struct SignIn {
    pub issuer: String,
    redirect_uri: String,
    state: String,
    nonce: String,
    verifier: String,
}

impl SignIn {
    pub fn new(issuer: &Issuer, redirect_uri: String) -> Self {
        let (state, nonce, verifier) = (new_secret(), new_secret(), new_secret());
        Self { issuer: issuer.name.clone(), redirect_uri, state, nonce, verifier }
    }

    /// Whether an answer with this `state` belongs to it, and not to a sign-in of someone else's.
    pub fn expects(&self, state: &str) -> bool {
        self.state == state
    }
}

impl Providers {
    /// Where the browser must go to sign in.
    pub async fn sign_in_url(
        &self,
        issuer: &Issuer,
        client_id: &str,
        sign_in: &SignIn,
    ) -> Result<Url, Error> {
        let url = self.find(issuer, None).await?.address("authorization_endpoint");
        let mut url = url.map_err(|problem| unavailable(issuer, &problem))?;
        let scopes =
            Vec::from_iter(["openid"].into_iter().chain(issuer.scopes.iter().map(String::as_str)));
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", client_id)
            .append_pair("redirect_uri", &sign_in.redirect_uri)
            .append_pair("scope", &scopes.join(" "))
            .append_pair("state", &sign_in.state)
            .append_pair("nonce", &sign_in.nonce)
            .append_pair(
                "code_challenge",
                &BASE64.encode(TokenDigest::of(&sign_in.verifier).bytes()),
            )
            .append_pair("code_challenge_method", "S256");
        Ok(url)
    }

    /// Who has signed in, by the `code` that the browser has come back with.
    pub async fn redeem(
        &self,
        issuer: &Issuer,
        client_id: &str,
        sign_in: &SignIn,
        code: &str,
    ) -> Result<Holder, Error> {
        let provider = self.find(issuer, None).await?;
        let ask = async {
            ask_for_tokens(provider.address("token_endpoint")?, issuer, client_id, sign_in, code)
                .await
        };
        let tokens = ask.await.map_err(|problem| unavailable(issuer, &problem))?;
        let claims =
            self.verify(issuer, tokens["id_token"].as_str().unwrap_or_default(), client_id).await?;
        if claims["nonce"] != sign_in.nonce {
            return Err(Error::Refused("the token belongs to another sign-in".to_owned()));
        }
        holder(issuer, &claims)
    }
}

async fn ask_for_tokens(
    url: Url,
    issuer: &Issuer,
    client_id: &str,
    sign_in: &SignIn,
    code: &str,
) -> Result<Value, String> {
    let mut request = outbound::client().await.map_err(describe)?.post(url);
    let mut form = vec![
        ("grant_type", "authorization_code"),
        ("code", code),
        ("redirect_uri", &sign_in.redirect_uri),
        ("code_verifier", &sign_in.verifier),
    ];
    match client_secret(issuer).await? {
        Some(secret) => {
            // OAuth has both parts encoded as a form's values are.
            let encode = |part: &str| String::from_iter(byte_serialize(part.as_bytes()));
            request = request.basic_auth(encode(client_id), Some(encode(&secret)));
        }
        None => form.push(("client_id", client_id)),
    }
    let form = Serializer::new(String::new()).extend_pairs(form).finish();
    json_from(request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form)).await
}

/// It is read for each sign-in, so it can be rotated without a restart.
pub async fn client_secret(issuer: &Issuer) -> Result<Option<String>, String> {
    match &issuer.client_secret_file {
        Some(path) => outbound::read_secret(path).await.map(Some),
        None => Ok(None),
    }
}
