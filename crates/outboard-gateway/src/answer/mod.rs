//! A translated answer as the client is shown it: blocks that come one after another and are never taken back.

mod hosted;
mod parts;
mod sequence;
mod stop;

use std::ops::Range;

pub(crate) use hosted::{HostedCall, Work};
use outboard::{Cost, Source, Usage, message::HostedResult};
pub(crate) use sequence::{Layout, Sequencer};

use crate::{
    ids,
    json::Node,
    request::{Form, Function},
};

pub(crate) struct Answer {
    /// The random part of its id, and of the ids in it.
    pub(crate) id: String,
    /// The model's name, as the client wrote it.
    pub(crate) model: String,
    /// In seconds since 1970.
    pub(crate) created: u64,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) enum Block {
    Text(Text),
    Reasoning(String),
    Call(Call),
    HostedCall(HostedCall),
    /// With the index of its call's block.
    HostedResult(usize, Box<HostedResult>),
}

#[derive(Default)]
pub(crate) struct Text {
    pub(crate) text: String,
    /// Each has a URL.
    pub(crate) citations: Vec<Source>,
    /// Earlier text came from another response, so a dialect with only one text puts a break before this.
    pub(crate) starts_paragraph: bool,
}

/// A call for the client to run.
pub(crate) struct Call {
    /// The id that the provider gave it. The client gets one that is unique among all conversations.
    pub(crate) model_id: String,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) form: Form,
    /// JSON text, or a custom tool's plain text.
    pub(crate) input: String,
    /// The response ended in the middle of it.
    pub(crate) is_cut: bool,
}

/// What has happened to a block, by its index.
#[derive(Clone)]
pub(crate) enum Step {
    Start(usize),
    /// With the new bytes of its [text](Block::text).
    Delta(usize, Range<usize>),
    /// With the index of the citation.
    Cite(usize, usize),
    End(usize),
}

pub(crate) struct Ending {
    pub(crate) reason: Reason,
    pub(crate) usage: Usage,
    pub(crate) cost: Cost,
}

#[derive(PartialEq)]
pub(crate) enum Reason {
    Stop,
    StopSequence(String),
    Calls,
    Length,
    Filter,
}

impl Answer {
    pub(crate) fn new(model: &str) -> Self {
        let created = jiff::Timestamp::now().as_second().unsigned_abs();
        Self { id: ids::random(), model: model.into(), created, blocks: Vec::new() }
    }

    pub(crate) fn id(&self, prefix: &str) -> String {
        ids::marked(prefix, &self.id)
    }

    /// The id of the block at `index`.
    pub(crate) fn block_id(&self, prefix: &str, index: usize) -> String {
        ids::marked(prefix, &format!("{}_{index}", self.id))
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = (usize, &Call)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.filter_map(|(index, block)| if let Block::Call(call) = block { Some((index, call)) } else { None })
    }

    /// How many hosted calls did this kind of work.
    pub(crate) fn count(&self, work: Work) -> u64 {
        self.blocks.iter().filter(|block| matches!(block, Block::HostedCall(call) if call.work == work)).count() as u64
    }

    pub(crate) fn hosted_call(&self, index: usize) -> &HostedCall {
        let Block::HostedCall(call) = &self.blocks[index] else { unreachable!("a result names its call's block") };
        call
    }
}

impl Block {
    /// What comes in deltas.
    pub(crate) fn text(&self) -> &str {
        match self {
            Self::Text(Text { text, .. }) | Self::Reasoning(text) | Self::Call(Call { input: text, .. }) => text,
            Self::HostedCall(_) | Self::HostedResult(..) => "",
        }
    }

    fn push(&mut self, more: &str) {
        if let Self::Text(Text { text, .. }) | Self::Reasoning(text) | Self::Call(Call { input: text, .. }) = self {
            text.push_str(more);
        }
    }
}

impl Text {
    /// A citation's span in characters. One that has none points at the end.
    pub(crate) fn span(&self, citation: &Source) -> (u64, u64) {
        let end = citation.end_char.unwrap_or_else(|| self.text.chars().count());
        (citation.start_char.unwrap_or(end) as u64, end as u64)
    }
}

impl Call {
    fn new(model_id: &str, function: &Function) -> Self {
        let (name, namespace) = (function.name.clone(), function.namespace.clone());
        Self { model_id: model_id.into(), name, namespace, form: function.form, input: String::new(), is_cut: false }
    }

    /// The arguments, for a dialect that can only hold an object.
    pub(crate) fn object(&self) -> Node<'_> {
        match self.input.parse::<outboard::Json>() {
            Ok(input) if input.get().starts_with('{') => input.into(),
            _ => crate::json::object! {},
        }
    }
}

/// Adds what the request cost to a dialect's `usage`.
pub(crate) fn add_cost(usage: &mut Node<'_>, cost: &Cost) {
    usage.set("cost", cost.usd.map(|usd| Node::Raw(usd.to_string().into())));
    usage.set("cost_status", cost_status(cost));
}

pub(crate) fn cost_status(cost: &Cost) -> &'static str {
    match cost.status {
        outboard::CostStatus::Reported => "reported",
        outboard::CostStatus::Estimated => "estimated",
        _ => "partial",
    }
}
