//! One model of the fallback list, with the tools and the settings that it is sent.

use std::sync::{Arc, Once, OnceLock};

use jiff::Timestamp;

use super::{
    Verdict,
    binding::{ToolSupport, bind, choose_spec},
    toolbox::Toolbox,
    ways::Serving,
};
use crate::{
    cost::Rates,
    error::Result,
    history::History,
    json::Json,
    message::Origin,
    model::{Link, Model},
    provider::ProviderSpec,
    tool::Preset,
    wire::{ModelSettings, Recipient, ToolChoice, ToolSet, Translation},
};

/// Clones share their connection, and so the credentials that a cloud has issued.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) model: Model,
    pub(super) spec: &'static ProviderSpec,
    /// One for each of the agent's provider tools, in order.
    pub(super) tool_support: Vec<ToolSupport>,
    /// The provider tools that are sent, with their secrets still unfilled.
    pub(super) tool_set: ToolSet,
    pub(super) settings: Translation,
    rates: Rates,
    /// The link before any tool's secrets are added to it.
    link: Arc<OnceLock<Link>>,
    connection: Arc<OnceLock<Arc<Connection>>>,
    /// What the provider said of the context's size, once it has been asked.
    told_window: Arc<OnceLock<Option<u64>>>,
    skips: Arc<Once>,
    /// For each provider tool, the place of the first of its ways that has not been given up.
    first_ways: Vec<usize>,
    /// For each provider tool, this model once the tool has given way.
    successors: Arc<[OnceLock<Option<Candidate>>]>,
}

/// A model with its secrets looked up.
pub(super) struct Connection {
    pub(super) link: Link,
    pub(super) tool_set: Arc<ToolSet>,
}

impl Candidate {
    pub(super) fn new(model: Model, toolbox: &Toolbox, settings: &ModelSettings) -> Result<Self> {
        let first = Self::with_ways(model, toolbox, settings, vec![0; toolbox.provider_tools.len()])?;
        // An API that cannot force its own tool may be able to force a function.
        let forced = match (&settings.tool_choice, &first.settings.forcing_obstacle) {
            (Some(ToolChoice::Tool(name)), Some(_)) => first.giving_way(name),
            _ => None,
        };
        let served = forced.and_then(|tool| first.successor(tool, toolbox, settings));
        Ok(served.filter(|it| it.settings.forcing_obstacle.is_none()).cloned().unwrap_or(first))
    }

    fn with_ways(model: Model, toolbox: &Toolbox, settings: &ModelSettings, first_ways: Vec<usize>) -> Result<Self> {
        let spec = choose_spec(&model, toolbox)?;
        let (mut tool_set, tool_support) = bind(&model, spec, toolbox, &first_ways)?;
        let settings = if settings.is_empty() {
            Translation::none(model.max_tokens)
        } else {
            let (rules, body) = (spec.wire.setting_rules(model.name()), model.body.as_ref());
            Translation::new(settings, &Recipient { rules, tool_set: &tool_set, body, max_tokens: model.max_tokens })
        };
        if settings.forbids_tools {
            // No tool choice turns off a feature that is switched on in the body.
            tool_set.provider_tools.retain(|provider_tool| provider_tool.definition.is_object());
        }
        let base_url = spec.base.resolve(model.base_url.as_deref(), &model.variables).ok();
        let deployment = crate::cost::Deployment {
            provider: model.provider(),
            model: model.name(),
            overrides: &model.prices,
            base_url: base_url.as_deref(),
            body: model.body.as_ref(),
            variables: &model.variables,
        };
        let rates = Rates::of(&deployment, Timestamp::now())?;
        Ok(Self {
            model,
            spec,
            tool_support,
            tool_set,
            settings,
            rates,
            link: Arc::default(),
            connection: Arc::default(),
            told_window: Arc::default(),
            skips: Arc::new(Once::new()),
            successors: first_ways.iter().map(|_| OnceLock::new()).collect(),
            first_ways,
        })
    }

    /// The place of the provider tool `name`, if it has a way left after those that it is bound to.
    pub(super) fn giving_way(&self, name: &str) -> Option<usize> {
        self.tool_support.iter().position(|support| support.name == name && support.next_way.is_some())
    }

    /// This model with the provider tool at the place `tool` bound to its next way. `None` if that cannot serve.
    pub(super) fn successor(&self, tool: usize, toolbox: &Toolbox, settings: &ModelSettings) -> Option<&Self> {
        let make = || {
            let mut first_ways = self.first_ways.clone();
            first_ways[tool] = self.tool_support[tool].next_way?;
            let mut next = Self::with_ways(self.model.clone(), toolbox, settings, first_ways).ok()?;
            next.share_credentials(self);
            (next.tool_support[tool].verdict != Verdict::Refused).then_some(next)
        };
        self.successors[tool].get_or_init(make).as_ref()
    }

    /// The presets that are served to it.
    pub(super) fn served(&self) -> impl Iterator<Item = &Serving> {
        self.tool_support.iter().filter_map(|support| support.serving.as_ref())
    }

    /// Whether a request with `tool_set` can also ask for the typed answer. Claude's citations of results exclude that.
    pub(super) fn combines_schema(&self, schema: &Json, tool_set: &ToolSet, history: &History) -> bool {
        let (wire, model, turns) = (self.spec.wire, self.model.name(), &history.turns);
        let has_pdf = turns.iter().flat_map(|turn| &turn.attachments).any(|it| it.file.is_pdf());
        let has_results = self.served().any(|serving| serving.ways.preset != Preset::Code)
            || turns.iter().flat_map(|turn| &turn.calls).flat_map(|call| &call.outcome).any(|it| it.findings.is_some());
        wire.combines_schema(model, schema, tool_set, has_pdf) && !(has_results && wire.cites_results(model))
    }

    /// The required provider tools that it does not support, for which it is passed over.
    pub(super) fn obstacles(&self) -> impl Iterator<Item = &ToolSupport> {
        self.tool_support.iter().filter(|support| support.verdict == Verdict::Refused && support.required)
    }

    /// Whether this is the model of `origin`, by its name alone.
    pub(super) fn wrote(&self, origin: &Origin) -> bool {
        origin.provider == self.model.provider() && origin.model == self.model.name()
    }

    pub(super) fn rates(&self) -> Rates {
        self.rates.at(Timestamp::now())
    }

    /// How many tokens the model is taken to read.
    pub(super) fn context_window(&self) -> Option<u64> {
        self.model.context_window.or_else(|| self.own_window())
    }

    /// How many it can read. A `contextWindow` under the model's own size only asks for a shorter history.
    pub(super) fn largest_window(&self) -> Option<u64> {
        self.model.context_window.max(self.own_window())
    }

    fn own_window(&self) -> Option<u64> {
        self.rates.context_window().or_else(|| *self.told_window.get()?)
    }

    /// Whether the size is unknown, and the provider has not been asked for it.
    pub(super) fn may_ask_context_size(&self) -> bool {
        self.context_window().is_none() && self.told_window.get().is_none()
    }

    pub(super) fn set_context_size(&self, tokens: Option<u64>) {
        self.told_window.get_or_init(|| tokens);
    }

    /// Fails, naming the variable, if a secret is not set.
    pub(super) fn connect(&self) -> Result<Arc<Connection>> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection.clone());
        }
        let link = self.link.get().cloned().map_or_else(|| Link::new(&self.model, self.spec), Ok)?;
        let mut link = self.link.get_or_init(|| link).clone();
        let is_clients = |name: &str| self.tool_support.iter().any(|tool| tool.is_clients && tool.name == name);
        let mut tool_set = self.tool_set.clone();
        let provider_tools = tool_set
            .provider_tools
            .iter_mut()
            .filter(|provider_tool| !is_clients(&provider_tool.name))
            .flat_map(|provider_tool| provider_tool.body.iter_mut().chain([&mut provider_tool.definition]));
        for json in provider_tools.chain(tool_set.functions.iter_mut().flat_map(|function| &mut function.body)) {
            *json = link.fill(json)?;
        }
        Ok(self.connection.get_or_init(|| Arc::new(Connection { link, tool_set: Arc::new(tool_set) })).clone())
    }

    /// Uses the credentials that a cloud has issued to `other`, which is the same model with other tools.
    pub(super) fn share_credentials(&mut self, other: &Self) {
        if std::ptr::eq(self.spec, other.spec) {
            (self.link, self.told_window) = (other.link.clone(), other.told_window.clone());
        }
    }

    /// The provider tools that are pinned to another provider.
    pub(super) fn skipped(&self) -> impl Iterator<Item = &ToolSupport> {
        self.tool_support.iter().filter(|support| support.verdict == Verdict::Skipped)
    }

    /// Logs the skipped tools, the first time that this model is used.
    pub(super) fn warn_of_skips(&self) {
        self.skips.call_once(|| {
            for ToolSupport { name, reason, .. } in self.skipped() {
                tracing::warn!(target: "outboard", "providerTool.skipped: {name} is not sent to {}: {reason}", self.model);
            }
        });
    }
}
