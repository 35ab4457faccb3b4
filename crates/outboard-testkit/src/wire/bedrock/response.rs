use serde_json::{Value, json};

use crate::json::Json;
use crate::seal::Seal;
use crate::step::{Step, Stop, Turn};
use crate::usage::Usage;
use crate::wire::{domain, search_results};

pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let mut content = Vec::new();
    for step in steps {
        content.extend(blocks(step, &content, turn));
    }
    let calls_client = content.iter().any(|block| block.has("toolUse") && block["toolUse"].kind() != "server_tool_use");
    let stop_reason = match turn.stop {
        Some(Stop::MaxTokens) => "max_tokens",
        Some(Stop::Refusal) => "content_filtered",
        _ if calls_client => "tool_use",
        _ => "end_turn",
    };
    let mut response = json!({
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": stop_reason, "metrics": {"latencyMs": 1},
    });
    if let Some(used) = turn.usage {
        response["usage"] = usage(used);
    }
    response
}

fn blocks(step: &Step, before: &[Value], turn: &mut Turn) -> Vec<Value> {
    match step {
        Step::Text { text, source: None } => vec![json!({"text": text})],
        Step::Text { text, source: Some(source) } => cited(text, &source.url, turn.request.body()),
        Step::Thinking(text) => {
            let body = turn.request.body();
            let mut binding = super::opening_binding(body);
            super::blocks(body).for_each(|(role, block)| super::bind(&mut binding, role, block));
            before.iter().for_each(|block| super::bind(&mut binding, "assistant", block));
            let signature = Seal::issue_bound(turn.request, (text, super::is_claude(turn.request.model())), binding);
            vec![json!({"reasoningContent": {"reasoningText": {"text": text, "signature": signature}}})]
        }
        Step::Search { query, .. } => {
            hosted(turn, "nova_grounding", json!({"query": query}), json!({"text": "[HIDDEN]"}))
        }
        Step::Code { code, stdout, .. } => {
            let result = json!({"json": {"stdOut": stdout, "stdErr": "", "exitCode": 0, "isError": false}});
            hosted(turn, "nova_code_interpreter", json!({"snippet": code}), result)
        }
        Step::Call { name, input, .. } => {
            vec![json!({"toolUse": {"toolUseId": turn.id("tooluse_"), "name": name, "input": input}})]
        }
        Step::Block(block) => vec![turn.verbatim(block)],
        Step::Fetch { .. } | Step::SearchAsAllowed(_) | Step::OpenSearch(_) | Step::McpApproval { .. } => Vec::new(),
    }
}

fn cited(text: &str, url: &str, request: &Value) -> Vec<Value> {
    match search_results::BEDROCK.find(request, url) {
        // Nova's web citations follow the text that they support, and have no text or title of their own.
        None => {
            let citation = json!({"location": {"web": {"url": url, "domain": domain(url)}}});
            vec![json!({"text": text}), json!({"citationsContent": {"citations": [citation]}})]
        }
        Some((index, result)) if search_results::is_citable(result) => {
            let citation = json!({
                "source": result["source"], "title": result["title"], "sourceContent": [result["content"][0]],
                "location": {"searchResultLocation": {"searchResultIndex": index, "start": 0, "end": 1}},
            });
            vec![json!({"citationsContent": {"content": [{"text": text}], "citations": [citation]}})]
        }
        Some(_) => vec![json!({"text": text})],
    }
}

fn hosted(turn: &mut Turn, name: &str, input: Value, result: Value) -> Vec<Value> {
    let (id, result_type) = (turn.id("tooluse_"), format!("{name}_result"));
    vec![
        json!({"toolUse": {"toolUseId": id, "name": name, "input": input, "type": "server_tool_use"}}),
        json!({"toolResult": {"toolUseId": id, "content": [result], "status": "success", "type": result_type}}),
    ]
}

/// `inputTokens` excludes the cache. `serverToolUsage` is empty even after a hosted call.
fn usage(used: Usage) -> Value {
    json!({
        "inputTokens": used.input, "outputTokens": used.output, "totalTokens": used.total(),
        "cacheReadInputTokens": used.cache_read, "cacheWriteInputTokens": used.cache_write, "serverToolUsage": {},
    })
}
