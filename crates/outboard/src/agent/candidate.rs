//! One model of the fallback list, with the tools and the settings that it is sent.

use std::sync::{Arc, Once, OnceLock};

use jiff::Timestamp;

use super::{
    Verdict,
    toolbox::{CheckedTool, Toolbox},
};
use crate::{
    cost::Rates,
    error::{Error, Result},
    json::{Json, Node},
    message::Origin,
    model::{self, Link, Model},
    provider::{self, ProviderSpec},
    tool::{Form, kind_of},
    wire::{DeclaredTool, Family, ModelSettings, Recipient, ToolSet, Translation},
};

/// Preset options that restrict what the tool may do, so it must not run without them.
const RESTRICTIONS: [&str; 2] = ["allowedDomains", "blockedDomains"];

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
    skips: Arc<Once>,
}

/// How one provider tool is bound to this model: sent as the provider's own, served another way, or not at all.
#[derive(Clone)]
pub(super) struct ToolSupport {
    pub(super) name: String,
    pub(super) verdict: Verdict,
    /// How it is sent or served, or why it is not.
    pub(super) reason: String,
    /// Without it, the model is passed over.
    pub(super) required: bool,
    /// The options that it is sent without, because the provider lacks them.
    pub(super) lacking: Vec<String>,
    /// A gateway's client wrote it, so `$env` in it is plain data.
    is_clients: bool,
}

/// A model with its secrets looked up.
pub(super) struct Connection {
    pub(super) link: Link,
    pub(super) tool_set: Arc<ToolSet>,
}

impl Candidate {
    pub(super) fn new(model: Model, toolbox: &Toolbox, settings: &ModelSettings) -> Result<Self> {
        let spec = choose_spec(&model, toolbox)?;
        let functions = toolbox.functions.iter().map(|(function, _)| function.clone()).collect();
        let mut tool_set = ToolSet { functions, ..ToolSet::default() };
        let mut tool_support = Vec::new();
        for provider_tool in &toolbox.provider_tools {
            let (support, declared) = declare(provider_tool, &model, spec);
            for body in declared.iter().flat_map(|declared| &declared.body) {
                model::check_body(body, spec)
                    .map_err(|error| Error::usage(format!("{}: {error}", provider_tool.name)))?;
            }
            if provider_tool.service.is_some() && support.verdict != Verdict::Served {
                tool_set.functions.retain(|function| function.name != provider_tool.name);
            }
            tool_set.provider_tools.extend(declared);
            tool_support.push(support);
        }

        let refusals = tool_set
            .provider_tools
            .iter()
            .map(|provider_tool| spec.wire.refuses(model.name(), provider_tool, &tool_set));
        let refusals: Vec<_> = refusals.collect();
        let mut is_kept = refusals.iter().map(Option::is_none);
        tool_set.provider_tools.retain(|_| is_kept.next().unwrap_or(true));
        for (support, refusal) in
            tool_support.iter_mut().filter(|support| support.verdict == Verdict::Sent).zip(refusals)
        {
            if let Some(reason) = refusal {
                (support.verdict, support.reason, support.lacking) = (Verdict::Refused, reason, Vec::new());
            }
        }

        tool_set.adapt_functions(spec.wire, model.name());

        let sent =
            toolbox.provider_tools.iter().zip(&tool_support).filter(|(_, support)| support.verdict == Verdict::Sent);
        for beta in model.betas.iter().chain(sent.flat_map(|(provider_tool, _)| &provider_tool.tool.betas)) {
            if !tool_set.betas.contains(beta) {
                tool_set.betas.push(beta.clone());
            }
        }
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
            skips: Arc::new(Once::new()),
        })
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
        self.model.context_window.or_else(|| self.rates.context_window())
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
            self.link = other.link.clone();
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

/// A gateway has its own tools only on some wires, so they choose one unless the user has.
fn choose_spec(model: &Model, toolbox: &Toolbox) -> Result<&'static ProviderSpec> {
    let usual = model.spec()?;
    let has_tools = |spec: &&ProviderSpec| {
        let declared = toolbox.provider_tools.iter().filter_map(|provider_tool| declare(provider_tool, model, spec).1);
        let mut own = declared.filter(|provider_tool| provider_tool.kind.contains(':'));
        own.all(|provider_tool| spec.wire.refuses(model.name(), &provider_tool, &ToolSet::default()).is_none())
    };
    match provider::alternatives(usual, model.name()).find(has_tools) {
        Some(other) if model.api.is_none() && !has_tools(&usual) => model.clone().api(other.wire.traits().name).spec(),
        _ => Ok(usual),
    }
}

/// Binds `provider_tool` to `model`, and gives its definition if the provider is sent one.
fn declare(provider_tool: &CheckedTool, model: &Model, spec: &ProviderSpec) -> (ToolSupport, Option<DeclaredTool>) {
    let (tool, label) = (&provider_tool.tool, model.provider());
    let support = |verdict, reason| ToolSupport {
        name: provider_tool.name.clone(),
        verdict,
        reason,
        required: tool.required,
        lacking: Vec::new(),
        is_clients: tool.settings.is_clients,
    };
    let send =
        |sent: ToolSupport, definition: &Json, kind: String, family, body| match provider::with_one_list(definition) {
            Ok(definition) => {
                (sent, Some(DeclaredTool { name: provider_tool.name.clone(), kind, family, definition, body }))
            }
            Err(reason) => (support(Verdict::Refused, reason), None),
        };
    if !provider_tool.is_for(label, spec) {
        let pin = tool.provider.as_deref().unwrap_or_default();
        return (support(Verdict::Skipped, format!("it is pinned to {pin}")), None);
    }
    if let Some(service) = provider_tool.service {
        return (support(Verdict::Served, format!("as a function that calls {}", service.label)), None);
    }
    let preset = match &tool.form {
        Form::Preset(preset) => preset,
        Form::Definition(definition) => {
            let kind = kind_of(definition).unwrap_or_default();
            // A keyed form such as Bedrock's `systemTool` has its real name inside.
            let inner = definition.to_value()[&kind]["name"].as_str().map(Family::of);
            let family = Some(Family::of(&kind)).filter(|family| *family != Family::OTHER).or(inner);
            let sent = support(Verdict::Sent, "as written".into());
            return send(sent, definition, kind, family.unwrap_or(Family::OTHER), tool.body.clone());
        }
    };

    let api = spec.wire.traits().name;
    let Some(recipe) = spec.presets.iter().find(|recipe| recipe.preset == preset) else {
        return (support(Verdict::Refused, format!("{label} has no {preset} on its {api} API")), None);
    };
    let expanded = recipe.expand(&tool.options);
    if let Some(option) = expanded.lacking.iter().find(|option| RESTRICTIONS.contains(&option.as_str())) {
        return (support(Verdict::Refused, format!("{label}'s {preset} does not support {option}")), None);
    }
    let kind = expanded.definition.as_ref().and_then(kind_of).unwrap_or_else(|| preset.clone());
    let sent = match expanded.lacking.join(" and ") {
        lacking if lacking.is_empty() => support(Verdict::Sent, format!("as {kind}")),
        lacking => ToolSupport {
            lacking: expanded.lacking.clone(),
            ..support(Verdict::Sent, format!("as {kind}, without {lacking}, which {label} lacks"))
        },
    };
    let body = expanded.body.into_iter().chain(tool.body.clone()).reduce(|ours, theirs| {
        let mut body = Node::from(&ours);
        body.merge((&theirs).into());
        body.to_json()
    });
    send(sent, &expanded.definition.unwrap_or_else(Json::null), kind, Family::of(preset), body)
}
