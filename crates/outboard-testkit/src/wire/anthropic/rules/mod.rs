//! What the Messages API refuses. Pages are cited by their path under <https://platform.claude.com/docs/en/>, and
//! lists of fields come from the request types of the `anthropic` Python SDK 2.25.0.

mod blocks;
mod compaction;
mod pairs;
mod state;
mod tools;

use super::history;
use crate::json::Json;
use crate::ledger::Ledger;
use crate::rejection::{Verdict, refuse, require};
use crate::request::Request;
use crate::wire::{claude, search_results};

const FIELDS: &str = "anthropic_version billing_policy cache_control compaction container context_management \
    diagnostics fallback_credit_token fallbacks inference_geo max_tokens mcp_servers messages metadata model \
    output_config resumption server_timeout_minutes service_tier speed stop_sequences stream system temperature \
    thinking thread tool_choice tools top_k top_p";

pub(super) fn check(request: &Request, ledger: &Ledger) -> Verdict {
    let blocks = history::placed(request.body());
    envelope(request)?;
    settings(request)?;
    tools::check(request)?;
    blocks::check(request, &blocks, ledger)?;
    pairs::check(request, &blocks, ledger)?;
    compaction::check(request, &blocks, ledger)?;
    let has_output_format = request.body()["output_config"].has("format");
    let context = search_results::Context { has_hosted_search: request.declares_search(), has_output_format };
    search_results::ANTHROPIC.check(request.body(), &context)?;
    state::check(request, &blocks, ledger)
}

/// `api/messages/create`, `api/versioning` and `build-with-claude/claude-on-vertex-ai`
fn envelope(request: &Request) -> Verdict {
    let body = request.body();
    if request.is_vertex() {
        require!(body.has("anthropic_version"), "missing-field", "anthropic_version: Field required");
        require!(!body.has("model"), "unknown-field", "model: Extra inputs are not permitted");
    } else {
        require!(
            request.header("anthropic-version").is_some(),
            "missing-field",
            "anthropic-version: header is required"
        );
        require!(!request.model().is_empty(), "missing-field", "model: Field required");
    }
    require!(body["max_tokens"].is_u64(), "missing-field", "max_tokens: Field required");
    require!(!body.list("messages").is_empty(), "missing-field", "messages: at least one message is required");
    refuse!(
        key = body.unknown_key(FIELDS).filter(|_| !request.is_gateway()),
        "unknown-field",
        "{key}: Extra inputs are not permitted"
    );
    if request.header("anthropic-version").unwrap_or(body.str("anthropic_version")) == "2026-10-21" {
        let sampling = ["temperature", "top_p", "top_k"].into_iter().find(|key| body.has(key));
        refuse!(key = sampling, "unknown-field", "{key}: Extra inputs are not permitted");
    }
    Ok(())
}

/// `api/errors` and `build-with-claude/extended-thinking`
fn settings(request: &Request) -> Verdict {
    let (body, model) = (request.body(), request.model());
    let forced = body["tool_choice"]["name"].as_str();
    let unknown = forced.filter(|name| !body.list("tools").iter().any(|tool| tool.str("name") == *name));
    refuse!(name = unknown, "undeclared-tool", "Tool '{name}' not found in provided tools");
    let sent = claude::Settings {
        temperature: &body["temperature"],
        top_p: &body["top_p"],
        stop: body.list("stop_sequences"),
        reasoning: body,
        max_tokens: body["max_tokens"].as_u64().filter(|_| !has_beta(request, "interleaved-thinking")),
        is_forced: matches!(body["tool_choice"].kind(), "any" | "tool"),
    };
    if model.contains("claude") {
        claude::settings(model, &sent)?;
    }
    require!(
        body["thinking"].kind() != "enabled" || body["thinking"]["budget_tokens"].as_u64() >= Some(1024),
        "invalid-value",
        "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    );
    Ok(())
}

/// Whether any dated version of the beta is on.
fn has_beta(request: &Request, name: &str) -> bool {
    request.headers("anthropic-beta").flat_map(|betas| betas.split(',')).any(|beta| beta.trim().starts_with(name))
}
