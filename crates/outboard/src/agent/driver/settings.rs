//! Chooses which of the agent's settings go into one request.

use super::{Driver, request::Request};
use crate::{agent::Candidate, event::Problem, json::Json, wire::ToolChoice};

impl Driver<'_> {
    /// Why `candidate` cannot give the next response with the agent's settings.
    pub(super) fn setting_obstacle<'c>(&self, candidate: &'c Candidate) -> Option<&'c String> {
        let settings = &candidate.settings;
        settings.stop_obstacle.as_ref().or(settings.forcing_obstacle.as_ref().filter(|_| self.is_first_step()))
    }

    /// Says once in a turn which settings `candidate` is not sent as they were given.
    pub(super) fn report_changed_settings(&mut self, candidate: &Candidate) {
        for notice in &candidate.settings.notices {
            let message = format!("{}: {notice}", candidate.model);
            let key = format!("{} {message}", self.journal.turn().id);
            self.notice(key, Problem::SettingUnsupported, message, Vec::new());
        }
    }

    /// Only a turn's first response is made to call a tool. If each were, the model could never answer.
    pub(super) fn forces_call(&self, request: &Request<'_>) -> bool {
        let choice = &self.agent.0.settings.tool_choice;
        request.candidate.settings.forces_call(&request.terms.tool_set)
            && !matches!(choice, Some(ToolChoice::Tool(name)) if request.terms.spent.contains(name))
            && !request.terms.forbid_tools
            && self.is_first_step()
    }

    /// The request fields for the settings that `request` has.
    pub(super) fn setting_fields(&self, request: &Request<'_>) -> Option<Json> {
        let is_wanted = |name: &str| match name {
            _ if self.was_rejected(request.candidate, name) => false,
            "toolChoice" => self.forces_call(request),
            // A stop sequence is meant for the model's own words, and would cut the typed answer's JSON short.
            "stop" => request.output_request.is_none(),
            _ => true,
        };
        request.candidate.settings.fields(is_wanted, request.output_cap.tokens)
    }

    fn is_first_step(&self) -> bool {
        self.agent.0.limits.counted_steps(self.journal.turn()) == 0
    }
}
