//! What the user and the model say.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    json::Json,
    message::{File, Source},
};

/// A user's message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UserMessage {
    /// Its text.
    pub text: String,
    /// What was attached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<File>,
    /// Its [key](crate::Input::key).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The turn's [options](crate::TurnOptions), as they were given.
    ///
    /// They are kept as JSON, so that a log can be read whichever release wrote them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<Json>,
}

/// A piece of text that is still being written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Delta {
    /// The piece.
    pub text: String,
    /// How many bytes of this attempt's text come before it.
    pub offset: usize,
}

/// The text of one response.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentMessage {
    /// The text for display. It is empty if the response only called tools.
    pub text: String,
    /// What it cites, with spans in bytes of `text`.
    pub sources: Vec<Source>,
    /// A cancel or the budget stopped the response, so it is only the text so far.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stopped: bool,
}
