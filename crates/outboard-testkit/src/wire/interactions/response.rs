use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::signed_content;
use crate::json::{Json, fingerprint, push};
use crate::seal::Seal;
use crate::step::{Source, Step, Stop, Turn};
use crate::usage::Usage;
use crate::wire::CREATED_AT;

const SUGGESTIONS: &str = "<div class=\"container\">Search suggestions</div>";

pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let mut interaction = Interaction { turn, steps: Vec::new() };
    steps.iter().for_each(|step| interaction.add(step));
    interaction.finish()
}

struct Interaction<'a, 'b> {
    turn: &'a mut Turn<'b>,
    steps: Vec<Value>,
}

impl Interaction<'_, '_> {
    fn add(&mut self, step: &Step) {
        match step {
            Step::Text { text, source } => self.text(text, source.as_ref()),
            Step::Thinking(text) => {
                self.signed(json!({"type": "thought", "summary": [{"type": "text", "text": text}]}))
            }
            // A search's result names no pages.
            Step::Search { query, .. } => {
                self.hosted("google_search", json!({"queries": [query]}), json!([{"search_suggestions": SUGGESTIONS}]));
            }
            Step::Fetch { url, .. } => {
                self.hosted("url_context", json!({"urls": [url]}), json!([{"url": url, "status": "success"}]));
            }
            Step::Code { code, stdout, files } => {
                self.hosted("code_execution", json!({"language": "python", "code": code}), json!(stdout));
                for file in files {
                    let kind = if file.media_type.starts_with("image/") { "image" } else { "document" };
                    let data = BASE64_STANDARD.encode(&file.bytes);
                    push(self.content(), json!({"type": kind, "mime_type": file.media_type, "data": data}));
                }
            }
            Step::Call { name, input, .. } => {
                // The signature that a call needs is on a thought before it, which often has no summary.
                if self.steps.iter().all(|step| step.kind() != "thought") {
                    self.signed(json!({"type": "thought"}));
                }
                let id = self.turn.id("fc_");
                self.steps.push(json!({"type": "function_call", "id": id, "name": name, "arguments": input}));
            }
            Step::Block(step) => self.steps.push(self.turn.verbatim(step)),
            Step::SearchAsAllowed(_) | Step::OpenSearch(_) | Step::McpApproval { .. } => {}
        }
    }

    /// The content of the current output, which is started if need be.
    fn content(&mut self) -> &mut Value {
        if self.steps.last().is_none_or(|step| step.kind() != "model_output") {
            self.steps.push(json!({"type": "model_output", "content": []}));
        }
        &mut self.steps.last_mut().expect("there is an output")["content"]
    }

    /// Neighbouring texts are one block. Offsets count its UTF-8 bytes.
    fn text(&mut self, text: &str, source: Option<&Source>) {
        let content = self.content();
        let open = content.as_array_mut().and_then(|blocks| blocks.pop_if(|block| block.kind() == "text"));
        let mut block = open.unwrap_or_else(|| json!({"type": "text", "text": ""}));
        let start = block.str("text").len();
        block["text"] = format!("{}{text}", block.str("text")).into();
        if let Some(Source { url, title }) = source {
            let end = start + text.len();
            let citation =
                json!({"type": "url_citation", "url": url, "title": title, "start_index": start, "end_index": end});
            push(&mut block["annotations"], citation);
        }
        push(content, block);
    }

    fn hosted(&mut self, tool: &str, arguments: Value, result: Value) {
        let id = self.turn.id("tool");
        self.signed(json!({"type": format!("{tool}_call"), "id": id, "arguments": arguments}));
        self.signed(json!({"type": format!("{tool}_result"), "call_id": id, "is_error": false, "result": result}));
    }

    fn signed(&mut self, mut step: Value) {
        step["signature"] = Seal::issue(self.turn.request, signed_content(&step)).into();
        self.steps.push(step);
    }

    fn finish(self) -> Value {
        let request = self.turn.request;
        let mut interaction =
            json!({"object": "interaction", "created": CREATED_AT, "updated": CREATED_AT, "service_tier": "standard"});
        interaction[if request.body().has("agent") { "agent" } else { "model" }] = request.model().into();
        // One that is not stored has no id.
        if request.body()["store"] != false {
            interaction["id"] = self.turn.id("v1_").into();
        }
        let status = match self.turn.stop {
            Some(Stop::MaxTokens) => "incomplete",
            Some(Stop::Refusal) => {
                interaction["errors"] = json!([{"code": "safety", "message": "The response was blocked."}]);
                "failed"
            }
            _ if self.steps.iter().any(|step| step.kind() == "function_call") => "requires_action",
            Some(Stop::Pause) => {
                interaction["continuation_token"] =
                    Seal::issue(request, fingerprint(&request.body()["input"], "")).into();
                "requires_continuation"
            }
            None => "completed",
        };
        interaction["status"] = status.into();
        interaction["steps"] = self.steps.into();
        if let Some(used) = self.turn.usage {
            interaction["usage"] = usage(used);
        }
        interaction
    }
}

/// `total_input_tokens` includes the cache.
pub(in crate::wire) fn usage(used: Usage) -> Value {
    let mut usage = json!({
        "total_input_tokens": used.total_input(), "total_cached_tokens": used.cache_read, "total_tool_use_tokens": 0,
        "total_output_tokens": used.output, "total_thought_tokens": 0, "total_tokens": used.total(),
        "input_tokens_by_modality": [{"modality": "text", "tokens": used.total_input()}],
    });
    if used.searches > 0 {
        usage["grounding_tool_count"] = json!([{"type": "google_search", "count": used.searches}]);
    }
    usage
}
