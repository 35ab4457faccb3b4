//! Finds the parts of a history that the model has never accepted, which are the likeliest cause of a refusal.

use crate::{
    event::{CallError, Executor, Problem},
    history::History,
    history::{CallLog, Repair, Selection, TurnLog, Weights},
    message::Stop,
};

/// What earlier turns left unanswered since the model's last response: a message, or the results of calls.
pub(in crate::agent) struct Unproven<'a> {
    selection: &'a Selection,
    turns: Vec<&'a TurnLog>,
}

impl<'a> Unproven<'a> {
    pub(in crate::agent) fn find(history: &'a History, selection: &'a Selection) -> Self {
        let mut turns = Vec::new();
        for turn in selection.turns(history).rev() {
            let is_open_ended =
                turn.steps_in_history().next().is_none() || last_results(turn, selection).next().is_some();
            turns.extend((is_open_ended && turn.number < history.turns.len() as u64).then_some(turn));
            if turn.steps_in_history().any(|step| step.reply.origin.is_model(&selection.origin)) {
                break;
            }
        }
        turns.reverse();
        Self { selection, turns }
    }

    /// The repairs that leave all of it out.
    pub(in crate::agent) fn all(&self) -> Vec<Repair> {
        self.repairs(|_| true)
    }

    /// The repairs for the turns that ended in a refusal.
    pub(super) fn refused(&self) -> Vec<Repair> {
        self.repairs(was_refused)
    }

    pub(super) fn not_refused(&self) -> Vec<Repair> {
        self.repairs(|turn| !was_refused(turn))
    }

    /// The repairs for the turns that went with a later one which was refused on grounds of policy. Any of them may be
    /// the cause, and no trial can tell, since such a refusal is final.
    pub(in crate::agent) fn before_policy_refusal(&self, history: &History) -> Vec<Repair> {
        let is_unanswered = |turn: &&TurnLog| turn.steps.iter().all(|step| step.reply.stop == Stop::Policy);
        self.repairs(|turn| {
            let mut later = history.turns_from(turn.number + 1).take_while(is_unanswered);
            !ends_in_typed_answer(turn) && later.any(|it| it.broke_policy)
        })
    }

    /// The repairs for the turns that take so much room that no other turn should go for their sake.
    pub(in crate::agent) fn heavy(&self, weights: &Weights) -> Vec<Repair> {
        self.repairs(|turn| weights.of_turn(turn.number) >= weights.total() / 4)
    }

    fn repairs(&self, which: impl Fn(&TurnLog) -> bool) -> Vec<Repair> {
        let model = || self.selection.model.clone();
        let chosen = || self.turns.iter().filter(|turn| which(turn));
        let turns: Vec<_> =
            chosen().filter(|turn| turn.steps_in_history().next().is_none()).map(|turn| turn.number).collect();
        let calls: Vec<_> =
            chosen().flat_map(|turn| last_results(turn, self.selection)).map(|call| call.id.clone()).collect();
        let turns = (!turns.is_empty()).then(|| Repair::Turns { model: model(), turns });
        let calls = (!calls.is_empty()).then(|| Repair::Results { model: model(), calls, only_images: false });
        turns.into_iter().chain(calls).collect()
    }
}

/// Such an answer is not sent again, but it shows that the results before it were read. An imported turn has only its
/// `output`.
fn ends_in_typed_answer(turn: &TurnLog) -> bool {
    turn.output.is_some() || turn.steps.last().is_some_and(|step| step.reply.asked.for_output)
}

fn was_refused(turn: &TurnLog) -> bool {
    turn.errors.iter().any(|error| error.fatal && error.kind == Problem::RequestRejected)
}

/// The results that the turn's last response asked for.
pub(super) fn last_results<'a>(turn: &'a TurnLog, selection: &Selection) -> impl Iterator<Item = &'a CallLog> {
    let calls = turn.steps_in_history().next_back().into_iter().flat_map(|step| step.calls());
    calls.filter_map(|call| turn.call(&call.id)).filter(|call| has_result(call, selection))
}

/// Whether the model is sent something that the tool itself returned.
pub(super) fn has_result(call: &CallLog, selection: &Selection) -> bool {
    let ran = call.completed.as_ref().is_some_and(|end| {
        end.executed_by == Executor::Application && matches!(end.error_kind, None | Some(CallError::Failed))
    });
    ran && selection.noted_result(&call.id) != Some(false)
}
