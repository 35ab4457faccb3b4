//! The cap on a response's tokens: how much models can write, and where requests say so.

use crate::json::{Json, Node};

/// The cap for a model that we do not know, where one has to be sent. If it is too high, the refusal lowers it.
const UNKNOWN_MODEL: u64 = 32_000;

/// Parts of models' names, with the most that each can write. The first match holds, so old models come first.
const MAXIMUMS: &[(&[&str], u64)] = &[
    (&["claude-2", "claude-3-haiku", "claude-3-opus", "claude-3-sonnet", "gpt-3", "gpt-4-turbo", "llama3"], 4_096),
    (&["claude-3-5", "gemini-1", "gemini-2-0", "gemma", "deepseek-chat", "llama4", "llama-4"], 8_192),
    (&["nova-micro", "nova-lite", "nova-pro"], 10_000),
    (&["gpt-4o", "-chat-latest", "gpt-5-chat"], 16_384),
    (&["opus-4-0", "opus-4-1", "opus-4-2025", "opus-4@", "gpt-4-1", "-image"], 32_000),
    (&["claude-3-7", "sonnet-4", "haiku-4", "opus-4-5", "gemini", "nova-2"], 64_000),
    (&["claude", "gpt-5", "gpt-6"], 128_000),
];

/// Where each wire has its cap, as JSON pointers.
const CAP_FIELDS: &[&str] = &[
    "/max_tokens",
    "/max_completion_tokens",
    "/max_output_tokens",
    "/generationConfig/maxOutputTokens",
    "/generation_config/max_output_tokens",
    "/inferenceConfig/maxTokens",
    "/options/num_predict",
];

/// Where vendors take a number of tokens to think for, which must stay below the cap.
const THINKING_FIELDS: &[&str] = &[
    "/thinking/budget_tokens",
    "/additionalModelRequestFields/thinking/budget_tokens",
    "/generationConfig/thinkingConfig/thinkingBudget",
    "/reasoning/max_tokens",
    "/thinking_budget",
];

/// "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
const MIN_THINKING_TOKENS: u64 = 1_024;
/// OpenAI refuses a lower cap.
const MIN_OUTPUT_TOKENS: u64 = 16;

/// The most tokens that `model` can write in one response, or a guess.
pub(crate) fn max_output_tokens(model: &str) -> u64 {
    let model = model.to_lowercase().replace('.', "-");
    let known = MAXIMUMS.iter().find(|(names, _)| names.iter().any(|name| model.contains(name)));
    known.map_or(UNKNOWN_MODEL, |(_, tokens)| *tokens)
}

/// What a user's `body` says about the length of a response.
#[derive(Clone, Copy, Default)]
pub(crate) struct BodyCaps {
    pub(crate) output: Option<u64>,
    pub(crate) thinking: Option<u64>,
}

impl BodyCaps {
    pub(crate) fn read(body: &Json) -> Self {
        let body = body.to_value();
        let first = |fields: &[&str]| fields.iter().find_map(|at| body.pointer(at)?.as_u64().filter(|it| *it > 0));
        Self { output: first(CAP_FIELDS), thinking: first(THINKING_FIELDS) }
    }

    /// These caps, with the tokens to think for of `other` if there are none.
    pub(crate) fn or_thinking_of(self, other: Self) -> Self {
        Self { thinking: self.thinking.or(other.thinking), ..self }
    }

    /// The lowest cap that makes a legal request.
    pub(crate) fn lowest_legal(self) -> u64 {
        self.thinking.map_or(0, |tokens| tokens.min(MIN_THINKING_TOKENS)) + MIN_OUTPUT_TOKENS
    }

    /// Makes the user's `body` give way to our `cap`: takes its own cap out, and leaves room to answer after thinking.
    pub(crate) fn lower(self, body: &mut Node<'_>, cap: u64) {
        for pointer in CAP_FIELDS {
            field(body, pointer).map(std::mem::take);
        }
        let Some(thinking) = self.thinking else { return };
        let lowered = thinking.min((cap - cap / 4).max(MIN_THINKING_TOKENS));
        for pointer in THINKING_FIELDS {
            if let Some(tokens) = field(body, pointer) {
                *tokens = lowered.into();
            }
        }
    }
}

fn field<'n, 'a>(body: &'n mut Node<'a>, pointer: &str) -> Option<&'n mut Node<'a>> {
    pointer.split('/').skip(1).try_fold(body, |node, key| node.get(key))
}

#[cfg(test)]
mod tests {
    use super::max_output_tokens;

    #[test]
    fn a_model_is_known_under_each_hosts_spelling() {
        for (model, tokens) in [
            ("claude-opus-5", 128_000),
            ("anthropic/claude-sonnet-4.5", 64_000),
            ("us.anthropic.claude-opus-4-1-20250805-v1:0", 32_000),
            ("claude-opus-4-20250514", 32_000),
            ("claude-3-5-haiku@20241022", 8_192),
            ("gpt-5.6", 128_000),
            ("gpt-4o-mini", 16_384),
            ("unheard-of", 32_000),
        ] {
            assert_eq!(max_output_tokens(model), tokens, "{model}");
        }
    }
}
