//! The server's log, and its traces.

use std::{env, io};

use clap::ValueEnum;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::{Level, Metadata};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::{
    Layer,
    filter::{Targets, filter_fn},
    fmt,
    layer::SubscriberExt,
};

const DEFAULT_LOG: &str = "warn,outboard::request=info,outboard::serve=info";
/// If nothing reads the log, lines beyond these are dropped, and no request waits.
const BUFFERED_LINES: usize = 16_384;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// Dropping it sends the last spans and writes the last lines.
pub(crate) struct Telemetry {
    traces: Option<SdkTracerProvider>,
    _log: WorkerGuard,
}

impl Telemetry {
    /// Call it before a runtime starts. A bad variable may be meant for another program, so it only gives a warning.
    pub(crate) fn start(format: LogFormat) -> Telemetry {
        let chosen = variable("RUST_LOG").map(|text| text.parse::<Targets>()).transpose();
        let targets = chosen.as_ref().ok().cloned().flatten().or_else(|| DEFAULT_LOG.parse().ok()).unwrap_or_default();
        let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BUFFERED_LINES).finish(io::stderr());
        let log = match format {
            LogFormat::Text => fmt::layer().with_writer(writer).with_target(false).boxed(),
            LogFormat::Json => {
                fmt::layer().with_writer(writer).json().flatten_event(true).with_span_list(false).boxed()
            }
        };
        let log =
            log.with_filter(filter_fn(move |it| is_loggable(it) && targets.would_enable(it.target(), it.level())));

        let traces = tracer_provider();
        let spans = traces.iter().flatten().next().map(|provider| {
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("outboard"));
            let layer =
                layer.with_location(false).with_threads(false).with_tracked_inactivity(false).with_target(false);
            layer.with_filter(filter_fn(|it| it.is_span() && it.target().starts_with("outboard")))
        });
        let layers = Vec::from_iter(std::iter::once(log.boxed()).chain(spans.map(Layer::boxed)));
        let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layers));

        if chosen.is_err() {
            tracing::warn!("RUST_LOG is not like `info` or `outboard=debug`, and is ignored");
        }
        let traces = traces.inspect_err(|why| tracing::warn!("no traces are sent: {why}")).ok().flatten();
        Telemetry { traces, _log: guard }
    }
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.traces.as_ref().map(SdkTracerProvider::shutdown) {
            tracing::warn!("the last spans were not sent: {error}");
        }
    }
}

/// Other crates can log headers, bodies and credentials, so `RUST_LOG` does not reach them. A span can have content.
fn is_loggable(metadata: &Metadata<'_>) -> bool {
    let is_exporters_complaint = metadata.target().starts_with("opentelemetry") && *metadata.level() <= Level::WARN;
    metadata.is_event() && (metadata.target().starts_with("outboard") || is_exporters_complaint)
}

/// `None` unless the standard variables ask for OTLP. The SDK reads the rest of them itself.
fn tracer_provider() -> Result<Option<SdkTracerProvider>, String> {
    let of_exporter = |name| {
        variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
    };
    let is_wanted =
        variable("OTEL_TRACES_EXPORTER").map_or(of_exporter("ENDPOINT").is_some(), |it| it.contains("otlp"));
    if !is_wanted || variable("OTEL_SDK_DISABLED").is_some_and(|word| word.eq_ignore_ascii_case("true")) {
        return Ok(None);
    }
    let protocol = match of_exporter("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => return Err(format!("the OTLP protocol must be http/protobuf or http/json, not {other:?}")),
    };
    let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build().map_err(|it| it.to_string())?;
    let is_named = variable("OTEL_SERVICE_NAME").is_some()
        || variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
    let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("outboard") };
    Ok(Some(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build()).build()))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}
