//! The parts of the OpenAPI description that no single handler states.

#![expect(dead_code, reason = "these types only describe the library's JSON")]

use std::collections::BTreeMap;

use serde_json::Value;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, RefOr, Response};
use utoipa::{OpenApi, ToSchema};

use crate::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "Outboard", description = "Registers agents, runs their sessions and streams what happens."),
    components(schemas(Problem))
)]
struct Outline;

pub(super) fn outline() -> openapi::OpenApi {
    Outline::openapi()
}

/// Adds the token and the refusals that routes share.
pub(super) fn finish(mut api: openapi::OpenApi) -> openapi::OpenApi {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    for (path, item) in &mut api.paths.paths {
        for operation in
            [&mut item.get, &mut item.put, &mut item.post, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            let responses = &mut operation.responses.responses;
            let mut add = |status: &str, text: &str| responses.insert(status.into(), Response::new(text).into());
            if path.starts_with("/v1/") || path == "/metrics" {
                operation.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
                add("401", "The token is missing or wrong.");
            }
            if path.starts_with("/v1/") {
                add("400", "The request is malformed.");
                add("503", "The store failed, or this replica is stopping.");
            }
            if operation.request_body.is_some() {
                add("408", "The body came too slowly.");
                add("413", "The body is too large.");
            }
            for (_, response) in responses.range_mut("400".to_owned()..) {
                if let RefOr::T(response) = response {
                    let content = Content::new(Some(Ref::from_schema_name("Problem")));
                    response.content.insert(problem::MEDIA_TYPE.into(), content.into());
                }
            }
        }
    }
    api
}

/// Something that happened in a session. Its other fields depend on its `type`, and new types may appear.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub(super) struct Event {
    #[schema(examples("user.message", "tool.call.started", "agent.message", "turn.completed"))]
    r#type: String,
    session: String,
    turn: u64,
    #[schema(format = DateTime)]
    at: String,
    /// Counts stored events from 1, with no gaps. Deltas have none.
    seq: Option<u64>,
    /// The number of the model request that it came from.
    request: Option<u64>,
    /// On a message or a delta.
    text: Option<String>,
    /// On an `agent.message`: the turn was cancelled while this was being written, so it is only the text so far.
    stopped: Option<bool>,
    /// On a delta: the UTF-8 bytes of text before it.
    offset: Option<u64>,
    /// On the events of a tool call.
    call_id: Option<String>,
    usage: Option<Usage>,
    cost: Option<Cost>,
}

/// A count that is absent was not reported.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub(super) struct Usage {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    cache_read_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
    /// Hosted activity, by counter.
    server_tool_use: Option<BTreeMap<String, u64>>,
    /// What the provider bills, by tool name.
    server_tool_requests: Option<BTreeMap<String, u64>>,
}

#[derive(ToSchema)]
pub(super) struct Cost {
    /// A decimal number of dollars. Absent if nothing is known.
    usd: Option<String>,
    /// The same by kind of token, and under `serverTools` by tool name.
    parts: Option<BTreeMap<String, Value>>,
    #[schema(examples("reported", "estimated", "partial"))]
    status: String,
    /// What has no count or no price.
    missing: Option<Vec<String>>,
}

/// An agent file as JSON. Only `model` is required, and keys that reach the host, such as `command`, are refused.
///
/// Most keys take more than one form. `outboard schema` describes each in full.
#[derive(ToSchema)]
#[schema(examples(json!({"model": "anthropic/claude-opus-5", "tools": [{"preset": "web_search"}]})))]
pub(super) struct AgentFile {
    /// `PROVIDER/MODEL`, or a table.
    model: Value,
    slug: Option<Value>,
    /// The system prompt.
    system: Option<Value>,
    /// The models to try next, in order.
    fallback: Option<Value>,
    /// Provider tools, presets, functions with a `url`, and MCP servers.
    tools: Option<Value>,
    /// A JSON Schema for a typed answer.
    output: Option<Value>,
    /// `toolCalls`: which calls need approval.
    policies: Option<Value>,
    /// `maxSteps`, `maxCostUsd` and `maxServerToolRequests`, each for one turn.
    limits: Option<Value>,
}

#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(super) struct Binary(Vec<u8>);
