//! Binds an agent's tools to one model: each provider tool is sent as the provider's own, served, or left out.

use super::{
    Verdict,
    toolbox::{CheckedTool, Toolbox},
    ways::Serving,
};
use crate::{
    error::{Error, Result},
    json::{Json, Node},
    model::{self, Model},
    provider::{self, ProviderSpec},
    tool::{Form, Preset, kind_of},
    wire::{DeclaredTool, Family, ToolSet},
};

/// Preset options that restrict what the tool may do, so it must not run without them.
const RESTRICTIONS: [&str; 2] = ["allowedDomains", "blockedDomains"];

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
    pub(super) is_clients: bool,
    /// The ways that serve its calls, if it is a preset that is served.
    pub(super) serving: Option<Serving>,
    /// The place of the way to go on from if this binding fails.
    pub(super) next_way: Option<usize>,
    /// The line that would make it work, if it is a preset that names no way but the native one.
    pub(super) advice: Option<&'static str>,
}

impl ToolSupport {
    /// The reason, and for a tool that is refused what to do about it.
    pub(super) fn explained(&self) -> String {
        match self.advice.filter(|_| self.verdict == Verdict::Refused) {
            Some(line) => format!("{}. To serve it another way, add `{line}`", self.reason),
            None => self.reason.clone(),
        }
    }
}

/// `first_ways` has, for each provider tool, the place of the first of its ways that has not been given up.
pub(super) fn bind(
    model: &Model,
    spec: &ProviderSpec,
    toolbox: &Toolbox,
    first_ways: &[usize],
) -> Result<(ToolSet, Vec<ToolSupport>)> {
    let functions = toolbox.functions.iter().map(|(function, _)| function.clone()).collect();
    let mut tool_set = ToolSet { functions, ..ToolSet::default() };
    let mut tool_support = Vec::new();
    let chosen = choose_ways(model, spec, toolbox, first_ways, &mut tool_set);
    for (provider_tool, (support, declared)) in toolbox.provider_tools.iter().zip(chosen) {
        for body in declared.iter().flat_map(|declared| &declared.body) {
            model::check_body(body, spec).map_err(|error| Error::usage(format!("{}: {error}", provider_tool.name)))?;
        }
        if provider_tool.service.is_some() && support.verdict != Verdict::Served {
            tool_set.functions.retain(|function| function.name != provider_tool.name);
        }
        tool_set.provider_tools.extend(declared);
        tool_support.push(support);
    }

    let refusals =
        tool_set.provider_tools.iter().map(|provider_tool| spec.wire.refuses(model.name(), provider_tool, &tool_set));
    let refusals: Vec<_> = refusals.collect();
    let mut is_kept = refusals.iter().map(Option::is_none);
    tool_set.provider_tools.retain(|_| is_kept.next().unwrap_or(true));
    for (support, refusal) in tool_support.iter_mut().filter(|support| support.verdict == Verdict::Sent).zip(refusals) {
        if let Some(reason) = refusal {
            (support.verdict, support.reason, support.lacking) = (Verdict::Refused, reason, Vec::new());
        }
    }

    tool_set.adapt_functions(spec.wire, model.name());

    let sent = toolbox.provider_tools.iter().zip(&tool_support).filter(|(_, support)| support.verdict == Verdict::Sent);
    for beta in model.betas.iter().chain(sent.flat_map(|(provider_tool, _)| &provider_tool.tool.betas)) {
        if !tool_set.betas.contains(beta) {
            tool_set.betas.push(beta.clone());
        }
    }

    Ok((tool_set, tool_support))
}

/// Chooses a way for each provider tool. One that is served adds a function, beside which another may be refused.
fn choose_ways(
    model: &Model,
    spec: &ProviderSpec,
    toolbox: &Toolbox,
    first_ways: &[usize],
    tool_set: &mut ToolSet,
) -> Vec<(ToolSupport, Option<DeclaredTool>)> {
    loop {
        let tools = toolbox.provider_tools.iter().zip(first_ways);
        let chosen: Vec<_> = tools.map(|(tool, first)| choose_way(tool, *first, model, spec, tool_set)).collect();
        let before = tool_set.functions.len();
        for Serving { ways, .. } in chosen.iter().filter_map(|(support, _)| support.serving.as_ref()) {
            if !tool_set.has_function(&ways.name) {
                tool_set.functions.push(ways.function(!spec.wire.cites_results(model.name())));
            }
        }
        if tool_set.functions.len() == before {
            return chosen;
        }
    }
}

fn choose_way(
    tool: &CheckedTool,
    first: usize,
    model: &Model,
    spec: &ProviderSpec,
    tool_set: &ToolSet,
) -> (ToolSupport, Option<DeclaredTool>) {
    let (native, declared) = declare(tool, model, spec);
    let Some(ways) = tool.ways.as_ref().filter(|_| native.verdict != Verdict::Skipped) else {
        return (native, declared);
    };
    let mut others = tool_set.clone();
    others.functions.retain(|function| function.name != tool.name);
    let refusal = match &declared {
        Some(declared) => spec.wire.refuses(model.name(), declared, &others),
        None => Some(native.reason.clone()),
    };
    let native_at = ways.native_from(first).filter(|_| refusal.is_none());
    // A way that lacks its key is kept only if there is nothing else, so that the error can name the key.
    let serving = ways.serving(first, native_at).filter(|serving| native_at.is_none() || serving.check().is_ok());
    let vias = |serving: &Serving| Vec::from_iter(serving.iter().map(|(via, _)| via)).join(", then ");
    let refusal = refusal.filter(|_| ways.native_from(first).is_some());
    let unsent = |verdict, reason| ToolSupport { verdict, reason, lacking: Vec::new(), ..native.clone() };
    match (serving, native_at) {
        (Some(serving), _) => {
            let then = if native_at.is_some() { ", then native" } else { "" };
            let why = refusal.map(|refusal| format!(" ({refusal})")).unwrap_or_default();
            let served = unsent(Verdict::Served, format!("via {}{then}{why}", vias(&serving)));
            (ToolSupport { serving: Some(serving), next_way: native_at, ..served }, None)
        }
        (None, Some(at)) => {
            let rest = ways.serving(at + 1, None);
            let then = rest.as_ref().map(|rest| format!(", then via {}", vias(rest))).unwrap_or_default();
            (ToolSupport { reason: native.reason.clone() + &then, next_way: rest.map(|_| at + 1), ..native }, declared)
        }
        (None, None) => {
            let reasons = Vec::from_iter(refusal.as_deref().into_iter().chain(ways.unfit()));
            (unsent(Verdict::Refused, reasons.join("; ")), None)
        }
    }
}

/// A gateway has its own tools only on some wires, so they choose one unless the user has.
pub(super) fn choose_spec(model: &Model, toolbox: &Toolbox) -> Result<&'static ProviderSpec> {
    let usual = model.spec()?;
    let has_tools = |spec: &&ProviderSpec| {
        let may_be_native = |tool: &&CheckedTool| tool.ways.as_ref().is_none_or(|ways| ways.native_from(0).is_some());
        let declared = toolbox
            .provider_tools
            .iter()
            .filter(may_be_native)
            .filter_map(|provider_tool| declare(provider_tool, model, spec).1);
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
        serving: None,
        next_way: None,
        advice: Preset::of(tool).filter(|_| provider_tool.ways.is_none()).map(Preset::advice),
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
