//! `/metrics`, `/healthz` and `/readyz`.

use axum::{Router, http::StatusCode, routing::get};
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::store::Store;

pub async fn serve_http(
    listener: TcpListener,
    registry: Registry,
    store: Store,
    shutdown: CancellationToken,
) {
    let metrics = move || async move {
        let text = TextEncoder::new().encode_to_string(&registry.gather()).unwrap_or_default();
        ([(http::header::CONTENT_TYPE, TEXT_FORMAT)], text)
    };
    // A cluster that is away does not count: jobs are still accepted then.
    let readiness = move || async move {
        match store.installation().await {
            _ if shutdown.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
            Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n"),
            Ok(_) => (StatusCode::OK, "ok\n"),
        }
    };
    let router = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(readiness));
    if let Err(error) = axum::serve(listener, router).await {
        tracing::error!(%error, "the HTTP server has stopped");
    }
}
