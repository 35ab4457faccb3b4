//! Tracing spans, with the attribute names of OpenTelemetry's conventions for generative AI.
//!
//! None holds a prompt, an answer, a call's input or output, or a secret.

use tracing::{Span, field::Empty, info_span};

use crate::{
    cost::Cost,
    event::{CallError, CallStarted, Executor},
    message::Usage,
    model::Model,
};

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
        outboard.request = number,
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
        "error.type" = Empty,
    )
}

pub(super) fn record_spending(span: &Span, usage: &Usage, cost: &Cost) {
    span.record("gen_ai.usage.input_tokens", usage.input_tokens);
    span.record("gen_ai.usage.output_tokens", usage.output_tokens);
    span.record("outboard.cost.usd", cost.usd.map(tracing::field::display));
}

pub(super) fn record_error(span: &Span, error: Option<CallError>) {
    span.record("error.type", error.map(tracing::field::debug));
}
