//! Served calls in a turn: which ways they take, what the limits leave them, and how they are logged.

use std::time::Duration;

use super::{Driver, jobs::Work};
use crate::{
    agent::{
        Candidate,
        serve::{Done, Failure, Task},
        ways::{Serving, Way},
    },
    error::ErrorKind,
    event::{CallError, CallStarted, EventKind, Problem},
    history::{History, Record},
    message::Call,
    tool::Preset,
};

const COMPOSED_URL: &str = "This URL cannot be fetched: only one that the user, a function's result, a search or a \
    fetched page has given can be. Search for the page, or ask the user for its URL.";

impl<'a> Driver<'a> {
    /// The model at `place` in the fallback list, with its tools as they are bound now.
    pub(super) fn candidate(&self, place: usize) -> &'a Candidate {
        let rebound = self.rebound.iter().rfind(|(own, _)| *own == place);
        rebound.map_or(&self.agent.0.candidates[place], |(_, candidate)| candidate)
    }

    /// That model once the preset `tool` has given way, if there is a next way and the model can go on with it.
    pub(super) fn next_way(&self, place: usize, tool: &str) -> Option<&'a Candidate> {
        let (candidate, agent) = (self.candidate(place), &self.agent.0);
        let next = candidate.successor(candidate.giving_way(tool)?, &agent.toolbox, &agent.settings)?;
        self.preflight(next).is_ok().then_some(next)
    }

    /// The place of the model that wrote the last response.
    fn caller(&self) -> Option<usize> {
        let origin = &self.journal.turn().steps.last()?.reply.origin;
        self.agent.0.candidates.iter().position(|candidate| candidate.wrote(origin))
    }

    /// The ways for a call of the last response, if it is one to be served.
    pub(super) fn serving(&self, call: &Call) -> Option<Serving> {
        let origin = &self.journal.turn().steps.last()?.reply.origin;
        let ways = self.agent.0.toolbox.served(call, origin)?.ways.as_ref()?;
        let bound = self.caller().and_then(|place| self.candidate(place).served().find(|it| it.ways.name == ways.name));
        // Another process may have made the call after the native tool had given way.
        bound.cloned().or_else(|| ways.serving(0, None))
    }

    /// Fails with what the model is told if the call cannot be served.
    pub(super) fn check_served(&self, call: &Call, serving: Serving) -> Result<Work, (CallError, String)> {
        let preset = serving.ways.preset;
        let argument = call.malformed.clone().map_or_else(|| preset.argument(&call.input), Err);
        let invalid = |why| (CallError::Invalid, format!("The input of `{}` is not valid: {why}", call.name));
        let mut argument = argument.map_err(invalid)?;
        if preset == Preset::Fetch {
            let given = self.journal.history().given_url(&argument, self.agent.0.system.as_deref());
            argument = given.ok_or((CallError::Denied, COMPOSED_URL.into()))?;
        }
        Ok(Work::Served { serving, argument })
    }

    /// Whether these calls must run one at a time, so that each sees what the one before has left of a limit, or has
    /// left in a sandbox.
    pub(super) fn serves_in_order(&self, calls: &[&Serving]) -> bool {
        let (limits, turn) = (&self.agent.0.limits, self.journal.turn());
        // Each way of a call can make a use, and a borrowed model may make several.
        let uses = |way: &Way| if matches!(way, Way::Service(_)) { 1 } else { u64::MAX };
        let most = calls.iter().flat_map(|call| call.iter()).map(|(_, way)| uses(way)).fold(0, u64::saturating_add);
        let depends = |call: &&Serving| call.ways.preset == Preset::Code || limits.uses_left(turn, &call.ways) < most;
        self.money_left().is_some() || calls.iter().any(depends)
    }

    pub(super) fn task(&self, call: CallStarted, serving: Serving, argument: String, timeout: Duration) -> Task {
        let (limits, turn) = (&self.agent.0.limits, self.journal.turn());
        let (money, uses) = (self.money_left(), limits.uses_left(turn, &serving.ways));
        let history =
            if serving.ways.preset == Preset::Code { self.journal.history().clone() } else { History::default() };
        Task { call, serving, argument, money, uses, history, timeout }
    }

    pub(super) fn end_served(&mut self, mut done: Done) {
        let (turn, tool) = (self.journal.turn().id, done.call.tool.clone());
        for (via, error) in &done.failures {
            let is_key = error.kind() == ErrorKind::Credentials;
            let problem = if is_key { Problem::MissingCredentials } else { Problem::ToolUnavailable };
            let message = format!("{tool} via {via} failed: {error:#}");
            self.notice(format!("{turn} {message}"), problem, message, vec![tool.clone()]);
        }
        match &mut done.result {
            Ok(findings) => {
                let results = self.journal.history().turns.iter().flat_map(|turn| turn.numbered_results());
                findings.number_after(results.map(|(number, _)| number).max().unwrap_or_default());
            }
            Err(Failure::OverLimit) => {
                done.record.is_over_limit = true;
                self.report_spent_tools(std::slice::from_ref(&tool));
            }
            Err(Failure::EveryWayFailed) => {
                let is_served = |place: &usize| self.candidate(*place).served().any(|it| it.ways.name == tool);
                let next =
                    self.caller().filter(is_served).and_then(|place| Some((place, self.next_way(place, &tool)?)));
                self.rebound.extend(next);
            }
            Err(_) => {}
        }
        let end = EventKind::CallCompleted(done.completed().into());
        self.journal.add(end, None, Some(Record::Served(done.record.into())));
    }
}
