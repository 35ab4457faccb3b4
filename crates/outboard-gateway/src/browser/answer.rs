//! What a turn has come to so far, built from its events.

use std::collections::HashMap;

use outboard::event::{AgentMessage, CallCompleted, Executor, Needs, SessionError, TurnCompleted};
use outboard::{Cost, Decision, Event, EventKind, File, FinishReason, Json, Source, Status, Usage};
use serde_json::{Value, json};

use super::client_tools::client_names;
use super::part::{Approval, Call, Outcome, Part, Produced};
use super::step::Step;

/// The assistant's side of one turn. An attempt that failed leaves nothing in it but its usage.
#[derive(Debug, Default)]
pub struct Answer {
    pub(crate) turn: u64,
    pub(crate) steps: Vec<Step>,
    pub(crate) attempts: Vec<Attempt>,
    pub(crate) errors: Vec<SessionError>,
    pub(crate) finish_reason: Option<FinishReason>,
    pub(crate) ending: Option<Ending>,
    /// The names of the client's tools, where the model knows them by others.
    client_names: HashMap<String, String>,
    /// The running request asks only for the typed answer, so its text is not shown.
    is_for_output: bool,
}

#[derive(Debug)]
pub(crate) struct Attempt {
    /// How many steps were whole when it began.
    pub(crate) after_steps: usize,
    pub(crate) provider: String,
    pub(crate) model: String,
    pub(crate) usage: Usage,
}

#[derive(Debug)]
pub(crate) struct Ending {
    pub(crate) status: Status,
    pub(crate) output: Option<Json>,
    usage: Usage,
    cost: Cost,
}

impl Answer {
    /// The answer of the turn with this number, before any event.
    pub fn new(turn: u64) -> Answer {
        Answer { turn, ..Answer::default() }
    }

    /// The number of its turn.
    pub fn turn(&self) -> u64 {
        self.turn
    }

    /// Whether the turn has ended or waits. An answer to a call, or a resume, makes it go on.
    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// Takes in a stored event. Those of other turns are ignored.
    pub fn push(&mut self, event: &Event) {
        if event.turn != self.turn {
            return;
        }
        let ending = self.ending.take();
        match &event.kind {
            EventKind::UserMessage(message) => self.client_names.extend(message.options.iter().flat_map(client_names)),
            EventKind::RequestStarted(started) => {
                let after_steps = self.steps.iter().filter(|step| step.is_whole).count();
                let (provider, model) = (started.provider.clone(), started.model.clone());
                self.attempts.push(Attempt { after_steps, provider, model, usage: Usage::default() });
                self.is_for_output = started.for_output;
                if !started.for_output && !started.for_summary {
                    self.open_step().request = event.request;
                }
            }
            EventKind::AgentMessage(message) if !self.is_for_output => self.complete_step(message),
            EventKind::RequestCompleted(completed) => {
                self.finish_reason = completed.finish_reason;
                self.attempts.last_mut().into_iter().for_each(|attempt| attempt.usage += &completed.usage);
            }
            EventKind::RequestFailed(failed) => {
                self.attempts.last_mut().into_iter().zip(&failed.usage).for_each(|(it, usage)| it.usage += usage);
                if let Some(step) = self.steps.last_mut().filter(|step| !step.is_whole) {
                    let revision = step.revision + usize::from(!step.parts.is_empty());
                    *step = Step { revision, ..Step::default() };
                }
            }
            EventKind::CallPending(it) => {
                let call = self.describe_call(&it.call_id, &it.name, &it.tool, it.executed_by, &it.input);
                (call.needs, call.has_waited) = (Some(it.needs), true);
                call.is_run_by_client = it.needs == Needs::Result;
            }
            EventKind::CallStarted(it) => {
                let call = self.describe_call(&it.call_id, &it.name, &it.tool, it.executed_by, &it.input);
                (call.needs, call.action) = (None, it.action.clone());
            }
            EventKind::CallDecided(decided) => {
                if let Some(call) = self.call(&decided.call_id)
                    && call.needs.take() == Some(Needs::Decision)
                {
                    let approved = decided.decision == Decision::Approve;
                    call.approval = Some(Approval { approved, reason: decided.reason.clone() });
                    call.outcome = (!approved).then_some(Outcome::Denied);
                }
            }
            EventKind::CallCompleted(completed) => self.complete_call(completed),
            EventKind::SessionError(error) => self.errors.push(error.clone()),
            EventKind::TurnCompleted(completed) => self.end(completed),
            EventKind::TurnUndone(_) => {
                let (usage, cost) = ending.map(|ending| (ending.usage, ending.cost)).unwrap_or_default();
                self.ending = Some(Ending { status: Status::Cancelled, output: None, usage, cost });
                self.calls_mut().for_each(Call::close);
            }
            _ => self.ending = ending,
        }
    }

    /// Adds text that the attempt numbered `request` streams.
    pub fn push_text(&mut self, request: Option<u64>, text: &str) {
        self.streaming(request).into_iter().for_each(|step| step.add_text(text));
    }

    /// Adds reasoning that the attempt numbered `request` streams.
    pub fn push_reasoning(&mut self, request: Option<u64>, text: &str) {
        let Some(Step { parts, .. }) = self.streaming(request) else { return };
        match parts.last_mut() {
            Some(Part::Reasoning(reasoning)) => reasoning.push_str(text),
            _ if text.trim().is_empty() => {}
            _ => parts.push(Part::Reasoning(text.trim_start().to_owned())),
        }
    }

    /// Adds to the input of the call `id` to the function `name`, which the attempt numbered `request` streams.
    pub fn push_arguments(&mut self, request: Option<u64>, id: &str, name: &str, text: &str) {
        if self.streaming(request).is_some() {
            self.call_or_new(id, name, false).arguments.push_str(text);
        }
    }

    /// The produced files that have no URL yet, each with the place for it. A file is shown once it has one.
    pub fn files_without_url(&mut self) -> Vec<(&File, &mut Option<String>)> {
        let files = self.steps.iter_mut().flat_map(|step| &mut step.parts).filter_map(|part| match part {
            Part::File(Produced { file, url: url @ None }) => Some((&*file, url)),
            _ => None,
        });
        files.collect()
    }

    pub(crate) fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts().filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    /// The error that ended the turn.
    pub(crate) fn failure(&self) -> Option<&SessionError> {
        self.errors.iter().rfind(|error| error.fatal)
    }

    /// How the turn ended and what it cost, for the dialect's metadata.
    pub(crate) fn summary(&self) -> Value {
        let mut summary = json!({"turn": self.turn, "errors": self.errors});
        if let Some(Attempt { provider, model, .. }) = self.attempts.last() {
            summary["model"] = format!("{provider}/{model}").into();
        }
        if let Some(Ending { status, output, usage, cost }) = &self.ending {
            (summary["status"], summary["usage"], summary["cost"]) = (json!(status), json!(usage), json!(cost));
            output.iter().for_each(|output| summary["output"] = output.to_value());
        }
        summary
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        self.steps.iter().flat_map(|step| &step.parts)
    }

    fn calls_mut(&mut self) -> impl Iterator<Item = &mut Call> {
        let parts = self.steps.iter_mut().flat_map(|step| &mut step.parts);
        parts.filter_map(|part| if let Part::Call(call) = part { Some(call) } else { None })
    }

    fn call(&mut self, id: &str) -> Option<&mut Call> {
        self.calls_mut().find(|call| call.id == id)
    }

    fn streaming(&mut self, request: Option<u64>) -> Option<&mut Step> {
        self.steps.last_mut().filter(|step| !step.is_whole && step.request == request)
    }

    /// The step whose response is to come. An imported turn has no event that begins one.
    fn open_step(&mut self) -> &mut Step {
        if self.steps.last().is_none_or(|step| step.is_whole) {
            self.steps.push(Step::default());
        }
        self.last_step()
    }

    fn last_step(&mut self) -> &mut Step {
        if self.steps.is_empty() {
            self.steps.push(Step::default());
        }
        self.steps.last_mut().expect("there is a step")
    }

    fn call_or_new(&mut self, id: &str, name: &str, is_in_response: bool) -> &mut Call {
        if self.call(id).is_none() {
            let call = Call::new(id, self.client_names.get(name).map_or(name, String::as_str));
            let step = if is_in_response { self.open_step() } else { self.last_step() };
            step.parts.push(Part::Call(call));
        }
        self.call(id).expect("the call has been added")
    }

    fn describe_call(&mut self, id: &str, name: &str, tool: &str, by: Executor, input: &Json) -> &mut Call {
        let tool = self.client_names.get(tool).map_or(tool, String::as_str).to_owned();
        // An imported turn has no requests, so there a hosted call begins its step.
        let is_in_response = by == Executor::Provider && self.attempts.is_empty();
        if !self.call_or_new(id, name, is_in_response).describe(tool, by, input) {
            self.last_step().revision += 1;
        }
        self.call_or_new(id, name, is_in_response)
    }

    fn complete_call(&mut self, completed: &CallCompleted) {
        let call = self.call(&completed.call_id).filter(|call| !matches!(call.outcome, Some(Outcome::Denied)));
        let Some(call) = call else { return };
        call.outcome = Some(match completed.is_error {
            true => Outcome::Error(completed.output.to_text().into_owned()),
            false => Outcome::Output(completed.output.clone()),
        });
    }

    fn complete_step(&mut self, message: &AgentMessage) {
        self.open_step().complete(message);
        for source in &message.sources {
            let is_same =
                |other: &Source| other.url == source.url && (other.url.is_some() || other.title == source.title);
            if !self.parts().any(|part| matches!(part, Part::Source(other) if is_same(other))) {
                self.last_step().parts.push(Part::Source(source.clone()));
            }
        }
    }

    fn end(&mut self, completed: &TurnCompleted) {
        for file in &completed.files {
            if !self.parts().any(|part| matches!(part, Part::File(other) if other.file.id == file.id)) {
                self.last_step().parts.push(Part::File(Produced { file: file.clone(), url: None }));
            }
        }
        let (status, output) = (completed.status, completed.output.clone());
        if !matches!(status, Status::Waiting | Status::Failed) {
            self.calls_mut().for_each(Call::close);
        }
        self.ending = Some(Ending { status, output, usage: completed.usage.clone(), cost: completed.cost.clone() });
    }
}
