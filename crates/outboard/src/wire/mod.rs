//! The wire formats. Each is an encoder and a push decoder, and none does I/O.
//!
//! A wire's folder has the same files as the others: `mod` (its quirks, and what it supports), `request`, `settings`, `stream`
//! (events to whole blocks), `response` (whole blocks to the draft), `usage` and `error`.

pub(crate) mod anthropic;
pub(crate) mod background;
pub(crate) mod bedrock;
mod cache;
mod call;
mod charge;
pub(crate) mod chat;
mod claude;
mod draft;
mod ending;
mod family;
mod fault;
mod frame;
mod framing;
pub(crate) mod google;
pub(crate) mod interactions;
mod numbered;
pub(crate) mod ollama;
pub(crate) mod openai;
mod output_cap;
pub(crate) mod paragraphs;
mod prompt;
pub(crate) mod responses;
pub(crate) mod results;
pub(crate) mod schema;
mod setting_rules;
mod settings;
mod text_pattern;
mod tool_set;
mod translation;

use std::borrow::Cow;

pub(crate) use call::portable_name;
pub(crate) use draft::{Draft, Hosted, Piece, Setting};
pub(crate) use family::Family;
pub(crate) use fault::{ApiError, BlockField, Cause, Fault};
pub use frame::Frame;
pub(crate) use framing::{Frames, Framing, MAX_EVENT_BYTES};
pub(crate) use numbered::Markers;
pub(crate) use output_cap::{BodyCaps, max_output_tokens};
pub(crate) use prompt::{Answer, ForeignCall, Message, Part, Prompt, Replayed};
pub(crate) use setting_rules::SettingRules;
pub use settings::{Effort, ModelSettings, ToolChoice};
pub(crate) use tool_set::{DeclaredTool, Function, Refusals, ToolSet};
pub(crate) use translation::{Recipient, Translation};

use crate::{
    json::{Json, Node},
    message::Attachment,
};

/// How long a provider is asked to keep an uploaded attachment: a week.
const UPLOAD_SECONDS: &str = "604800";

/// One wire format, with the quirks of one provider.
pub(crate) trait Wire: Send + Sync {
    /// What is true of this wire whatever the model.
    fn traits(&self) -> &'static Traits;

    /// Why `provider_tool` cannot be sent to `model` beside the rest of `tool_set`, and what to use instead.
    fn refuses(&self, _model: &str, _provider_tool: &DeclaredTool, _tool_set: &ToolSet) -> Option<String> {
        None
    }

    /// Whether the model can be given functions at all.
    fn takes_functions(&self) -> bool {
        true
    }

    /// Whether the provider would go on with an open hosted call of this name and provider tool, given `tool_set`.
    fn can_resume(&self, _call: &str, _tool: &str, _tool_set: &ToolSet) -> bool {
        true
    }

    /// How the provider can be told to stop using `provider_tool`.
    fn cap(&self, _provider_tool: &DeclaredTool) -> Cap {
        Cap::None
    }

    /// The output cap that is sent when the user sets none, where the API needs one or its own default is too low.
    fn default_output_cap(&self, _model: &str) -> Option<u64> {
        None
    }

    /// Which settings `model` takes, and in which fields.
    fn setting_rules(&self, model: &str) -> SettingRules;

    /// How many requests of `provider_tool` one hosted call is billed as, where the call alone tells.
    fn billed(&self, _model: &str, _provider_tool: &DeclaredTool, _input: &Json, _is_error: bool) -> Option<u64> {
        None
    }

    /// How `file` reaches the model. One that is refused is sent as text if it is text.
    fn takes(&self, file: &Attachment, tool_set: &ToolSet) -> Intake;

    /// `function` with its input in a form that `model` takes. Calls are still checked against what the author wrote.
    fn declare(&self, model: &str, function: &Function) -> Function;

    /// Whether the provider keeps `name` for a tool of its own, so that a function has to go by another.
    fn reserves(&self, _model: &str, _name: &str, _tool_set: &ToolSet) -> bool {
        false
    }

    /// Whether a request can declare tools and forbid their use. If not, it leaves them out.
    fn can_forbid_tools(&self) -> bool {
        true
    }

    /// Whether `model` takes a served call's results in a form that it cites itself. Any other cites them by number.
    fn cites_results(&self, _model: &str) -> bool {
        false
    }

    /// Whether `schema` can be sent as [`Prompt::schema`] beside `tool_set`, with its meaning kept.
    ///
    /// If not, the typed answer gets a request of its own, with no tools. That one's last message spells the
    /// schema out, so a wire that has no form for it sends none.
    fn combines_schema(&self, model: &str, schema: &Json, tool_set: &ToolSet, has_pdf: bool) -> bool;

    /// How the provider takes a [`Prompt::compaction`] for `model`, if it does.
    fn compaction(&self, _model: &str) -> Option<CompactionApi> {
        None
    }

    /// The path of a description of `model`, or of a list that has one, which may give the size of its context.
    fn description_path(&self, _model: &str) -> Option<String> {
        None
    }

    fn encode<'a>(&self, prompt: &'a Prompt<'a>) -> Encoded<'a>;

    fn decoder(&self) -> Box<dyn Decoder>;

    /// `None` if `model` cannot run in the background.
    fn background(&self, _model: &str) -> Option<background::Background> {
        None
    }

    /// What the provider's error means, where its status does not say it all.
    fn diagnose(&self, api_error: &ApiError) -> Option<Cause>;
}

/// The facts about a wire that the layers above it act on.
pub(crate) struct Traits {
    /// Its name in `api:` and in the store.
    pub(crate) name: &'static str,
    pub(crate) framing: Framing,
    /// The top-level request keys that a user's `body` may not set.
    pub(crate) reserved: &'static [&'static str],
    /// Headers that every request has, also those for files.
    pub(crate) headers: &'static [(&'static str, &'static str)],
    /// Another model behind the same endpoint and key can read this model's blocks.
    pub(crate) shares_blocks_across_models: bool,
    /// Reasoning is signed over the system prompt, the tools and every earlier message.
    pub(crate) signs_reasoning_over_history: bool,
    /// Reasoning cannot be sent without the block after it, nor that block without it.
    pub(crate) reasoning_needs_next_block: bool,
    /// Replayed blocks name their container, so they die with it.
    pub(crate) blocks_hold_container_id: bool,
    /// Earlier reasoning and hosted results count towards the context of later turns.
    pub(crate) rereads_blocks: bool,
}

/// How a provider is asked to compact a history.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CompactionApi {
    /// In a usual request, with the conversation's tools and extra fields.
    InRequest,
    /// At a route that takes none of those, and does not stream.
    OwnRoute,
}

/// A provider's own limit on the uses of a hosted tool in one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cap {
    /// A field of the tool's definition.
    Definition(&'static str),
    /// [`Prompt::max_tool_calls`].
    Request,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intake {
    /// In the message, as a [`Part::Media`].
    Inline,
    /// Posted first, as the form field `file` beside `fields`; the reply's `id` is then a [`Part::Upload`].
    Upload {
        path: &'static str,
        fields: &'static [(&'static str, &'static str)],
    },
    Refused,
}

/// A request, short of its base URL, its credentials and the user's `body` and `headers`.
pub(crate) struct Encoded<'a> {
    /// Starts with a slash, and is already escaped.
    pub(crate) path: String,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Node<'a>,
}

/// Reads one response. A stream's frames go to `event`, a plain body to `plain`; `end` follows either.
///
/// Where a response can run in the background, `plain` may also follow any part of its stream.
pub(crate) trait Decoder: Send {
    /// `name` is the SSE event's or the AWS frame's, else empty.
    fn event(&mut self, name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault>;

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault>;

    /// The response is complete only if [`Draft::stop`] has been called by the time this returns.
    fn end(&mut self, draft: &mut Draft) -> Result<(), Fault>;

    /// The response will not be read to its end. Gives the draft the sources and files so far, and reports the hosted
    /// calls that were announced without their input, since they may have run.
    fn break_off(&mut self, _draft: &mut Draft) {}
}

/// A string that borrows from the JSON unless it has escapes. `Option<Cow<str>>` would always copy.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub(crate) struct Str<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

impl std::ops::Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Escapes an id or a model's name for use as one segment of a path.
pub(crate) fn segment(text: &str) -> impl std::fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED)
}

/// A provider's counter in our spelling: `web_search_requests` gives `webSearchRequests`.
pub(crate) fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |mut name, word| {
        let mut letters = word.chars();
        name.extend(letters.next().map(|initial| initial.to_ascii_uppercase()));
        name + letters.as_str()
    })
}
