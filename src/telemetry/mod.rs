//! Logs, traces and metrics. The standard `OTEL_*` variables switch on OTLP over HTTP.

mod cloud_logging;
mod exporters;
mod google;
mod in_requests;
mod points;
mod standard_error;

use std::{collections::HashMap, io::IsTerminal, time::Duration};

pub use exporters::Export;
use exporters::{ExportError, Exporters};
use google::LoadCredentials;
use opentelemetry::{
    propagation::TextMapPropagator,
    trace::{SpanContext, TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
pub use standard_error::Delivery;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{
    EnvFilter, Layer,
    filter::{FilterExt, filter_fn},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

const EXPORT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    /// For a terminal.
    Text,
    /// A line of JSON in Cloud Logging's fields.
    Json,
}

tokio::task_local! {
    /// The trace of the message being handled, for its log lines. There is one even when no span is exported.
    static TRACE: SpanContext;
}

pub struct Telemetry {
    exporters: Exporters,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Telemetry {
    /// Logs go to standard error. `RUST_LOG` replaces `default_filter`. Call this outside the async runtime: the
    /// exporters have blocking clients and threads of their own.
    pub fn start(
        format: LogFormat,
        default_filter: &str,
        delivery: Delivery,
        export: Export,
        credentials: LoadCredentials,
    ) -> Result<Self, ExportError> {
        let exporters = Exporters::from_environment(export, credentials)?;
        if let Some(provider) = &exporters.metrics {
            opentelemetry::global::set_meter_provider(provider.clone());
        }
        if export == Export::InRequests {
            in_requests::start(exporters.clone());
        }
        let spans = exporters.traces.as_ref().map(|provider| {
            let ours = filter_fn(|it| it.is_span() && it.target().starts_with(env!("CARGO_CRATE_NAME")));
            tracing_opentelemetry::layer()
                .with_tracer(provider.tracer("steward"))
                .with_location(false)
                .with_threads(false)
                .with_filter(ours)
        });
        let logs = tracing_subscriber::fmt::layer().with_writer(standard_error::writer(delivery));
        let logs = match format {
            LogFormat::Text => logs.with_target(false).with_ansi(std::io::stderr().is_terminal()).boxed(),
            LogFormat::Json => logs.event_format(cloud_logging::Format::new(variable("GOOGLE_CLOUD_PROJECT"))).boxed(),
        };
        let levels = EnvFilter::new(variable("RUST_LOG").as_deref().unwrap_or(default_filter));
        let exports_spans = spans.is_some();
        tracing_subscriber::registry()
            .with(spans)
            .with(logs.with_filter(filter_fn(|it| it.is_event()).and(levels)))
            .with(filter_fn(move |it| it.is_event() || exports_spans))
            .init();
        Ok(Self { exporters })
    }

    /// Sends what is buffered, without outlasting a shutdown's grace period if the collector or the log's reader is gone.
    pub fn flush(self) {
        let (done, finished) = std::sync::mpsc::channel::<()>();
        let also_done = done.clone();
        let Exporters { traces, metrics } = self.exporters;
        std::thread::spawn(move || drop((traces.map(|provider| provider.shutdown()), done)));
        let wait = google::METRICS_SENT.time_to_wait();
        std::thread::spawn(move || {
            std::thread::sleep(wait);
            drop((metrics.map(|provider| provider.shutdown()), also_done));
        });
        _ = finished.recv_timeout(wait + EXPORT_TIMEOUT);
        standard_error::flush();
    }
}

/// Runs a message's work in a span of its own, continuing the sender's trace.
pub async fn in_trace<T>(route: &'static str, traceparent: Option<&str>, work: impl Future<Output = T>) -> T {
    let span =
        tracing::info_span!("message", otel.name = route, otel.kind = "consumer", outcome = tracing::field::Empty);
    let mut context = SpanContext::empty_context();
    if let Some(traceparent) = traceparent {
        let parent =
            TraceContextPropagator::new().extract(&HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]));
        context = parent.span().span_context().clone();
        _ = span.set_parent(parent);
    }
    if !span.is_disabled() {
        context = Some(span.context().span().span_context().clone()).filter(SpanContext::is_valid).unwrap_or(context);
    }
    let result = TRACE.scope(context, work.instrument(span)).await;
    standard_error::report_dropped_lines();
    in_requests::export_what_is_due().await;
    result
}
