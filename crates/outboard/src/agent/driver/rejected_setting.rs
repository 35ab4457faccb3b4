//! Goes on without a setting that a provider rejects. The tables cannot know every model, such as a named deployment.

use super::{Driver, request::Request};
use crate::{agent::Candidate, event::Problem, model::Failure};

/// The settings that a request means the same without, and how errors name each one's field, in lower case.
const OPTIONAL: [(&str, &[&str]); 4] = [
    ("temperature", &["temperature"]),
    ("topP", &["top_p", "topp"]),
    (
        "effort",
        &[
            "effort",
            "support thinking",
            "adaptive thinking",
            "thinking.type",
            "thinking level",
            "thinking_level",
            "thinking_budget",
            "enable_thinking",
            "reasoningconfig",
        ],
    ),
    ("user", &["safety_identifier", "user_id", "'user' is not", "parameter: 'user'", "supplied: user"]),
];

impl Driver<'_> {
    /// The optional setting in `request` that `failure` is about, if there is one.
    pub(super) fn rejected_setting(&self, request: &Request<'_>, failure: &Failure) -> Option<&'static str> {
        failure.status.filter(|status| matches!(status, 400 | 422))?;
        let message = format!("{} {}", failure.param.as_deref().unwrap_or_default(), failure.message).to_lowercase();
        let is_sent = |name| request.candidate.settings.has(name) && !self.was_rejected(request.candidate, name);
        let is_named = |words: &[&str]| words.iter().any(|word| message.contains(word));
        OPTIONAL.iter().find(|(name, words)| is_sent(*name) && is_named(words)).map(|(name, _)| *name)
    }

    /// Leaves the setting `name` out of the turn's later requests to `candidate`. `reason` is the provider's message.
    pub(super) fn leave_setting_out(&mut self, candidate: &Candidate, name: &str, reason: &str) {
        let message =
            format!("{}: {name} was rejected, so it is left out. The provider said: {reason}", candidate.model);
        self.notice(self.rejection_key(candidate, name), Problem::SettingUnsupported, message, Vec::new());
    }

    /// The notice in the log is the record, so a resumed turn knows too.
    pub(super) fn was_rejected(&self, candidate: &Candidate, name: &str) -> bool {
        self.journal.state().said.contains(&self.rejection_key(candidate, name))
    }

    fn rejection_key(&self, candidate: &Candidate, name: &str) -> String {
        format!("{} {} rejected {name}", self.journal.turn().id, candidate.model)
    }
}
