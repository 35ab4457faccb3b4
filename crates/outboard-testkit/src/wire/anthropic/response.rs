use serde_json::{Value, json};

use super::history;
use crate::file::{Download, File};
use crate::json::{Json, hash, with};
use crate::seal::{Binding, Seal};
use crate::step::{Source, Step, Stop, Turn};
use crate::usage::Usage;
use crate::wire::{CREATED_AT, search_results};

pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let mut message = Message { turn, content: Vec::new(), container: None, program: None };
    message.finish_open_calls(steps.iter().any(|step| matches!(step, Step::Call { from_code: true, .. })));
    steps.iter().for_each(|step| message.add(step));
    message.finish()
}

struct Message<'a, 'b> {
    turn: &'a mut Turn<'b>,
    content: Vec<Value>,
    container: Option<String>,
    /// The id of the code that is waiting for the client's functions.
    program: Option<String>,
}

impl Message<'_, '_> {
    /// Opens the response with the results of calls that earlier responses left open.
    fn finish_open_calls(&mut self, program_goes_on: bool) {
        for call in history::open_calls(self.turn.request.body()) {
            let (id, input) = (call.str("id"), &call["input"]);
            let content = match call.str("name") {
                _ if call.kind() == "mcp_tool_use" => json!([{"type": "text", "text": "done"}]),
                "web_search" => {
                    self.results(&[Source { url: "https://example.com/late".into(), title: input.str("query").into() }])
                }
                "web_fetch" => page(input.str("url"), "A late page."),
                "code_execution" if program_goes_on => {
                    self.program = Some(id.into());
                    continue;
                }
                name @ ("code_execution" | "bash_code_execution") => self.output(name, "done\n", &[]),
                _ => json!({"type": format!("{}_error", history::result_type(call)), "error_code": "unavailable"}),
            };
            self.content.push(json!({"type": history::result_type(call), "tool_use_id": id, "content": content}));
        }
    }

    fn add(&mut self, step: &Step) {
        let block = match step {
            Step::Text { text, source: None } => json!({"type": "text", "text": text}),
            Step::Text { text, source: Some(source) } => self.cited(text, source),
            Step::Thinking(text) => json!({"type": "thinking", "thinking": text, "signature": self.signature(text)}),
            Step::Search { query, results } => {
                let id = self.hosted_call("web_search", json!({"query": query}));
                json!({"type": "web_search_tool_result", "tool_use_id": id, "content": self.results(results)})
            }
            Step::OpenSearch(query) => {
                self.hosted_call("web_search", json!({"query": query}));
                return;
            }
            Step::Fetch { url, text } => {
                let id = self.hosted_call("web_fetch", json!({"url": url}));
                json!({"type": "web_fetch_tool_result", "tool_use_id": id, "content": page(url, text)})
            }
            Step::Code { code, stdout, files } => {
                let id = self.hosted_call("bash_code_execution", json!({"command": code}));
                let content = self.output("bash_code_execution", stdout, files);
                json!({"type": "bash_code_execution_tool_result", "tool_use_id": id, "content": content})
            }
            Step::Call { name, input, from_code } => {
                let caller = if *from_code { self.program_caller(name) } else { json!({"type": "direct"}) };
                json!({"type": "tool_use", "id": self.turn.id("toolu_"), "name": name, "input": input, "caller": caller})
            }
            Step::Block(block) => self.turn.verbatim(block),
            Step::McpApproval { .. } | Step::SearchAsAllowed(_) => return,
        };
        self.content.push(block);
    }

    fn hosted_call(&mut self, name: &str, input: Value) -> String {
        let id = self.turn.id("srvtoolu_");
        self.content.push(json!({"type": "server_tool_use", "id": id, "name": name, "input": input}));
        id
    }

    fn program_caller(&mut self, function: &str) -> Value {
        self.use_container();
        if self.program.is_none() {
            self.program = Some(self.hosted_call("code_execution", json!({"code": format!("await {function}()")})));
        }
        json!({"type": "code_execution_20260120", "tool_id": self.program})
    }

    fn use_container(&mut self) {
        let Turn { request, ledger, .. } = &mut *self.turn;
        self.container.get_or_insert_with(|| match super::container_id(request.body()) {
            Some(id) => id.into(),
            None => ledger.create_container("container_", request),
        });
    }

    fn results(&self, results: &[Source]) -> Value {
        let result = |Source { url, title }: &Source| {
            json!({
                "type": "web_search_result", "url": url, "title": title, "page_age": null,
                "encrypted_content": Seal::issue(self.turn.request, url),
            })
        };
        results.iter().map(result).collect()
    }

    fn cited(&self, text: &str, source: &Source) -> Value {
        let citation = match search_results::ANTHROPIC.find(self.turn.request.body(), &source.url) {
            None => self.citation(text, source),
            Some((index, result)) if search_results::is_citable(result) => json!({
                "type": "search_result_location", "source": result["source"], "title": result["title"],
                "cited_text": result["content"][0]["text"],
                "search_result_index": index, "start_block_index": 0, "end_block_index": 1,
            }),
            Some(_) => return json!({"type": "text", "text": text}),
        };
        json!({"type": "text", "text": text, "citations": [citation]})
    }

    /// A citation depends on its search result, if the conversation has one.
    fn citation(&self, text: &str, Source { url, title }: &Source) -> Value {
        let blocks = history::blocks(self.turn.request.body()).chain(&self.content);
        let found = blocks.flat_map(|block| block.list("content")).any(|result| result.str("url") == url);
        let binding = Binding { prefix: if found { hash(url) } else { 0 }, previous: 0 };
        json!({
            "type": "web_search_result_location", "url": url, "title": title, "cited_text": text,
            "encrypted_index": Seal::issue_bound(self.turn.request, url, binding),
        })
    }

    fn signature(&self, thinking: &str) -> String {
        let body = self.turn.request.body();
        let mut binding = history::opening_binding(body);
        history::placed(body).iter().for_each(|at| history::bind(&mut binding, at.role, at.block));
        self.content.iter().for_each(|block| history::bind(&mut binding, "assistant", block));
        Seal::issue_bound(self.turn.request, thinking, binding)
    }

    fn output(&mut self, tool: &str, stdout: &str, files: &[File]) -> Value {
        self.use_container();
        let export = |file: &File| {
            let id = self.turn.id("file_");
            self.turn.ledger.downloads.insert(id.clone(), Download { file: file.clone(), container: None });
            json!({"type": format!("{tool}_output"), "file_id": id})
        };
        let files: Value = files.iter().map(export).collect();
        json!({"type": format!("{tool}_result"), "stdout": stdout, "stderr": "", "return_code": 0, "content": files})
    }

    fn stop_reason(&self) -> &'static str {
        let answered = |call: &Value| self.content.iter().any(|block| block["tool_use_id"] == call["id"]);
        match self.turn.stop {
            Some(Stop::MaxTokens) => "max_tokens",
            Some(Stop::Refusal) => "refusal",
            _ if self.content.iter().any(|block| block.kind() == "tool_use") => "tool_use",
            Some(Stop::Pause) => "pause_turn",
            None if self.content.iter().any(|block| history::is_hosted_call(block) && !answered(block)) => "pause_turn",
            None => "end_turn",
        }
    }

    fn finish(self) -> Value {
        let stop_reason = self.stop_reason();
        if stop_reason == "pause_turn" {
            self.turn.ledger.paused.extend(self.content.iter().map(history::block_fingerprint));
        }
        if self.content.iter().any(history::is_thinking) {
            let kept = self.content.iter().filter(|block| !history::is_blank(block));
            let order: Vec<u64> = kept.map(history::block_fingerprint).collect();
            for block in self.content.iter().filter(|block| history::is_thinking(block)) {
                self.turn.ledger.orders.insert(history::block_fingerprint(block), order.clone());
            }
        }
        let mut message = json!({
            "id": self.turn.id("msg_"), "type": "message", "role": "assistant", "model": self.turn.request.model(),
            "stop_reason": stop_reason, "stop_sequence": null,
        });
        message["content"] = self.content.into();
        if stop_reason == "refusal" {
            message["stop_details"] = json!({"type": "refusal", "category": null, "explanation": null});
        }
        if let Some(id) = self.container {
            message["container"] = json!({"id": id, "expires_at": "2099-01-01T00:00:00Z"});
        }
        if let Some(used) = self.turn.usage {
            message["usage"] = usage(used);
        }
        message
    }
}

fn page(url: &str, text: &str) -> Value {
    let source = json!({"type": "text", "media_type": "text/plain", "data": text});
    let document = json!({"type": "document", "source": source, "title": null});
    json!({"type": "web_fetch_result", "url": url, "retrieved_at": CREATED_AT, "content": document})
}

/// `input_tokens` excludes the cache.
pub(super) fn usage(used: Usage) -> Value {
    let tokens = json!({
        "input_tokens": used.input, "output_tokens": used.output,
        "cache_read_input_tokens": used.cache_read, "cache_creation_input_tokens": used.cache_write,
        "cache_creation": {"ephemeral_5m_input_tokens": used.cache_write, "ephemeral_1h_input_tokens": 0},
        "service_tier": "standard",
    });
    if used.searches + used.fetches == 0 {
        return tokens;
    }
    with(
        &tokens,
        json!({"server_tool_use": {"web_search_requests": used.searches, "web_fetch_requests": used.fetches}}),
    )
}
