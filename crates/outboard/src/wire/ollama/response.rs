//! Reads a message, whole or in pieces, into the draft.

use serde::Deserialize;

use crate::{
    json::Json,
    message::{Block, BlockRole, Call},
    wire::{Draft, Fault, ending},
};

#[derive(Deserialize)]
pub(super) struct Message {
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

#[derive(Default)]
pub(super) struct Reader {
    thinking: String,
    calls: Vec<Json>,
}

impl Reader {
    pub(super) fn message(&mut self, message: Message, draft: &mut Draft) -> Result<(), Fault> {
        let thinking = message.thinking.unwrap_or_default();
        self.thinking.push_str(&thinking);
        draft.push_reasoning(thinking);
        draft.push_text(message.content.unwrap_or_default());
        message.tool_calls.into_iter().flatten().try_for_each(|call| self.call(call, draft))
    }

    /// A call arrives whole, with its arguments as an object.
    fn call(&mut self, raw: Json, draft: &mut Draft) -> Result<(), Fault> {
        let ToolCall { id, function } = raw.decode()?;
        let key = draft.begin_call(id.as_deref(), &function.name);
        let input = function.arguments.unwrap_or_else(Json::empty_object);
        draft.push_arguments(&key, input.get());
        draft.calls.push(Call::new(key, id.as_deref(), &function.name, input));
        self.calls.push(raw);
        Ok(())
    }

    pub(super) fn end(&mut self, reason: &str, draft: &mut Draft) -> Result<(), Fault> {
        for (text, role) in [(&self.thinking, BlockRole::Reasoning), (&draft.text, BlockRole::Text)] {
            draft.blocks.extend((!text.is_empty()).then(|| Block::new(Json::string(text), role)));
        }
        draft.blocks.extend(self.calls.drain(..).map(|call| Block::new(call, BlockRole::Call)));
        draft.stop(ending::judge(reason, draft)?, reason);
        Ok(())
    }
}
