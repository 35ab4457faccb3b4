//! Counts the tokens of a Messages request: Anthropic does for its own models, and for others we estimate.

use axum::http::{HeaderMap, Method};
use outboard::{
    Json, Part,
    proxy::{self, Refusal},
};

use crate::{
    host::Caller,
    ids::MARK,
    json::{Field, Node, object},
    messages::COUNT_TOKENS,
    problem::{Problem, Result},
    request::Request,
    shared::Shared,
};

const BYTES_PER_TOKEN: usize = 4;
const IMAGE_TOKENS: u64 = 1_600;

pub(crate) async fn count(shared: &Shared, caller: &dyn Caller, headers: &HeaderMap, body: &Json) -> Result<String> {
    let request = (COUNT_TOKENS.read)(Field::root(body).object()?)?;
    let targets = shared.models.find((&*shared.host, caller), &COUNT_TOKENS, &request).await?;
    let agent =
        targets[0].forwarding_agent(&request).filter(|agent| agent.model_facts().model.provider() == "anthropic");
    let Some(agent) = agent else {
        let tokens = estimate(&request, |text| text.len().div_ceil(BYTES_PER_TOKEN) as u64);
        return Ok(object! {"input_tokens": tokens}.to_json().get().into());
    };

    let entries = request.history.entries.iter().map(|entry| match entry.raw().contains(MARK) {
        true => (COUNT_TOKENS.forwarding.without_ours)(*entry),
        false => Ok((*entry).into()),
    });
    let mut forwarded = Node::from(body);
    forwarded.set("model", agent.model_facts().model.name());
    forwarded.set("messages", entries.collect::<Result<Node>>()?);
    let forwarded = forwarded.to_json();
    let counted = agent.ask_provider(Method::POST, "/v1/messages/count_tokens", headers, Some(&forwarded)).await;
    let counted = counted.map_err(|error| Problem::of_turn(&error, Refusal::of(&error), true))?;
    Ok(String::from_utf8_lossy(&counted).into())
}

/// The tokens of a request's prompt, where `of_text` gives those of one text.
pub(crate) fn estimate(request: &Request<'_>, of_text: fn(&str) -> u64) -> u64 {
    let parts = request.history.runs.iter().flat_map(|run| &run.message.parts).map(|part| match part {
        Part::Text(text) => of_text(&text.text),
        Part::File(file) => proxy::file_tokens(file),
        Part::ToolCall(call) => of_text(&call.name) + of_text(call.input.get()),
        Part::ToolResult(result) => of_text(result.output.get()) + IMAGE_TOKENS * result.images.len() as u64,
        Part::HostedResult(result) => of_text(result.output.get()),
        _ => 0,
    });
    let functions = request.tools.functions.iter().flat_map(|it| [&*it.name, &*it.description, it.input.get()]);
    parts.chain(functions.chain(request.system.iter().map(String::as_str)).map(of_text)).sum()
}
