//! The pieces of a message.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use super::{Attachment, CodeRun, File, Page, Source};
use crate::json::Json;

macro_rules! parts {
    ($($(#[$doc:meta])* $name:literal => $variant:ident($payload:ty),)*) => {
        /// One piece of a [`Message`](super::Message). In JSON, its `type` says which.
        #[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "type")]
        #[non_exhaustive]
        pub enum Part {
            $($(#[$doc])* #[serde(rename = $name)] $variant($payload),)*
        }

        impl Part {
            /// Its `type`, such as `toolCall`.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }

            fn read(name: &str, json: &str) -> serde_json::Result<Self> {
                match name {
                    $($name => serde_json::from_str(json).map(Self::$variant),)*
                    _ => Err(de::Error::unknown_variant(name, &[$($name),*])),
                }
            }
        }
    };
}

parts! {
    /// What a user or a model wrote.
    "text" => Text(Text),
    /// What a model thought, as far as its provider shows that.
    "reasoning" => Reasoning(Reasoning),
    /// A file that a user attached.
    "file" => File(Attachment),
    /// A file that a hosted tool made.
    "producedFile" => ProducedFile(File),
    /// A call for the application to run.
    "toolCall" => ToolCall(ToolCall),
    /// What such a call returned.
    "toolResult" => ToolResult(ToolResult),
    /// A call that the provider ran.
    "hostedCall" => HostedCall(HostedCall),
    /// What such a call returned.
    "hostedResult" => HostedResult(HostedResult),
}

impl Part {
    /// Adds to a text or a reasoning part. Other parts have no text.
    pub(crate) fn push_text(&mut self, more: &str) {
        if let Self::Text(Text { text, .. }) | Self::Reasoning(Reasoning { text }) = self {
            text.push_str(more);
        }
    }
}

/// With `serde_json` only. Serde's own tagged enums would lose the key order and digits of a call's input.
impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with a `type`")]
        struct Tag {
            r#type: String,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let read = serde_json::from_str(json.get()).and_then(|Tag { r#type }| Self::read(&r#type, json.get()));
        read.map_err(de::Error::custom)
    }
}

/// Text, with what it cites.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Text {
    /// The text.
    pub text: String,
    /// What it cites, with spans in this part's text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Source>,
}

impl Text {
    /// Text that cites nothing.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), citations: Vec::new() }
    }
}

/// A model's reasoning. It is for reading: only the provider's own signed form of it is ever sent back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Reasoning {
    /// The text.
    pub text: String,
}

/// A call to a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolCall {
    /// The id that its result names.
    pub id: String,
    /// The function's name.
    pub name: String,
    /// The arguments.
    #[serde(default = "Json::empty_object")]
    pub input: Json,
}

impl ToolCall {
    /// A call with these arguments.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: impl Into<Json>) -> Self {
        Self { id: id.into(), name: name.into(), input: input.into() }
    }
}

/// What a function returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub call_id: String,
    /// A string for text, else any JSON.
    pub output: Json,
    /// Pictures for the model to see.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Whether the call failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}

impl ToolResult {
    /// A result that is plain text.
    pub fn text(call_id: impl Into<String>, text: &str) -> Self {
        Self::json(call_id, Json::string(text))
    }

    /// A result that is a JSON value.
    pub fn json(call_id: impl Into<String>, output: impl Into<Json>) -> Self {
        Self { call_id: call_id.into(), output: output.into(), images: Vec::new(), is_error: false }
    }
}

/// An image that a tool returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The bytes, in base64.
    pub data: String,
}

impl Image {
    /// A picture whose `data` is in base64.
    pub fn new(media_type: impl Into<String>, data: impl Into<String>) -> Self {
        Self { media_type: media_type.into(), data: data.into() }
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }
}

/// A call that the provider ran, such as a web search.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HostedCall {
    /// The id that its result names.
    pub id: String,
    /// The provider's own name for the call.
    pub name: String,
    /// The name of the provider tool that it belongs to.
    #[serde(default)]
    pub tool: String,
    /// The arguments.
    #[serde(default = "Json::empty_object")]
    pub input: Json,
}

/// What a call that the provider ran returned. It can be in a later message than the call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostedResult {
    /// The id of the call.
    pub call_id: String,
    /// The result in the provider's own shape.
    pub output: Json,
    /// What a search found or a fetch read. It is empty where the provider does not list that in the result: Gemini's
    /// and Nova's searches name their pages only as the answer's citations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<Page>,
    /// What a run of code printed, if the provider gives that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<CodeRun>,
    /// Whether the call failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_error: bool,
}
