//! Reads a response. Each line of a stream has the shape of a plain response, and holds what is new.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    conversation::{Block, Call, Json, Role, Stop, object},
    wire::{Decoder, Draft, Fault},
};

#[derive(Default)]
pub(super) struct Stream {
    thinking: String,
    calls: Vec<Json>,
    done_reason: Option<String>,
}

#[derive(Deserialize)]
struct Line {
    message: Option<Message>,
    done: Option<bool>,
    done_reason: Option<String>,
    prompt_eval_count: Option<u64>,
    eval_count: Option<u64>,
    total_duration: Option<u64>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<String>,
    thinking: Option<String>,
    tool_calls: Option<Vec<Json>>,
}

#[derive(Deserialize)]
struct ToolCall {
    id: Option<String>,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Option<Json>,
}

impl Decoder for Stream {
    fn event(&mut self, _name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let line: Line = serde_json::from_str(data)?;
        if line.error.is_some() {
            return Err(Fault::in_stream(data));
        }
        if let Some(Message { content, thinking, tool_calls }) = line.message {
            self.thinking.push_str(thinking.as_deref().unwrap_or_default());
            draft.think(thinking.unwrap_or_default());
            draft.say(content.unwrap_or_default());
            tool_calls.into_iter().flatten().try_for_each(|call| self.call(call, draft))?;
        }
        if line.done == Some(true) {
            self.done_reason = Some(line.done_reason.unwrap_or_else(|| "stop".into()));
            draft.usage.input_tokens = line.prompt_eval_count;
            draft.usage.output_tokens = line.eval_count;
            draft.context_tokens = line.prompt_eval_count;
            draft.metadata = Some(object! {"ollama": object! {"total_duration": line.total_duration}}.to_json());
        }
        Ok(())
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        self.event("", body, draft)
    }

    fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        let Some(reason) = self.done_reason.take() else { return Ok(()) };
        for (text, role) in [(&self.thinking, Role::Reasoning), (&draft.text, Role::Text)] {
            draft.blocks.extend((!text.is_empty()).then(|| Block::new(Json::string(text), role)));
        }
        draft.blocks.extend(self.calls.drain(..).map(|call| Block::new(call, Role::Call)));
        draft.stop(if reason == "stop" { Stop::End } else { Stop::Incomplete }, &reason);
        Ok(())
    }
}

impl Stream {
    /// A call arrives whole, with its arguments as an object.
    fn call(&mut self, raw: Json, draft: &mut Draft) -> Result<(), Fault> {
        let ToolCall { id, function } = raw.decode()?;
        let (key, input) = (draft.key(id.as_deref()), function.arguments.unwrap_or_else(Json::empty_object));
        draft.argue(&key, input.get());
        draft.calls.push(Call::new(key, id.as_deref(), &function.name, input));
        self.calls.push(raw);
        Ok(())
    }
}
