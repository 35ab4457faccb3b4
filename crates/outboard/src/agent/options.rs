//! An agent and a turn's options make one agent for that turn.
//!
//! It shares the first agent's compiled schemas, handlers and MCP servers, so only what differs is made anew.

use std::sync::Arc;

use super::{
    Agent, MapModel, Parts,
    candidate::Candidate,
    limits::Limits,
    toolbox::{self, Toolbox},
};
use crate::{
    config::{CheckedOptions, Host, TurnOptions},
    error::{Error, Result},
    history::TurnLog,
    json::Json,
    model::Model,
    tool::AnyTool,
    wire::ModelSettings,
};

impl Agent {
    /// Fails as a turn with these `options` would fail to start. It needs no key and no network.
    pub fn check_options(&self, options: &TurnOptions) -> Result<()> {
        self.with_options(options.to_json().as_ref(), &Host::for_checks()).map(drop)
    }

    /// Changes a model that a turn's options name and the agent does not have, such as to give it a key or a base URL.
    #[must_use]
    pub fn map_option_models(self, change: impl Fn(Model) -> Model + Send + Sync + 'static) -> Self {
        Self(self.0, Some(Arc::new(change)))
    }

    /// The agent for a turn that has these options, as they are logged.
    pub(super) fn with_options(&self, options: Option<&Json>, host: &Host) -> Result<Self> {
        match options {
            Some(options) => {
                let parts = self.0.with_options(&CheckedOptions::read(options)?, host, self.1.as_ref())?;
                Ok(Self(Arc::new(parts), None))
            }
            None => Ok(self.clone()),
        }
    }

    /// The agent as it was in `turn`, to close that turn, answer its calls or fetch its files. It must not run tools.
    ///
    /// If the turn's options no longer fit the agent, it is the agent itself, so that the session can go on.
    pub(super) fn as_in(&self, turn: &TurnLog) -> Self {
        self.with_options(turn.options.as_ref(), &Host::for_checks()).unwrap_or_else(|_| self.clone())
    }
}

impl Parts {
    pub(super) fn models(&self) -> Vec<Model> {
        self.candidates.iter().map(|candidate| candidate.model.clone()).collect()
    }

    pub(super) fn settings(&self) -> ModelSettings {
        ModelSettings::new()
    }

    /// A copy with other models, tools and settings, and without MCP servers.
    pub(super) fn rebuilt(&self, models: Vec<Model>, toolbox: Toolbox, settings: ModelSettings) -> Result<Self> {
        let secrets = models.iter().flat_map(Model::secret_variables).chain(toolbox.secret_variables());
        let hidden = self.hidden.iter().cloned().chain(secrets).collect();
        let candidates = models.into_iter().map(|model| Candidate::new(model, &toolbox, &settings));
        let candidates = candidates.collect::<Result<_>>()?;
        Ok(Self {
            slug: self.slug.clone(),
            system: self.system.clone(),
            candidates,
            toolbox,
            policy: self.policy.clone(),
            limits: self.limits.clone(),
            output: self.output.clone(),
            hidden,
            #[cfg(feature = "mcp")]
            servers: None,
        })
    }

    fn with_options(&self, options: &CheckedOptions, host: &Host, map: Option<&MapModel>) -> Result<Self> {
        let keys = &options.keys;
        let mut models = self.models();
        if let Some(chosen) = options.model(&models)? {
            let is_other = |model: &Model| (model.provider(), model.name()) != (chosen.provider(), chosen.name());
            let is_new = models.iter().all(is_other);
            models = models.into_iter().skip(1).filter(is_other).collect();
            models.insert(0, if let Some(map) = map.filter(|_| is_new) { map(chosen) } else { chosen });
        }
        let tools = options.tools(&models, host)?;
        let settings = keys.settings.clone().or(&self.settings());
        settings.check()?;
        let mut parts = self.rebuilt(models, with_tools(&self.toolbox, &tools)?, settings.clone())?;

        if let Some(system) = &keys.system {
            parts.system = Some(system.clone()).filter(|text| !text.trim().is_empty());
        }
        if let Some(schema) = &keys.output {
            let invalid = |why| Error::usage(format!("`output` is not a valid JSON Schema: {why}"));
            parts.output = Some(toolbox::read_schema(&schema.0).map_err(invalid)?);
        }
        parts.limits = Limits {
            steps: keys.limits.max_steps.unwrap_or(self.limits.steps),
            cost: keys.limits.max_cost().or(self.limits.cost),
            server_tool_requests: keys.limits.max_server_tool_requests.or(self.limits.server_tool_requests),
        };
        parts.limits.check(&parts.candidates)?;

        #[cfg(feature = "mcp")]
        if let Some(servers) = super::mcp::Servers::joined(self.servers.as_ref(), &tools) {
            let secrets = servers.list.iter().flat_map(crate::tool::McpServer::secret_variables);
            let hidden = parts.hidden.iter().cloned().chain(secrets).collect();
            // The tool choice may name one of their tools, so it is checked once those are known.
            return Ok(Self { hidden, servers: Some(servers), ..parts });
        }
        parts.toolbox.check_choice(&settings)?;
        Ok(parts)
    }
}

/// The agent's `own` tools, followed by those of a turn.
fn with_tools(own: &Toolbox, tools: &[AnyTool]) -> Result<Toolbox> {
    tools.iter().try_for_each(toolbox::check_input)?;
    let added = Toolbox::new(tools.to_vec())?;
    let taken = if tools.is_empty() { Vec::new() } else { names(own) };
    for (name, pin) in names(&added) {
        // Tools that are pinned to different providers never meet in a request.
        let meets = |other: Option<&str>| pin.zip(other).is_none_or(|(pin, other)| pin == other);
        if taken.iter().any(|(own_name, own_pin)| *own_name == name && meets(*own_pin)) {
            return Err(Error::usage(format!(
                "the agent already has a tool named `{name}`: leave it out of the turn's options, or rename it"
            )));
        }
    }
    let mut all = own.clone();
    all.provider_tools.extend(added.provider_tools);
    all.functions.extend(added.functions);
    Ok(all)
}

/// Each name that events or a model know a tool by, with the provider that the tool is pinned to.
fn names(toolbox: &Toolbox) -> Vec<(String, Option<&str>)> {
    let mut names: Vec<_> = toolbox.functions.iter().map(|(function, _)| (function.name.clone(), None)).collect();
    for checked in toolbox.native_tools() {
        let own = std::iter::once(checked.name.clone()).chain(checked.field("name"));
        names.extend(own.map(|name| (name, checked.tool.provider.as_deref())));
    }
    names
}
