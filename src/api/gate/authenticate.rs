//! Finds a request's credential, and has the service say whose it is.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use http::request::Parts;
use tonic::{
    Status,
    transport::server::{TcpConnectInfo, TlsConnectInfo},
};

use crate::service::{Credential, Service};

/// The console puts this among a request's extensions. Nothing else does, so no cookie opens the API.
#[derive(Clone)]
pub struct SessionSecret(pub String);

pub async fn authenticate(
    State(service): State<Arc<Service>>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    match service.authenticate(credential(&head)).await {
        Ok(caller) => {
            head.extensions.insert(Arc::new(caller));
            next.run(Request::from_parts(head, body)).await
        }
        Err(error) => Status::from(error).into_http(),
    }
}

fn credential(request: &Parts) -> Credential<'_> {
    let Some(header) = request.headers.get(http::header::AUTHORIZATION) else {
        if let Some(SessionSecret(secret)) = request.extensions.get() {
            return Credential::Session(secret);
        }
        return common_name(request).map_or(Credential::None, Credential::Certificate);
    };
    match header.to_str().ok().and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            Credential::Token(token.trim())
        }
        _ => Credential::Unreadable,
    }
}

/// The handshake has verified the certificate against `tls.client_ca`.
fn common_name(request: &Parts) -> Option<String> {
    let chain = request.extensions.get::<TlsConnectInfo<TcpConnectInfo>>()?.peer_certs()?;
    let (_, certificate) = x509_parser::parse_x509_certificate(chain.first()?).ok()?;
    let name = certificate.subject().iter_common_name().next()?.as_str().ok()?;
    (name.len() <= 256 && !name.contains(char::is_control)).then(|| name.to_owned())
}
