//! What an agent would send to each of its models.

mod names;

use serde::Serialize;

use super::{
    Agent, Candidate, Verdict,
    ways::{Serving, Way},
};
use crate::{history::History, wire::Cap};

/// What an agent would send to each of its models, from [`Agent::check`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The fallback list, from the first model to the last.
    pub models: Vec<ModelCheck>,
    /// The application's own functions, apart from those of MCP servers.
    pub functions: Vec<FunctionCheck>,
    /// What else to know, such as which tools the policy cannot govern.
    pub notes: Vec<String>,
    /// The names of models and providers that look misspelt, each with the nearest known one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mistakes: Vec<String>,
}

/// One of an agent's functions.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FunctionCheck {
    /// The function's name.
    pub name: String,
    /// What the model is told of it.
    pub description: String,
    /// What the policy says of its calls: `allow`, `ask` or `deny`, or `hook` if the hook decides each.
    pub permission: &'static str,
    /// The caller runs it, and sends its result.
    pub is_run_by_caller: bool,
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
    /// False if it is passed over, because it does not support a required tool, `stop` or a forced call.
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
    /// Whether it is sent, served another way, or left out.
    pub verdict: Verdict,
    /// How, or why not.
    pub reason: String,
    /// The way that is tried first: `native`, a service's name, or a model's `provider/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

impl Agent {
    /// Shows which provider tools each model is sent, and why. It needs no key and no network.
    pub fn check(&self) -> Check {
        let mut hosted = Vec::new();
        for provider_tool in
            self.0.toolbox.native_tools().filter(|provider_tool| !provider_tool.runner.settings.is_answered())
        {
            let is_never_native = provider_tool.ways.as_ref().is_some_and(|ways| ways.native_from(0).is_none());
            if !is_never_native && !hosted.contains(&&*provider_tool.name) {
                hosted.push(&*provider_tool.name);
            }
        }
        let note = (self.0.policy.restricts() && !hosted.is_empty())
            .then(|| format!("The policy cannot govern calls that the provider runs: {}.", hosted.join(", ")));
        let names::Findings { notes, mistakes } = names::check(&self.0);
        let notes = note.into_iter().chain(notes);
        #[cfg(feature = "mcp")]
        let notes = notes.chain(self.0.servers.iter().flat_map(|servers| &servers.list).map(|server| {
            format!("The tools of {server} are listed at the first turn, and their names are checked then.")
        }));
        let functions = self.0.toolbox.functions.iter().map(|(function, runner)| FunctionCheck {
            name: function.name.clone(),
            description: function.description.clone(),
            permission: self.0.policy.describe(&function.name),
            is_run_by_caller: runner.settings.is_run_by_caller,
        });
        Check {
            functions: functions.collect(),
            models: self.0.candidates.iter().map(|candidate| self.check_candidate(candidate)).collect(),
            notes: notes.collect(),
            mistakes,
        }
    }

    /// How many tokens the first model is taken to read.
    pub(crate) fn context_window(&self) -> Option<u64> {
        self.0.candidates[0].context_window()
    }

    fn check_candidate(&self, candidate: &Candidate) -> ModelCheck {
        let provider_tools = candidate.tool_support.iter().map(|support| ToolCheck {
            name: support.name.clone(),
            verdict: support.verdict,
            reason: support.explained(),
            via: match support.verdict {
                Verdict::Sent => Some("native".into()),
                _ => support.serving.as_ref().and_then(Serving::first_via),
            },
        });
        let (limits, wire, rates) = (&self.0.limits, candidate.spec.wire, candidate.rates());
        let settings = &candidate.settings;
        let setting_obstacles = Vec::from_iter(settings.stop_obstacle.iter().chain(&settings.forcing_obstacle));
        let mut notes: Vec<_> = setting_obstacles.iter().map(|obstacle| format!("It {obstacle}.")).collect();
        notes.extend(settings.notices.iter().map(|notice| format!("Settings: {notice}.")));
        for provider_tool in
            candidate.tool_set.provider_tools.iter().filter(|provider_tool| provider_tool.family.is_metered())
        {
            let name = &provider_tool.name;
            if (limits.cost.is_some() || limits.server_tool_requests.is_some()) && wire.cap(provider_tool) == Cap::None
            {
                notes.push(format!("The provider has no cap on {name}, so a limit stops it only at the next request."));
            }
            if limits.cost.is_some() && rates.fee(name, provider_tool.fee()).is_none() {
                notes.push(format!("The fee for {name} is not known, so maxCostUsd does not count it."));
            }
        }
        notes.extend(candidate.served().flat_map(|serving| notes_on(serving, limits.cost.is_some())));
        if self
            .0
            .output
            .as_ref()
            .is_some_and(|it| !candidate.combines_schema(&it.json, &candidate.tool_set, &History::default()))
        {
            notes.push("The typed answer takes a request of its own.".into());
        }
        ModelCheck {
            provider: candidate.model.provider().into(),
            model: candidate.model.name().into(),
            api: wire.traits().name.into(),
            usable: candidate.obstacles().next().is_none() && setting_obstacles.is_empty(),
            tools: provider_tools.collect(),
            notes,
        }
    }
}

fn notes_on(serving: &Serving, has_budget: bool) -> Vec<String> {
    let (name, preset) = (&serving.ways.name, serving.ways.preset.name());
    let mut notes = Vec::from_iter(serving.ways.unfit().map(|reason| format!("For {name}, {reason}.")));
    for (via, way) in serving.iter() {
        notes.extend(way.check().err().map(|error| format!("For {name}, {via} is not ready: {error:#}.")));
        match way {
            Way::Service(service) if has_budget && service.price(preset).is_none() => {
                notes.push(format!("The price of {name} via {via} is not known, so maxCostUsd does not count it."));
            }
            Way::Borrowed(agent) if has_budget && !agent.0.candidates[0].rates().is_priced() => {
                notes.push(format!("{via} has no price, so it cannot serve {name} under maxCostUsd."));
            }
            _ => {}
        }
    }
    notes
}
