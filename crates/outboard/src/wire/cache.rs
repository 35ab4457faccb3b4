//! Chooses where to mark a prompt for Claude, which caches only up to a mark, on whichever wire it is reached.

use super::{Message, Prompt};
use crate::json::{Json, Node, object};

/// "A maximum of 4 blocks with cache_control may be provided."
const MAX_MARKS: usize = 4;

/// Claude looks for an earlier cached prefix only in the 20 blocks before a mark, and a cited answer alone can have more.
/// A gateway may split what is one block here, so the gap gets a mark well before that.
const MAX_GAP: usize = 10;

/// The marks that we add to the user's own.
pub(super) struct Marks {
    pub(super) system: bool,
    /// The index of the message that the request before ended in, if the last mark is too far from it.
    pub(super) previous: Option<usize>,
    /// The end of the prompt.
    pub(super) last: bool,
    /// The value of `cache_control`.
    pub(super) control: Json,
}

impl Marks {
    /// `key` is the field that makes a mark on this wire, and `is_claude` whether the model takes any.
    pub(super) fn new(prompt: &Prompt<'_>, key: &str, is_claude: bool) -> Self {
        let mut marks =
            Self { system: false, previous: None, last: false, control: object! {"type": "ephemeral"}.to_json() };
        if !prompt.cache || !is_claude {
            return marks;
        }
        let tool_set = prompt.tool_set;
        let tools = tool_set.provider_tools.iter().map(|provider_tool| &provider_tool.definition);
        let tools = tools.chain(tool_set.functions.iter().filter_map(|function| function.body.as_ref()));
        let own = |fields: &Json| Node::from(fields).get(key).map(|mark| mark.to_json());
        let on_request = prompt.bodies().filter_map(own).last();
        let mut left = MAX_MARKS.saturating_sub(tools.filter_map(own).chain(on_request.clone()).count());
        let mut spend = || left.checked_sub(1).map(|rest| left = rest).is_some();

        marks.last = on_request.is_none() && spend();
        marks.previous = distant_end(&prompt.messages).filter(|_| spend());
        marks.system = prompt.system.is_some() && spend();
        // A mark for an hour may not follow one for five minutes.
        marks.control = on_request.unwrap_or(marks.control);
        marks
    }
}

/// Whether a model's name at a gateway or a proxy is that of a Claude.
pub(super) fn is_claude(model: &str) -> bool {
    model.contains("claude")
}

fn distant_end(messages: &[Message<'_>]) -> Option<usize> {
    let response = messages.iter().rposition(|it| matches!(it, Message::Native(_) | Message::Foreign { .. }))?;
    let blocks = messages[response..].iter().map(|message| match message {
        Message::User(parts) => parts.len(),
        Message::Native(blocks) => blocks.len(),
        Message::Foreign { calls, .. } => calls.len() + 1,
        Message::Answers(answers) => answers.iter().map(|answer| answer.outcome.images.len() + 1).sum(),
    });
    response.checked_sub(1).filter(|_| blocks.sum::<usize>() > MAX_GAP)
}
