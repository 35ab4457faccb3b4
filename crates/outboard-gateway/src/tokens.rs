//! Counts the tokens of a Messages request: Anthropic does for its own models, and for others we estimate.

use axum::http::{HeaderMap, Method};
use outboard::{
    Json, Part,
    proxy::{self, Refusal},
};

use crate::{
    ids::MARK,
    json::{Field, Node, object},
    messages::COUNT_TOKENS,
    problem::{Problem, Result},
    request::Request,
    shared::Shared,
};

const BYTES_PER_TOKEN: usize = 4;
const IMAGE_TOKENS: u64 = 1_600;

pub(crate) async fn count(shared: &Shared, headers: &HeaderMap, body: &Json) -> Result<String> {
    let request = (COUNT_TOKENS.read)(Field::root(body).object()?)?;
    let targets = shared.models.find(&*shared.host, &COUNT_TOKENS, &request).await?;
    let agent =
        targets[0].forwarding_agent(&request).filter(|agent| agent.model_facts().model.provider() == "anthropic");
    let Some(agent) = agent else { return Ok(object! {"input_tokens": estimate(&request)}.to_json().get().into()) };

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

fn estimate(request: &Request<'_>) -> u64 {
    let of_bytes = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    let parts = request.history.runs.iter().flat_map(|run| &run.message.parts).map(|part| match part {
        Part::Text(text) => of_bytes(text.text.len()),
        Part::File(file) => proxy::file_tokens(file),
        Part::ToolCall(call) => of_bytes(call.name.len() + call.input.get().len()),
        Part::ToolResult(result) => of_bytes(result.output.get().len()) + IMAGE_TOKENS * result.images.len() as u64,
        Part::HostedResult(result) => of_bytes(result.output.get().len()),
        _ => 0,
    });
    let functions =
        request.tools.functions.iter().map(|it| it.name.len() + it.description.len() + it.input.get().len());
    parts.chain(functions.chain(request.system.iter().map(String::len)).map(of_bytes)).sum()
}
