//! Takes in the caller's answers to the calls that wait: decisions, and the results of calls that the caller ran.

use super::call_events::CallEvents;
use crate::{
    agent::Agent,
    error::{Error, Result},
    event::{CallDecided, CallError, CallPending, Decision, EventKind, Needs},
    session::Journal,
    text::clip,
    tool::Output,
};

/// The caller's answer to one pending call.
pub(in crate::agent) enum Answer {
    Decision(CallDecided),
    Result { call_id: String, output: Box<Output> },
}

impl Answer {
    pub(in crate::agent) fn decision(call_id: String, decision: Decision, reason: Option<String>) -> Self {
        Self::Decision(CallDecided { call_id, decision, reason })
    }

    pub(in crate::agent) fn result(call_id: String, output: Output) -> Self {
        Self::Result { call_id, output: Box::new(output) }
    }

    /// Takes the call that this answers out of `pending`. Fails if it is not there, or needs another kind of answer.
    fn claim(&self, pending: &mut Vec<&CallPending>) -> Result<()> {
        let (call_id, what) = match self {
            Self::Decision(decided) => (&decided.call_id, "a decision"),
            Self::Result { call_id, .. } => (call_id, "a result"),
        };
        let refuse = |why: &str| Err(Error::usage(format!("the call {:?} {why}", clip(call_id, 200))));
        let Some(at) = pending.iter().position(|call| call.call_id == *call_id) else {
            let ids: Vec<_> = pending.iter().map(|call| &*call.call_id).collect();
            let others = if ids.is_empty() { "none is".into() } else { format!("these are: {}", ids.join(", ")) };
            return refuse(&format!("is not waiting for {what}; {others}"));
        };
        match (self, pending.remove(at).needs) {
            (Self::Decision(CallDecided { decision: Decision::Approve, .. }), Needs::Result) => {
                refuse("needs a result, not an approval: run it and give its result, or deny it")
            }
            (Self::Result { .. }, Needs::Decision) => refuse("needs a decision, not a result: approve or deny it"),
            (Self::Result { output, .. }, _) if output.is_too_large() => {
                refuse(&format!("needs a smaller result: {}", Output::too_large()))
            }
            _ => Ok(()),
        }
    }
}

/// Adds all of `answers`, or none if one of them does not fit a pending call.
pub(in crate::agent) fn accept(agent: &Agent, journal: &mut Journal, answers: Vec<Answer>) -> Result<()> {
    if answers.is_empty() {
        return Ok(());
    }
    let mut pending: Vec<_> = journal.history().turns.last().into_iter().flat_map(|turn| turn.pending()).collect();
    answers.iter().try_for_each(|answer| answer.claim(&mut pending))?;

    let events = CallEvents::new(agent, journal.turn());
    for answer in answers {
        match answer {
            Answer::Decision(decided) => journal.add(EventKind::CallDecided(decided), None, None),
            Answer::Result { call_id, output } => {
                let call = journal.turn().unanswered().find(|call| call.id == call_id);
                let Some(started) = call.map(|call| events.started(call)) else { continue };
                let error = output.is_error.then_some(CallError::Failed);
                events.add_pair(journal, started, *output, error);
            }
        }
    }
    Ok(())
}
