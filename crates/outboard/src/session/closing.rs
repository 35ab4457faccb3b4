//! Ends what a turn has left open, so that everything that starts in a log also ends in it.

use super::Journal;
use crate::{
    cost::Cost,
    event::{
        CallCompleted, CallDecided, CallError, Decision, EventKind, Executor, Next, RequestAccepted, RequestFailed,
        RequestStarted, Status, TurnCompleted, TurnUndone,
    },
    history::{CallLog, Record},
    json::Json,
    message::{File, Usage},
};

impl Journal {
    /// Ends the attempt and the calls that were running when the process died.
    pub(crate) fn close_running(&mut self, next: Next) {
        const WHY: &str = "it was cut off when its process ended";
        if let Some(attempt) = &self.turn().attempt {
            let (request, usage) = (Some(attempt.number), Some(attempt.usage.clone()).filter(|it| !it.is_empty()));
            let cost = Some([&attempt.fees, &Cost::unknown(RequestFailed::BROKEN_OFF)].into_iter().sum());
            let metered = Record::Metered(attempt.usage.server_tool_requests.values().sum());
            self.interrupt(Executor::Provider, WHY, |call| call.request == request);
            let detached = self.turn().run.is_some();
            let (usage, cost) = if detached { (None, None) } else { (usage, cost) };
            let failed =
                RequestFailed { status: None, message: WHY.into(), request_id: None, next, detached, usage, cost };
            self.add(EventKind::RequestFailed(failed.into()), request, Some(metered));
        }
        self.interrupt(Executor::Application, WHY, |_| true);
    }

    /// Ends the turn's background run, which no attempt is reading, with an attempt that has its `bill`.
    ///
    /// With no bill, the fees of the hosted calls that it was seen to finish are all that is known.
    pub(crate) fn close_run(&mut self, message: String, next: Next, bill: Option<(Usage, Cost)>) {
        let Some(run) = self.turn().run.clone() else { return };
        let (usage, cost) = bill.unwrap_or_else(|| {
            let (calls, unknown) = (|| self.turn().finished_in_run(), Cost::unknown(RequestFailed::BROKEN_OFF));
            let fees = calls().flat_map(|(_, end)| &end.cost);
            (calls().flat_map(|(_, end)| &end.usage).sum(), fees.chain([&unknown]).sum())
        });
        let (request, for_output) = (Some(self.history().requests + 1), run.asked.for_output);
        let started =
            RequestStarted { provider: run.origin.provider, model: run.origin.model, for_output, for_summary: false };
        self.add(EventKind::RequestStarted(started), request, None);
        self.add(EventKind::RequestAccepted(RequestAccepted { run_id: run.id }), request, None);
        let metered = Record::Metered(usage.server_tool_requests.values().sum());
        let (usage, cost) = (Some(usage).filter(|it| !it.is_empty()), Some(cost));
        let failed = RequestFailed { status: None, message, request_id: None, next, detached: false, usage, cost };
        self.add(EventKind::RequestFailed(failed.into()), request, Some(metered));
    }

    /// Ends some of the calls that are running. For a hosted one, no result is made up for the model.
    pub(crate) fn interrupt(&mut self, by: Executor, why: &str, which: impl Fn(&CallLog) -> bool) {
        let output = Json::string(&format!("The call was interrupted, and may or may not have acted: {why}."));
        let running = self.turn().running(by).filter(|call| which(call));
        let ends = running.filter_map(|log| {
            let end = log.running()?.completed(output.clone(), Some(CallError::Interrupted));
            let cost = log.reserved.map(|_| Cost::unknown(format!("an interrupted call of {}", end.tool)));
            Some((log.request, CallCompleted { cost, ..end }))
        });
        for (request, end) in ends.collect::<Vec<_>>() {
            self.add(EventKind::CallCompleted(end.into()), request, None);
        }
    }

    pub(crate) fn deny_pending(&mut self, why: &str) {
        let pending: Vec<_> = self.turn().pending().map(|call| call.call_id.clone()).collect();
        for call_id in pending {
            let denied = CallDecided { call_id, decision: Decision::Deny, reason: Some(why.into()) };
            self.add(EventKind::CallDecided(denied), None, None);
        }
    }

    pub(crate) fn complete_turn(&mut self, status: Status, output: Option<Json>, files: Vec<File>) {
        let turn = self.turn();
        let end = TurnCompleted { status, usage: turn.usage.clone(), cost: turn.cost.clone(), output, files };
        self.add(EventKind::TurnCompleted(end.into()), None, None);
    }

    /// Takes the last turn back. There must be one.
    pub(crate) fn undo(&mut self) {
        const WHY: &str = "its turn was taken back";
        self.close_running(Next::Stop);
        self.close_run(format!("{WHY}, and its background run was not cancelled"), Next::Stop, None);
        self.deny_pending(WHY);
        self.interrupt(Executor::Provider, WHY, |_| true);
        if self.turn().status.is_none() {
            self.complete_turn(Status::Cancelled, None, self.turn().files.clone());
        }
        self.add(EventKind::TurnUndone(TurnUndone {}), None, None);
    }
}
