use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::json::{Json, push};
use crate::seal::Seal;
use crate::step::{Source, Step, Stop, Turn};
use crate::usage::Usage;

const SUGGESTIONS: &str = "<div class=\"container\">Search suggestions</div>";

pub(super) fn render(steps: &[Step], turn: &mut Turn) -> Value {
    let mut candidate = Candidate { turn, parts: Vec::new(), fields: json!({"index": 0}), answer_bytes: 0 };
    steps.iter().for_each(|step| candidate.add(step));
    candidate.finish()
}

struct Candidate<'a, 'b> {
    turn: &'a mut Turn<'b>,
    parts: Vec<Value>,
    /// Everything on the candidate but its content.
    fields: Value,
    answer_bytes: usize,
}

impl Candidate<'_, '_> {
    fn add(&mut self, step: &Step) {
        match step {
            Step::Text { text, source } => {
                self.text(text, false);
                if let Some(source) = source {
                    self.support(text, source);
                }
                self.answer_bytes += text.len();
            }
            Step::Thinking(text) => self.text(text, true),
            Step::Search { query, results } => {
                self.hosted(
                    "GOOGLE_SEARCH_WEB",
                    json!({"queries": [query]}),
                    json!({"search_suggestions": SUGGESTIONS}),
                );
                let grounding = &mut self.fields["groundingMetadata"];
                push(&mut grounding["webSearchQueries"], query.as_str().into());
                grounding["searchEntryPoint"] = json!({"renderedContent": SUGGESTIONS});
                for result in results {
                    self.chunk_index(result);
                }
            }
            Step::Fetch { url, .. } => {
                let status = json!({"retrievedUrl": url, "urlRetrievalStatus": "URL_RETRIEVAL_STATUS_SUCCESS"});
                self.hosted("URL_CONTEXT", json!({"urls": [url]}), json!({"url_metadata": [status]}));
                push(&mut self.fields["urlContextMetadata"]["urlMetadata"], status);
            }
            Step::Code { code, stdout, files } => {
                let id = self.turn.id("code");
                self.identified("executableCode", json!({"language": "PYTHON", "code": code}), &id);
                self.identified("codeExecutionResult", json!({"outcome": "OUTCOME_OK", "output": stdout}), &id);
                for file in files {
                    let data = BASE64_STANDARD.encode(&file.bytes);
                    self.parts.push(json!({"inlineData": {"mimeType": file.media_type, "data": data}}));
                }
            }
            Step::Call { name, input, .. } => {
                let id = self.turn.id("call");
                self.identified("functionCall", json!({"name": name, "args": input}), &id);
            }
            Step::Block(part) => self.parts.push(self.turn.verbatim(part)),
            Step::SearchAsAllowed(_) | Step::OpenSearch(_) | Step::McpApproval { .. } => {}
        }
    }

    /// Neighbouring texts are one part, since a stream could not tell them apart.
    fn text(&mut self, text: &str, thought: bool) {
        let continues =
            |part: &mut Value| part.has("text") && part.has("thought") == thought && !part.has("thoughtSignature");
        let empty = || if thought { json!({"thought": true}) } else { json!({}) };
        let mut part = self.parts.pop_if(continues).unwrap_or_else(empty);
        part["text"] = format!("{}{text}", part.str("text")).into();
        self.parts.push(part);
    }

    /// Adds a part with an id, on the models that give one.
    fn identified(&mut self, kind: &str, mut payload: Value, id: &str) {
        if !super::is_legacy(self.turn.request.model()) {
            payload["id"] = id.into();
        }
        self.parts.push(json!({kind: payload}));
    }

    fn hosted(&mut self, tool: &str, args: Value, response: Value) {
        if self.turn.request.summary().hosted.shows_calls {
            let id = self.turn.id("tool");
            self.parts.push(json!({"toolCall": {"id": id, "toolType": tool, "args": args}}));
            self.parts.push(json!({"toolResponse": {"id": id, "toolType": tool, "response": response}}));
        }
    }

    fn chunk_index(&mut self, Source { url, title }: &Source) -> usize {
        let grounding = &mut self.fields["groundingMetadata"];
        let chunks = grounding.list("groundingChunks");
        let (known, next) = (chunks.iter().position(|chunk| chunk["web"].str("uri") == url), chunks.len());
        known.unwrap_or_else(|| {
            push(&mut grounding["groundingChunks"], json!({"web": {"uri": url, "title": title}}));
            next
        })
    }

    /// Offsets count UTF-8 bytes of the answer without its thoughts, and a zero is left out.
    fn support(&mut self, text: &str, source: &Source) {
        let mut segment = json!({"endIndex": self.answer_bytes + text.len(), "text": text});
        if self.answer_bytes > 0 {
            segment["startIndex"] = self.answer_bytes.into();
        }
        let support = json!({"segment": segment, "groundingChunkIndices": [self.chunk_index(source)]});
        push(&mut self.fields["groundingMetadata"]["groundingSupports"], support);
    }

    /// Signs hosted parts and the first function call; failing that, the last part of an answer that took thought.
    fn sign(&mut self) {
        let first_call = self.parts.iter().position(|part| part.has("functionCall"));
        let thought = self.parts.iter().any(|part| part.has("thought"));
        let carrier = first_call.or(self.parts.len().checked_sub(1).filter(|_| thought));
        for (index, part) in self.parts.iter_mut().enumerate() {
            let signed = carrier == Some(index) || part.has("toolCall") || part.has("toolResponse");
            if signed && part.is_object() && !part.has("thoughtSignature") {
                part["thoughtSignature"] = Seal::issue(self.turn.request, super::signed_content(part)).into();
            }
        }
    }

    fn finish(mut self) -> Value {
        self.sign();
        self.fields["content"] = json!({"role": "model"});
        if !self.parts.is_empty() {
            self.fields["content"]["parts"] = self.parts.into();
        }
        self.fields["finishReason"] = match self.turn.stop {
            Some(Stop::MaxTokens) => "MAX_TOKENS".into(),
            Some(Stop::Refusal) => "SAFETY".into(),
            Some(Stop::Pause) | None => "STOP".into(),
        };
        let mut response = json!({"modelVersion": self.turn.request.model(), "responseId": self.turn.id("response")});
        response["candidates"] = vec![self.fields].into();
        if let Some(used) = self.turn.usage {
            response["usageMetadata"] = usage(used);
        }
        response
    }
}

/// `promptTokenCount` includes the cache, and zeros are left out.
fn usage(used: Usage) -> Value {
    let counts = [
        ("promptTokenCount", used.total_input()),
        ("cachedContentTokenCount", used.cache_read),
        ("candidatesTokenCount", used.output),
        ("totalTokenCount", used.total()),
    ];
    counts.into_iter().filter(|(_, count)| *count > 0).collect()
}
