//! Finds the models that a request's `model` stands for.

use std::sync::Arc;

use outboard::{Agent, Config, Json, Model, ProviderTool, Verdict};

use crate::{
    cache::Cache,
    caller::check_models,
    dialect::Dialect,
    further_models,
    host::{Caller, Host},
    json::{Node, Object, object, or_null},
    limits,
    problem::{Kind, Problem, Result, quote},
    request::Request,
};

/// What sessions and the ledger list a request under that names no agent.
const SLUG: &str = "gateway";
const AGENT_PREFIX: &str = "agent/";
const CACHED_NAMES: usize = 500;
const PRESETS: [&str; 3] = ["web_search", "web_fetch", "code_execution"];

pub(crate) struct Models {
    config: Config,
    stand_in: Option<String>,
    /// They keep the credentials that a cloud has issued.
    known: Cache<Arc<[Target]>>,
}

/// One entry of a fallback list.
pub(crate) struct Target {
    /// A model with nothing added, or one of the host's agents.
    pub(crate) agent: Agent,
    /// The same model on the client's own API, if its provider is the client's own vendor.
    own_vendor: Option<Agent>,
    /// The presets that the configuration has served for that model, in place of its provider's own tools.
    served: Vec<&'static str>,
}

impl Models {
    pub(crate) fn new(config: Config, stand_in: Option<String>) -> Self {
        Self { config, stand_in, known: Cache::new(CACHED_NAMES) }
    }

    /// The model that the request names, else the default.
    pub(crate) fn name<'a>(&'a self, request: &'a Request<'_>) -> Result<&'a str> {
        match request.model.as_deref().or(self.config.default_model()) {
            None | Some("") => Err(Problem::about("model".into(), "is required")),
            Some(name) if name.len() > limits::MODEL_NAME_BYTES || name.contains(char::is_control) => {
                Err(Problem::about(
                    "model".into(),
                    format_args!("must be one line of at most {} bytes", limits::MODEL_NAME_BYTES),
                ))
            }
            Some(name) => Ok(name),
        }
    }

    /// Never empty. Fails unless `caller` may use them all.
    pub(crate) async fn find(
        &self,
        (host, caller): (&dyn Host, &dyn Caller),
        dialect: &Dialect,
        request: &Request<'_>,
    ) -> Result<Arc<[Target]>> {
        let name = self.name(request)?;
        if let Some(slug) = name.strip_prefix(AGENT_PREFIX) {
            return agent(host, caller, slug).await;
        }
        let key = format!("{} {} {} {name}", dialect.api, request.is_streamed, request.is_background);
        let found: Result<Arc<[Target]>> = self.known.get(&key).map_or_else(
            || {
                let models = self.config.resolve(name)?.into_iter().map(|model| host.prepare(model));
                let targets: Arc<[_]> =
                    models.map(|it| Target::new(it, &self.config, dialect, request)).collect::<Result<_>>()?;
                self.known.put(key.clone(), targets.clone(), 1);
                Ok(targets)
            },
            Ok,
        );
        match &self.stand_in {
            Some(slug) if !found.as_ref().is_ok_and(|targets| targets.iter().any(|it| it.agent.has_key())) => {
                agent(host, caller, slug).await
            }
            _ => {
                let targets = found?;
                targets.iter().try_for_each(|target| check_models(caller, &target.agent, None)).map(|()| targets)
            }
        }
    }

    /// An agent for the model `id`, with nothing added.
    pub(crate) fn plain(&self, host: &dyn Host, id: &str) -> Result<Agent> {
        Ok(Agent::builder().model(host.prepare(self.config.resolve(id)?.swap_remove(0))).build()?)
    }

    /// One list that Anthropic's and OpenAI's SDKs both read.
    pub(crate) async fn list(&self, host: &dyn Host, caller: &dyn Caller) -> Result<Json> {
        let agents = host.agents().await?.into_iter().filter(|slug| caller.may_use_agent(slug));
        let may_use = |name: &String| {
            let models = self.config.resolve(name).unwrap_or_default();
            models.iter().all(|model| caller.may_use_model(&model.to_string(), None))
        };
        let models = self.config.model_names().into_iter().filter(may_use);
        let names: Vec<_> = agents.map(|slug| format!("{AGENT_PREFIX}{slug}")).chain(models).collect();
        let describe = |name| {
            let owner = str::split_once(name, '/').map_or("outboard", |(provider, _)| provider);
            object! {
                "id": name, "object": "model", "created": 0, "owned_by": owner,
                "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z",
            }
        };
        let list = object! {
            "object": "list",
            "data": Node::from_iter(names.iter().map(|name| describe(name.as_str()))),
            "has_more": false,
            "first_id": or_null(names.first()),
            "last_id": or_null(names.last()),
            // Codex reads this key, for descriptions of OpenAI's own that we have none of.
            "models": crate::json::EMPTY,
        };
        Ok(list.to_json())
    }
}

/// Fails if `body` would have one of the targets' providers ask a model that `caller` may not use.
pub(crate) fn check_further_models(caller: &dyn Caller, targets: &[Target], body: &Object<'_>) -> Result<()> {
    for name in further_models::in_body(body) {
        let mut ids = targets.iter().map(|target| format!("{}/{name}", target.agent.model_facts().model.provider()));
        if let Some(id) = ids.find(|id| !caller.may_use_model(id, None)) {
            return Err(Problem::new(Kind::Forbidden, format!("the key may not use the model {}", quote(&id))));
        }
    }
    Ok(())
}

async fn agent(host: &dyn Host, caller: &dyn Caller, slug: &str) -> Result<Arc<[Target]>> {
    let missing =
        || Problem::new(Kind::NoModel, format!("there is no agent {:?}: GET /v1/models lists them", quote(slug)));
    let found = if caller.may_use_agent(slug) { host.agent(slug).await? } else { None };
    let agent = found.ok_or_else(missing)?;
    check_models(caller, &agent, Some(slug))?;
    Ok([Target { agent, own_vendor: None, served: Vec::new() }].into())
}

impl Target {
    fn new(model: Model, config: &Config, dialect: &Dialect, request: &Request<'_>) -> Result<Self> {
        let is_streamed = request.is_streamed;
        // A background response can be cancelled, and only a stream then tells what it had used.
        let streaming = (request.is_background && !is_streamed).then(|| model.clone());
        let model = if is_streamed { model } else { model.streaming(false) };
        let builder = |model: Model| Agent::builder().slug(SLUG).config(config.clone()).model(model);
        let is_served = |preset: &&str| {
            let agent = builder(model.clone()).tool(ProviderTool::preset(*preset).required(false)).build();
            agent.is_ok_and(|agent| agent.check().models[0].tools.iter().any(|tool| tool.verdict == Verdict::Served))
        };
        let served = PRESETS.into_iter().filter(|preset| !config.ways(preset).is_empty()).filter(is_served).collect();
        let build = |model: Model| builder(model).build();
        let agent = build(model.clone())?;
        let facts = agent.model_facts();
        let own_vendor =
            match dialect.forwarding.providers.contains(&model.provider()) && facts.is_streamed == is_streamed {
                true if facts.api == dialect.api => Some(agent.clone()),
                true if dialect.api == "chat" && !facts.is_api_chosen => Some(build(model.api(dialect.api))?),
                _ => None,
            };
        Ok(Self { agent: streaming.map_or(Ok(agent), build)?, own_vendor, served })
    }

    /// The agent to forward `request` with, unless it is to be translated.
    ///
    /// OpenAI's models keep their reasoning and have their hosted tools only on Responses. So a Chat request goes
    /// there, unless that would lose any of it.
    pub(crate) fn forwarding_agent(&self, request: &Request<'_>) -> Option<&Agent> {
        let mut presets = request.tools.hosted.iter().filter_map(|hosted| hosted.preset);
        let own_vendor = self.own_vendor.as_ref().filter(|_| !presets.any(|preset| self.served.contains(&preset)))?;
        let is_usual_api = own_vendor.model_facts().api == self.agent.model_facts().api;
        let Request { obstacle, hints, extra, stop, tools, .. } = request;
        let would_lose = obstacle.is_some() || !hints.is_empty() || !extra.is_empty() || !stop.is_empty();
        let is_search_model = own_vendor.model_facts().model.name().contains("-search");
        (is_usual_api || is_search_model || would_lose && tools.hosted.is_empty()).then_some(own_vendor)
    }
}
