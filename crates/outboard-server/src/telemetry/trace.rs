//! Carries W3C trace context from a request to its span, and through the inbox to the turn that it asked for.

use std::collections::HashMap;

use axum::http::HeaderMap;
use opentelemetry::context::FutureExt;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const TRACEPARENT: &str = "traceparent";

/// Makes `span` a child of the client's, if the request names one.
pub(super) fn join(span: &Span, headers: &HeaderMap) {
    let header = |name: &str| Some((name.to_owned(), headers.get(name)?.to_str().ok()?.to_owned()));
    let carrier: HashMap<_, _> = [TRACEPARENT, "tracestate"].into_iter().filter_map(header).collect();
    if !carrier.is_empty() {
        // It fails only if nothing exports spans.
        let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
    }
}

/// `None` unless spans are exported.
pub(crate) fn current_traceparent() -> Option<String> {
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut carrier);
    carrier.remove(TRACEPARENT)
}

/// The spans that `work` begins are children of the one that `traceparent` names.
pub(crate) fn in_trace<F: Future>(traceparent: Option<String>, work: F) -> impl Future<Output = F::Output> {
    let carrier: HashMap<_, _> = traceparent.map(|parent| (TRACEPARENT.to_owned(), parent)).into_iter().collect();
    work.with_context(TraceContextPropagator::new().extract(&carrier))
}
