//! Writes a conversation into a log, as the events that its turns would have had.
//!
//! Whatever is merely untidy is made legal: a message with nothing in it is left out, and so is a result with no call;
//! a call with no result gets an error; an id that comes twice is renamed; and a model that speaks first gets a turn
//! with no message.

mod check;
mod response;

use std::collections::HashMap;

pub(crate) use self::check::{Checked, check};
use super::Journal;
use crate::{
    cost::Usd,
    event::{CallDecided, CallError, CallPending, CallStarted, Decision, EventKind, Executor, Status},
    history::{HistoryDigest, ProviderData, Record, Served, is_same_value},
    json::Json,
    message::{Call, File, Findings, Input, Part, Role, Stop, ToolResult},
};

const NO_RESULT: &str = "The call has no result, and may or may not have run.";

struct Importer<'a> {
    journal: &'a mut Journal,
    digest: HistoryDigest,
    /// The ids that this turn's calls have in the session, by those that they came with. The calls of one message may
    /// share theirs, and are then answered in order.
    ids: HashMap<String, Vec<String>>,
    ending: Ending,
}

/// How the current turn stood when it was exported.
#[derive(Default)]
struct Ending {
    pending: Vec<CallPending>,
    open_calls: Vec<String>,
    output: Option<Json>,
    files: Vec<File>,
}

/// With `holds_back`, the last message is a user's, and the caller begins its turn.
pub(crate) fn import(journal: &mut Journal, messages: Vec<Checked<'_>>, holds_back: bool) {
    let mut importer = Importer::new(journal);
    importer.add(messages, holds_back);
    importer.end_turn(holds_back);
    journal.is_importing = false;
}

/// Adds messages to a log that may have turns already, and leaves its last turn ready for a response.
pub(super) fn extend(journal: &mut Journal, messages: Vec<Checked<'_>>) {
    let mut importer = Importer::new(journal);
    importer.add(messages, false);
    if !importer.has_turn() {
        importer.begin_turn(Input::default(), None);
    }
    importer.close_calls(Vec::new());
    journal.is_importing = false;
}

impl<'a> Importer<'a> {
    fn new(journal: &'a mut Journal) -> Self {
        journal.is_importing = true;
        let unanswered = journal.history().turns.last().into_iter().flat_map(|turn| turn.unanswered());
        let ids = unanswered.map(|call| (call.id.clone(), vec![call.id.clone()])).collect();
        Self { journal, digest: HistoryDigest::new(), ids, ending: Ending::default() }
    }

    fn add(&mut self, messages: Vec<Checked<'_>>, holds_back: bool) {
        let count = messages.len();
        for (Checked { message, data, options }, number) in messages.into_iter().zip(1..) {
            if message.role == Role::Assistant {
                self.response(message, data);
                continue;
            }
            let ProviderData { mut served, mut outputs, .. } = data.unwrap_or_default();
            for part in &message.parts {
                if let Part::ToolResult(result) = part {
                    let exported = outputs.remove(&result.call_id);
                    let exported = exported.filter(|it| is_same_value(&it.to_value(), &result.output.to_value()));
                    let respelt = exported.map(|output| ToolResult { output, ..result.clone() });
                    self.result(respelt.as_ref().unwrap_or(result), served.remove(&result.call_id));
                }
            }
            if let Some(input) = Input::of_message(message).filter(|_| !holds_back || number < count) {
                self.begin_turn(input, options);
            }
        }
    }

    fn has_turn(&self) -> bool {
        !self.journal.history().turns.is_empty()
    }

    fn begin_turn(&mut self, input: Input, options: Option<Json>) {
        self.end_turn(true);
        self.ids.clear();
        self.journal.begin_turn(input, options);
    }

    /// If the turn `is_followed` by a message, nothing of it is left waiting.
    fn end_turn(&mut self, is_followed: bool) {
        if !self.has_turn() || self.journal.turn().status.is_some_and(|status| status != Status::Waiting) {
            return;
        }
        let mut ending = std::mem::take(&mut self.ending);
        if is_followed {
            (ending.pending, ending.open_calls) = Default::default();
        }
        self.close_calls(ending.pending);
        let turn = self.journal.turn();
        let status = match turn.steps.last() {
            _ if turn.pending().next().is_some() => Status::Waiting,
            _ if turn.broke_policy => Status::Incomplete,
            Some(step) if step.reply.stop == Stop::Incomplete => Status::Incomplete,
            Some(step) if step.reply.stop == Stop::End && step.calls().is_empty() => Status::Done,
            _ => Status::Cancelled,
        };
        self.journal.interrupt(Executor::Provider, "its result is not in the conversation", |call| {
            status.is_final() || !ending.open_calls.contains(&call.id)
        });
        self.journal.complete_turn(status, ending.output, ending.files);
    }

    /// Leaves the `pending` calls waiting, and gives the others an error. No imported call runs unless someone says so.
    fn close_calls(&mut self, pending: Vec<CallPending>) {
        for call in Vec::from_iter(self.journal.turn().unanswered().cloned()) {
            match pending.iter().find(|waiting| waiting.call_id == call.id) {
                // Whoever decides must be shown the very call that would run.
                Some(waiting) => self.wait(pending_of(&call, Some(waiting))),
                None => {
                    let result = ToolResult { is_error: true, ..ToolResult::text(&call.id, NO_RESULT) };
                    self.answer(&call, &result, CallError::Interrupted, None);
                }
            }
        }
    }

    fn result(&mut self, result: &ToolResult, served: Option<Served>) {
        let Some(ids) = self.ids.get(&result.call_id) else { return };
        let call = self.journal.turn().unanswered().find(|call| ids.contains(&call.id)).cloned();
        if let Some(call) = call {
            self.answer(&call, result, CallError::Failed, served);
        }
    }

    fn answer(&mut self, call: &Call, result: &ToolResult, error: CallError, served: Option<Served>) {
        if call.approval {
            // The provider asked for approval of its own call, so the result is the decision.
            self.wait(pending_of(call, None));
            let decision = if result.is_error { Decision::Deny } else { Decision::Approve };
            let reason = Some(result.output.to_text().into_owned()).filter(|reason| !reason.is_empty());
            return self.journal.add(
                EventKind::CallDecided(CallDecided { call_id: call.id.clone(), decision, reason }),
                None,
                None,
            );
        }
        let (id, name, input) = (call.id.clone(), call.name.clone(), call.input.clone());
        // The output says how it was served, so that its results can be cited whichever format it has been kept in.
        let via = Findings::read(&result.output).map(|findings| findings.via);
        let started =
            CallStarted { via, ..CallStarted::new(id, name, call.tool().into(), Executor::Application, input) };
        let completed = started.completed(result.output.clone(), result.is_error.then_some(error));
        let images = (!result.images.is_empty()).then(|| Record::Images(result.images.clone()));
        // What was spent elsewhere is no part of this budget.
        let served = served.map(|served| Record::Served(Served { unreported: Usd::ZERO, ..served }.into()));
        self.journal.add(EventKind::CallStarted(started.into()), None, None);
        self.journal.add(EventKind::CallCompleted(completed.into()), None, images.or(served));
    }

    fn wait(&mut self, call: CallPending) {
        self.journal.add(EventKind::CallPending(call.into()), None, None);
    }
}

fn pending_of(call: &Call, exported: Option<&CallPending>) -> CallPending {
    CallPending {
        call_id: call.id.clone(),
        name: call.name.clone(),
        tool: call.tool().into(),
        server: exported.and_then(|exported| exported.server.clone()),
        executed_by: if call.approval { Executor::Provider } else { Executor::Application },
        input: call.input.clone(),
        needs: exported.filter(|_| !call.approval).map(|exported| exported.needs).unwrap_or_default(),
    }
}
