use serde_json::{Value, json};

use crate::json::{Json, push, with};
use crate::step::{Source, Step, Stop, Turn};
use crate::usage::Usage;
use crate::wire::CREATED;

pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let request = turn.request;
    let mut message = json!({"role": "assistant", "content": null});
    steps.iter().for_each(|step| add(&mut message, step, turn));

    if super::is_mistral(request.model()) {
        move_reasoning_into_content(&mut message);
    }
    let finish_reason = match turn.stop {
        Some(Stop::MaxTokens) => "length",
        Some(Stop::Refusal) => "content_filter",
        _ if message.has("tool_calls") => "tool_calls",
        _ => "stop",
    };
    let mut completion = json!({
        "id": turn.id("chatcmpl-"), "object": "chat.completion", "created": CREATED, "model": request.model(),
    });
    if let Some(used) = turn.usage {
        completion["usage"] = usage(used);
        // A gateway's own search leaves no trace but a counter.
        let tool = request.body().list("tools").iter().find(|tool| used.searches > 0 && tool.kind().contains("search"));
        match tool.and_then(|tool| tool.kind().split_once(':')) {
            Some(("openrouter", _)) => {
                completion["usage"]["server_tool_use_details"] = json!({"web_search_requests": used.searches});
            }
            Some(("vercel", name)) => {
                message["provider_metadata"] = json!({"gateway": {"gatewayToolCalls": {name: used.searches}}});
            }
            _ => {}
        }
    }
    completion["choices"] = json!([{"index": 0, "message": message, "finish_reason": finish_reason}]);
    completion
}

fn add(message: &mut Value, step: &Step, turn: &mut Turn) {
    let model = turn.request.model();
    match step {
        Step::Text { text, source } => {
            let start = message.str("content").chars().count();
            message["content"] = format!("{}{text}", message.str("content")).into();
            if let Some(Source { url, title }) = source {
                let end = start + text.chars().count();
                let citation = json!({"url": url, "title": title, "start_index": start, "end_index": end});
                push(&mut message["annotations"], json!({"type": "url_citation", "url_citation": citation}));
            }
        }
        Step::Thinking(text) => {
            // Groq and the gateways, whose model names have a slash, use the shorter key.
            let key = if model.contains('/') { "reasoning" } else { "reasoning_content" };
            message[key] = format!("{}{text}", message.str(key)).into();
        }
        Step::Search { query, results } if turn.request.summary().hosted.shows_calls => {
            let result =
                |Source { url, title }: &Source| json!({"title": title, "url": url, "content": title, "score": 1.0});
            let output: Vec<&str> = results.iter().map(|result| result.title.as_str()).collect();
            let tool = json!({
                "type": "browser_search", "name": "browser.search", "output": output.join("\n"),
                "search_results": {"results": results.iter().map(result).collect::<Value>()},
            });
            executed(message, json!({"query": query}), tool);
        }
        Step::Fetch { url, text } => {
            executed(
                message,
                json!({"id": url}),
                json!({"type": "browser.open", "name": "browser.open", "output": text}),
            );
        }
        Step::Code { code, stdout, .. } => {
            let tool =
                json!({"type": "python", "name": "python", "output": stdout, "code_results": [{"text": stdout}]});
            executed(message, json!({"code": code}), tool);
        }
        Step::Call { name, input, .. } => {
            // Mistral's ids have exactly nine letters and digits.
            let id = turn.id(if super::is_mistral(model) { "mis" } else { "call_" });
            let function = json!({"name": name, "arguments": input.to_string()});
            push(&mut message["tool_calls"], json!({"id": id, "type": "function", "function": function}));
        }
        Step::Block(fields) => *message = with(message, turn.verbatim(fields)),
        Step::Search { .. } | Step::SearchAsAllowed(_) | Step::OpenSearch(_) | Step::McpApproval { .. } => {}
    }
}

/// Mistral's reasoning is a chunk of `content`.
fn move_reasoning_into_content(message: &mut Value) {
    let Some(thought) = message.as_object_mut().and_then(|fields| fields.remove("reasoning_content")) else { return };
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": thought}]});
    let text = message["content"].as_str().map(|text| json!({"type": "text", "text": text}));
    message["content"] = [thinking].into_iter().chain(text).collect();
}

/// Records a hosted call the way Groq does.
fn executed(message: &mut Value, arguments: Value, tool: Value) {
    let position = json!({"index": message.list("executed_tools").len(), "arguments": arguments.to_string()});
    push(&mut message["executed_tools"], with(&tool, position));
}

/// `prompt_tokens` includes the cache.
fn usage(used: Usage) -> Value {
    json!({
        "prompt_tokens": used.total_input(), "completion_tokens": used.output, "total_tokens": used.total(),
        "prompt_tokens_details": {"cached_tokens": used.cache_read, "cache_write_tokens": used.cache_write},
        "completion_tokens_details": {"reasoning_tokens": 0},
    })
}
