//! The start of a turn: closes whatever a kill or a cancel left open, and takes in the message or the decisions.

use super::{Answer, Driver, accept};
use crate::{
    agent::{
        files::{self, Produced},
        next::{Move, next},
    },
    cost::Cost,
    error::{Error, Result},
    event::{CallDecided, CallError, Decision, EventKind, Executor, Next, RequestFailed, Status, UserMessage},
    history::{CallLog, Record},
    json::Json,
    message::Input,
};

impl Driver<'_> {
    /// Makes the last turn the one to run, or returns the number of the turn that already answered this message.
    pub(super) fn begin(&mut self, input: Option<Input>, decisions: Vec<Answer>) -> Result<Option<u64>> {
        let state = self.journal.state();
        let last = state.history.turns.last().map(|turn| (turn.number, turn.status));
        let repeated = input.as_ref().and_then(|input| state.keys.get(input.key.as_ref()?).copied());
        if repeated.is_some_and(|number| last != Some((number, None))) {
            return Ok(repeated);
        }
        accept(self.agent, &mut self.journal, decisions)?;
        match (input.filter(|_| repeated.is_none()), last.map(|(_, status)| status)) {
            (Some(input), status) => {
                status
                    .into_iter()
                    .filter(|status| !status.is_some_and(Status::is_final))
                    .for_each(|it| self.abandon(it));
                self.open(input);
            }
            (None, None) => return Err(Error::usage("there is nothing to resume: the session has no turn")),
            (None, Some(Some(status))) if status.is_final() => {
                return Err(Error::usage(format!("there is nothing to resume: the last turn ended as {status}")));
            }
            (None, Some(_)) if self.journal.turn().broke_policy => {
                return Err(Error::usage("there is nothing to resume: the last turn was refused on grounds of policy"));
            }
            (None, Some(_)) => self.close_running(Next::Retry),
        }
        Ok(None)
    }

    fn open(&mut self, Input { text, files, key }: Input) {
        let number = self.journal.history().turns.len() as u64 + 1;
        let listed = files.iter().enumerate().map(|(index, file)| files::attachment(number, index, file)).collect();
        let record = (!files.is_empty()).then_some(Record::Attachments(files));
        self.journal.add(EventKind::UserMessage(UserMessage { text, files: listed, key }), None, record);
    }

    /// Ends the attempt and the calls that were running when the process died.
    fn close_running(&mut self, next: Next) {
        const WHY: &str = "it was cut off when its process ended";
        if let Some(attempt) = &self.journal.turn().attempt {
            let (request, usage) = (Some(attempt.number), Some(attempt.usage.clone()).filter(|it| !it.is_empty()));
            let cost = Some([&attempt.fees, &Cost::unknown(super::attempt_end::BROKEN_OFF)].into_iter().sum());
            let metered = Record::Metered(attempt.usage.server_tool_requests.values().sum());
            self.interrupt_hosted(WHY, |call| call.request == request);
            let failed = RequestFailed { status: None, message: WHY.into(), request_id: None, next, usage, cost };
            self.journal.add(EventKind::RequestFailed(failed.into()), request, Some(metered));
        }
        self.interrupt(Executor::Application, WHY, |_| true);
    }

    /// Closes the last turn, which has this status, so that a new message can follow it.
    fn abandon(&mut self, status: Option<Status>) {
        const WHY: &str = "a new message came first";
        let seq = self.journal.state().seq;
        let (ended, output) = match next(&self.agent.0, self.journal.turn(), 0) {
            Move::Finish { status, output } if status.is_final() => (status, output),
            _ => (status.filter(|status| *status == Status::Failed).unwrap_or(Status::Cancelled), None),
        };
        self.close_running(Next::Stop);
        self.close_calls(WHY);
        self.interrupt_hosted(WHY, |_| true);
        if status.is_none() || self.journal.state().seq > seq {
            let files = Produced::list(self.journal.turn()).into_iter().map(|produced| produced.file).collect();
            self.complete(ended, output, files);
        }
    }

    /// Denies the calls that wait for a decision, and answers all that have not run, so that none can run later.
    pub(super) fn close_calls(&mut self, why: &str) {
        self.refuse_unanswered(why);
        let pending: Vec<_> = self.journal.turn().pending().map(|call| call.call_id.clone()).collect();
        for call_id in pending {
            let denied = CallDecided { call_id, decision: Decision::Deny, reason: Some(why.into()) };
            self.journal.add(EventKind::CallDecided(denied), None, None);
        }
        self.refuse_unanswered(why);
    }

    /// Ends some of the hosted calls that have no result. No result is made up for the model.
    pub(super) fn interrupt_hosted(&mut self, why: &str, which: impl Fn(&CallLog) -> bool) {
        self.interrupt(Executor::Provider, why, which);
    }

    pub(super) fn interrupt(&mut self, by: Executor, why: &str, which: impl Fn(&CallLog) -> bool) {
        let output = Json::string(&format!("The call was interrupted, and may or may not have acted: {why}."));
        let running = self.journal.turn().running(by).filter(|call| which(call));
        let ends = running.filter_map(|call| Some((call.request, call.running()?)));
        let ends = ends.map(|(request, call)| (request, call.completed(output.clone(), Some(CallError::Interrupted))));
        for (request, end) in ends.collect::<Vec<_>>() {
            self.journal.add(EventKind::CallCompleted(end.into()), request, None);
        }
    }
}
