//! Posts notifications to their receivers, signed as Standard Webhooks has it.
//!
//! A channel's files are read for each delivery, so a secret can be rotated without a restart. No
//! message here holds a URL or a secret.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use reqwest::{Url, header::CONTENT_TYPE};
use ring::hmac;

use crate::{
    model::{self, Address, Channel},
    outbound::{self, read_secret},
};

/// Succeeds if the receiver answers with 2xx. `id` is the same for each try of one notification.
pub async fn post(channel: &Channel, id: &str, body: Vec<u8>) -> Result<(), String> {
    let describe = |error| outbound::describe("the receiver", error);
    let (url, key) = credentials(channel).await?;
    let client = outbound::client().await.map_err(describe)?;
    let time = model::now().as_second();
    let mut request = client
        .post(url)
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", time);
    if let Some(key) = key {
        let signed = [format!("{id}.{time}.").as_bytes(), &body].concat();
        request = request.header(
            "webhook-signature",
            format!("v1,{}", BASE64.encode(hmac::sign(&key, &signed))),
        );
    }
    match request.body(body).send().await.map_err(describe)?.status() {
        status if status.is_success() => Ok(()),
        status if status.is_redirection() => Err(format!(
            "the receiver answered {status}, and redirects are not followed; configure the final URL"
        )),
        status => Err(format!("the receiver answered {status}")),
    }
}

pub async fn credentials(channel: &Channel) -> Result<(Url, Option<hmac::Key>), String> {
    let url = match &channel.address {
        Address::Url(url) => parse_url(url)?,
        Address::File(path) => parse_url(&read_secret(path).await?)
            .map_err(|problem| format!("{}: {problem}", path.display()))?,
    };
    let Some(path) = &channel.secret_file else { return Ok((url, None)) };
    let secret = read_secret(path).await?;
    let bytes = secret.strip_prefix("whsec_").and_then(|encoded| BASE64.decode(encoded).ok());
    let bytes = bytes.filter(|bytes| bytes.len() >= 16).ok_or_else(|| {
        format!(
            "{}: a secret is whsec_ and at least 16 bytes in base64; make one with `echo whsec_$(openssl rand -base64 32)`",
            path.display()
        )
    })?;
    Ok((url, Some(hmac::Key::new(hmac::HMAC_SHA256, &bytes))))
}

pub fn parse_url(given: &str) -> Result<Url, &'static str> {
    let url = Url::parse(given).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or("is no URL; write it like https://hooks.example.com/spark")
}
