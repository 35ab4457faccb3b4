//! Counts tokens before the provider does, erring on the high side, for a budget that has to hold.

use crate::{
    history::History,
    json::Json,
    message::{IMAGE_TOKENS, Origin},
    wire::{Message, Part, ToolSet},
};

/// For the role and the markers around a message, a part or a tool.
const WRAPPING_TOKENS: u64 = 16;
/// Providers add instructions of their own to a request that has tools, and more for each hosted one.
const TOOL_USE_TOKENS: u64 = 350;
const HOSTED_TOOL_TOKENS: u64 = 1_000;
/// A block can hold a whole PDF as base64, which says little about its tokens.
const MAX_BLOCK_TOKENS: u64 = 100_000;

/// The size of a prompt.
#[derive(Clone, Copy)]
pub(in crate::agent) struct PromptSize {
    /// By our own count.
    pub(in crate::agent) estimated: u64,
    /// The same, corrected by how the provider counted an earlier prompt.
    pub(in crate::agent) tokens: u64,
}

impl PromptSize {
    /// `texts` are the system prompt and whatever else goes beside the messages and tools.
    pub(in crate::agent) fn new<'a>(
        messages: &[Message<'_>],
        texts: impl Iterator<Item = &'a str>,
        tool_set: &ToolSet,
        (history, origin): (&History, &Origin),
    ) -> Self {
        let messages = messages.iter().map(|message| WRAPPING_TOKENS + message_tokens(message)).sum::<u64>();
        let estimated = messages + texts.map(text_tokens).sum::<u64>() + tool_tokens(tool_set);

        let mut replies = history.steps().rev().map(|step| &step.reply).filter(|reply| reply.origin.is_model(origin));
        let tokens = match replies.find_map(|reply| reply.context_tokens.zip(reply.asked.estimated_tokens)) {
            Some((counted, then)) if estimated >= then => counted.saturating_add(estimated - then),
            // Turns have been left out since, so the count says nothing of what remains, unless we were too low.
            Some((counted, then)) if counted > then => estimated.saturating_mul(counted) / then,
            _ => estimated,
        };
        Self { estimated, tokens }
    }

    /// That of a forwarded request, whose own text has `tokens`.
    pub(in crate::agent) fn forwarded(tokens: u64, tool_set: &ToolSet) -> Self {
        let tokens = tokens + TOOL_USE_TOKENS + tool_set.provider_tools.len() as u64 * HOSTED_TOOL_TOKENS;
        Self { estimated: tokens, tokens }
    }
}

/// Hundredths of a token. Words are the cheapest text: numbers, code and other scripts take about twice as many.
pub(super) fn centitokens(text: &str) -> u64 {
    let of_byte = |byte: u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b' ' => 27,
        0x80.. => 40,
        _ => 55,
    };
    text.bytes().map(of_byte).sum()
}

pub(super) fn block_tokens(block: &Json) -> u64 {
    text_tokens(block.get()).min(MAX_BLOCK_TOKENS)
}

pub(crate) fn text_tokens(text: &str) -> u64 {
    WRAPPING_TOKENS + centitokens(text) / 100
}

fn message_tokens(message: &Message<'_>) -> u64 {
    match message {
        Message::User(parts) => {
            let tokens = |part: &Part<'_>| match part {
                Part::Text(text) => text_tokens(text.get()),
                Part::Media(file) => file.text().map_or_else(|| file.media_tokens(), text_tokens),
                Part::Upload(_) => WRAPPING_TOKENS,
            };
            parts.iter().map(tokens).sum()
        }
        Message::Native(blocks) => blocks.iter().map(|block| block_tokens(&block.json)).sum(),
        Message::Foreign { text, calls } => {
            let calls = calls.iter().map(|call| text_tokens(&call.name) + text_tokens(call.input.get()));
            text.iter().map(|text| text_tokens(text.get())).chain(calls).sum()
        }
        Message::Answers(answers) => {
            let outcomes = answers.iter().map(|answer| answer.outcome);
            outcomes
                .map(|it| WRAPPING_TOKENS + text_tokens(it.text.get()) + it.images.len() as u64 * IMAGE_TOKENS)
                .sum()
        }
    }
}

fn tool_tokens(tool_set: &ToolSet) -> u64 {
    let functions = tool_set.functions.iter().flat_map(|it| [&*it.name, &*it.description, it.input.get()]);
    let instructions = if tool_set.is_empty() { 0 } else { TOOL_USE_TOKENS };
    instructions + tool_set.provider_tools.len() as u64 * HOSTED_TOOL_TOKENS + functions.map(text_tokens).sum::<u64>()
}
