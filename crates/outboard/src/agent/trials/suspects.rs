//! Lists what in a refused request could be the cause, in the order in which to try leaving it out.

use std::collections::{BTreeSet, VecDeque};

use serde_json::Value;

use super::{
    Refused,
    sizes::Sizes,
    unproven::{Unproven, has_result, last_results},
};
use crate::{
    history::{CallLog, Repair, Step, Summary, TurnLog, Weights},
    message::BlockRole,
    wire::Cause,
};

/// The shares of the history that are left by one cut after another, where the provider does not say what would fit.
const BLIND_CUTS: [f64; 3] = [0.7, 0.25, 0.08];
/// Where it does say, the cut leaves this share of that, so that the next turns fit too.
const KNOWN_CUT: f64 = 0.6;
/// The cap to try where the provider does not say what would fit.
const LOW_OUTPUT_CAP: u64 = 4_096;

pub(super) struct Suspect {
    pub(super) repairs: Vec<Repair>,
    /// Above zero, it is tried only if there are trials to spare, and the highest is given up first.
    pub(super) doubt: u8,
}

/// The suspects of a refusal, for `trials` trials. What the provider's words point at comes first.
pub(super) fn of_refusal(refused: &Refused<'_>, trials: usize) -> Vec<Suspect> {
    let (cause, sizes) = (&refused.failure.cause, Sizes::read(refused));
    let unproven = Unproven::find(refused.history, refused.selection);
    let mut list = List::default();
    list.add(0, unproven.refused());
    if sizes.is_about_cap {
        list.add(0, refused.lower_cap(&sizes));
    }
    match cause {
        Cause::Overflow => {
            list.add(0, unproven.heavy(&refused.weights));
            refused.add_size_suspects(&mut list, &sizes);
            return list.0;
        }
        Cause::Media => {
            list.add(0, refused.results(refused.last_results().filter(|call| refused.has_images(call)), true));
            list.add(0, unproven.not_refused());
            list.add(1, refused.media(|count| count / 2));
            list.add(0, refused.media(|count| count));
        }
        Cause::DeadContainer => list.add(0, refused.container()),
        Cause::Opaque | Cause::Unanswered | Cause::UnknownField(_) => {
            list.add(0, refused.other_keys());
            list.add(0, refused.named_repair(trials));
        }
        _ => {}
    }

    list.add(1, refused.results(refused.last_results().filter(|call| refused.has_images(call)), true));
    let largest = refused.last_results().max_by_key(|call| refused.weight_of(call));
    list.add(2, refused.results(largest.filter(|_| refused.last_results().count() > 1).into_iter(), false));
    list.add(0, refused.results(refused.last_results(), false));
    list.add(0, unproven.not_refused());
    if refused.may_lack_room {
        list.add(1, refused.lower_cap(&sizes));
    }
    list.add(0, refused.other_keys());
    list.add(0, refused.container());
    list.add(if refused.has_opaque_state() { 0 } else { 6 }, refused.opaque());
    list.add(2, refused.media(|count| count / 2));
    list.add(0, refused.media(|count| count));
    refused.add_blind_cuts(&mut list);
    list.0
}

/// Some providers answer with a bare 500 when a container is gone. Nothing else is given up for a 5xx, since an
/// outage that ends during a trial would look like a cure.
pub(super) fn of_outage(refused: &Refused<'_>) -> VecDeque<Vec<Repair>> {
    let Some(container) = refused.container() else { return VecDeque::new() };
    let with_blocks = refused.opaque().map(|opaque| vec![container.clone(), opaque]);
    [vec![container]].into_iter().chain(with_blocks).collect()
}

/// The repairs that leave only the current turn's own message and text.
pub(super) fn everything(refused: &Refused<'_>) -> Vec<Repair> {
    let (selection, current) = (refused.selection, refused.current());
    let has_earlier = selection.turns(refused.history).nth(1).is_some();
    // A file can go to the sandbox even though its turn is no longer sent.
    let uploaded = refused.history.turns.iter().flat_map(|turn| &turn.uploads).map(|upload| upload.file);
    let files = uploaded.filter(|file| file.0 < current.number && selection.sends_file(*file));
    let files = Vec::from_iter(BTreeSet::from_iter(files));

    let mut repairs: Vec<_> = refused.container().into_iter().collect();
    repairs.extend(refused.opaque().filter(|_| current.steps_in_history().any(|step| selection.replays(step))));
    repairs.extend(refused.results(current.calls.iter().filter(|call| has_result(call, selection)), false));
    repairs.extend((!files.is_empty()).then(|| Repair::Files { model: selection.model.clone(), files }));
    repairs.extend(selection.summary().map(|_| Repair::NoSummary { model: selection.model.clone() }));
    if has_earlier || !repairs.is_empty() && current.number > 1 {
        repairs.insert(0, Repair::Trim { model: selection.model.clone(), from: current.number });
    }
    repairs
}

#[derive(Default)]
struct List(Vec<Suspect>);

impl List {
    /// Adds a suspect, unless it would change nothing. One that is listed already keeps its place.
    fn add(&mut self, doubt: u8, repairs: impl IntoIterator<Item = Repair>) {
        let repairs: Vec<_> = repairs.into_iter().collect();
        match self.0.iter_mut().find(|listed| listed.repairs == repairs) {
            Some(listed) => listed.doubt = listed.doubt.min(doubt),
            None if repairs.is_empty() => {}
            None => self.0.push(Suspect { repairs, doubt }),
        }
    }
}

impl Refused<'_> {
    /// For a request that is too large. Old turns go first, unless it is the current turn's results that do not fit.
    fn add_size_suspects(&self, list: &mut List, sizes: &Sizes) {
        let (total, current) = (self.weights.total(), self.current());
        let fitting = (total as f64 * sizes.fitting_share.unwrap_or(0.5)) as u64;
        let mut excess = self.weights.of_turn(current.number).saturating_sub(fitting);
        let mut results: Vec<_> = current.calls.iter().filter(|call| has_result(call, self.selection)).collect();
        results.sort_by_key(|call| std::cmp::Reverse(self.weight_of(call)));
        let has_enough = results.iter().map(|call| self.weight_of(call)).sum::<u64>() >= excess;
        let largest = results.into_iter().take_while(|call| {
            let is_needed = excess > 0 && has_enough;
            excess = excess.saturating_sub(self.weight_of(call));
            is_needed
        });
        list.add(0, self.results(largest, false));

        // A limit on bytes is passed by files long before it is by text.
        if self.failure.status == Some(413) {
            list.add(1, self.media(|count| count / 2));
            list.add(0, self.media(|count| count));
        }
        if let Some(share) = sizes.fitting_share {
            return list.add(0, self.cut(share * KNOWN_CUT));
        }
        if self.may_lack_room {
            list.add(1, self.lower_cap(sizes));
        }
        self.add_blind_cuts(list);
    }

    fn add_blind_cuts(&self, list: &mut List) {
        let cuts = BLIND_CUTS.iter().zip([0, 3, 5]);
        cuts.for_each(|(share, doubt)| list.add(doubt, self.cut(*share)));
    }

    /// The repair that a known refusal asks for.
    fn named_repair(&self, trials: usize) -> Option<Repair> {
        match &self.failure.cause {
            Cause::Unanswered if !self.current().open().is_empty() => Some(Repair::Unanswered),
            // A provider names one field at a time. When trials run short, going as text gets rid of all at once.
            Cause::UnknownField(field) if trials > 2 && self.replayed().next().is_some() => {
                let body: Value = serde_json::from_slice(&self.body.to_bytes()).ok()?;
                let block = body.pointer(&field.block)?["type"].as_str().map(str::to_owned);
                Some(Repair::Field { account: self.selection.origin.account.clone(), block, path: field.path.clone() })
            }
            _ => self.opaque(),
        }
    }

    fn lower_cap(&self, sizes: &Sizes) -> Option<Repair> {
        let tokens = sizes.maximum.or(sizes.room).unwrap_or(LOW_OUTPUT_CAP.min(self.output_cap? / 2));
        Some(Repair::OutputCap { model: self.selection.model.clone(), tokens, is_maximum: sizes.maximum.is_some() })
    }

    fn cut(&self, share: f64) -> Option<Repair> {
        Some(Repair::Trim { model: self.selection.model.clone(), from: self.weights.cut(share)? })
    }

    fn container(&self) -> Option<Repair> {
        let id = self.selection.container(self.history)?.reply.container.as_ref()?;
        let (account, model) = (self.selection.origin.account.clone(), Some(self.selection.model.clone()));
        memchr::memmem::find(&self.body.to_bytes(), id.as_bytes()).map(|_| Repair::Container { account, model })
    }

    fn opaque(&self) -> Option<Repair> {
        let (account, model) = (self.selection.origin.account.clone(), Some(self.selection.model.clone()));
        (self.replayed().next().is_some() || self.has_opaque_state()).then_some(Repair::Opaque { account, model })
    }

    /// Whether the request has more than plain text and calls in the provider's own form.
    fn has_opaque_state(&self) -> bool {
        let mut roles = self.replayed().flat_map(Step::roles);
        roles.any(|role| !matches!(role, BlockRole::Text | BlockRole::Call | BlockRole::Unsendable))
            || self.has_old_uploads()
            || self.native_summary().is_some()
    }

    fn native_summary(&self) -> Option<&Summary> {
        self.selection.summary().filter(|sent| sent.is_native).map(|sent| sent.summary)
    }

    fn has_old_uploads(&self) -> bool {
        let mut uploads = self.history.turns.iter().flat_map(|turn| &turn.uploads);
        uploads.any(|upload| upload.request < self.history.requests && self.selection.has_upload(upload))
    }

    fn other_keys(&self) -> Option<Repair> {
        let account = self.selection.origin.account.clone();
        let steps = self.replayed().chain(self.selection.container(self.history));
        let mut origins = steps.map(|step| &step.reply.origin).chain(self.native_summary().map(|it| &it.origin));
        origins.any(|origin| origin.account != account).then_some(Repair::OtherKeys { account })
    }

    /// Notes for the oldest of the earlier attachments and tools' images. `how_many` is given the number of all.
    fn media(&self, how_many: impl Fn(usize) -> usize) -> Vec<Repair> {
        let (mut files, mut calls) = (Vec::new(), Vec::new());
        for turn in self.selection.turns(self.history) {
            let attached = turn.attachments.iter().enumerate().filter(|_| turn.number < self.current().number);
            let attached = attached.filter(|(_, it)| it.file.text().is_none()).map(|(index, _)| (turn.number, index));
            files.extend(attached.filter(|file| self.selection.sends_file(*file)));
            calls.extend(turn.calls.iter().filter(|call| self.has_images(call)).map(|call| (turn.number, call)));
        }
        let (mut file_count, mut call_count) = (0, 0);
        for _ in 0..how_many(files.len() + calls.len()) {
            match (files.get(file_count), calls.get(call_count)) {
                (Some((file_turn, _)), call) if call.is_none_or(|(turn, _)| file_turn <= turn) => file_count += 1,
                _ => call_count += 1,
            }
        }
        files.truncate(file_count);
        let files = (!files.is_empty()).then(|| Repair::Files { model: self.selection.model.clone(), files });
        files.into_iter().chain(self.results(calls[..call_count].iter().map(|(_, call)| *call), true)).collect()
    }

    fn results<'c>(&self, calls: impl Iterator<Item = &'c CallLog>, only_images: bool) -> Option<Repair> {
        let calls: Vec<_> = calls.map(|call| call.id.clone()).collect();
        (!calls.is_empty()).then(|| Repair::Results { model: self.selection.model.clone(), calls, only_images })
    }

    fn current(&self) -> &TurnLog {
        self.history.turns.last().expect("a request is made for a turn")
    }

    fn last_results(&self) -> impl Iterator<Item = &CallLog> {
        last_results(self.current(), self.selection)
    }

    fn replayed(&self) -> impl Iterator<Item = &Step> {
        self.selection
            .turns(self.history)
            .flat_map(|turn| self.selection.steps(turn))
            .filter(|step| self.selection.replays(step))
    }

    fn has_images(&self, call: &CallLog) -> bool {
        self.selection.outcome(call).is_some_and(|outcome| !outcome.images.is_empty())
    }

    fn weight_of(&self, call: &CallLog) -> u64 {
        self.selection.outcome(call).map_or(0, Weights::of_result)
    }
}
