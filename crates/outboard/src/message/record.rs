//! The parts of a response's record. They are stored, so a field may be added but never renamed or removed.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::{Citable, Findings, Image};
use crate::{
    json::{Json, Node},
    text::Fingerprint,
};

/// Why a response ended, in the terms that decide what happens next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Stop {
    /// The model finished, or waits for the results of its client calls.
    End,
    /// The provider wants the history sent again as it stands.
    Pause,
    /// The provider cut it short, such as at a token cap or at the end of the context.
    Incomplete,
    /// The provider stopped it on grounds of policy or safety: a refusal or a filter.
    Policy,
    /// We stopped reading it, because of a cancel or the budget. Its blocks may be unfinished, so only text goes back.
    Stopped,
}

impl Stop {
    /// Whether the response ended before the model had finished. None of its calls may be run.
    pub(crate) fn is_cut_short(self) -> bool {
        !matches!(self, Self::End | Self::Pause)
    }
}

/// One block, item or part of a response, as the provider wrote it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub(crate) raw: Json,
    pub(crate) role: BlockRole,
    /// The key of the hosted call whose code made this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<String>,
    /// Dotted paths of output-only fields, which are left off the wire.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) omit: Vec<String>,
    /// A field that points at hosted results of earlier responses, and so cannot be sent without them.
    #[serde(rename = "looksBack", default, skip_serializing_if = "Option::is_none")]
    pub(crate) field_citing_earlier_results: Option<String>,
    #[serde(skip)]
    sent: OnceLock<Json>,
}

/// What a block is to the code that decides which blocks may be sent together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum BlockRole {
    Text,
    Reasoning,
    /// A call that we answer.
    Call,
    /// A hosted call, by its key, that cannot be sent without its [`Result`](BlockRole::Result) once it is closed.
    Hosted(String),
    /// The result of the hosted call with this key, which may be in an earlier response.
    Result(String),
    /// Hosted work that stands alone.
    Work,
    /// Anything else that goes back as it came.
    Other,
    /// Kept in the record, never sent.
    Unsendable,
}

impl Block {
    pub(crate) fn new(raw: impl Into<Json>, role: BlockRole) -> Self {
        Self {
            raw: raw.into(),
            role,
            parent: None,
            omit: Vec::new(),
            field_citing_earlier_results: None,
            sent: OnceLock::new(),
        }
    }

    /// The block as it goes on the wire.
    pub(crate) fn sent(&self) -> &Json {
        if self.omit.is_empty() {
            return &self.raw;
        }
        self.sent.get_or_init(|| {
            let mut node = Node::from(&self.raw);
            for path in &self.omit {
                node.remove(path);
            }
            node.to_json()
        })
    }
}

/// A call that the model asks us to answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Call {
    /// Unique in its response when a decoder makes it, and in the session once it is stored.
    pub(crate) id: String,
    /// The provider's own id, if it gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) wire_id: Option<String>,
    pub(crate) name: String,
    pub(crate) input: Json,
    /// The provider tool that the call belongs to, if it is no function.
    #[serde(default, alias = "entry", skip_serializing_if = "Option::is_none")]
    pub(crate) provider_tool: Option<String>,
    /// Whatever the wire needs to remember in order to answer, such as an item type or a `caller`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) echo: Option<Json>,
    /// Why the arguments could not be read. `input` then holds their text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) malformed: Option<String>,
    /// The provider asks for approval to make the call itself, so the answer is a decision and nothing runs here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) approval: bool,
    /// Hosted code made it, and takes only text for an answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_from_code: bool,
}

impl Call {
    pub(crate) fn new(id: String, wire_id: Option<&str>, name: &str, input: Json) -> Self {
        let wire_id = wire_id.filter(|id| !id.is_empty()).map(str::to_owned);
        let (provider_tool, echo, malformed, approval, is_from_code) = Default::default();
        Self { id, wire_id, name: name.into(), input, provider_tool, echo, malformed, approval, is_from_code }
    }

    /// A call whose arguments came as JSON text, which a model can get wrong. No text means no arguments.
    pub(crate) fn parse(id: String, wire_id: Option<&str>, name: &str, arguments: &str) -> Self {
        match if arguments.trim().is_empty() { "{}" } else { arguments }.parse::<Json>() {
            Ok(input) => Self::new(id, wire_id, name, input),
            Err(error) => {
                Self { malformed: Some(error.to_string()), ..Self::new(id, wire_id, name, Json::string(arguments)) }
            }
        }
    }

    /// The name of the tool that answers.
    pub(crate) fn tool(&self) -> &str {
        self.provider_tool.as_deref().unwrap_or(&self.name)
    }

    /// An id that every wire accepts, the same in every request.
    pub(crate) fn portable_id(&self) -> String {
        format!("call_{:016x}", Fingerprint::of(&self.id).0)
    }
}

/// How a client call ended, as the model will see it. For an approval, an error is a denial.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    /// What the tool returned: a JSON string for text, else any value.
    pub(crate) value: Json,
    /// The same as a JSON string, ready to be spliced into a request.
    pub(crate) text: Json,
    pub(crate) images: Vec<Image>,
    pub(crate) is_error: bool,
    /// `value` as it was read, if the call was served and succeeded.
    pub(crate) findings: Option<Arc<Findings>>,
}

impl Outcome {
    pub(crate) fn new(value: Json, images: Vec<Image>, is_error: bool) -> Self {
        let text = if value.is_string() { value.clone() } else { Json::string(value.get()) };
        Self { value, text, images, is_error, findings: None }
    }

    /// The pages to send in place of `text` to a model that cites them itself.
    pub(crate) fn citable(&self) -> Vec<Citable<'_>> {
        self.findings.as_ref().map(|findings| findings.citable()).unwrap_or_default()
    }

    pub(crate) fn has_text(&self) -> bool {
        self.text.get() != r#""""#
    }
}
