//! What an agent would send to each of its models.

use serde::Serialize;

use super::{Agent, Rung};
use crate::wire::Cap;

/// What an agent would send to each of its models, from [`Agent::check`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The ladder, from the first model to the last.
    pub models: Vec<ModelCheck>,
    /// What else to know, such as which tools the policy cannot govern.
    pub notes: Vec<String>,
}

/// What one model would be sent.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelCheck {
    /// The provider's label.
    pub provider: String,
    /// The model's name.
    pub model: String,
    /// The wire that it is reached on.
    pub api: String,
    /// False if it is passed over, because it cannot carry a required tool.
    pub usable: bool,
    /// Each of the agent's provider tools, in order.
    pub tools: Vec<ToolCheck>,
    /// What else to know, such as which limits its provider cannot enforce.
    pub notes: Vec<String>,
}

/// What becomes of one provider tool on one model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ToolCheck {
    /// The tool's name.
    pub name: String,
    /// Whether it is sent.
    pub verdict: Verdict,
    /// How, or why not.
    pub reason: String,
}

/// Whether a model is sent a provider tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// It is declared in each request.
    Sent,
    /// It is pinned to another provider, which is no error.
    Skipped,
    /// It is meant for this model, which cannot carry it.
    Refused,
}

impl Agent {
    /// Shows which provider tools each model is sent, and why. It needs no key and no network.
    pub fn check(&self) -> Check {
        let mut hosted = Vec::new();
        for entry in self.0.toolbox.entries.iter().filter(|entry| entry.runner.settings.handler.is_none()) {
            if !hosted.contains(&&*entry.name) {
                hosted.push(&*entry.name);
            }
        }
        let note = (self.0.policy.restricts() && !hosted.is_empty())
            .then(|| format!("The policy cannot govern calls that the provider runs: {}.", hosted.join(", ")));
        let notes = note.into_iter();
        #[cfg(feature = "mcp")]
        let notes = notes.chain(self.0.servers.iter().flat_map(|servers| &servers.list).map(|server| {
            format!("The tools of {server} are listed at the first turn, and their names are checked then.")
        }));
        Check { models: self.0.rungs.iter().map(|rung| self.check_rung(rung)).collect(), notes: notes.collect() }
    }

    fn check_rung(&self, rung: &Rung) -> ModelCheck {
        let entries = rung.cells.iter().map(|cell| ToolCheck {
            name: cell.name.clone(),
            verdict: cell.verdict,
            reason: cell.reason.clone(),
        });
        let (limits, wire, tariff) = (&self.0.limits, rung.row.wire, rung.tariff());
        let mut notes = Vec::new();
        for entry in rung.offer.entries.iter().filter(|entry| entry.family.is_metered()) {
            let name = &entry.name;
            if (limits.cost.is_some() || limits.server_tool_requests.is_some()) && wire.cap(entry) == Cap::None {
                notes.push(format!("The provider has no cap on {name}, so a limit stops it only at the next request."));
            }
            if limits.cost.is_some() && tariff.fee(name, entry.fee()).is_none() {
                notes.push(format!("The fee for {name} is not known, so maxCostUsd does not count it."));
            }
        }
        if self
            .0
            .output
            .as_ref()
            .is_some_and(|it| !wire.combines_schema(rung.model.name(), &it.json, &rung.offer, false))
        {
            notes.push("The typed answer takes a request of its own.".into());
        }
        ModelCheck {
            provider: rung.model.provider().into(),
            model: rung.model.name().into(),
            api: wire.traits().name.into(),
            usable: rung.obstacles().next().is_none(),
            tools: entries.collect(),
            notes,
        }
    }
}
