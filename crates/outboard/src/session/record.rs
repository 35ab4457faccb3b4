//! What is stored beside an event, for replay only. A field may be added, but never renamed or removed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::conversation::{Attachment, Block, Call, File, Image, Location, Origin, Stop};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Record {
    /// With `user.message`.
    Attachments(Vec<Attachment>),
    /// With `model.request.started`: files newly put on this turn's message.
    Uploads(Vec<Upload>),
    /// With `model.request.completed`.
    Reply(Box<Reply>),
    /// With `model.request.failed`: how many uses of metered tools it had made.
    Metered(u64),
    /// With `tool.call.completed`.
    Images(Vec<Image>),
    /// With `session.error`: the key under which it is said only once.
    Once(String),
    /// With `session.error`.
    Repair(Repair),
}

/// One response, whole and in order.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reply {
    pub(crate) origin: Origin,
    pub(crate) stop: Stop,
    /// Hosted calls are named in them by their ids in the session.
    pub(crate) blocks: Vec<Block>,
    pub(crate) calls: Vec<Call>,
    /// The hosted calls whose results it brought.
    pub(crate) work: Vec<String>,
    pub(crate) withholds_work: bool,
    pub(crate) files: Vec<(File, Location)>,
    pub(crate) container: Option<String>,
    /// Where the final message starts in its text.
    pub(crate) final_text: usize,
    /// How many uses of metered tools it made.
    pub(crate) metered: u64,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) asked: Asked,
}

/// What is remembered of the request that a reply answers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Asked {
    /// A fingerprint of all that its reasoning is signed over.
    pub(crate) prefix: u64,
    /// A fingerprint of its tools.
    pub(crate) tools: u64,
    /// The size of its history, in the plan's measure.
    pub(crate) weight: u64,
    /// The most uses that the limits left each entry. One with none was withdrawn.
    pub(crate) caps: BTreeMap<String, u64>,
    /// It asked for the typed answer.
    pub(crate) typed: bool,
    /// It asked for nothing else, so the reply is no part of later history.
    pub(crate) aside: bool,
}

/// An attachment that a provider holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub(crate) realm: String,
    /// The turn that it was attached to, and its place among that turn's files.
    pub(crate) file: (u64, usize),
    pub(crate) id: String,
}

/// A lasting change to what goes on the wire. All but a trim and a field give up the hosted calls that are open.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Repair {
    /// The realm's earlier responses go back as text.
    Opaque {
        realm: String,
    },
    /// The realm's containers so far are gone.
    Container {
        realm: String,
    },
    Unanswered,
    /// A dotted path is left off the realm's blocks of one type.
    Field {
        realm: String,
        block: Option<String>,
        path: String,
    },
    /// The model is sent no turn before this one.
    Trim {
        model: String,
        from: u64,
    },
}
