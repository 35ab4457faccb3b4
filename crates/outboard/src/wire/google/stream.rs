//! Joins a stream's chunks into the parts that a plain response would have held. A plain response is one chunk.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::{
    response::{Head, Reader},
    usage::{self, Tokens},
};
use crate::{
    json::{Json, Node},
    wire::{Decoder, Draft, Fault, Str},
};

#[derive(Default)]
pub(super) struct Stream {
    reader: Reader,
    open: Option<Partial>,
    has_candidate: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chunk<'a> {
    #[serde(borrow)]
    candidates: Option<Vec<Candidate<'a>>>,
    usage_metadata: Option<Tokens>,
    #[serde(borrow)]
    model_version: Option<Str<'a>>,
    #[serde(borrow)]
    response_id: Option<Str<'a>>,
    prompt_feedback: Option<Json>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    index: Option<u64>,
    #[serde(borrow)]
    content: Option<Content<'a>>,
    finish_reason: Option<String>,
    finish_message: Option<String>,
    continuation_token: Option<String>,
    #[serde(borrow)]
    grounding_metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    url_context_metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    citation_metadata: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    parts: Option<Vec<&'a RawValue>>,
}

/// An unsigned text part that the next chunk may add to.
struct Partial {
    seed: Json,
    text: String,
    is_thought: bool,
}

impl Decoder for Stream {
    fn event(&mut self, _name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        match data {
            "[DONE]" => Ok(()),
            // Vertex may wrap an error in an array.
            _ if data.trim_start().starts_with('[') => {
                let chunks: Vec<&RawValue> = serde_json::from_str(data)?;
                chunks.into_iter().try_for_each(|chunk| self.chunk(chunk.get(), draft))
            }
            _ => self.chunk(data, draft),
        }
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        self.event("", body, draft)?;
        if self.has_candidate {
            self.reader.finish_reason.get_or_insert_with(|| "STOP".into());
        } else if self.reader.prompt_feedback.is_none() && self.reader.id.is_none() && draft.usage.is_empty() {
            return Err(Fault::in_stream(body));
        }
        Ok(())
    }

    fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        self.close(None, draft)?;
        self.reader.end(draft)
    }

    fn break_off(&mut self, draft: &mut Draft) {
        self.reader.grounding.read(draft).cite(draft);
    }
}

impl Stream {
    fn chunk(&mut self, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let chunk: Chunk = serde_json::from_str(data)?;
        if chunk.error.is_some() {
            return Err(Fault::in_stream(data));
        }
        let reader = &mut self.reader;
        for (kept, stated) in [(&mut draft.served_by, chunk.model_version), (&mut reader.id, chunk.response_id)] {
            *kept = kept.take().or_else(|| Some(stated?.to_string()));
        }
        if let Some(tokens) = chunk.usage_metadata {
            reader.tokens.update(tokens, draft);
        }
        if let Some(feedback) = chunk.prompt_feedback {
            let blocked = feedback.to_value()["blockReason"].as_str().map(str::to_owned);
            let blocked = blocked.filter(|reason| !reason.ends_with("_UNSPECIFIED"));
            reader.block_reason = blocked.or(reader.block_reason.take());
            reader.prompt_feedback = Some(feedback);
        }
        let first = chunk.candidates.into_iter().flatten().find(|candidate| candidate.index.unwrap_or(0) == 0);
        if chunk.usage_metadata.is_some() && first.as_ref().is_none_or(|candidate| candidate.finish_reason.is_some()) {
            usage::read_details(data, draft)?;
        }
        first.map_or(Ok(()), |candidate| self.candidate(candidate, draft))
    }

    fn candidate(&mut self, candidate: Candidate<'_>, draft: &mut Draft) -> Result<(), Fault> {
        self.has_candidate = true;
        for (index, part) in candidate.content.and_then(|content| content.parts).into_iter().flatten().enumerate() {
            self.part(part, index == 0, draft)?;
        }
        let reader = &mut self.reader;
        reader.finish_reason = candidate.finish_reason.or(reader.finish_reason.take());
        reader.finish_message = candidate.finish_message.or(reader.finish_message.take());
        reader.continuation = candidate.continuation_token.or(reader.continuation.take());
        reader.grounding.update(
            candidate.grounding_metadata,
            candidate.url_context_metadata,
            candidate.citation_metadata,
        );
        Ok(())
    }

    fn part(&mut self, raw: &RawValue, opens_chunk: bool, draft: &mut Draft) -> Result<(), Fault> {
        let head: Head = serde_json::from_str(raw.get())?;
        let (is_signed, is_thought) = (head.is_signed(), head.is_thought());
        let text = head.text.as_deref();
        if text == Some("") && !is_signed {
            return Ok(());
        }
        // Gemini 2.5 says `STOP` between runs of code and goes on, so only a reason after the last output is the end.
        if text != Some("") {
            self.reader.finish_reason = None;
        }
        let continues = |open: &Partial| opens_chunk && text.is_some() && open.is_thought == is_thought;
        if !self.open.as_ref().is_some_and(continues) {
            self.close(None, draft)?;
        }
        let Some(text) = text else { return self.reader.part(raw.into(), draft) };

        self.open.get_or_insert_with(|| Partial { seed: raw.into(), text: String::new(), is_thought }).text += text;
        if is_thought {
            draft.push_reasoning(text)
        } else {
            draft.push_text(text)
        }
        if is_signed { self.close(head.thought_signature.as_deref(), draft) } else { Ok(()) }
    }

    fn close(&mut self, signature: Option<&str>, draft: &mut Draft) -> Result<(), Fault> {
        let Some(Partial { seed, text, .. }) = self.open.take() else { return Ok(()) };
        let mut part = Node::from(&seed);
        part.set("text", text);
        if let Some(signature) = signature {
            part.set("thoughtSignature", signature);
        }
        self.reader.part(part.to_json(), draft)
    }
}
