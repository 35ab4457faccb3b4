//! How a model should answer, under names that are the same for every provider.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{
    error::{Error, Result},
    text::clip,
};

const MAX_STOP_SEQUENCES: usize = 16;
const MAX_TEXT_BYTES: usize = 1_024;

/// How a model should answer. Each setting is translated for each provider, and none is set by default.
///
/// A setting that a model does not support is left out or lowered, with a `session.error` of the kind
/// `setting_unsupported`. The exceptions are `stop` and a `toolChoice` that forces a call: without them the request
/// would mean something else, so that model is passed over. A field in a model's own `body` wins over its setting.
///
/// ```
/// use outboard::{Agent, Effort, ModelSettings};
///
/// let settings = ModelSettings::new().effort(Effort::Low).max_tokens(2_000).user("customer-17");
/// let agent = Agent::builder().model("anthropic/claude-opus-5").settings(settings).build()?;
/// # Ok::<(), outboard::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[schemars(description = "How a model should answer. Each setting is translated for each provider.")]
#[must_use]
pub struct ModelSettings {
    /// How random the answer is, from 0 to 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 2))]
    pub(crate) temperature: Option<f64>,
    /// The share of the likeliest tokens that the model picks from, from 0 to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub(crate) top_p: Option<f64>,
    /// The most tokens in one response, reasoning included.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub(crate) max_tokens: Option<u64>,
    /// A text, or a list of texts, at which a response ends.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "one_or_many")]
    #[schemars(with = "Option<Texts>")]
    pub(crate) stop: Option<Vec<String>>,
    /// `auto`, `none`, `required`, or the name of the tool that the turn's first response must call.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<WrittenChoice>")]
    pub(crate) tool_choice: Option<ToolChoice>,
    /// How much the model reasons before it answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) effort: Option<Effort>,
    /// An opaque id of the end user, by which a provider tracks abuse.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) user: Option<String>,
}

/// Whether the model may call tools, or must.
///
/// In JSON it is `"auto"`, `"none"`, `"required"` or a tool's name. `{"name": "none"}` names a tool whatever it is called.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "WrittenChoice", into = "WrittenChoice")]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    Auto,
    /// The model calls no tool.
    None,
    /// The turn's first response calls some tool. After that the model decides.
    Required,
    /// The turn's first response calls the tool of this name. After that the model decides.
    Tool(String),
}

/// How much a model reasons before it answers. A model that lacks a level gets the nearest that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Effort {
    /// No reasoning.
    None,
    /// Next to none.
    Minimal,
    /// A little.
    Low,
    /// A fair amount.
    Medium,
    /// Much.
    High,
    /// More than `high`.
    XHigh,
    /// As much as the model can.
    Max,
}

impl ModelSettings {
    /// No settings: each model uses its own defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how random the answer is, from 0 to 2. Many reasoning models do not support it.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Sets the share of the likeliest tokens that the model picks from, from 0 to 1.
    pub fn top_p(self, top_p: f64) -> Self {
        Self { top_p: Some(top_p), ..self }
    }

    /// Limits the tokens of each response, reasoning included. The context or a budget may lower the limit further.
    pub fn max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Ends a response where it would write one of these texts. An empty list turns the agent's own off for a turn.
    pub fn stop(self, sequences: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { stop: Some(sequences.into_iter().map(Into::into).collect()), ..self }
    }

    /// Sets whether the model may call tools, or must: a [`ToolChoice`], or its word, or a tool's name.
    pub fn tool_choice(self, choice: impl Into<ToolChoice>) -> Self {
        Self { tool_choice: Some(choice.into()), ..self }
    }

    /// Sets how much the model reasons before it answers.
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// Sets an id of the end user, by which a provider tracks abuse. Use an opaque one, not a name or an address.
    pub fn user(self, id: impl Into<String>) -> Self {
        Self { user: Some(id.into()), ..self }
    }

    /// These settings, with each one that is not set taken from `defaults`.
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            temperature: self.temperature.or(defaults.temperature),
            top_p: self.top_p.or(defaults.top_p),
            max_tokens: self.max_tokens.or(defaults.max_tokens),
            stop: self.stop.or_else(|| defaults.stop.clone()),
            tool_choice: self.tool_choice.or_else(|| defaults.tool_choice.clone()),
            effort: self.effort.or(defaults.effort),
            user: self.user.or_else(|| defaults.user.clone()),
        }
    }

    /// Whether nothing is set.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Fails, naming the setting, if a value makes no sense for any model.
    pub(crate) fn check(&self) -> Result<()> {
        for (name, value, most) in [("temperature", self.temperature, 2.0), ("topP", self.top_p, 1.0)] {
            if let Some(value) = value.filter(|value| !(0.0..=most).contains(value)) {
                return Err(Error::usage(format!("`{name}` must be from 0 to {most}, and is {value}")));
            }
        }
        if self.max_tokens == Some(0) {
            return Err(Error::usage("`maxTokens` must be at least 1"));
        }
        let count = self.stop_sequences().len();
        if count > MAX_STOP_SEQUENCES {
            return Err(Error::usage(format!("`stop` may have at most {MAX_STOP_SEQUENCES} texts, and has {count}")));
        }
        let stop = self.stop_sequences().iter().map(|text| ("a text in `stop`", text));
        for (what, text) in stop.chain(self.user.iter().map(|id| ("`user`", id))) {
            if !(1..=MAX_TEXT_BYTES).contains(&text.len()) {
                let text = clip(text, 40);
                return Err(Error::usage(format!("{what} must have 1 to {MAX_TEXT_BYTES} bytes, and is {text:?}")));
            }
        }
        Ok(())
    }

    pub(crate) fn stop_sequences(&self) -> &[String] {
        self.stop.as_deref().unwrap_or_default()
    }
}

impl From<&str> for ToolChoice {
    fn from(word: &str) -> Self {
        match word {
            "auto" => Self::Auto,
            "none" => Self::None,
            "required" => Self::Required,
            name => Self::Tool(name.into()),
        }
    }
}

impl Effort {
    /// The word that settings use, such as `xhigh`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "`toolChoice` must be auto, none, required or a tool's name")]
#[schemars(inline)]
enum WrittenChoice {
    Word(String),
    Named { name: String },
}

impl From<WrittenChoice> for ToolChoice {
    fn from(written: WrittenChoice) -> Self {
        match written {
            WrittenChoice::Word(word) => word.as_str().into(),
            WrittenChoice::Named { name } => Self::Tool(name),
        }
    }
}

impl From<ToolChoice> for WrittenChoice {
    fn from(choice: ToolChoice) -> Self {
        match choice {
            ToolChoice::Auto => Self::Word("auto".into()),
            ToolChoice::None => Self::Word("none".into()),
            ToolChoice::Required => Self::Word("required".into()),
            ToolChoice::Tool(name) if matches!(ToolChoice::from(&*name), ToolChoice::Tool(_)) => Self::Word(name),
            ToolChoice::Tool(name) => Self::Named { name },
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`stop` must be a text or a list of texts")]
#[schemars(inline)]
enum Texts {
    One(String),
    Many(Vec<String>),
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|texts| match texts {
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    }))
}
