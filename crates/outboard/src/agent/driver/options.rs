//! Chooses a turn's options, between those that the caller gave and those in the log.

use std::collections::BTreeMap;

use secrecy::SecretString;

use super::turn_request::Start;
use crate::{
    agent::Agent,
    config::Host,
    error::{Error, Result},
    event::Status,
    history::{History, TurnLog},
    json::{Json, Node},
};

/// An agent, and the options that the caller gave for a turn of it.
pub(super) struct GivenOptions<'a> {
    agent: &'a Agent,
    options: Option<Json>,
    /// The agent with those options.
    changed: Agent,
    host: Host,
}

impl<'a> GivenOptions<'a> {
    /// Fails if the options are bad, which must be known before the store is touched.
    pub(super) fn check(
        agent: &'a Agent,
        options: Option<Json>,
        webhook_secret: Option<SecretString>,
        start: &Start,
    ) -> Result<Self> {
        if options.is_some() && matches!(start, Start::Resume) {
            return Err(Error::usage(
                "a resume takes no options, since the turn keeps those that it began with: use `retry` to change them",
            ));
        }
        let host = Host::new(None, webhook_secret);
        Ok(Self { changed: agent.with_options(options.as_ref(), &host)?, agent, options, host })
    }

    /// The options of a new turn. A retry keeps what it does not change, so that asking another model keeps the budget.
    pub(super) fn to_log(&self, history: &History, start: &Start) -> Option<Json> {
        let retried = history.turns.last().filter(|_| matches!(start, Start::Retry));
        match (retried.and_then(|turn| turn.options.as_ref()), &self.options) {
            (Some(earlier), Some(changes)) => Some(changed(earlier, changes)),
            (earlier, changes) => earlier.or(changes.as_ref()).cloned(),
        }
    }

    /// The agent that takes answers for the last turn and closes it, if that turn is unfinished.
    pub(super) fn agent_of_last_turn(&self, history: &History) -> Agent {
        let unfinished = history.turns.last().filter(|turn| !turn.status.is_some_and(Status::is_final));
        unfinished.map_or_else(|| self.agent.clone(), |turn| self.agent.with_options_of(turn))
    }

    /// The agent that runs `turn`. A turn that is not stored may come from a conversation, which has no options.
    pub(super) fn agent_of(&self, turn: &TurnLog, is_stored: bool) -> Result<Agent> {
        if !is_stored || turn.options == self.options {
            return Ok(self.changed.clone());
        }
        self.agent
            .with_options(turn.options.as_ref(), &self.host)
            .map_err(|error| Error::usage(format!("the options that the turn began with cannot be used: {error:#}")))
    }
}

/// Limits and settings change one by one. Other options are replaced whole.
fn changed(earlier: &Json, changes: &Json) -> Json {
    let mut options = Node::from(earlier);
    for (key, value) in changes.decode::<BTreeMap<String, Json>>().unwrap_or_default() {
        match &*key {
            "limits" | "settings" => {
                let fields = value.decode::<BTreeMap<String, Json>>().unwrap_or_default();
                fields.into_iter().for_each(|(name, value)| *options.entry(key.clone()).entry(name) = value.into());
            }
            _ => *options.entry(key) = value.into(),
        }
    }
    options.to_json()
}
