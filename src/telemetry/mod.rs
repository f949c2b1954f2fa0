//! Logs, traces and metrics. Nothing that a caller sent as a value goes into any of them.

mod gauges;
mod http;
mod jobs;
mod spans;

use std::{env, io::IsTerminal, time::Duration};

use opentelemetry::global;
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithTonicConfig};
use opentelemetry_sdk::{
    Resource, metrics::SdkMeterProvider, propagation::TraceContextPropagator,
    trace::SdkTracerProvider,
};
use tonic::transport::ClientTlsConfig;
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt,
};

pub use gauges::keep_gauges;
pub use http::serve_http;
pub use jobs::JobReporter;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Human,
    Json,
}

/// Sends logs to standard error. `RUST_LOG` overrides `level`.
pub fn start_logging(format: LogFormat, level: &str) {
    let wanted = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| format!("off,firesteel={level}").into());
    // Libraries' debug output holds headers and bodies, so no setting lets it through.
    let safe = filter_fn(|event| {
        event.target().starts_with("firesteel") || *event.level() <= tracing::Level::WARN
    });
    let output = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let output = match format {
        LogFormat::Human => output.with_ansi(std::io::stderr().is_terminal()).boxed(),
        LogFormat::Json => output.json().flatten_event(true).boxed(),
    };
    // Filters on the layer would lose the event after each `enabled!` that a library asks.
    tracing_subscriber::registry().with(output).with(wanted).with(safe).init();
}

pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
    pub registry: prometheus::Registry,
}

impl Telemetry {
    /// Exports over OTLP what the standard `OTEL_` variables ask for, and nothing without them.
    pub fn start(for_prometheus: bool) -> anyhow::Result<Self> {
        global::set_text_map_propagator(TraceContextPropagator::new());
        let resource = match env::var_os("OTEL_SERVICE_NAME") {
            Some(_) => Resource::builder().build(),
            None => Resource::builder().with_service_name("firesteel").build(),
        };
        let tls = || ClientTlsConfig::new().with_native_roots();
        let mut telemetry =
            Self { traces: None, metrics: None, registry: prometheus::Registry::new() };

        if let Some(is_secure) = otlp_endpoint("TRACES")? {
            let exporter = SpanExporter::builder().with_tonic();
            let exporter =
                if is_secure { exporter.with_tls_config(tls()) } else { exporter }.build()?;
            let provider = SdkTracerProvider::builder()
                .with_resource(resource.clone())
                .with_batch_exporter(exporter)
                .build();
            global::set_tracer_provider(telemetry.traces.insert(provider).clone());
        }
        let otlp = otlp_endpoint("METRICS")?;
        let mut provider = SdkMeterProvider::builder().with_resource(resource);
        if let Some(is_secure) = otlp {
            let exporter = MetricExporter::builder().with_tonic();
            provider = provider.with_periodic_exporter(
                if is_secure { exporter.with_tls_config(tls()) } else { exporter }.build()?,
            );
        }
        if for_prometheus {
            let exporter =
                opentelemetry_prometheus::exporter().with_registry(telemetry.registry.clone());
            provider = provider
                .with_reader(exporter.scope_info_enabled(false).without_target_info().build()?);
        }
        if for_prometheus || otlp.is_some() {
            global::set_meter_provider(telemetry.metrics.insert(provider.build()).clone());
        }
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

/// Whether `signal` is exported, and if so whether over TLS.
fn otlp_endpoint(signal: &str) -> anyhow::Result<Option<bool>> {
    let set = |name: String| env::var(name).ok().filter(|value| !value.is_empty());
    let setting = |name| {
        set(format!("OTEL_EXPORTER_OTLP_{signal}_{name}"))
            .or(set(format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let exporter = set(format!("OTEL_{signal}_EXPORTER"));
    let is_disabled =
        set("OTEL_SDK_DISABLED".into()).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let endpoint = setting("ENDPOINT");
    if is_disabled || !exporter.map_or(endpoint.is_some(), |names| names.contains("otlp")) {
        return Ok(None);
    }
    if let Some(protocol) = setting("PROTOCOL").filter(|protocol| protocol != "grpc") {
        anyhow::bail!(
            "OTEL_EXPORTER_OTLP_PROTOCOL is {protocol}, but only grpc is supported; use the collector's port 4317"
        );
    }
    Ok(Some(endpoint.is_some_and(|endpoint| endpoint.starts_with("https://"))))
}
