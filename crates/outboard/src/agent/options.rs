//! An agent and a turn's options make one agent for that turn.
//!
//! It shares the first agent's compiled schemas, handlers and MCP servers, so only what differs is made anew.

use std::sync::Arc;

use super::{
    Agent, Parts,
    candidate::Candidate,
    limits::Limits,
    toolbox::{self, Toolbox},
};
use crate::{
    config::{CheckedOptions, Config, Host, Target, TurnOptions, With as _},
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

    /// Changes each model that a turn's options name and the agent lacks, such as to give it a key or a base URL.
    ///
    /// A model with a `baseUrl` or an `apiKeyEnv` of its own is left as it is, so that no key goes astray.
    #[must_use]
    #[doc(hidden)]
    pub fn map_option_models(self, change: impl Fn(Model) -> Model + Send + Sync + 'static) -> Self {
        Self(Arc::new(Parts { map_option_models: Some(Arc::new(change)), ..Arc::unwrap_or_clone(self.0) }))
    }

    /// The same agent, as if it had been built with [`AgentBuilder::config`](crate::AgentBuilder::config).
    #[must_use]
    pub fn with_config(self, config: Config) -> Self {
        let parts = match self.0.with_ways_of(&config) {
            Ok(Some(parts)) => parts,
            unchanged => {
                if let Err(error) = unchanged {
                    tracing::warn!(target: "outboard", "{} does not get the configuration's `presets`: {error}", self.slug());
                }
                Arc::unwrap_or_clone(self.0)
            }
        };
        let hidden = parts.hidden.iter().chain(config.secret_variables()).cloned().collect();
        Self(Arc::new(Parts { hidden, config: Some(config), ..parts }))
    }

    /// The agent for a turn that has these options, as they are logged.
    pub(super) fn with_options(&self, options: Option<&Json>, host: &Host) -> Result<Self> {
        match options {
            Some(options) => Ok(Self(Arc::new(self.0.with_options(&CheckedOptions::read(options)?, host)?))),
            None => Ok(self.clone()),
        }
    }

    /// The agent as it was in `turn`, to close that turn, answer its calls or fetch its files. It must not run tools.
    ///
    /// If the turn's options no longer fit the agent, it is the agent itself, so that the session can go on.
    pub(super) fn with_options_of(&self, turn: &TurnLog) -> Self {
        self.with_options(turn.options.as_ref(), &Host::for_checks()).unwrap_or_else(|_| self.clone())
    }
}

impl Parts {
    pub(super) fn models(&self) -> Vec<Model> {
        self.candidates.iter().map(|candidate| candidate.model.clone()).collect()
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
            settings,
            compaction: self.compaction,
            output: self.output.clone(),
            hidden,
            config: self.config.clone(),
            map_option_models: None,
            #[cfg(feature = "mcp")]
            servers: None,
        })
    }

    /// A copy whose presets have the ways of `config`. `None` if none of them is served, with it or without.
    fn with_ways_of(&self, config: &Config) -> Result<Option<Self>> {
        let toolbox = self.toolbox.with_ways_of(config)?;
        if toolbox.ways().chain(self.toolbox.ways()).next().is_none() {
            return Ok(None);
        }
        Ok(Some(Self {
            map_option_models: self.map_option_models.clone(),
            #[cfg(feature = "mcp")]
            servers: super::mcp::Servers::joined(self.servers.as_ref(), &[]),
            ..self.rebuilt(self.models(), toolbox, self.settings.clone())?
        }))
    }

    /// Gives a model that options name what the agent knows of how to reach it.
    fn prepare(&self, target: &Target) -> Model {
        let first = &self.candidates[0].model;
        if target.has_own_connection() {
            // A key that was given in code must not go to another URL, nor win over a variable that the options name.
            return target.to_model().or_middleware_of(first);
        }
        let own = self.candidates.iter().map(|candidate| &candidate.model);
        let of_provider = own.filter(|own| own.provider() == target.provider);
        let same = of_provider.clone().find(|own| own.name() == target.name);
        // An alias has the keys that the configuration gives it, whatever the agent sets on the same model.
        if let Some(same) = same.filter(|_| !target.is_aliased) {
            return target.apply(same.clone());
        }
        let mut siblings = same.into_iter().chain(of_provider);
        let sibling = siblings.find(|own| !own.is_reached_by_alias && !target.is_reached_by_alias);
        let model = target.to_model_like(sibling).with(self.map_option_models.as_deref(), |model, map| {
            if target.has_provider_connection() { model.map_keeping_connection(map) } else { map(model) }
        });
        // Choosing a model must not be a way around a redactor.
        target.apply(model.or_middleware_of(sibling.unwrap_or(first)))
    }

    fn with_options(&self, options: &CheckedOptions, host: &Host) -> Result<Self> {
        let keys = &options.keys;
        let (mut models, config) = (self.models(), self.config.clone().unwrap_or_default());
        if options.has_model() {
            let chosen = options.models(&config)?;
            let is_other =
                |model: &Model| !chosen.iter().any(|it| it.provider == model.provider() && it.name == model.name());
            let fallbacks = models.into_iter().skip(1).filter(is_other);
            models = chosen.iter().map(|target| self.prepare(target)).chain(fallbacks).collect();
        }
        let tools = options.tools(&models, host, &config, &|target| self.prepare(target))?;
        let settings = keys.settings.clone().or(&self.settings);
        settings.check()?;
        let mut parts = match options.has_model() || !tools.is_empty() || settings != self.settings {
            true => self.rebuilt(models, with_tools(&self.toolbox, &tools, self.config.as_ref())?, settings)?,
            false => self.clone(),
        };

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
            ..self.limits
        };
        parts.limits.check(&parts.candidates)?;

        #[cfg(feature = "mcp")]
        if let Some(servers) = super::mcp::Servers::joined(self.servers.as_ref(), &tools) {
            let secrets = servers.list.iter().flat_map(crate::tool::McpServer::secret_variables);
            let hidden = parts.hidden.iter().cloned().chain(secrets).collect();
            // The tool choice may name one of their tools, so it is checked once those are known.
            return Ok(Self { hidden, servers: Some(servers), ..parts });
        }
        parts.toolbox.check_choice(&parts.settings)?;
        Ok(parts)
    }
}

/// The agent's `own` tools, followed by those of a turn.
fn with_tools(own: &Toolbox, tools: &[AnyTool], config: Option<&Config>) -> Result<Toolbox> {
    tools.iter().try_for_each(toolbox::check_input)?;
    let added = Toolbox::new(tools.to_vec(), config)?;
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{agent::Agent, error::ErrorKind, message::Input, session::SessionLog, store::Store};

    #[tokio::test]
    async fn a_command_that_someone_wrote_into_the_log_is_refused() {
        let store = Store::memory();
        let options = json!({"tools": [{"name": "f", "command": ["true"]}]}).into();
        let log = SessionLog::new(&store, "s");
        let written = log.change(Some("agent"), |journal| {
            journal.begin_turn(Input::new("Hi"), Some(options));
            Ok(())
        });
        written.await.unwrap();
        let model = crate::model::Model::new("openai/gpt-5.6").base_url("http://127.0.0.1:1");
        let session = Agent::builder().model(model).build().unwrap().session("s", &store);

        for turn in [session.resume(), session.retry()] {
            let error = turn.await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Usage);
            assert!(error.to_string().contains("`options.tools[0].command` is not allowed"), "{error}");
        }
        assert_eq!(store.events("s", 0).await.unwrap().len(), 1);
    }
}
