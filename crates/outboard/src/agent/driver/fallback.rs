//! Gets one response from the first of the agent's models that can give it.

use std::sync::Arc;

use super::{Driver, Halt};
use crate::{
    agent::{Candidate, Verdict, candidate::Connection},
    error::{Error, ErrorKind},
    event::Problem,
    history::Record,
    json::Json,
    message::Stop,
    tool::Preset,
    wire::Intake,
};

/// Why a model gave no response.
pub(super) struct ModelFailure {
    pub(super) problem: Problem,
    pub(super) error: Error,
    pub(super) tools: Vec<String>,
    pub(super) sequel: Sequel,
}

/// What follows a model's failure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sequel {
    /// The next model is asked. The failed attempts have said why.
    NextModel,
    /// The next model is asked, and the user is told why, since this will not pass by itself.
    NextModelWithNotice,
    /// The turn ends.
    End,
    /// The turn ends, and later ones go without it.
    EndByPolicy,
}

impl<'a> Driver<'a> {
    /// Adds one step to the turn. `output_request` is the message that asks for the typed answer alone.
    pub(super) async fn ask(&mut self, output_request: Option<&Json>) -> Result<(), Halt> {
        let mut order =
            self.pinned().filter(|_| output_request.is_none()).map_or_else(|| self.order(), |place| vec![place]);
        self.prefer_run(&mut order);
        let mut reasons = Vec::new();
        for (index, &place) in order.iter().enumerate() {
            let (candidate, others) = (self.candidate(place), &order[index + 1..]);
            self.report_skipped_tools(candidate);
            let failure = match self.preflight(candidate) {
                Ok(connection) => {
                    if !self.is_forwarded() {
                        self.report_reduced_tools(candidate);
                        self.report_changed_settings(candidate);
                    }
                    let Some(failure) = self.try_model(place, connection, others, output_request).await? else {
                        return Ok(());
                    };
                    failure
                }
                Err(failure) => failure,
            };
            let ModelFailure { problem, error, tools, sequel } = failure;
            let reason = format!("{}: {error}", candidate.model);
            reasons.push(reason.clone());
            if others.is_empty() || matches!(sequel, Sequel::End | Sequel::EndByPolicy) {
                let record = (sequel == Sequel::EndByPolicy).then_some(Record::Policy);
                self.log_error(problem, reasons.join("; "), tools, true, record);
                return Err(Halt::Failed(Error::new(error.kind(), reasons.join("; ")).with_status(error.status())));
            } else if sequel == Sequel::NextModelWithNotice {
                self.notice(format!("{} {reason}", self.journal.turn().id), problem, reason, tools);
            }
        }
        unreachable!("the last model's failure ends the turn")
    }

    /// The places of the agent's models, with those that have just failed moved to the end.
    fn order(&mut self) -> Vec<usize> {
        let (agent, turn) = (&self.agent.0, self.journal.turn());
        if agent.candidates.len() == 1 || turn.given_up.is_empty() && self.cooldown.is_none() {
            return (0..agent.candidates.len()).collect();
        }
        let (mut ready, mut failed, mut cooling) = (Vec::new(), Vec::new(), Vec::new());
        for (place, candidate) in agent.candidates.iter().enumerate() {
            match candidate.connect().map(|connection| connection.link.origin.account_model()) {
                Ok(model) if turn.given_up.contains(&model) => failed.push(place),
                Ok(model) if self.cooldown.is_some_and(|it| it.covers(&model)) => cooling.push(place),
                _ => ready.push(place),
            }
        }
        let (turn_id, first_ready) = (turn.id, ready.first().copied());
        for &place in cooling.iter().filter(|&&place| first_ready.is_some_and(|first| place < first)) {
            let message = format!("{} is skipped, because it failed a moment ago", agent.candidates[place].model);
            self.notice(format!("{turn_id} {message}"), Problem::RequestFailed, message, Vec::new());
        }
        [ready, cooling, failed].concat()
    }

    /// The only model that can go on, while the turn is paused or a hosted call is open.
    fn pinned(&self) -> Option<usize> {
        let (turn, candidates) = (self.journal.turn(), &self.agent.0.candidates);
        let reply = &turn.steps_in_history().next_back()?.reply;
        if reply.stop != Stop::Pause && turn.open().is_empty() {
            return None;
        }
        let has_same_key = |candidate: &Candidate| {
            candidate.wrote(&reply.origin)
                && candidate.connect().is_ok_and(|it| it.link.origin.account == reply.origin.account)
        };
        let has_same_endpoint = |candidate: &Candidate| {
            candidate.wrote(&reply.origin)
                && candidate.connect().ok().is_none_or(|it| it.link.origin.shares_endpoint(&reply.origin))
        };
        candidates.iter().position(has_same_key).or_else(|| candidates.iter().position(has_same_endpoint))
    }

    /// Checks all that can be known before sending.
    pub(super) fn preflight(&self, candidate: &'a Candidate) -> Result<Arc<Connection>, ModelFailure> {
        let failure =
            |problem, error, tools| ModelFailure { problem, error, tools, sequel: Sequel::NextModelWithNotice };
        let unsupported = |message| Error::new(ErrorKind::Unsupported, message);
        let (tools, reasons): (Vec<_>, Vec<_>) = candidate
            .obstacles()
            .map(|support| {
                (support.name.clone(), format!("does not support {}: {}", support.name, support.explained()))
            })
            .unzip();
        if !tools.is_empty() {
            return Err(failure(Problem::ToolUnsupported, unsupported(reasons.join("; ")), tools));
        }
        if let Some(function) = candidate.tool_set.functions.first().filter(|_| !candidate.spec.wire.takes_functions())
        {
            let message = format!("cannot call functions such as `{}`", function.name);
            return Err(failure(Problem::ToolUnsupported, unsupported(message), vec![function.name.clone()]));
        }
        if let Some(obstacle) = self.setting_obstacle(candidate) {
            return Err(failure(Problem::SettingUnsupported, unsupported(obstacle.clone()), Vec::new()));
        }
        if self.funds.is_some() && !candidate.rates().is_priced() {
            let message = "has no price, so a budget cannot pay for it".to_owned();
            return Err(failure(Problem::SettingUnsupported, unsupported(message), Vec::new()));
        }
        // A borrowed sandbox gets the files that the model cannot take.
        let has_sandbox = candidate.served().any(|serving| serving.ways.preset == Preset::Code);
        let mut files = self.journal.turn().attachments.iter().map(|attached| &attached.file).filter(|_| !has_sandbox);
        if let Some(file) = files
            .find(|it| candidate.spec.wire.takes(it, &candidate.tool_set) == Intake::Refused && it.text().is_none())
        {
            let message = format!("cannot take the file {:?} ({})", file.name(), file.media_type());
            return Err(failure(Problem::FileUnsupported, unsupported(message), Vec::new()));
        }
        let connection =
            candidate.connect().map_err(|error| failure(Problem::MissingCredentials, error, Vec::new()))?;
        for support in candidate.tool_support.iter().filter(|support| support.required) {
            let lacking = |error| failure(Problem::MissingCredentials, error, vec![support.name.clone()]);
            support.serving.iter().try_for_each(|serving| serving.check()).map_err(lacking)?;
        }
        Ok(connection)
    }

    /// Says once for each model in a session which provider tools it is not sent.
    fn report_skipped_tools(&mut self, candidate: &Candidate) {
        candidate.warn_of_skips();
        for support in candidate.skipped() {
            let message = format!("{} is not sent to {}: {}", support.name, candidate.model, support.reason);
            self.notice(message.clone(), Problem::ToolSkipped, message, vec![support.name.clone()]);
        }
    }

    fn report_reduced_tools(&mut self, candidate: &Candidate) {
        let turn_id = self.journal.turn().id;
        for support in candidate
            .tool_support
            .iter()
            .filter(|support| support.verdict == Verdict::Refused || !support.lacking.is_empty())
        {
            let how = if support.lacking.is_empty() { "is left out:" } else { "is sent" };
            let message = format!("{}: {} {how} {}", candidate.model, support.name, support.explained());
            self.notice(format!("{turn_id} {message}"), Problem::ToolUnsupported, message, vec![support.name.clone()]);
        }
    }
}
