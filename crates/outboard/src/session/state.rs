//! The reducer: all that a session's log implies, kept current one event at a time.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::{
    cost::{Cost, Usd},
    event::{
        AgentMessage, CallCompleted, CallDecided, CallError, Decision, Event, EventKind, Executor, RequestCompleted,
        RequestFailed, Status, UserMessage,
    },
    history::{
        Adjustments, Attached, CallLog, History, OpenAttempt, Record, Repair, Reply, Served, Step, TurnLog, Upload,
    },
    json::Json,
    message::{Findings, Outcome, Stop, Usage},
    store::Summary,
    text::clip,
    wire::Family,
};

const MAX_TITLE_BYTES: usize = 120;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) seq: u64,
    pub(crate) history: History,
    /// The turn of each message that had a key.
    pub(crate) keys: HashMap<String, u64>,
    /// The keys of the notices that have been given.
    pub(crate) said: HashSet<String>,
    pub(crate) call_ids: HashSet<String>,
    /// How many turns have begun, those that were taken back included.
    turns_begun: u64,
    summary: Summary,
    /// The text of the response whose record comes next.
    message: AgentMessage,
}

impl State {
    pub(crate) fn summary(&self) -> Summary {
        let status = self.history.turns.last().and_then(|turn| turn.status);
        Summary { status, turns: self.history.turns.len() as u64, ..self.summary.clone() }
    }

    pub(super) fn next_turn_id(&self) -> u64 {
        self.turns_begun + 1
    }

    /// Takes in the next stored event.
    pub(crate) fn apply(&mut self, event: &Event, record: Option<Record>) {
        self.seq = event.seq.unwrap_or(self.seq);
        match &event.kind {
            EventKind::UserMessage(message) => return self.begin(message, record),
            EventKind::TurnUndone(_) => return self.undo(),
            _ => {}
        }
        if let EventKind::RequestStarted(_) = event.kind {
            self.history.requests = event.request.unwrap_or(self.history.requests);
        }
        let request = self.history.requests;
        let Some(turn) = self.history.last_turn_mut() else { return };
        turn.status = None;
        match (&event.kind, record) {
            (EventKind::RequestStarted(_), record) => {
                turn.attempt = Some(OpenAttempt { number: request, ..OpenAttempt::default() });
                if let Some(Record::Uploads(uploads)) = record {
                    turn.uploads.extend(uploads.into_iter().map(|upload| Upload { request, ..upload }));
                }
            }
            (EventKind::RequestAccepted(_), Some(Record::Run(run))) => turn.run = Some(run),
            (EventKind::RequestReserved(reserved), _) => {
                turn.attempt.iter_mut().for_each(|it| it.reserved = reserved.usd)
            }
            (EventKind::AgentMessage(message), record) => {
                self.message = message.clone();
                if let Some(Record::Imported { reply, adjustments }) = record {
                    self.import(event.request.unwrap_or_default(), reply.map(|reply| *reply), *adjustments);
                }
            }
            (EventKind::RequestCompleted(trip), record) => {
                let is_counted = trip.usage.input_tokens.is_some() && trip.usage.output_tokens.is_some();
                end_attempt(turn, Some(&trip.cost).filter(|_| !is_counted));
                self.spend(Some(&trip.usage), Some(&trip.cost));
                if let Some(Record::Reply(reply)) = record {
                    self.step(*reply, Some((**trip).clone()));
                }
            }
            (EventKind::RequestFailed(failed), record) => self.fail(failed, record),
            (EventKind::CallPending(call), _) => log(turn, &call.call_id).pending = Some((**call).clone()),
            (EventKind::CallDecided(decided), _) => decide(log(turn, &decided.call_id), decided),
            (EventKind::CallStarted(call), record) => {
                self.call_ids.insert(call.call_id.clone());
                let log = log(turn, &call.call_id);
                (log.started, log.request) = (Some((**call).clone()), event.request);
                log.reserved = if let Some(Record::Reserved(usd)) = record { Some(usd) } else { None };
            }
            (EventKind::CallCompleted(call), record) => self.complete(call, record),
            (EventKind::HistoryCompacted(_), Some(Record::Repair(repair))) => self.repair(repair),
            (EventKind::SessionError(error), record) => {
                turn.errors.push(error.clone());
                match record {
                    Some(Record::Once(key)) => self.said.extend([key]),
                    Some(Record::Repair(repair)) => self.repair(repair),
                    Some(Record::Policy) => turn.broke_policy = true,
                    _ => {}
                }
            }
            (EventKind::TurnCompleted(end), _) => {
                (turn.status, turn.output, turn.files) = (Some(end.status), end.output.clone(), end.files.clone());
                if end.status == Status::Failed {
                    turn.given_up.clear();
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, message: &UserMessage, record: Option<Record>) {
        let number = self.history.turns.len() as u64 + 1;
        self.turns_begun += 1;
        if self.summary.title.is_empty() || number == 1 {
            let line = message.text.trim().lines().next().unwrap_or_default();
            self.summary.title = clip(line, MAX_TITLE_BYTES).replace(char::is_control, " ");
        }
        self.keys.extend(message.key.clone().map(|key| (key, self.turns_begun)));
        let files = if let Some(Record::Attachments(files)) = record { files } else { Vec::new() };
        self.history.push(TurnLog {
            number,
            id: self.turns_begun,
            text: (!message.text.trim().is_empty()).then(|| Json::string(&message.text)),
            options: message.options.clone(),
            attachments: files.into_iter().map(Attached::new).collect(),
            ..TurnLog::default()
        });
    }

    fn undo(&mut self) {
        let undone = self.history.turns.last().map(|turn| turn.id);
        self.history.truncate(self.history.turns.len().saturating_sub(1));
        self.keys.retain(|_, turn| Some(*turn) != undone);
    }

    fn import(
        &mut self,
        request: u64,
        reply: Option<Reply>,
        Adjustments { uploads, repairs, broke_policy }: Adjustments,
    ) {
        let attempts = uploads.iter().map(|(request, _)| *request).chain(repairs.iter().map(|(request, _)| *request));
        let last_attempt = attempts.fold(request, u64::max);
        let Some(turn) = self.history.last_turn_mut() else { return };
        turn.uploads.extend(uploads.into_iter().map(|(request, upload)| Upload { request, ..upload }));
        turn.repairs.extend(repairs);
        turn.broke_policy |= broke_policy;
        if let Some(reply) = reply {
            reply.calls.iter().for_each(|call| log(turn, &call.id).is_imported = true);
            self.history.requests = request;
            self.step(reply, None);
        }
        self.history.requests = last_attempt;
    }

    fn step(&mut self, reply: Reply, trip: Option<RequestCompleted>) {
        self.call_ids.extend(reply.calls.iter().map(|call| call.id.clone()));
        let (request, message) = (self.history.requests, std::mem::take(&mut self.message));
        let Some(turn) = self.history.last_turn_mut() else { return };
        turn.metered = turn.metered.saturating_add(reply.metered);
        turn.broke_policy |= reply.stop == Stop::Policy;
        if reply.stop == Stop::Stopped {
            turn.calls.iter_mut().for_each(|call| call.abandoned = true);
        }
        turn.steps.push(Step { request, reply, message, trip, text_forms: Default::default() });
    }

    fn fail(&mut self, failed: &RequestFailed, record: Option<Record>) {
        self.spend(failed.usage.as_ref(), failed.cost.as_ref());
        let Some(turn) = self.history.last_turn_mut() else { return };
        if failed.detached {
            let reserved = turn.attempt.take().map(|attempt| attempt.reserved).unwrap_or_default();
            return turn.run.iter_mut().for_each(|run| run.reserved = run.reserved.max(reserved));
        }
        end_attempt(turn, failed.cost.as_ref());
        match record {
            Some(Record::Metered(uses)) => turn.metered = turn.metered.saturating_add(uses),
            Some(Record::GaveUp { model, metered }) => {
                turn.metered = turn.metered.saturating_add(metered);
                turn.given_up.push(model);
            }
            Some(Record::Reply(reply)) => self.step(*reply, None),
            _ => {}
        }
    }

    fn complete(&mut self, call: &CallCompleted, record: Option<Record>) {
        let Some(turn) = self.history.last_turn_mut() else { return };
        let log = log(turn, &call.call_id);
        log.completed = Some(call.clone());
        if call.executed_by == Executor::Provider {
            log.abandoned |= call.error_kind == Some(CallError::Interrupted);
            if let Some(attempt) = &mut turn.attempt {
                call.usage.iter().for_each(|usage| attempt.usage += usage);
                call.cost.iter().for_each(|cost| attempt.fees += cost);
            }
        } else {
            let (images, served) = match record {
                Some(Record::Images(images)) => (images, None),
                Some(Record::Served(served)) => (Vec::new(), Some(served)),
                _ => (Vec::new(), log.reserved.map(|reserved| cut_off(call, reserved).into())),
            };
            let findings = call.via.as_ref().and_then(|_| Findings::read(&call.output)).map(Arc::new);
            log.outcome = Some(Outcome { findings, ..Outcome::new(call.output.clone(), images, call.is_error) });
            let (metered, unreported) = served.as_ref().map(|it| (it.metered, it.unreported)).unwrap_or_default();
            log.served = served;
            turn.metered = turn.metered.saturating_add(metered);
            turn.unreported += unreported;
            self.spend(call.usage.as_ref(), call.cost.as_ref());
        }
    }

    fn spend(&mut self, usage: Option<&Usage>, cost: Option<&Cost>) {
        let Some(turn) = self.history.last_turn_mut() else { return };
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
        let request = self.history.requests;
        let Some(turn) = self.history.last_turn_mut() else { return };
        if repair.ends_open_calls() {
            // The attempt that proved the repair may have opened calls of its own.
            let accepted = turn.attempt_number();
            let earlier = turn.calls.iter_mut().filter(|call| accepted.is_none() || call.request != accepted);
            earlier.for_each(|call| call.abandoned = true);
        }
        turn.repairs.push((request, repair));
    }
}

/// `partial` is the attempt's cost if it may have been billed for tokens that were never reported.
fn end_attempt(turn: &mut TurnLog, partial: Option<&Cost>) {
    let earlier = turn.run.take().map(|run| run.reserved).unwrap_or_default();
    if let Some((attempt, cost)) = turn.attempt.take().zip(partial) {
        turn.unreported += attempt.reserved.max(earlier).saturating_sub(cost.usd.unwrap_or_default());
    }
}

/// A served call whose process ended may have been made, and may have spent all that it was allowed.
fn cut_off(call: &CallCompleted, reserved: Usd) -> Served {
    Served { uses: 1, metered: Family::of(&call.name).is_metered().into(), unreported: reserved, ..Served::default() }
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
