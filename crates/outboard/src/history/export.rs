//! Gives a history as messages.

use std::{collections::HashSet, ops::Range};

use super::{
    Adjustments, History, Reply, Step, TurnLog,
    provider_data::{HistoryDigest, ProviderData, digest_of_message, digest_of_parts},
};
use crate::{
    event::CallPending,
    message::{File, Message, Origin, Part, Role, Text, ToolResult},
};

/// What the caller has of a turn already, because it came in the conversation that they gave.
#[derive(Clone, Default)]
pub(crate) struct Given {
    has_message: bool,
    steps: usize,
    results: HashSet<String>,
    pending: Vec<CallPending>,
}

impl Given {
    /// All that `turn` holds now.
    pub(crate) fn all_of(turn: &TurnLog) -> Self {
        let results = turn.calls.iter().filter(|call| call.outcome.is_some()).map(|call| call.id.clone());
        let (steps, pending) = (turn.steps_in_history().count(), turn.pending().cloned().collect());
        Self { has_message: true, steps, results: results.collect(), pending }
    }
}

impl History {
    /// The messages of the turns at these indexes, less what is `given` of each.
    pub(crate) fn messages(&self, turns: Range<usize>, given: &Given) -> Vec<Message> {
        let (mut messages, mut digest) = (Vec::new(), HistoryDigest::new());
        for (turn, count) in self.turns[turns.clone()].iter().zip(turns.start + 1..) {
            messages.extend(user_message(turn).filter(|_| !given.has_message));
            let steps: Vec<_> = turn.steps_in_history().collect();
            let (mut attempts, refused_message) = (0..0, turn.broke_policy.then(|| digest_of_message(turn)));
            for (index, step) in steps.iter().enumerate() {
                let is_last = index + 1 == steps.len();
                attempts = attempts.end..if is_last && index >= given.steps { u64::MAX } else { step.request + 1 };
                if index >= given.steps {
                    let history_digest = digest.up_to(self, count, index);
                    let data = ProviderData {
                        history_digest,
                        refused_message,
                        adjustments: adjustments(turn, &attempts),
                        ..ProviderData::default()
                    };
                    messages.push(assistant_message(step, turn, if is_last { with_ending(data, turn) } else { data }));
                }
                messages.extend(tool_message(step, turn, given));
            }
            // A call that was given as waiting for approval may now wait for its result.
            let pending = Vec::from_iter(turn.pending().filter(|call| !given.pending.contains(call)).cloned());
            if steps.len() <= given.steps && !pending.is_empty() {
                messages.push(empty_message(&ProviderData { pending, ..ProviderData::default() }));
            }
            // With no response to hold them, adjustments get an empty message of their own.
            let adjustments = adjustments(turn, &(attempts.end..u64::MAX));
            if steps.len() <= given.steps && !adjustments.is_empty() {
                let (history_digest, parts_digest) = (digest.up_to(self, count, steps.len()), digest_of_parts(&[]));
                let data = ProviderData {
                    history_digest,
                    refused_message,
                    parts_digest,
                    adjustments,
                    ..ProviderData::default()
                };
                messages.push(empty_message(&data));
            }
        }
        messages
    }
}

fn empty_message(data: &ProviderData) -> Message {
    Message { provider_data: Some(write(data)), ..Message::new(Role::Assistant, []) }
}

fn user_message(turn: &TurnLog) -> Option<Message> {
    let files = turn.attachments.iter().map(|attached| Part::File(attached.file.clone()));
    let text = turn.text.iter().map(|text| Part::Text(Text::new(text.to_text())));
    Some(Message::new(Role::User, files.chain(text))).filter(|message| !message.parts.is_empty())
}

fn assistant_message(step: &Step, turn: &TurnLog, data: ProviderData) -> Message {
    let mut parts = step.parts(turn);
    // A container can hold files that no response names.
    let is_named = |file: &&File| turn.steps.iter().flat_map(|it| &it.reply.files).any(|(it, _)| it.id == file.id);
    parts.extend(data.files.iter().filter(|file| !is_named(file)).cloned().map(Part::ProducedFile));

    let (reply, sources) = (Reply { layout: Vec::new(), ..step.reply.clone() }, step.message.sources.clone());
    let data = ProviderData {
        parts_digest: digest_of_parts(&parts),
        request: step.request,
        reply: Some(reply),
        sources,
        ..data
    };
    let Origin { provider, model, .. } = step.reply.origin.clone();
    Message {
        origin: (!provider.is_empty()).then(|| Origin { provider, model, ..Origin::default() }),
        finish_reason: Some(step.finish_reason()),
        provider_data: Some(write(&data)),
        ..Message::new(Role::Assistant, parts)
    }
}

fn tool_message(step: &Step, turn: &TurnLog, given: &Given) -> Option<Message> {
    let new_calls = || step.calls().iter().filter(|call| !given.results.contains(&call.id));
    let results = new_calls().filter_map(|call| {
        let outcome = turn.outcome(&call.id)?.clone();
        let (output, images, is_error) = (outcome.value, outcome.images, outcome.is_error);
        Some(Part::ToolResult(ToolResult { call_id: call.id.clone(), output, images, is_error }))
    });
    let served = new_calls().filter_map(|call| Some((call.id.clone(), *turn.call(&call.id)?.served.clone()?)));
    let outputs = new_calls().filter_map(|call| Some((call.id.clone(), turn.outcome(&call.id)?.value.clone())));
    let outputs = outputs.filter(|(_, output)| !output.is_string()).collect();
    let data = ProviderData { served: served.collect(), outputs, ..ProviderData::default() };
    let provider_data = (!data.served.is_empty() || !data.outputs.is_empty()).then(|| write(&data));
    Some(Message { provider_data, ..Message::new(Role::Tool, results) }).filter(|message| !message.parts.is_empty())
}

/// What was learnt in these attempts. A refusal on grounds of policy belongs to the end of the turn.
fn adjustments(turn: &TurnLog, attempts: &Range<u64>) -> Adjustments {
    let uploads = turn.uploads.iter().filter(|upload| attempts.contains(&upload.request));
    Adjustments {
        uploads: uploads.map(|upload| (upload.request, upload.clone())).collect(),
        repairs: turn.repairs.iter().filter(|(request, _)| attempts.contains(request)).cloned().collect(),
        broke_policy: turn.broke_policy && attempts.end == u64::MAX,
    }
}

fn with_ending(data: ProviderData, turn: &TurnLog) -> ProviderData {
    ProviderData {
        pending: turn.pending().cloned().collect(),
        open_calls: turn.open().into_iter().map(|call| call.id.clone()).collect(),
        output: turn.output.clone(),
        files: turn.files.iter().map(|file| File { path: None, ..file.clone() }).collect(),
        ..data
    }
}

fn write(data: &ProviderData) -> String {
    serde_json::to_string(data).expect("records hold only what JSON can")
}
