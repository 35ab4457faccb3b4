//! What one model is sent of a session: the whole history, less what repairs have taken out.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use jiff::{SignedDuration, Timestamp};

use super::{
    History,
    record::Upload,
    repair::{FileIndex, Repair},
    summary::{Position, SentSummary, Summary},
    turn::{CallLog, Step, TurnLog},
};
use crate::{
    json::Json,
    message::{Origin, Outcome},
};

/// An upload that expires sooner than this could do so during the request.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(1);

static REFUSED_RESULT: LazyLock<Outcome> = LazyLock::new(|| {
    let note = "The tool ran, but its result cannot be shown: it is too large, or the provider refused it.";
    Outcome::new(Json::string(note), Vec::new(), true)
});

/// The stored repairs of one model, and any that are only being tried, in a form that is quick to ask.
#[derive(Clone)]
pub(crate) struct Selection {
    pub(crate) origin: Origin,
    /// The model as repairs name it.
    pub(crate) model: String,
    pub(crate) max_output_tokens: Option<u64>,
    /// Nothing before this is sent, but for a summary.
    pub(crate) first: Position,
    /// The latest summary, with the attempt that wrote it, and the latest that has text.
    latest_summary: Option<(u64, Arc<Summary>)>,
    readable_summary: Option<Arc<Summary>>,
    /// Nothing before this is to be summarised any more.
    given_up: Position,
    /// The block types and paths of the fields to leave off.
    pub(super) refused_fields: Vec<(Option<String>, String)>,
    /// A repair that is being tried gives up the open hosted calls. A stored one has closed them already.
    pub(super) ends_open_calls: bool,
    skipped_turns: HashSet<u64>,
    noted_files: HashSet<FileIndex>,
    /// For each call, whether only its images are replaced.
    noted_results: HashMap<String, bool>,
    /// Blocks and uploads of attempts before this one are not used.
    first_opaque: u64,
    /// Nor are the containers of attempts before this one.
    first_container: u64,
    refuses_other_keys: bool,
    now: Timestamp,
}

impl Selection {
    /// What `origin` is sent at the time `now`, by the stored repairs.
    pub(crate) fn new(history: &History, origin: &Origin, now: Timestamp) -> Self {
        let mut selection = Self {
            origin: origin.clone(),
            model: format!("{}/{}", origin.provider, origin.model),
            max_output_tokens: None,
            first: Position::START,
            latest_summary: None,
            readable_summary: None,
            given_up: Position::START,
            refused_fields: Vec::new(),
            ends_open_calls: false,
            skipped_turns: HashSet::new(),
            noted_files: HashSet::new(),
            noted_results: HashMap::new(),
            first_opaque: 0,
            first_container: 0,
            refuses_other_keys: false,
            now,
        };
        history.repairs().for_each(|(request, repair)| selection.apply(repair, *request));
        // An imported repair can name any turn, and the current one is always sent.
        if selection.first.turn > history.turns.len() as u64 {
            selection.first = Position::before(history.turns.len() as u64);
        }
        selection
    }

    /// The same without the repairs that are only being tried.
    pub(crate) fn stored(&self, history: &History) -> Self {
        Self::new(history, &self.origin, self.now)
    }

    /// Adds a repair for the next attempt alone.
    pub(crate) fn try_repair(&mut self, history: &History, repair: &Repair) {
        self.ends_open_calls |= repair.ends_open_calls();
        self.apply(repair, history.requests + 1);
    }

    /// `request` is the first attempt that the repair was made for.
    fn apply(&mut self, repair: &Repair, request: u64) {
        let is_own = |account: &String, model: &Option<String>| {
            *account == self.origin.account && model.as_ref().is_none_or(|model| *model == self.model)
        };
        match repair {
            Repair::Opaque { account, model } if is_own(account, model) => self.first_opaque = request,
            Repair::Container { account, model } if is_own(account, model) => self.first_container = request,
            Repair::OtherKeys { account } if *account == self.origin.account => self.refuses_other_keys = true,
            Repair::Field { account, block, path } if *account == self.origin.account => {
                self.refused_fields.push((block.clone(), path.clone()));
            }
            Repair::Trim { model, from } if *model == self.model => {
                self.first = self.first.max(Position::before(*from))
            }
            Repair::Summary { model, summary } if *model == self.model => {
                self.first = self.first.max(summary.until);
                self.latest_summary = Some((request, summary.clone()));
                if summary.text.is_some() {
                    self.readable_summary = Some(summary.clone());
                }
            }
            Repair::Unsummarised { model, until } if *model == self.model => self.given_up = self.given_up.max(*until),
            Repair::NoSummary { model } if *model == self.model => {
                (self.given_up, self.latest_summary, self.readable_summary) = (self.unsummarised(), None, None);
            }
            Repair::Turns { model, turns } if *model == self.model => self.skipped_turns.extend(turns),
            Repair::Files { model, files } if *model == self.model => self.noted_files.extend(files),
            Repair::Results { model, calls, only_images } if *model == self.model => {
                calls.iter().for_each(|id| *self.noted_results.entry(id.clone()).or_insert(true) &= only_images);
            }
            Repair::OutputCap { model, tokens, .. } if *model == self.model => {
                self.max_output_tokens = Some(self.max_output_tokens.map_or(*tokens, |most| most.min(*tokens)));
            }
            _ => {}
        }
    }

    /// The turns that are sent. The last is the current one.
    pub(crate) fn turns<'a>(&self, history: &'a History) -> impl DoubleEndedIterator<Item = &'a TurnLog> {
        history.turns_from(self.first.turn).filter(|turn| !self.skips(turn))
    }

    /// The responses of `turn` that are sent.
    pub(crate) fn steps<'a>(&self, turn: &'a TurnLog) -> impl Iterator<Item = &'a Step> + use<'a> {
        turn.steps_in_history().skip(self.first.steps_before(turn.number))
    }

    /// The summary that is sent before the turns. One in the provider's own blocks goes only where a response's would.
    pub(crate) fn summary(&self) -> Option<SentSummary<'_>> {
        let native = self.latest_summary.as_ref().filter(|(request, summary)| {
            !summary.blocks.is_empty() && *request >= self.first_opaque && self.can_read(&summary.origin)
        });
        let native = native.map(|(_, summary)| SentSummary { summary, is_native: true });
        native.or(self.readable_summary.as_deref().map(|summary| SentSummary { summary, is_native: false }))
    }

    /// Whether a summary has been written since this attempt.
    pub(crate) fn is_summarised_after(&self, request: u64) -> bool {
        self.latest_summary.as_ref().is_some_and(|(written, _)| *written > request)
    }

    /// Where a new summary has to take the history up.
    pub(crate) fn unsummarised(&self) -> Position {
        self.summary().map_or(Position::START, |sent| sent.summary.until).max(self.given_up)
    }

    /// The summary to build on: this model's own, or a later one of another model's that has no more than `weight`.
    pub(crate) fn best_summary<'a>(
        &'a self,
        history: &'a History,
        goal: Position,
        weight: u64,
    ) -> Option<SentSummary<'a>> {
        let written = history.repairs_from(self.unsummarised().turn).filter_map(|(_, repair)| match repair {
            Repair::Summary { summary, .. } if summary.text.is_some() && !summary.has_gaps => {
                Some(SentSummary { summary, is_native: false })
            }
            _ => None,
        });
        let is_later = |until| self.unsummarised() < until && until <= goal;
        let later = written.filter(|sent| is_later(sent.summary.until) && sent.weight() <= weight);
        later.max_by_key(|sent| sent.summary.until).or(self.summary())
    }

    /// Whether a summary for this model would lack something that the history has.
    pub(crate) fn has_gaps(&self) -> bool {
        self.given_up > Position::START
            || !(self.skipped_turns.is_empty() && self.noted_files.is_empty() && self.noted_results.is_empty())
            || self.summary().is_some_and(|sent| sent.summary.has_gaps)
    }

    /// Whether the turn is left out for what it holds, and not for its age.
    pub(crate) fn skips(&self, turn: &TurnLog) -> bool {
        turn.broke_policy || self.skipped_turns.contains(&turn.number)
    }

    pub(crate) fn sends_file(&self, file: FileIndex) -> bool {
        !self.noted_files.contains(&file)
    }

    /// What the model is told of a client call: its outcome, or a note.
    pub(crate) fn outcome<'a>(&self, call: &'a CallLog) -> Option<&'a Outcome> {
        match self.noted_results.get(&call.id) {
            None => call.outcome.as_ref(),
            Some(true) => call.outcome_without_images(),
            Some(false) => Some(&REFUSED_RESULT),
        }
    }

    pub(super) fn refuses_result(&self, id: &str) -> bool {
        self.noted_result(id) == Some(false)
    }

    /// Whether a note stands for some of the call's result, and if so, whether only for its images.
    pub(crate) fn noted_result(&self, id: &str) -> Option<bool> {
        self.noted_results.get(id).copied()
    }

    /// Whether the provider may know the response. After a change of key that is worth a try.
    pub(crate) fn is_own(&self, step: &Step) -> bool {
        self.can_read(&step.reply.origin)
    }

    fn can_read(&self, writer: &Origin) -> bool {
        writer.account == self.origin.account || !self.refuses_other_keys && writer.shares_endpoint(&self.origin)
    }

    /// Whether the response may go back in the provider's own blocks.
    pub(crate) fn replays(&self, step: &Step) -> bool {
        step.request >= self.first_opaque && !step.is_stopped() && self.is_own(step)
    }

    /// Whether the response ran in a container that is no longer used.
    pub(super) fn lost_container(&self, step: &Step) -> bool {
        step.reply.container.is_some() && step.request < self.first_container
    }

    /// The latest response that has a container to go on in.
    pub(crate) fn container<'a>(&self, history: &'a History) -> Option<&'a Step> {
        let mut steps = history.lasting_turns().flat_map(TurnLog::steps_in_history);
        let latest = steps.rfind(|step| step.reply.container.is_some() && self.is_own(step));
        latest.filter(|step| !self.lost_container(step))
    }

    /// Whether the provider can be expected to have the upload still.
    pub(crate) fn has_upload(&self, upload: &Upload) -> bool {
        upload.account == self.origin.account
            && upload.request >= self.first_opaque
            && upload.expires_at.is_none_or(|expiry| expiry.duration_since(self.now) > EXPIRY_MARGIN)
    }
}
