//! The layers that every call but a health check passes, from the outside in: it is measured, its
//! caller is established, and it is let in if there is room.

mod admission;
mod auth;
mod observe;

use std::{sync::Arc, time::Duration};

use axum::{middleware::from_fn_with_state, response::Response};
use tonic::{Status, metadata::MetadataMap, service::Routes};

pub use auth::{AuthSettings, TokenDigest, sha256_hex};
pub use observe::traceparent;

use super::Error;
use crate::cluster::Clusters;

pub fn guard(routes: Routes, auth: Option<AuthSettings>, clusters: Clusters) -> Routes {
    let authenticator = Arc::new(auth::Authenticator::new(auth, clusters));
    routes
        .into_axum_router()
        .layer(from_fn_with_state(admission::memory(), admission::admit))
        .layer(from_fn_with_state(authenticator, auth::authenticate))
        .layer(from_fn_with_state(Arc::new(observe::Observer::new()), observe::observe))
        .into()
}

fn refuse(error: Error) -> Response {
    Status::from(error).into_http()
}

/// How long the caller is willing to wait, if it has said.
pub fn time_allowed(metadata: &MetadataMap) -> Option<Duration> {
    let header = metadata.get("grpc-timeout")?.to_str().ok()?;
    let (amount, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        _ => Duration::from_nanos(1),
    };
    unit.checked_mul(amount.parse().ok()?)
}
