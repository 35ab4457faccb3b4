//! Makes any log, however it was cut, a legal history for any wire. All repair and hand-over happens here.

use std::{
    borrow::Cow,
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use super::{
    History,
    as_text::TextForm,
    record::Upload,
    selection::Selection,
    summary::Position,
    turn::{Step, TurnLog},
};
use crate::{
    json::{Json, Node, object},
    message::{Block, BlockRole, Call, Outcome, Stop},
    text::Fingerprint,
    wire::{Answer, ForeignCall, Intake, Message, Part, Replayed, ToolSet, Wire, portable_name},
};

/// Most APIs refuse a history that ends in the model's own words, unless they paused it themselves.
static NUDGE: LazyLock<Json> = LazyLock::new(|| Json::string("Continue."));

/// Most also refuse one that starts with them, as an imported conversation may.
static OPENING: LazyLock<Json> = LazyLock::new(|| Json::string("[The conversation begins.]"));

/// Whom a history is for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub(crate) wire: &'a dyn Wire,
    /// Which turns, files, results and raw blocks may be sent, after trimming and earlier refusals.
    pub(crate) selection: &'a Selection,
    pub(crate) system: Option<&'a str>,
    pub(crate) tool_set: &'a ToolSet,
    /// The request asks for the typed answer alone. It declares no tools, so calls go as text.
    pub(crate) for_output: bool,
    /// The model may call no tool.
    pub(crate) forbids_tools: bool,
    /// The history ends here, since it is for the provider to compact.
    pub(crate) until: Option<Position>,
}

#[derive(Default)]
pub(crate) struct Plan<'a> {
    pub(crate) messages: Vec<Message<'a>>,
    /// The hosted calls that go back still waiting for their results.
    pub(crate) open: Vec<&'a str>,
    /// A fingerprint of all that the response's reasoning will be signed over.
    pub(crate) prefix: u64,
    /// Some step is left out or put into words.
    pub(crate) has_gap: bool,
    /// The tools whose hosted results go as text.
    pub(crate) as_text: Vec<&'a str>,
    /// The latest attempt whose signed reasoning is left out because what came before it has changed.
    pub(crate) dropped_reasoning: Option<u64>,
}

/// How one step goes into the request.
struct Form<'a> {
    step: &'a Step,
    /// The blocks to send. `None` if the step goes as text.
    blocks: Option<Vec<&'a Block>>,
    is_whole: bool,
}

/// A message that has signed reasoning.
struct Signed {
    message: usize,
    request: u64,
    is_valid: bool,
}

struct Planner<'a, 't> {
    target: &'t Target<'t>,
    turns: &'a [Arc<TurnLog>],
    plan: Plan<'a>,
    /// A fingerprint of the messages so far. It covers only their shape, such as how many blocks each step has, with
    /// none for a step that goes as text. Their content is fixed by the log, and edits are found when it is imported.
    prefix: Fingerprint,
    signed: Vec<Signed>,
}

/// The history for the next request of the last turn. Every client call in the log must have its outcome.
pub(crate) fn plan<'a>(history: &'a History, target: &Target<'_>) -> Plan<'a> {
    let (prefix, first) = (declarations(target), target.selection.first);
    let plan = Plan { has_gap: first > Position::START, ..Plan::default() };
    let mut planner = Planner { target, turns: &history.turns, plan, prefix, signed: Vec::new() };
    planner.summary();
    let is_wanted = |turn: &&TurnLog| target.until.is_none_or(|until| Position::before(turn.number) < until);
    for turn in history.turns_from(first.turn).take_while(is_wanted) {
        if target.selection.skips(turn) {
            planner.mark(format_args!("without turn {}", turn.number));
            planner.plan.has_gap = true;
        } else {
            planner.turn(turn, turn.number == history.turns.len() as u64 && target.until.is_none());
        }
    }
    planner.drop_invalid_reasoning();
    Plan { prefix: planner.prefix.0, ..planner.plan }
}

fn declarations(target: &Target<'_>) -> Fingerprint {
    let mut prefix = Fingerprint::of(target.selection.first.turn.to_le_bytes());
    if target.wire.traits().signs_reasoning_over_history {
        prefix = prefix.and(target.system.unwrap_or_default());
        if target.forbids_tools && !target.wire.can_forbid_tools() && !target.tool_set.is_empty() {
            return prefix.and("tools left out");
        }
        for provider_tool in &target.tool_set.provider_tools {
            prefix = prefix.and(provider_tool.definition.get());
        }
        for function in &target.tool_set.functions {
            let body = function.body.as_ref().map_or("", Json::get);
            prefix = prefix.and(&function.name).and(&function.description).and(function.input.get()).and(body);
        }
    }
    prefix
}

impl<'a> Planner<'a, '_> {
    fn summary(&mut self) {
        let selection = self.target.selection;
        if selection.first.step > 0 {
            self.mark(format_args!("from step {}", selection.first.step));
        }
        if let Some(sent) = selection.summary() {
            self.mark(format_args!("summary until {:?} {} {}", sent.summary.until, sent.is_native, sent.weight()));
            self.plan.messages.extend(sent.messages());
        }
    }

    fn turn(&mut self, turn: &'a TurnLog, is_current: bool) {
        self.user(turn);
        let open = if is_current && !self.target.selection.ends_open_calls { self.resumable(turn) } else { Vec::new() };
        let Target { selection, until, .. } = *self.target;
        let end = until.filter(|until| until.turn == turn.number).map_or(usize::MAX, |until| until.step);
        let steps = selection.steps(turn).take(end.saturating_sub(selection.first.steps_before(turn.number)));
        let mut forms: Vec<_> = steps.map(|step| self.first_form(step)).collect();
        while self.prune(&mut forms, &open) {}

        let count = forms.len();
        for (index, form) in forms.into_iter().enumerate() {
            let step = form.step;
            let resumes = step.reply.stop == Stop::Pause && form.is_whole && form.blocks.is_some();
            let has_results = match form.blocks {
                Some(blocks) => self.replay(turn, step, blocks, form.is_whole, &open),
                None => self.add_as_text(turn, step),
            };
            let is_followed = index + 1 < count || is_current;
            let needs_nudge = is_followed && !has_results && !resumes && !self.target.for_output;
            if needs_nudge {
                self.plan.messages.push(Message::User(vec![Part::Text(Cow::Borrowed(&NUDGE))]));
            }
            self.prefix = self.prefix.and([u8::from(needs_nudge)]);
        }
    }

    /// The open calls whose tools are still in the request. A changed agent may have lost some.
    fn resumable(&self, turn: &'a TurnLog) -> Vec<&'a str> {
        let Target { wire, tool_set, .. } = *self.target;
        let is_unchanged = || turn.steps_in_history().all(|step| step.reply.asked.tools == tool_set.fingerprint());
        let calls = turn.open().into_iter().filter_map(|call| call.started.as_ref());
        let calls = calls.filter(|call| wire.can_resume(&call.name, &call.tool, tool_set) || is_unchanged());
        calls.map(|call| &*call.call_id).collect()
    }

    /// Counts a difference from the log's own content into the fingerprint.
    fn mark(&mut self, difference: std::fmt::Arguments<'_>) {
        self.prefix = self.prefix.and(difference.to_string());
    }

    fn user(&mut self, turn: &'a TurnLog) {
        let Target { wire, selection, tool_set, .. } = *self.target;
        let turns = self.turns;
        let is_wanted = |upload: &&Upload| {
            let source = turns.get(upload.file.0 as usize - 1).filter(|turn| !selection.skips(turn));
            let file = source.and_then(|turn| turn.attachments.get(upload.file.1));
            selection.has_upload(upload)
                && selection.sends_file(upload.file)
                && file.is_some_and(|it| matches!(wire.takes(&it.file, tool_set), Intake::Upload { .. }))
        };
        let uploads = || turn.uploads.iter().filter(is_wanted);

        let mut parts = Vec::new();
        for (index, attached) in turn.attachments.iter().enumerate() {
            let fate = match wire.takes(&attached.file, tool_set) {
                _ if !selection.sends_file((turn.number, index)) => "but the provider refused it",
                Intake::Inline => {
                    parts.push(Part::Media(&attached.file));
                    continue;
                }
                Intake::Refused => {
                    parts.push(Part::Text(Cow::Borrowed(attached.as_text())));
                    continue;
                }
                Intake::Upload { .. } if uploads().any(|upload| upload.file == (turn.number, index)) => continue,
                Intake::Upload { .. } => "and is in the code sandbox",
            };
            self.mark(format_args!("file {index} of turn {} {fate}", turn.number));
            parts.push(Part::Text(Cow::Owned(attached.note(fate))));
        }
        parts.extend(turn.text.iter().map(|text| Part::Text(Cow::Borrowed(text))));
        for upload in uploads() {
            self.prefix = self.prefix.and(&upload.id);
            parts.push(Part::Upload(&upload.id));
        }
        if parts.is_empty() {
            parts.push(Part::Text(Cow::Borrowed(&OPENING)));
        }
        self.plan.messages.push(Message::User(parts));
    }

    fn first_form(&self, step: &'a Step) -> Form<'a> {
        let (reply, Target { wire, selection, for_output, .. }) = (&step.reply, *self.target);
        let is_native = !for_output
            && selection.replays(step)
            && !(selection.lost_container(step) && wire.traits().blocks_hold_container_id)
            && step.calls().len() == reply.calls.len()
            && !reply.calls.iter().any(|call| self.has_hosted_name(call));
        let blocks =
            is_native.then(|| reply.blocks.iter().filter(|block| block.role != BlockRole::Unsendable).collect());
        Form { step, blocks, is_whole: true }
    }

    /// Whether `call` was served as a function, and the provider's own tool now has its name.
    fn has_hosted_name(&self, call: &Call) -> bool {
        call.provider_tool.is_none() && !call.approval && self.target.tool_set.hosts(&call.name)
    }

    /// Takes out whatever would go without its partner, and says whether that changed anything.
    fn prune(&self, forms: &mut [Form<'a>], open: &[&str]) -> bool {
        let (mut calls, mut results) = (HashSet::new(), HashSet::new());
        for block in forms.iter().filter_map(|form| form.blocks.as_ref()).flatten() {
            match &block.role {
                BlockRole::Hosted(id) => calls.insert(id),
                BlockRole::Result(id) => results.insert(id),
                _ => false,
            };
        }
        // A call can wait only while all that follows it goes back in the provider's own form.
        let waits_from = forms.iter().rposition(|form| form.blocks.is_none()).map_or(0, |at| at + 1);
        let mut has_changed = false;
        for (index, form) in forms.iter_mut().enumerate() {
            let Some(blocks) = &mut form.blocks else { continue };
            let waits = |id: &str| index >= waits_from && open.contains(&id);
            let before = blocks.len();
            blocks.retain(|block| !matches!(&block.role, BlockRole::Hosted(id) if !results.contains(id) && !waits(id)));
            let has_lost = blocks.len() < before;
            let is_orphan = |block: &&Block| {
                let call = if let BlockRole::Result(id) = &block.role { Some(id) } else { None };
                call.into_iter().chain(&block.parent).any(|id| !calls.contains(id))
            };
            let is_unsendable = blocks.iter().any(is_orphan)
                || blocks.iter().all(|block| block.role == BlockRole::Reasoning)
                || has_lost && self.target.wire.traits().reasoning_needs_next_block;
            if is_unsendable {
                form.blocks = None;
            }
            form.is_whole &= !has_lost;
            has_changed |= has_lost || is_unsendable;
        }
        has_changed
    }

    /// Adds a step in the provider's own form, and says whether tool results follow it.
    fn replay(
        &mut self,
        turn: &'a TurnLog,
        step: &'a Step,
        blocks: Vec<&'a Block>,
        whole: bool,
        open: &[&str],
    ) -> bool {
        let asked = &step.reply.asked;
        if step.reply.blocks_lack_hosted_calls {
            self.note_as_text(turn, step);
            let text = step.as_text(TextForm::HostedCalls, turn, self.target.selection);
            self.plan.messages.extend(text.map(|text| Message::Foreign { text: Some(text), calls: Vec::new() }));
        }
        if self.target.wire.traits().signs_reasoning_over_history
            && blocks.iter().any(|block| block.role == BlockRole::Reasoning)
        {
            let is_valid = whole && !asked.follows_edit && asked.prefix == self.prefix.0;
            self.signed.push(Signed { message: self.plan.messages.len(), request: step.request, is_valid });
        }
        let has_moved = (self.plan.has_gap || asked.had_gap) && asked.prefix != self.prefix.0;
        let may_lack_results = asked.follows_edit || has_moved;
        // Stored fingerprints were made with this count, so it must not change.
        self.prefix = self.prefix.and((blocks.len() + 1).to_le_bytes());
        self.plan.open.extend(blocks.iter().filter_map(|block| match &block.role {
            BlockRole::Hosted(id) if open.contains(&&**id) => Some(&**id),
            _ => None,
        }));
        let replayed =
            blocks.into_iter().map(|block| Replayed { json: self.sent(block, may_lack_results), role: &block.role });
        self.plan.messages.push(Message::Native(replayed.collect()));

        let answer = |call: &'a Call| {
            let (id, name) = (call.wire_id.as_ref().unwrap_or(&call.id).into(), (&call.name).into());
            Some(Answer { id, name, native: Some(call), outcome: self.outcome(turn, call)? })
        };
        let answers = step.calls().iter().filter_map(answer).collect();
        self.add_results(answers)
    }

    /// Adds a step in terms that every wire has, and says whether tool results follow it.
    fn add_as_text(&mut self, turn: &'a TurnLog, step: &'a Step) -> bool {
        let Target { selection, for_output, .. } = *self.target;
        let (mut calls, mut answers) = (Vec::new(), Vec::new());
        for call in step.calls().iter().filter(|call| !call.approval && !for_output) {
            let Some(outcome) = self.outcome(turn, call) else { continue };
            let (id, mut name) = (call.portable_id(), portable_name(&call.name));
            if self.has_hosted_name(call) {
                name = portable_name(&format!("{name}_function")).into_owned().into();
            }
            let input = match call.input.is_object() {
                true => Cow::Borrowed(&call.input),
                false => Cow::Owned(object! {"input": &call.input}.to_json()),
            };
            answers.push(Answer { id: id.clone().into(), name: name.clone(), native: None, outcome });
            calls.push(ForeignCall { id, name, input });
        }
        if !for_output {
            self.note_as_text(turn, step);
        }
        (self.prefix, self.plan.has_gap) = (self.prefix.and([]), true);
        let text = step.as_text(if for_output { TextForm::Everything } else { TextForm::Answer }, turn, selection);
        if text.is_some() || !calls.is_empty() {
            self.plan.messages.push(Message::Foreign { text, calls });
        }
        self.add_results(answers)
    }

    fn outcome(&mut self, turn: &'a TurnLog, call: &Call) -> Option<&'a Outcome> {
        let selection = self.target.selection;
        if let Some(only_images) = selection.noted_result(&call.id) {
            self.mark(format_args!("note for {} {only_images}", call.id));
        }
        let log = turn.call(&call.id)?;
        // Claude cites a result by its place among all of them, so one that it does not get shifts the later ones.
        let has_results = log.outcome.as_ref().is_some_and(|outcome| outcome.findings.is_some());
        if has_results
            && (!self.target.wire.cites_results(&selection.origin.model) || selection.refuses_result(&call.id))
        {
            self.mark(format_args!("results as text"));
            self.plan.has_gap = true;
        }
        selection.outcome(log)
    }

    fn add_results(&mut self, answers: Vec<Answer<'a>>) -> bool {
        let has_results = !answers.is_empty();
        self.plan.messages.extend(has_results.then_some(Message::Answers(answers)));
        has_results
    }

    fn note_as_text(&mut self, turn: &'a TurnLog, step: &Step) {
        for call in step.reply.finished_hosted.iter().filter_map(|id| turn.call(id)?.started.as_ref()) {
            if !self.plan.as_text.contains(&&*call.tool) {
                self.plan.as_text.push(&call.tool);
            }
        }
    }

    /// The block without the fields that this account has refused. If earlier search results may be missing, it also
    /// loses a field that points into them, such as Anthropic's `citations`.
    fn sent(&self, block: &'a Block, may_lack_results: bool) -> Cow<'a, Json> {
        let mut json = Cow::Borrowed(block.sent());
        if let Some(field) = block.field_citing_earlier_results.as_ref().filter(|_| may_lack_results) {
            let mut node = Node::from(block.sent());
            node.remove(field);
            json = Cow::Owned(node.to_json());
        }
        self.target.selection.refused_fields.iter().fold(json, |json, (kind, path)| {
            let mut node = Node::from(&*json);
            let is_edited = json.get().contains(path.rsplit('.').next().unwrap_or_default())
                && node.get("type").map(|kind| kind.to_json().to_text().into_owned()) == *kind
                && node.remove(path);
            if is_edited { Cow::Owned(node.to_json()) } else { json.clone() }
        })
    }

    /// Keeps only the last unbroken run of valid reasoning: a provider takes a gap in the middle for tampering.
    fn drop_invalid_reasoning(&mut self) {
        let end = self.signed.iter().rposition(|signed| signed.is_valid).map_or(0, |at| at + 1);
        let start = self.signed[..end].iter().rposition(|signed| !signed.is_valid).map_or(0, |at| at + 1);
        for signed in self.signed[..start].iter().chain(&self.signed[end..]) {
            if let Message::Native(blocks) = &mut self.plan.messages[signed.message] {
                blocks.retain(|block| *block.role != BlockRole::Reasoning);
            }
            self.plan.dropped_reasoning = Some(signed.request);
        }
    }
}
