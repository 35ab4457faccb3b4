//! Defines an agent, and checks it before anything is sent.

use std::sync::Arc;

use schemars::JsonSchema;

use super::{Agent, Candidate, Limits, Parts, Policy, Toolbox, toolbox};
use crate::{
    config::{Compaction, Config},
    cost::Usd,
    error::{Error, Result},
    json::Json,
    model::Model,
    provider,
    tool::{AnyTool, Kind, Schema},
    wire::ModelSettings,
};

/// Our own secrets. A store's URL can hold a password.
const OWN_SECRETS: [&str; 5] = [
    "OUTBOARD_TOKEN",
    "OUTBOARD_WEBHOOK_SECRET",
    "OUTBOARD_STORE",
    "OTEL_EXPORTER_OTLP_HEADERS",
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
];

/// Defines an [`Agent`]. Only a model is required.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AgentBuilder {
    slug: Option<String>,
    system: Option<String>,
    model: Option<Model>,
    fallbacks: Vec<Model>,
    pub(super) tools: Vec<AnyTool>,
    policy: Policy,
    limits: Limits,
    settings: ModelSettings,
    compaction: Compaction,
    output: Option<Json>,
    hidden: Vec<String>,
    config: Option<Config>,
}

impl AgentBuilder {
    /// Sets the name that its sessions are listed under. The default is `agent`.
    pub fn slug(mut self, slug: impl Into<String>) -> Self {
        self.slug = Some(slug.into());
        self
    }

    /// Sets the system prompt.
    pub fn system(mut self, prompt: impl Into<String>) -> Self {
        self.system = Some(prompt.into());
        self
    }

    /// Sets the model that each step asks first.
    pub fn model(mut self, model: impl Into<Model>) -> Self {
        self.model = Some(model.into());
        self
    }

    /// Adds a model to ask when those before it are down, out of quota, or do not support a required tool.
    pub fn fallback(mut self, model: impl Into<Model>) -> Self {
        self.fallbacks.push(model.into());
        self
    }

    /// Changes each model given so far, borrowed ones too, such as to point an agent file at a fake provider.
    pub fn map_models(mut self, mut change: impl FnMut(Model) -> Model) -> Self {
        self.model = self.model.map(&mut change);
        self.fallbacks = self.fallbacks.into_iter().map(&mut change).collect();
        for AnyTool(tool) in &mut self.tools {
            if let Kind::Provider(tool) = tool {
                tool.ways = tool.ways.drain(..).map(|way| way.map_model(&mut change)).collect();
            }
        }
        self
    }

    /// Lets a turn's options name the aliases and providers of `config`, and keeps its secrets from commands.
    /// A preset that names no [way](crate::ProviderTool::via) gets those under its `presets`.
    ///
    /// The agent's own models are taken as they are given: get them from [`Config::resolve`].
    pub fn config(mut self, config: Config) -> Self {
        self.config = Some(config);
        self
    }

    /// Adds a tool.
    pub fn tool(mut self, tool: impl Into<AnyTool>) -> Self {
        self.tools.push(tool.into());
        self
    }

    /// Sets which calls may run. By default all may.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Sets the temperature, the tool choice, the reasoning effort and so on, for every model of the agent.
    pub fn settings(mut self, settings: ModelSettings) -> Self {
        self.settings = settings;
        self
    }

    /// Sets what becomes of the oldest turns once a conversation outgrows a model's context. By default they are summarised.
    pub fn compaction(mut self, compaction: Compaction) -> Self {
        self.compaction = compaction;
        self
    }

    /// Limits the responses of one turn, paused ones included. The default is 20.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.limits.steps = steps;
        self
    }

    /// Limits what one turn may cost. Only the tokens that one hosted call's results add can pass it.
    pub fn max_cost(mut self, usd: Usd) -> Self {
        self.limits.cost = Some(usd);
        self
    }

    /// Limits the searches, fetches and other billed uses of hosted tools in one turn. The model then answers without them.
    pub fn max_server_tool_requests(mut self, requests: u64) -> Self {
        self.limits.server_tool_requests = Some(requests);
        self
    }

    /// Asks for a typed answer, which [`Report::parse`](crate::Report::parse) reads.
    pub fn output<T: JsonSchema>(self) -> Self {
        self.output_schema(Schema::derive::<T>())
    }

    /// Asks for an answer that fits this JSON Schema. One that does not is asked for once more, then is an error.
    pub fn output_schema(mut self, schema: impl Into<Json>) -> Self {
        self.output = Some(schema.into());
        self
    }

    /// Keeps one more environment variable from commands, beside provider keys and the secrets that the agent names.
    pub fn hide_variable(mut self, name: impl Into<String>) -> Self {
        self.hidden.push(name.into());
        self
    }

    /// Checks the agent, with no key and no network. Fails with [`ErrorKind::Usage`](crate::ErrorKind::Usage).
    pub fn build(self) -> Result<Agent> {
        self.tools.iter().try_for_each(toolbox::check_input)?;
        #[cfg(feature = "mcp")]
        let servers = super::mcp::Servers::joined(None, &self.tools);
        let Self {
            slug,
            system,
            model,
            fallbacks,
            tools,
            policy,
            limits,
            settings,
            compaction,
            output,
            mut hidden,
            config,
        } = self;
        let model = model.ok_or_else(|| Error::usage("an agent needs a model"))?;
        settings.check()?;
        let toolbox = Toolbox::new(tools, config.as_ref())?;
        let candidates =
            std::iter::once(model).chain(fallbacks).map(|model| Candidate::new(model, &toolbox, &settings));
        let candidates = candidates.collect::<Result<Vec<_>>>()?;
        limits.check(&candidates)?;
        let check_names = || policy.check(&toolbox).and_then(|()| toolbox.check_choice(&settings));
        #[cfg(feature = "mcp")]
        match &servers {
            // The policy and the tool choice may name their tools, so they are checked once those are known.
            Some(servers) => hidden.extend(servers.list.iter().flat_map(crate::tool::McpServer::secret_variables)),
            None => check_names()?,
        }
        #[cfg(not(feature = "mcp"))]
        check_names()?;
        let output = output.as_ref().map(toolbox::read_schema).transpose();
        let output = output.map_err(|why| Error::usage(format!("`output` is not a valid JSON Schema: {why}")))?;

        hidden.extend(provider::secret_variables().chain(OWN_SECRETS).map(str::to_owned));
        hidden.extend(
            candidates
                .iter()
                .flat_map(|candidate| candidate.model.secret_variables())
                .chain(toolbox.secret_variables()),
        );
        hidden.extend(config.iter().flat_map(Config::secret_variables).cloned());
        let (slug, system) = (slug.unwrap_or_else(|| "agent".into()), system.filter(|text| !text.trim().is_empty()));
        Ok(Agent(Arc::new(Parts {
            slug,
            system,
            candidates,
            toolbox,
            policy,
            limits,
            settings,
            compaction,
            output,
            hidden: hidden.into(),
            config,
            map_option_models: None,
            #[cfg(feature = "mcp")]
            servers,
        })))
    }
}
