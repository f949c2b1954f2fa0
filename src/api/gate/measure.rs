//! A span and a measurement for every call.

use std::{collections::HashMap, sync::Arc, time::Instant};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use opentelemetry::{KeyValue, global, metrics::Histogram};
use tonic::{Code, Status};
use tracing::{Instrument, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{proto, service::TRACED};

pub struct Meters {
    /// Each method's name by its path. Paths come from callers, so only these become labels.
    methods: HashMap<String, Arc<str>>,
    durations: Histogram<f64>,
}

impl Meters {
    pub fn new() -> Self {
        let mut methods = HashMap::new();
        for service in proto::DESCRIPTOR_POOL.services() {
            for method in service.methods() {
                let path = format!("/{}/{}", service.full_name(), method.name());
                methods.insert(path, method.name().into());
            }
        }
        let durations = global::meter("firesteel")
            .f64_histogram("firesteel.rpc.duration")
            .with_description("Time to answer a call, or to open a stream")
            .with_unit("s")
            .with_boundaries(vec![
                0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0,
            ])
            .build();
        Self { methods, durations }
    }
}

pub async fn measure(State(meters): State<Arc<Meters>>, request: Request, next: Next) -> Response {
    let Some(method) = meters.methods.get(request.uri().path()) else {
        return next.run(request).await;
    };
    let span = span_of(method, &request);
    let started = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    let code = Status::from_header_map(response.headers()).map_or(Code::Ok, |status| status.code());
    // Only the code: a status's message may quote the caller's values.
    let labels =
        [KeyValue::new("method", method.clone()), KeyValue::new("code", format!("{code:?}"))];
    meters.durations.record(started.elapsed().as_secs_f64(), &labels);
    for KeyValue { key, value, .. } in labels {
        span.set_attribute(key, value);
    }
    response
}

/// That of a call in no trace has the level `debug`, which is on only if spans are exported.
fn span_of(method: &str, request: &Request) -> Span {
    let Some(Ok(header)) = request.headers().get("traceparent").map(|header| header.to_str())
    else {
        return tracing::debug_span!(target: TRACED, "call", otel.name = method, otel.kind = "server");
    };
    let span =
        tracing::info_span!(target: TRACED, "call", otel.name = method, otel.kind = "server");
    let carrier = HashMap::from([("traceparent".to_owned(), header.to_owned())]);
    // This fails only where nothing collects spans.
    _ = span.set_parent(global::get_text_map_propagator(|reader| reader.extract(&carrier)));
    span
}
