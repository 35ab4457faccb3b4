//! What one model on one wire does with each [setting](super::ModelSettings): data that each wire fills in.

use super::{settings::Effort, tool_set::DeclaredTool};
use crate::json::Node;

/// Each `_field` is a dotted path in the request.
#[derive(Clone, Copy)]
pub(crate) struct SettingRules {
    /// When it takes a temperature and a top-p.
    pub(super) sampling: When,
    pub(super) temperature_field: &'static str,
    pub(super) top_p_field: &'static str,
    pub(super) max_temperature: f64,
    /// It takes a temperature and a top-p in one request.
    pub(super) takes_both: bool,
    /// The lowest output cap that it takes.
    pub(super) min_tokens: u64,

    pub(super) stop_field: &'static str,
    pub(super) max_stops: usize,
    /// It takes a stop sequence that is all white space.
    pub(super) takes_blank_stop: bool,

    /// The levels that it takes, from the lowest. Empty if its reasoning cannot be set.
    pub(super) efforts: &'static [Effort],
    pub(super) reasons_by_default: bool,
    /// The request fields for one of `efforts`.
    pub(super) effort_fields: fn(Effort) -> Node<'static>,
    /// The key that those fields go under, if not at the top.
    pub(super) effort_parent: Option<&'static str>,

    /// When it can be made to call a tool.
    pub(super) forcing: When,
    pub(super) tool_choice_field: &'static str,
    /// The value that forces a call, if the API has one.
    pub(super) tool_choice: fn(Forced<'_>) -> Option<Node<'static>>,

    pub(super) user_field: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    Always,
    WithoutReasoning,
    Never,
}

/// What the model is made to call.
#[derive(Clone, Copy)]
pub(super) enum Forced<'a> {
    /// Any of the tools, of which at least one is a function.
    AnyTool,
    /// Any of the tools, which are all the provider's.
    AnyProviderTool,
    /// The function that the model knows by this name.
    Function(&'a str),
    ProviderTool(&'a DeclaredTool),
}

impl SettingRules {
    /// The names and ranges that most APIs share, with no reasoning, forced call or user.
    pub(super) const BASIC: Self = Self {
        sampling: When::Always,
        temperature_field: "temperature",
        top_p_field: "top_p",
        max_temperature: 2.0,
        takes_both: true,
        min_tokens: 1,
        stop_field: "stop",
        max_stops: usize::MAX,
        takes_blank_stop: true,
        efforts: &[],
        reasons_by_default: false,
        effort_fields: |_| Node::Absent,
        effort_parent: None,
        forcing: When::Never,
        tool_choice_field: "tool_choice",
        tool_choice: |_| None,
        user_field: None,
    };
}

impl When {
    pub(super) fn holds(self, is_reasoning: bool) -> bool {
        self == Self::Always || self == Self::WithoutReasoning && !is_reasoning
    }
}

pub(super) const LOW_TO_HIGH: &[Effort] = &[Effort::Low, Effort::Medium, Effort::High];
pub(super) const NONE_TO_HIGH: &[Effort] = &[Effort::None, Effort::Low, Effort::Medium, Effort::High];
/// For a model whose reasoning is either off or on.
pub(super) const OFF_OR_ON: &[Effort] = &[Effort::None, Effort::High];
/// For a model that takes a [number of tokens](thinking_tokens).
pub(super) const EVERY_EFFORT: &[Effort] =
    &[Effort::None, Effort::Minimal, Effort::Low, Effort::Medium, Effort::High, Effort::XHigh, Effort::Max];

/// The tokens to think for, where a model takes a number in place of a level. Every such model takes all of these.
pub(super) fn thinking_tokens(effort: Effort) -> u64 {
    match effort {
        Effort::None => 0,
        Effort::Minimal => 1_024,
        Effort::Low => 2_048,
        Effort::Medium => 8_192,
        Effort::High => 16_384,
        Effort::XHigh | Effort::Max => 24_576,
    }
}

/// The major and minor version after `family` in a model's name: (4, 5) for `claude-sonnet-4-5-20250929` or `gpt-4.5`.
pub(super) fn version(model: &str, family: &str) -> Option<(u8, u8)> {
    let words = model.split_once(family)?.1.split(['-', '.', '@', ':', '_']);
    let mut numbers = words.map(|word| word.parse().ok().filter(|_| word.len() < 3)).skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

pub(super) fn has_any(model: &str, words: &[&str]) -> bool {
    words.iter().any(|word| model.contains(word))
}

#[cfg(test)]
mod tests {
    use super::version;

    #[test]
    fn a_version_is_read_under_each_hosts_spelling() {
        for (model, expected) in [
            ("claude-opus-5", Some((5, 0))),
            ("anthropic/claude-sonnet-4.5", Some((4, 5))),
            ("us.anthropic.claude-opus-4-1-20250805-v1:0", Some((4, 1))),
            ("claude-opus-4-20250514", Some((4, 0))),
            ("claude-3-5-haiku@20241022", Some((3, 5))),
            ("claude-mythos-preview", None),
        ] {
            assert_eq!(version(model, "claude"), expected, "{model}");
        }
    }
}
