//! What is stored beside an event, for replay only. A field may be added, but never renamed or removed.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    repair::{FileIndex, Repair},
    served::Served,
};
use crate::{
    cost::Usd,
    message::{Attachment, Block, Call, File, Image, Location, Origin, Stop},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Record {
    /// With `user.message`.
    Attachments(Vec<Attachment>),
    /// With `model.request.started`: files newly put on this turn's message.
    Uploads(Vec<Upload>),
    /// With `model.request.accepted`.
    Run(Box<BackgroundRun>),
    /// With `model.request.completed`, or with `model.request.failed` if we stopped a response that had begun.
    Reply(Box<Reply>),
    /// With `model.request.failed`: how many uses of metered tools it had made.
    Metered(u64),
    /// The same, where the model is then [given up](crate::message::Origin::account_model) for the turn.
    GaveUp { model: String, metered: u64 },
    /// With the `agent.message` of an imported conversation.
    Imported { reply: Option<Box<Reply>>, adjustments: Box<Adjustments> },
    /// With `tool.call.completed`.
    Images(Vec<Image>),
    /// With the `tool.call.started` of a served call that runs: the most that it may cost, if there is a budget.
    Reserved(Usd),
    /// With the `tool.call.completed` of a served call.
    Served(Box<Served>),
    /// With `session.error`: the key under which it is said only once.
    Once(String),
    /// With `session.error`.
    Repair(Repair),
    /// With `session.error`: the provider refused the turn on grounds of policy.
    Policy,
}

/// One response, whole and in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reply {
    pub(crate) origin: Origin,
    pub(crate) stop: Stop,
    /// Hosted calls are named in them by their ids in the session.
    pub(crate) blocks: Vec<Block>,
    pub(crate) calls: Vec<Call>,
    /// The hosted calls whose results it brought.
    #[serde(rename = "work")]
    pub(crate) finished_hosted: Vec<String>,
    /// The provider does not take its hosted calls back as blocks, so they go as text before them.
    #[serde(rename = "withholdsWork")]
    pub(crate) blocks_lack_hosted_calls: bool,
    pub(crate) files: Vec<(File, Location)>,
    pub(crate) container: Option<String>,
    /// Where the final message starts in its text.
    pub(crate) final_text: usize,
    /// How many uses of metered tools it made.
    pub(crate) metered: u64,
    pub(crate) context_tokens: Option<u64>,
    pub(crate) asked: Asked,
    /// The order of its parts. Store format 1 lacks it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) layout: Vec<Segment>,
}

impl Reply {
    /// A record with no blocks, which goes to every model as text.
    pub(crate) fn empty(origin: Origin, stop: Stop) -> Self {
        let (blocks, calls, finished_hosted, blocks_lack_hosted_calls, files, container) = Default::default();
        let (final_text, metered, context_tokens, asked, layout) = Default::default();
        Self {
            origin,
            stop,
            blocks,
            calls,
            finished_hosted,
            blocks_lack_hosted_calls,
            files,
            container,
            final_text,
            metered,
            context_tokens,
            asked,
            layout,
        }
    }
}

/// One part of a response, as far as the log does not hold it elsewhere.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Segment {
    /// The message's text, from the end of the text part before up to this byte.
    Text {
        end: usize,
    },
    Reasoning {
        text: String,
    },
    ToolCall {
        id: String,
    },
    HostedCall {
        id: String,
    },
    HostedResult {
        id: String,
    },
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
    /// What came before it has been edited since, so its reasoning and citations may rest on what is gone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) follows_edit: bool,
    /// Its history lacked a step or had one in words, so results that it cites by their place may now have another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) had_gap: bool,
    /// Our own count of its tokens, if there was a budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) estimated_tokens: Option<u64>,
    /// Its output cap was all that the budget could pay for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_capped_by_budget: bool,
    /// The most uses that the limits left each provider tool. One with none was withdrawn.
    pub(crate) caps: BTreeMap<String, u64>,
    /// It asked for the typed answer.
    pub(crate) typed: bool,
    /// It asked for nothing else, so the reply is no part of later history.
    #[serde(alias = "aside")]
    pub(crate) for_output: bool,
}

/// A background run that a turn has started, and whose end it has not stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct BackgroundRun {
    pub(crate) id: String,
    pub(crate) origin: Origin,
    pub(crate) was_streamed: bool,
    pub(crate) asked: Asked,
    /// The attempt that started it.
    pub(crate) request: u64,
    /// The most that the budget has set aside for it in the attempts that have let go of it.
    #[serde(skip)]
    pub(crate) reserved: Usd,
}

/// An attachment that a provider holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Upload {
    #[serde(alias = "realm")]
    pub(crate) account: String,
    pub(crate) file: FileIndex,
    pub(crate) id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires_at: Option<Timestamp>,
    /// The attempt that put it on the message. The event that it is stored with says so.
    #[serde(skip)]
    pub(crate) request: u64,
}

/// The uploads and repairs that it took to get a response. Each item has the number of its attempt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Adjustments {
    pub(crate) uploads: Vec<(u64, Upload)>,
    pub(crate) repairs: Vec<(u64, Repair)>,
    pub(crate) broke_policy: bool,
}

impl Adjustments {
    pub(crate) fn is_empty(&self) -> bool {
        self.uploads.is_empty() && self.repairs.is_empty() && !self.broke_policy
    }
}
