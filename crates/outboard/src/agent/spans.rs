//! Tracing spans, with the attribute names of OpenTelemetry's conventions for generative AI.
//!
//! None holds a secret. They hold messages and the input and output of calls only if [`CONTENT_VARIABLE`] asks.

use std::sync::LazyLock;

use serde_json::json;
use tracing::{Span, field::Empty, info_span};

use crate::{
    cost::Cost,
    event::{CallError, CallStarted, Executor, Status},
    history::TurnLog,
    message::Usage,
    model::Model,
    text::clip,
};

/// OpenTelemetry's own name for the choice.
const CONTENT_VARIABLE: &str = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
/// Of one text. Collectors refuse a batch of spans over a few megabytes.
const MAX_CONTENT_BYTES: usize = 16 << 10;

static HAS_CONTENT: LazyLock<bool> = LazyLock::new(|| {
    let word = std::env::var(CONTENT_VARIABLE).unwrap_or_default().to_lowercase();
    matches!(&*word, "true" | "span_only" | "span_and_event")
});

pub(super) fn turn(agent: &str, session: &str) -> Span {
    info_span!(
        target: "outboard",
        "invoke_agent",
        otel.name = format_args!("invoke_agent {agent}"),
        gen_ai.operation.name = "invoke_agent",
        gen_ai.agent.name = agent,
        gen_ai.conversation.id = session,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        outboard.cost.usd = Empty,
        outboard.turn.status = Empty,
        gen_ai.input.messages = Empty,
        gen_ai.output.messages = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

pub(super) fn request(model: &Model, number: u64) -> Span {
    info_span!(
        target: "outboard",
        "chat",
        otel.name = format_args!("chat {}", model.name()),
        otel.kind = "client",
        gen_ai.operation.name = "chat",
        gen_ai.provider.name = model.provider(),
        gen_ai.request.model = model.name(),
        gen_ai.response.finish_reasons = Empty,
        gen_ai.usage.input_tokens = Empty,
        gen_ai.usage.output_tokens = Empty,
        "error.type" = Empty,
        outboard.cost.usd = Empty,
        outboard.request = number.cast_signed(),
        otel.status_code = Empty,
    )
}

pub(super) fn call(call: &CallStarted) -> Span {
    info_span!(
        target: "outboard",
        "execute_tool",
        otel.name = format_args!("execute_tool {}", call.tool),
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = call.tool,
        gen_ai.tool.call.id = call.call_id,
        "gen_ai.tool.type" = if call.executed_by == Executor::Provider { "extension" } else { "function" },
        gen_ai.tool.call.arguments = HAS_CONTENT.then(|| clip(call.input.get(), MAX_CONTENT_BYTES).into_owned()),
        gen_ai.tool.call.result = Empty,
        "error.type" = Empty,
        otel.status_code = Empty,
    )
}

pub(super) fn record_spending(span: &Span, usage: &Usage, cost: &Cost) {
    span.record("gen_ai.usage.input_tokens", usage.input_tokens.map(u64::cast_signed));
    span.record("gen_ai.usage.output_tokens", usage.output_tokens.map(u64::cast_signed));
    span.record("outboard.cost.usd", cost.usd.map(tracing::field::display));
}

pub(super) fn record_turn(span: &Span, turn: &TurnLog, status: Status) {
    record_spending(span, &turn.usage, &turn.cost);
    span.record("outboard.turn.status", status.as_str());
    if status == Status::Failed {
        record_failure(span, status.as_str());
    }
    if *HAS_CONTENT {
        let message = |role, text: &str| json!({"role": role, "parts": [{"type": "text", "content": clip(text, MAX_CONTENT_BYTES)}]});
        let input = turn.text.iter().map(|text| message("user", &text.to_text()));
        let output = turn.steps.iter().map(|step| message("assistant", &step.message.text));
        span.record("gen_ai.input.messages", serde_json::Value::from_iter(input).to_string());
        span.record("gen_ai.output.messages", serde_json::Value::from_iter(output).to_string());
    }
}

pub(super) fn record_result(span: &Span, output: impl FnOnce() -> String) {
    span.record("gen_ai.tool.call.result", HAS_CONTENT.then(|| clip(&output(), MAX_CONTENT_BYTES).into_owned()));
}

pub(super) fn record_error(span: &Span, error: Option<CallError>) {
    error.into_iter().for_each(|error| record_failure(span, &format!("{error:?}")));
}

/// `status` is the HTTP status, if the provider answered with one.
pub(super) fn record_failed_request(span: &Span, status: Option<u16>) {
    record_failure(span, &status.map_or_else(|| "broken".into(), |status| status.to_string()));
}

fn record_failure(span: &Span, kind: &str) {
    span.record("error.type", kind).record("otel.status_code", "ERROR");
}
