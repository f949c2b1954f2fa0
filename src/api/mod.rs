//! The ways in. Each decodes a request into the model's types, makes one call of
//! [`Service`](crate::service::Service), and encodes the answer. Generated types go no further down.

mod connect;
mod console;
mod convert;
mod downloads;
mod gate;
mod grpc;
mod notification;
pub mod paging;
mod status;
mod tls;
pub mod usage_table;

use std::{
    future::ready,
    sync::{Arc, LazyLock},
    time::Duration,
};

use axum::{Router, middleware::from_fn, routing::get};
use futures::TryStreamExt;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tonic::{
    service::Routes,
    transport::{Server, server::TcpIncoming},
};

pub use connect::openapi::document as openapi;
pub use console::spark_ui::routes as spark_ui_routes;
pub use downloads::routes as file_routes;
#[cfg(feature = "dev")]
pub use tls::crypto_provider;
pub use tls::{Tls, TlsFiles, install_crypto_provider};

use crate::service::{Encodings, Service};

pub const ENCODINGS: Encodings =
    Encodings { scheduled_request: convert::scheduled_request, notification: notification::encode };

static OPENAPI: LazyLock<String> = LazyLock::new(openapi);

/// What `--listen` serves: every call, as gRPC and as Connect, the console, and the files.
/// `ui_port` is that of `--ui-listen`.
pub fn all_routes(
    service: &Arc<Service>,
    ui_port: Option<u16>,
    shutdown: &CancellationToken,
) -> anyhow::Result<Router> {
    let guarded = gate::guard(grpc::routes(service)?.into_axum_router(), service.clone());
    let calls = Routes::from(guarded).add_service(grpc::health(service.clone(), shutdown.clone()));
    let description =
        async || ([(http::header::CONTENT_TYPE, "application/json")], OPENAPI.as_str());
    let calls = calls.into_axum_router().layer(from_fn(connect::translate));
    let console = console::routes(service.clone(), ui_port, calls.clone());
    Ok(calls
        .route("/openapi.json", get(description))
        .merge(console)
        .merge(file_routes(service.clone())))
}

/// Serves until `shutdown`, and then until the calls that are under way have been answered.
pub async fn serve(
    routes: Router,
    listener: TcpListener,
    admits: fn(&TcpStream) -> bool,
    tls: Option<Arc<Mutex<Tls>>>,
    shutdown: CancellationToken,
) -> anyhow::Result<()> {
    let server = Server::builder()
        .accept_http1(true)
        .max_concurrent_streams(4096)
        .http2_keepalive_interval(Some(Duration::from_secs(60)))
        .add_routes(routes.into());
    let connections = TcpIncoming::from(listener).with_nodelay(Some(true));
    let connections = connections.try_filter(|connection| ready(admits(connection)));
    let stopped = shutdown.cancelled();
    match tls {
        Some(tls) => {
            server.serve_with_incoming_shutdown(Tls::accept(tls, connections), stopped).await?
        }
        None => server.serve_with_incoming_shutdown(connections, stopped).await?,
    }
    Ok(())
}
