//! A span and a measurement for every call.

use std::{collections::HashMap, sync::Arc, time::Instant};

use axum::{
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use opentelemetry::{
    Context, KeyValue, global,
    metrics::Histogram,
    trace::{FutureExt, SpanKind, TraceContextExt, Tracer},
};
use prost::Message;
use tonic::{Code, Status};

use crate::proto;

pub struct Observer {
    /// Paths come from callers, so only those of the API become labels.
    methods: HashMap<String, Arc<str>>,
    durations: Histogram<f64>,
}

impl Observer {
    pub fn new() -> Self {
        let files =
            prost_types::FileDescriptorSet::decode(proto::DESCRIPTORS).unwrap_or_default().file;
        let mut methods = HashMap::new();
        for (file, service) in
            files.iter().flat_map(|file| file.service.iter().map(move |service| (file, service)))
        {
            for method in &service.method {
                methods.insert(
                    format!("/{}.{}/{}", file.package(), service.name(), method.name()),
                    method.name().into(),
                );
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

pub async fn observe(
    State(observer): State<Arc<Observer>>,
    request: Request,
    next: Next,
) -> Response {
    let Some(method) = observer.methods.get(request.uri().path()) else {
        return next.run(request).await;
    };
    let header = request.headers().get("traceparent").and_then(|header| header.to_str().ok());
    let carrier = HashMap::<_, _>::from_iter(
        header.map(|header| ("traceparent".to_owned(), header.to_owned())),
    );
    let parent = global::get_text_map_propagator(|propagator| propagator.extract(&carrier));
    let tracer = global::tracer("firesteel");
    let span = tracer
        .span_builder(method.to_string())
        .with_kind(SpanKind::Server)
        .start_with_context(&tracer, &parent);
    let context = parent.with_span(span);

    let started = Instant::now();
    let response = next.run(request).with_context(context.clone()).await;
    let code = Status::from_header_map(response.headers()).map_or(Code::Ok, |status| status.code());
    // Only the code: a status's message may quote the caller's values.
    let attributes =
        [KeyValue::new("method", method.clone()), KeyValue::new("code", format!("{code:?}"))];
    observer.durations.record(started.elapsed().as_secs_f64(), &attributes);
    context.span().set_attributes(attributes);
    response
}

/// The present call's place in its trace, if it is in one.
pub fn traceparent() -> Option<String> {
    let mut carrier = HashMap::new();
    global::get_text_map_propagator(|propagator| {
        propagator.inject_context(&Context::current(), &mut carrier)
    });
    carrier.remove("traceparent")
}
