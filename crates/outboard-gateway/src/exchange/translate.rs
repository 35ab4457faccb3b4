//! Asks a model of another vendor, and writes its answer in the client's dialect.

use outboard::{
    Agent, EventKind, FinishReason, Message, Report, Role, Status,
    event::Problem as Notice,
    proxy::{Batch, ProxyTurn},
};

use super::{
    options::{self, Translated},
    state::{Answered, Exchange, Failed, Relay, Sent},
};
use crate::{
    answer::{Answer, Ending, Reason, Sequencer},
    dialect::{Shown, Writer},
    events::Events,
    json::Object,
    memory::NewAnswer,
    problem::{Kind, Problem},
};

/// Writes the steps of an answer as they become known.
struct Steps<'a> {
    sequencer: Sequencer<'a>,
    writer: &'a Writer,
    request: &'a Object<'a>,
    has_failed: bool,
    /// The optional tools that were left out after an attempt had failed.
    rejected: Vec<String>,
}

impl Exchange<'_> {
    pub(super) async fn translate(&mut self, base: &Agent) -> Result<Answered, Failed> {
        let (request, writer) = (self.request, &self.dialect.writer);
        if self.previous.as_ref().is_some_and(|previous| !previous.is_inlined) {
            let problem = Problem::about("previous_response_id".into(), "names a response that is not stored here");
            return Err(problem.with_kind(Kind::NoPreviousResponse).into());
        }
        let Translated { agent, mut dropped, needs_stop, extra } = options::translate(base, self.dialect, request)?;
        if request.history.runs.last().is_none_or(|run| run.is_answer()) {
            return Err(self.history_problem("must end with a user's message or a tool's result, for this model"));
        }
        let conversation = self.answers.conversation(self.shared, &request.history.runs).await?;
        self.outlet.set_header("x-outboard-dropped", &Vec::from_iter(dropped.iter().map(String::as_str)).join(", "));

        let Answer { id, model, created, .. } = &self.blank;
        let answer = Answer { id: id.clone(), model: model.clone(), created: *created, blocks: Vec::new() };
        let mut sequencer = Sequencer::new(answer, &request.tools, writer.layout);
        (sequencer.is_streamed, sequencer.holds_text) = (request.is_streamed, agent.has_typed_answer());
        sequencer.stop = if needs_stop { &request.stop } else { &[] };
        let mut steps = Steps { sequencer, writer, request: self.written, has_failed: false, rejected: Vec::new() };
        let turn = ProxyTurn::translated(&agent, conversation, extra, &self.shared.cooldown);
        let report = self.run(&agent, turn, &mut steps).await.map_err(|mut failed| {
            failed.problem.original = None;
            failed
        })?;
        if steps.sequencer.finish_reason().is_none() && steps.sequencer.stopped_at.is_none() {
            return Err(self.unanswered(&report));
        }
        dropped.append(&mut steps.rejected.drain(..).collect());
        self.outlet.set_header("x-outboard-dropped", &Vec::from_iter(dropped).join(", "));
        Ok(self.translated_answer(steps, &report))
    }

    fn translated_answer(&mut self, mut steps: Steps<'_>, report: &Report) -> Answered {
        steps.sequencer.finish(report.output());
        let trips = report.trips().iter().map(|trip| &trip.usage);
        let usage = if report.status() == Status::Cancelled { report.usage().clone() } else { trips.sum() };
        let ending = Ending { reason: reason(&steps.sequencer, report), usage, cost: self.cost.clone() };
        let (writer, is_streamed) = (steps.writer, self.request.is_streamed);
        if is_streamed {
            steps.open(&mut self.sent, &mut self.events);
            steps.flush(&mut self.events);
        }
        let (answer, shown) = (&steps.sequencer.answer, steps.shown());
        let body = (!is_streamed).then(|| (writer.body)(&shown, &ending));
        if is_streamed {
            (writer.finish)(&shown, &ending, &mut self.events);
        }

        let is_cut = matches!(ending.reason, Reason::StopSequence(_))
            || ending.reason != Reason::Calls && answer.calls().next().is_some();
        let call_ids =
            answer.calls().map(|(index, call)| (answer.block_id(writer.call_prefix, index), call.model_id.clone()));
        Answered {
            answer: NewAnswer {
                entries: (writer.entries)(answer),
                messages: if is_cut { Vec::new() } else { messages(report) },
                call_ids: call_ids.collect(),
                ..NewAnswer::default()
            },
            response: self.to_store(|| body.clone().or_else(|| Some((writer.body)(&shown, &ending))), None),
            body: body.map(|body| body.get().into()),
        }
    }

    /// Why a turn ended with no response.
    fn unanswered(&self, report: &Report) -> Failed {
        match (report.pending().is_empty(), report.errors().last()) {
            (true, Some(error)) => Failed::for_good(Problem::invalid(&error.message)),
            _ => self.history_problem("lacks the result of a call in its last answer"),
        }
    }

    fn history_problem(&self, why: &str) -> Failed {
        Problem::about(self.dialect.history_key.into(), why).into()
    }
}

fn reason(sequencer: &Sequencer<'_>, report: &Report) -> Reason {
    match (&sequencer.stopped_at, report.status()) {
        (Some(sequence), _) => Reason::StopSequence(sequence.clone()),
        (_, Status::Done) => Reason::Stop,
        (_, Status::Waiting) => Reason::Calls,
        _ if sequencer.finish_reason() == Some(FinishReason::ContentFilter) => Reason::Filter,
        _ => Reason::Length,
    }
}

/// A typed answer that took a request of its own is not among the turn's messages, and the client was shown only that.
fn messages(report: &Report) -> Vec<Message> {
    let mut messages = report.messages();
    let is_apart = report.trips().len() > messages.iter().filter(|message| message.role == Role::Assistant).count();
    messages.extend(report.output().filter(|_| is_apart).map(|output| Message::assistant(output.get())));
    messages
}

impl Steps<'_> {
    fn shown(&self) -> Shown<'_> {
        Shown { answer: &self.sequencer.answer, request: self.request }
    }

    fn open(&self, sent: &mut Sent, events: &mut Events) {
        if !std::mem::replace(&mut sent.start, true) {
            (self.writer.start)(&self.shown(), events);
        }
    }

    fn flush(&mut self, events: &mut Events) {
        let steps = std::mem::take(&mut self.sequencer.steps);
        steps.into_iter().for_each(|step| (self.writer.step)(&self.shown(), step, events));
    }
}

impl Relay for Steps<'_> {
    fn write(&mut self, batch: Batch, sent: &mut Sent, events: &mut Events) -> bool {
        for event in &batch.events {
            match &event.kind {
                EventKind::RequestFailed(_) => self.has_failed = true,
                EventKind::SessionError(notice) if notice.kind == Notice::ToolUnsupported && self.has_failed => {
                    self.rejected.extend(notice.tools.iter().cloned());
                }
                _ => {}
            }
        }
        self.sequencer.push(batch.events);
        let has_content = self.sequencer.is_streamed && !self.sequencer.steps.is_empty();
        if has_content {
            self.open(sent, events);
            self.flush(events);
        }
        has_content
    }

    fn keep_alive(&mut self, sent: &mut Sent, events: &mut Events) {
        self.open(sent, events);
        (self.writer.keep_alive)(&self.shown(), events);
    }

    fn is_done(&self) -> bool {
        self.sequencer.stopped_at.is_some()
    }
}
