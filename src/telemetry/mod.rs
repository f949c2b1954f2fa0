//! Logs, traces and metrics. Nothing that a caller sent as a value goes into any of them.

mod gauges;
mod http;
mod jobs;
mod otlp;
mod spans;

use std::{env, io::IsTerminal, time::Duration};

use opentelemetry::global;
use opentelemetry_otlp::{MetricExporter, SpanExporter};
use opentelemetry_sdk::{
    Resource, metrics::SdkMeterProvider, propagation::TraceContextPropagator,
    trace::SdkTracerProvider,
};
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt,
};

pub use gauges::Gauges;
pub use http::serve_http;
pub use jobs::JobReporter;
use otlp::Export;

use crate::service::TRACED;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Human,
    Json,
}

/// Sends logs to standard error, and spans to the tracer. `RUST_LOG` overrides `level`.
fn subscribe(format: LogFormat, level: &str, exports_traces: bool) -> anyhow::Result<()> {
    // Where nothing collects spans, only those are made that carry a caller's trace on.
    let span_level = if exports_traces { "debug" } else { "info" };
    // OpenTelemetry's log is the only place where a failed export shows.
    let wanted = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| format!("off,firesteel={level},opentelemetry=warn").into())
        .add_directive(format!("{TRACED}={span_level}").parse()?);
    // Libraries' debug output holds headers and bodies, so no setting lets it through.
    let safe = filter_fn(|event| {
        event.target().starts_with("firesteel") || *event.level() <= tracing::Level::WARN
    });
    let output = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let output = match format {
        LogFormat::Human => output.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => {
            output.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed()
        }
    };
    let traces = tracing_opentelemetry::layer()
        .with_tracer(global::tracer("firesteel"))
        .with_location(false)
        .with_target(false)
        .with_threads(false)
        .with_tracked_inactivity(false);
    // Filters on a layer would lose the event after each `enabled!` that a library asks.
    Ok(tracing_subscriber::registry()
        .with(output)
        .with(traces)
        .with(wanted)
        .with(safe)
        .try_init()?)
}

pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
    pub registry: prometheus::Registry,
}

impl Telemetry {
    /// Starts the log. Exports over OTLP what the standard `OTEL_` variables ask for, and nothing
    /// without them.
    pub fn start(format: LogFormat, level: &str, for_prometheus: bool) -> anyhow::Result<Self> {
        global::set_text_map_propagator(TraceContextPropagator::new());
        let resource = match env::var_os("OTEL_SERVICE_NAME") {
            Some(_) => Resource::builder().build(),
            None => Resource::builder().with_service_name("firesteel").build(),
        };
        let mut telemetry =
            Self { traces: None, metrics: None, registry: prometheus::Registry::new() };

        if let Some(export) = Export::of("TRACES")? {
            let exporter = export.configure(SpanExporter::builder().with_tonic()).build()?;
            let provider = SdkTracerProvider::builder()
                .with_resource(resource.clone())
                .with_batch_exporter(exporter)
                .build();
            global::set_tracer_provider(telemetry.traces.insert(provider).clone());
        }
        let export = Export::of("METRICS")?;
        let has_metrics = for_prometheus || export.is_some();
        let mut provider = SdkMeterProvider::builder().with_resource(resource);
        if let Some(export) = export {
            let exporter = export.configure(MetricExporter::builder().with_tonic()).build()?;
            provider = provider.with_periodic_exporter(exporter);
        }
        if for_prometheus {
            let exporter =
                opentelemetry_prometheus::exporter().with_registry(telemetry.registry.clone());
            provider = provider
                .with_reader(exporter.scope_info_enabled(false).without_target_info().build()?);
        }
        if has_metrics {
            global::set_meter_provider(telemetry.metrics.insert(provider.build()).clone());
        }
        subscribe(format, level, telemetry.traces.is_some())?;
        Ok(telemetry)
    }

    pub fn has_metrics(&self) -> bool {
        self.metrics.is_some()
    }

    /// Sends what is left, but does not let a dead collector hold up the exit.
    pub async fn flush(self) {
        let flush = tokio::task::spawn_blocking(move || {
            _ = self.traces.map(|provider| provider.shutdown());
            _ = self.metrics.map(|provider| provider.shutdown());
        });
        _ = tokio::time::timeout(Duration::from_secs(1), flush).await;
    }
}
