use serde_json::{Value, json};

use crate::file::{Download, File};
use crate::json::{Json, push};
use crate::seal::Seal;
use crate::step::{Source, Step, Stop, Turn};
use crate::usage::Usage;
use crate::wire::CREATED;

pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let mut output = Output { turn, items: Vec::new(), container: None, program: None, uncited: Vec::new() };
    output.run_approved_calls();
    output.finish_program(steps.iter().any(|step| matches!(step, Step::Call { from_code: true, .. })));
    steps.iter().for_each(|step| output.add(step));
    output.finish()
}

struct Output<'a, 'b> {
    turn: &'a mut Turn<'b>,
    items: Vec<Value>,
    container: Option<String>,
    /// The call id of the program that is waiting for the client's functions.
    program: Option<String>,
    /// Annotations for produced files that no text has mentioned yet.
    uncited: Vec<Value>,
}

impl Output<'_, '_> {
    fn run_approved_calls(&mut self) {
        let input = self.turn.request.body().list("input");
        let since_last_response = input.iter().rev().take_while(|item| super::is_answer(item) || item.role() == "user");
        let approved: Vec<&Value> = since_last_response.filter(|item| item["approve"] == true).collect();
        for request in input.iter().filter(|item| item.kind() == "mcp_approval_request") {
            if approved.iter().any(|approval| approval["approval_request_id"] == request["id"]) {
                self.items.push(json!({
                    "type": "mcp_call", "id": self.turn.id("mcp_"), "status": "completed",
                    "approval_request_id": request["id"], "server_label": request["server_label"],
                    "name": request["name"], "arguments": request["arguments"], "output": "done", "error": null,
                }));
            }
        }
    }

    fn finish_program(&mut self, goes_on: bool) {
        let input = self.turn.request.body().list("input");
        let latest = input.iter().rfind(|item| matches!(item.kind(), "program" | "program_output"));
        let Some(program) = latest.filter(|item| item.kind() == "program") else { return };
        if goes_on {
            self.program = Some(program.str("call_id").into());
        } else {
            let (id, call_id) = (self.turn.id("cmo_"), &program["call_id"]);
            let output = json!({"type": "program_output", "id": id, "call_id": call_id, "result": "done", "status": "completed"});
            self.items.push(output);
        }
    }

    fn add(&mut self, step: &Step) {
        let item = match step {
            Step::Text { text, source } => return self.text(text, source.as_ref()),
            Step::Thinking(text) => {
                let id = self.turn.id("rs_");
                let (summary, sealed) =
                    (json!([{"type": "summary_text", "text": text}]), Seal::issue(self.turn.request, &id));
                json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": sealed})
            }
            Step::Search { query, results } => self.search(query, results),
            Step::Fetch { url, .. } => self.web_call(json!({"type": "open_page", "url": url})),
            Step::Code { code, stdout, files } => self.code(code, stdout, files),
            Step::Call { name, input, from_code } => self.call(name, input, *from_code),
            Step::McpApproval { server, tool, arguments } => json!({
                "type": "mcp_approval_request", "id": self.turn.id("mcpr_"),
                "server_label": server, "name": tool, "arguments": arguments.to_string(),
            }),
            Step::Block(item) => self.turn.verbatim(item),
            Step::OpenSearch(_) | Step::SearchAsAllowed(_) => return,
        };
        self.items.push(item);
    }

    /// Adds to the current message. Offsets count characters.
    fn text(&mut self, text: &str, source: Option<&Source>) {
        let open = self.items.pop_if(|item| item["content"][0].kind() == "output_text");
        let mut message = open.unwrap_or_else(|| {
            let part = json!({"type": "output_text", "text": "", "annotations": [], "logprobs": []});
            json!({"type": "message", "id": self.turn.id("msg_"), "status": "completed", "role": "assistant", "content": [part]})
        });
        let part = &mut message["content"][0];
        let start = part.str("text").chars().count();
        let end = start + text.chars().count();
        part["text"] = format!("{}{text}", part.str("text")).into();
        if let Some(Source { url, title }) = source {
            let citation =
                json!({"type": "url_citation", "url": url, "title": title, "start_index": start, "end_index": end});
            push(&mut part["annotations"], citation);
        }
        for mut file in self.uncited.drain(..) {
            let link = sandbox_link(&file);
            let at = text.find(&link).map(|at| start + text[..at].chars().count());
            file["start_index"] = at.unwrap_or(end).into();
            file["end_index"] = at.map_or(end, |at| at + link.chars().count()).into();
            push(&mut part["annotations"], file);
        }
        self.items.push(message);
    }

    /// Whether optional output is wanted. xAI sends it unasked, and so does `Reply::render`.
    fn includes(&self, field: &str) -> bool {
        let request = self.turn.request;
        request.summary().hosted.shows_calls
            || request.model().contains("grok")
            || request.body().list("include").iter().any(|included| included == field)
    }

    fn search(&mut self, query: &str, results: &[Source]) -> Value {
        let mut call = self.web_call(json!({"type": "search", "query": query, "queries": [query]}));
        if self.includes("web_search_call.action.sources") {
            call["action"]["sources"] =
                results.iter().map(|result| json!({"type": "url", "url": result.url})).collect();
        }
        if self.includes("web_search_call.results") {
            let result = |Source { url, title }: &Source| json!({"type": "text_result", "url": url, "title": title, "snippet": title});
            call["results"] = results.iter().map(result).collect();
        }
        call
    }

    fn web_call(&mut self, action: Value) -> Value {
        json!({"type": "web_search_call", "id": self.turn.id("ws_"), "status": "completed", "action": action})
    }

    fn code(&mut self, code: &str, stdout: &str, files: &[File]) -> Value {
        let container = self.use_container();
        for file in files {
            let id = self.turn.id("cfile_");
            self.uncited.push(json!({
                "type": "container_file_citation", "container_id": container, "file_id": id, "filename": file.name,
            }));
            self.turn.ledger.downloads.insert(id, Download { file: file.clone(), container: Some(container.clone()) });
        }
        let outputs = self.includes("code_interpreter_call.outputs").then(|| json!([{"type": "logs", "logs": stdout}]));
        json!({
            "type": "code_interpreter_call", "id": self.turn.id("ci_"), "status": "completed",
            "code": code, "container_id": container, "outputs": outputs,
        })
    }

    /// The tool's own container, else the one that the replayed history last used, else a new one.
    fn use_container(&mut self) -> String {
        let Turn { request, ledger, .. } = &mut *self.turn;
        let container = self.container.get_or_insert_with(|| {
            let named = request.body().list("tools").iter().find_map(|tool| tool["container"].as_str());
            let replayed = || request.body().list("input").iter().rev().find_map(|item| item["container_id"].as_str());
            named.or_else(replayed).map_or_else(|| ledger.create_container("cntr_", request), Into::into)
        });
        container.clone()
    }

    fn call(&mut self, name: &str, input: &Value, from_code: bool) -> Value {
        if from_code && self.program.is_none() {
            let (id, call_id, code) = (self.turn.id("cm_"), self.turn.id("call_"), format!("await tools.{name}();"));
            let fingerprint = Seal::issue(self.turn.request, &code);
            self.items.push(
                json!({"type": "program", "id": id, "call_id": call_id, "code": code, "fingerprint": fingerprint}),
            );
            self.program = Some(call_id);
        }
        let mut call = json!({
            "type": "function_call", "id": self.turn.id("fc_"), "call_id": self.turn.id("call_"),
            "status": "completed", "name": name, "arguments": input.to_string(),
        });
        if from_code {
            call["caller"] = json!({"type": "program", "caller_id": self.program});
        }
        call
    }

    fn finish(mut self) -> Value {
        if !self.uncited.is_empty() {
            let link = |file: &Value| format!("[{}]({})", file.str("filename"), sandbox_link(file));
            self.text(&self.uncited.iter().map(link).collect::<Vec<_>>().join(" "), None);
        }
        for pair in self.items.windows(2).filter(|pair| pair[0].kind() == "reasoning" && pair[1].has("id")) {
            let (reasoning, follower) = (pair[0].str("id"), pair[1].str("id"));
            self.turn.ledger.followers.insert(reasoning.into(), follower.into());
            if pair[1].kind() != "reasoning" {
                self.turn.ledger.reasons.insert(follower.into(), reasoning.into());
            }
        }
        let incomplete = match self.turn.stop {
            Some(Stop::MaxTokens) => Some(json!({"reason": "max_output_tokens"})),
            Some(Stop::Refusal) => Some(json!({"reason": "content_filter"})),
            Some(Stop::Pause) | None => None,
        };
        let mut response = json!({
            "id": self.turn.id("resp_"), "object": "response", "created_at": CREATED, "model": self.turn.request.model(),
            "status": if incomplete.is_some() { "incomplete" } else { "completed" },
            "incomplete_details": incomplete, "error": null, "usage": self.turn.usage.map(usage),
        });
        if self.turn.request.body()["store"] != false {
            self.turn.ledger.stored.extend(self.items.iter().chain([&response]).map(|item| item.str("id").into()));
        }
        response["output"] = self.items.into();
        match self.turn.usage {
            Some(used) if self.turn.request.model().contains("grok") => {
                response["usage"]["server_side_tool_usage_details"] = json!({"web_search_calls": used.searches});
            }
            Some(used) => response["tool_usage"] = json!({"web_search": {"num_requests": used.searches}}),
            None => {}
        }
        response
    }
}

fn sandbox_link(file: &Value) -> String {
    format!("sandbox:/mnt/data/{}", file.str("filename"))
}

/// `input_tokens` includes the cache.
pub(in crate::wire) fn usage(used: Usage) -> Value {
    json!({
        "input_tokens": used.total_input(),
        "input_tokens_details": {"cached_tokens": used.cache_read, "cache_write_tokens": used.cache_write},
        "output_tokens": used.output, "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": used.total(),
    })
}
