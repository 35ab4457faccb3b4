//! The reducer: all that a session's log implies, kept current one event at a time.

use std::collections::{HashMap, HashSet};

use super::{
    event::{AgentMessage, CallCompleted, CallDecided, CallError, Executor, RequestCompleted, UserMessage},
    record::{Record, Repair, Reply},
    store::Summary,
    turn::{Attached, CallLog, Step, TurnLog},
};
use crate::{
    Cost, Decision, Event, EventKind, Json, Usage,
    conversation::{Outcome, Role, clip},
};

const MAX_TITLE_BYTES: usize = 120;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) seq: u64,
    /// How many attempts there have been.
    pub(crate) requests: u64,
    pub(crate) turns: Vec<TurnLog>,
    /// The turn of each message that had a key.
    pub(crate) keys: HashMap<String, u64>,
    /// The keys of the notices that have been given.
    pub(crate) said: HashSet<String>,
    pub(crate) call_ids: HashSet<String>,
    /// The first turn that each model is sent.
    pub(crate) trims: HashMap<String, u64>,
    realms: HashMap<String, Realm>,
    summary: Summary,
    /// The text of the response whose record comes next.
    message: AgentMessage,
}

/// The state that lives at one endpoint and account.
#[derive(Default)]
pub(crate) struct Realm {
    pub(crate) container: Option<String>,
    /// The fingerprint of the tools that it last gave a container for.
    pub(crate) sandboxed: Option<u64>,
    pub(crate) has_reasoning: bool,
    /// It refused blocks of the attempts up to this one.
    pub(super) refused_through: u64,
    /// The containers of the attempts up to this one are gone.
    pub(super) expired_through: u64,
    /// The block types and paths of fields that it does not take.
    pub(super) refused_fields: Vec<(Option<String>, String)>,
}

impl State {
    pub(crate) fn realm(&self, realm: &str) -> &Realm {
        static UNUSED: Realm = Realm {
            container: None,
            sandboxed: None,
            has_reasoning: false,
            refused_through: 0,
            expired_through: 0,
            refused_fields: vec![],
        };
        self.realms.get(realm).unwrap_or(&UNUSED)
    }

    pub(crate) fn summary(&self) -> Summary {
        let status = self.turns.last().and_then(|turn| turn.status);
        Summary { status, turns: self.turns.len() as u64, ..self.summary.clone() }
    }

    /// Takes in the next stored event.
    pub(crate) fn apply(&mut self, event: &Event, record: Option<Record>) {
        self.seq = event.seq.unwrap_or(self.seq);
        if let EventKind::UserMessage(message) = &event.kind {
            return self.begin(message, record);
        }
        let Some(turn) = self.turns.last_mut() else { return };
        turn.status = None;
        match (&event.kind, record) {
            (EventKind::RequestStarted(_), record) => {
                self.requests = event.request.unwrap_or(self.requests);
                turn.attempt = event.request;
                if let Some(Record::Uploads(uploads)) = record {
                    turn.uploads.extend(uploads);
                }
            }
            (EventKind::AgentMessage(message), _) => self.message = message.clone(),
            (EventKind::RequestCompleted(trip), Some(Record::Reply(reply))) => self.step(trip, *reply),
            (EventKind::RequestFailed(failed), record) => {
                turn.attempt = None;
                if let Some(Record::Metered(uses)) = record {
                    turn.metered = turn.metered.saturating_add(uses);
                }
                self.spend(failed.usage.as_ref(), failed.cost.as_ref());
            }
            (EventKind::CallPending(call), _) => log(turn, &call.call_id).pending = Some((**call).clone()),
            (EventKind::CallDecided(decided), _) => decide(log(turn, &decided.call_id), decided),
            (EventKind::CallStarted(call), _) => {
                self.call_ids.insert(call.call_id.clone());
                let log = log(turn, &call.call_id);
                (log.started, log.request) = (Some((**call).clone()), event.request);
            }
            (EventKind::CallCompleted(call), record) => self.complete(call, record),
            (EventKind::SessionError(error), record) => {
                turn.errors.push(error.clone());
                match record {
                    Some(Record::Once(key)) => self.said.extend([key]),
                    Some(Record::Repair(repair)) => self.repair(repair),
                    _ => {}
                }
            }
            (EventKind::TurnCompleted(end), _) => {
                (turn.status, turn.output, turn.files) = (Some(end.status), end.output.clone(), end.files.clone());
            }
            _ => {}
        }
    }

    fn begin(&mut self, message: &UserMessage, record: Option<Record>) {
        let number = self.turns.len() as u64 + 1;
        if number == 1 {
            let line = message.text.trim().lines().next().unwrap_or_default();
            self.summary.title = clip(line, MAX_TITLE_BYTES).replace(char::is_control, " ");
        }
        self.keys.extend(message.key.clone().map(|key| (key, number)));
        let files = if let Some(Record::Attachments(files)) = record { files } else { Vec::new() };
        self.turns.push(TurnLog {
            number,
            text: (!message.text.trim().is_empty()).then(|| Json::string(&message.text)),
            attachments: files.into_iter().map(|file| Attached { file, as_text: Default::default() }).collect(),
            ..TurnLog::default()
        });
    }

    fn step(&mut self, trip: &RequestCompleted, reply: Reply) {
        self.spend(Some(&trip.usage), Some(&trip.cost));
        self.call_ids.extend(reply.calls.iter().map(|call| call.id.clone()));
        if !reply.asked.aside {
            let realm = self.realms.entry(reply.origin.realm.clone()).or_default();
            realm.sandboxed = reply.container.as_ref().map(|_| reply.asked.tools).or(realm.sandboxed);
            realm.container = reply.container.clone().or(realm.container.take());
            realm.has_reasoning |= reply.blocks.iter().any(|block| block.role == Role::Reasoning);
        }
        let Some(turn) = self.turns.last_mut() else { return };
        turn.attempt = None;
        turn.metered = turn.metered.saturating_add(reply.metered);
        let (request, message) = (self.requests, std::mem::take(&mut self.message));
        turn.steps.push(Step { request, reply, message, trip: trip.clone(), told: Default::default() });
    }

    fn complete(&mut self, call: &CallCompleted, record: Option<Record>) {
        let Some(turn) = self.turns.last_mut() else { return };
        let log = log(turn, &call.call_id);
        log.completed = Some(call.clone());
        if call.executed_by == Executor::Provider {
            log.abandoned |= call.error_kind == Some(CallError::Interrupted);
        } else {
            let images = if let Some(Record::Images(images)) = record { images } else { Vec::new() };
            log.outcome = Some(Outcome::new(call.output.clone(), images, call.is_error));
            self.spend(call.usage.as_ref(), call.cost.as_ref());
        }
    }

    fn spend(&mut self, usage: Option<&Usage>, cost: Option<&Cost>) {
        let Some(turn) = self.turns.last_mut() else { return };
        if let Some(usage) = usage {
            turn.usage += usage;
            self.summary.usage += usage;
        }
        if let Some(cost) = cost {
            turn.cost += cost;
            self.summary.cost += cost;
        }
    }

    fn repair(&mut self, repair: Repair) {
        match repair {
            Repair::Trim { model, from } => {
                self.trims.insert(model, from);
                return;
            }
            Repair::Field { realm, block, path } => {
                return self.realms.entry(realm).or_default().refused_fields.push((block, path));
            }
            Repair::Opaque { realm } => self.realms.entry(realm).or_default().refused_through = self.requests,
            Repair::Container { realm } => {
                let realm = self.realms.entry(realm).or_default();
                (realm.container, realm.expired_through) = (None, self.requests);
            }
            Repair::Unanswered => {}
        }
        self.turns.last_mut().into_iter().flat_map(|turn| &mut turn.calls).for_each(|call| call.abandoned = true);
    }
}

fn log<'a>(turn: &'a mut TurnLog, id: &str) -> &'a mut CallLog {
    let at = turn.calls.iter().rposition(|call| call.id == id).unwrap_or_else(|| {
        turn.calls.push(CallLog { id: id.into(), ..CallLog::default() });
        turn.calls.len() - 1
    });
    &mut turn.calls[at]
}

/// Where the provider runs the call, the decision itself is our answer.
fn decide(log: &mut CallLog, decided: &CallDecided) {
    if log.pending.as_ref().is_some_and(|call| call.executed_by == Executor::Provider) {
        let reason = Json::string(decided.reason.as_deref().unwrap_or_default());
        log.outcome = Some(Outcome::new(reason, Vec::new(), decided.decision == Decision::Deny));
    }
    log.decided = Some(decided.clone());
}
