//! How much of an answer a client has, and what it lacks.

use std::collections::HashMap;

use outboard::Source;
use outboard::event::Needs;

use super::answer::Answer;
use super::part::{Approval, Call, Outcome, Part, Produced, Text};
use super::step::Step;

/// How far a part has come at the client. Only a call passes through the stages in the middle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    #[default]
    Unseen,
    Begun,
    HasInput,
    Asked,
    Decided,
    /// The client has been told to run it.
    Handed,
    Finished,
}

/// What a request shows that its client has of the answer. It decides only what is sent, so a lie gains nothing.
#[derive(Debug, Default)]
pub(crate) struct Seen {
    /// How many steps it has, of which the last may be cut short.
    pub(crate) steps: usize,
    pub(crate) calls: HashMap<String, Stage>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) step: usize,
    pub(crate) part: usize,
}

/// One thing to tell a client.
pub(crate) enum Update<'a> {
    StepStarted,
    /// The client is to erase the step with this index, which is the last that it has.
    StepWithdrawn(usize),
    TextStarted(Place),
    TextGrew(Place, &'a str),
    TextEnded(Place, &'a Text),
    ReasoningStarted(Place),
    ReasoningGrew(Place, &'a str),
    ReasoningEnded(Place),
    CallStarted(Place, &'a Call),
    CallGrew(&'a Call, &'a str),
    CallHasInput(&'a Call),
    CallAsked(&'a Call),
    CallDecided(&'a Call, &'a Approval),
    CallHanded(&'a Call),
    CallFinished(&'a Call, &'a Outcome),
    Source(&'a Source),
    File(Place, &'a Produced, &'a str),
}

#[derive(Debug, Default)]
pub(crate) struct Progress {
    /// Taken when the answer is first looked at.
    seen: Option<Seen>,
    /// How many whole steps the client had before this stream.
    pub(crate) earlier_steps: usize,
    steps: Vec<SentStep>,
}

#[derive(Debug)]
struct SentStep {
    /// `None` if the client has a piece of the step from another stream.
    revision: Option<usize>,
    parts: Vec<SentPart>,
}

#[derive(Clone, Copy, Debug, Default)]
struct SentPart {
    stage: Stage,
    bytes: usize,
}

impl Progress {
    pub(crate) fn new(seen: Seen) -> Progress {
        Progress { seen: Some(seen), ..Progress::default() }
    }

    /// What the client lacks of `answer`, which then counts as sent.
    ///
    /// A client acts on a call that waits, so it is asked only when the stream `is_ending`. A replay then never has it
    /// run a tool again whose result is already on its way.
    pub(crate) fn updates<'a>(&mut self, answer: &'a Answer, is_ending: bool) -> Vec<Update<'a>> {
        self.seen.take().into_iter().for_each(|seen| self.start_from(&seen, answer));
        let mut updates = Vec::new();
        for (index, step) in answer.steps.iter().enumerate() {
            let fresh = SentStep { revision: Some(step.revision), parts: Vec::new() };
            if index == self.steps.len() {
                self.steps.push(fresh);
                updates.push(Update::StepStarted);
            } else if self.steps[index].revision != fresh.revision {
                self.steps[index] = fresh;
                updates.push(Update::StepWithdrawn(index));
            }
            let sent = &mut self.steps[index].parts;
            sent.resize(step.parts.len(), SentPart::default());
            for (part, sent) in sent.iter_mut().enumerate() {
                sent.catch_up(step, Place { step: index, part }, is_ending, &mut updates);
            }
        }
        updates
    }

    fn start_from(&mut self, seen: &Seen, answer: &Answer) {
        let stage = |call: &Call| seen.calls.get(&call.id).copied().unwrap_or_default();
        // A call waits only after its response is whole, so a client that has such a call has all text before it.
        let has_waited = |part: &Part| matches!(part, Part::Call(it) if it.has_waited && stage(it) >= Stage::HasInput);
        let answered = answer.steps.iter().rposition(|step| step.parts.iter().any(has_waited)).map_or(0, |at| at + 1);
        let begun = seen.steps.min(answer.steps.len());
        self.earlier_steps = answered.max(begun.saturating_sub(1));
        for step in &answer.steps[..self.earlier_steps] {
            let parts = step.parts.iter().map(|part| match part {
                // The stored outcome replaces whatever the client says of a call that it was asked about.
                Part::Call(call) if call.is_run_by_client => stage(call).min(Stage::Handed),
                Part::Call(call) if call.has_waited && stage(call) > Stage::Decided => Stage::HasInput,
                Part::Call(call) => stage(call),
                _ => Stage::Finished,
            });
            let parts = parts.map(|stage| SentPart { stage, bytes: 0 }).collect();
            self.steps.push(SentStep { revision: Some(step.revision), parts });
        }
        if begun > self.earlier_steps {
            self.steps.push(SentStep { revision: None, parts: Vec::new() });
        }
    }
}

impl SentPart {
    /// Moves on to `stage`, and says whether that is news.
    fn reach(&mut self, stage: Stage) -> bool {
        let is_news = self.stage < stage;
        self.stage = self.stage.max(stage);
        is_news
    }

    fn unsent<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let rest = text.get(self.bytes..).filter(|rest| !rest.is_empty())?;
        self.bytes = text.len();
        Some(rest)
    }

    fn catch_up<'a>(&mut self, step: &'a Step, at: Place, is_ending: bool, updates: &mut Vec<Update<'a>>) {
        match &step.parts[at.part] {
            _ if self.stage == Stage::Finished => {}
            Part::Text(text) => {
                updates.extend(self.reach(Stage::Begun).then_some(Update::TextStarted(at)));
                updates.extend(self.unsent(&text.text).map(|more| Update::TextGrew(at, more)));
                // Its citations come with the end of the response, however many parts follow it.
                updates.extend((step.is_whole && self.reach(Stage::Finished)).then_some(Update::TextEnded(at, text)));
            }
            Part::Reasoning(text) => {
                updates.extend(self.reach(Stage::Begun).then_some(Update::ReasoningStarted(at)));
                updates.extend(self.unsent(text).map(|more| Update::ReasoningGrew(at, more)));
                let is_over = step.is_whole || at.part + 1 < step.parts.len();
                updates.extend((is_over && self.reach(Stage::Finished)).then_some(Update::ReasoningEnded(at)));
            }
            Part::Call(call) => self.catch_up_call(call, at, is_ending, updates),
            Part::Source(source) => updates.extend(self.reach(Stage::Finished).then_some(Update::Source(source))),
            Part::File(file @ Produced { url: Some(url), .. }) => {
                updates.extend(self.reach(Stage::Finished).then_some(Update::File(at, file, url)));
            }
            Part::File(_) => {}
        }
    }

    fn catch_up_call<'a>(&mut self, call: &'a Call, at: Place, is_ending: bool, updates: &mut Vec<Update<'a>>) {
        updates.extend(self.reach(Stage::Begun).then_some(Update::CallStarted(at, call)));
        if self.stage == Stage::Begun {
            updates.extend(self.unsent(&call.arguments).map(|more| Update::CallGrew(call, more)));
        }
        if call.input.is_some() || call.outcome.is_some() {
            updates.extend(self.reach(Stage::HasInput).then_some(Update::CallHasInput(call)));
        }
        let needs = call.needs.filter(|_| is_ending);
        if call.approval.is_some() || needs == Some(Needs::Decision) {
            updates.extend(self.reach(Stage::Asked).then_some(Update::CallAsked(call)));
        }
        if let Some(approval) = &call.approval {
            updates.extend(self.reach(Stage::Decided).then_some(Update::CallDecided(call, approval)));
        }
        if needs == Some(Needs::Result) {
            updates.extend(self.reach(Stage::Handed).then_some(Update::CallHanded(call)));
        }
        if let Some(outcome) = &call.outcome {
            updates.extend(self.reach(Stage::Finished).then_some(Update::CallFinished(call, outcome)));
        }
    }
}
