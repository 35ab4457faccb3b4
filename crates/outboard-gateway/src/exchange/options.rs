//! Makes the agent for a translated request, and finds what its model cannot be sent.

use std::collections::BTreeSet;

use outboard::{
    Agent, AnyTool, Json, ModelSettings, ProviderTool, ToolChoice,
    proxy::{self, ClientOptions},
};

use crate::{
    dialect::Dialect,
    json::Node,
    problem::{Problem, Result},
    request::{Choice, Hosted, Request},
};

pub(super) struct Translated {
    pub(super) agent: Agent,
    /// The names of what the model is not sent.
    pub(super) dropped: BTreeSet<String>,
    /// The model takes no stop sequences, so we must look for them.
    pub(super) needs_stop: bool,
    pub(super) extra: Option<(&'static str, Json)>,
}

/// `base` is a model with nothing added, or one of the host's agents.
pub(super) fn translate(base: &Agent, dialect: &Dialect, request: &Request<'_>) -> Result<Translated> {
    request.obstacle.clone().map_or(Ok(()), Err)?;
    let (is_same_api, mut dropped) = (base.model_facts().api == dialect.api, request.hints.clone());
    let tools = tools(base, request, is_same_api)?;
    let build = |has_stop: bool, is_forced: bool| {
        let mut system = request.system.join("\n\n");
        if forced_preset(request).is_some() && !is_forced {
            system += "\n\nUse the tool that you have been given before you answer.";
        }
        let settings = settings(request, has_stop, is_forced);
        base.for_client(ClientOptions { system, tools: tools.clone(), settings, output: request.schema.clone() })
    };
    let mut agent = build(true, true)?;
    let support = agent.support();
    // Few providers can be made to use a hosted tool, and nearly every model does when it is told to.
    let (needs_stop, is_only_told) = (support.lacks_stop, support.lacks_forcing && forced_preset(request).is_some());
    if needs_stop || is_only_told {
        agent = build(!needs_stop, !is_only_told)?;
    }
    if let Some(name) =
        forced_preset(request).or(only_preset(request)).filter(|name| support.left_out.iter().any(|it| it == name))
    {
        return Err(lacks(&agent, name));
    }
    dropped.extend(is_only_told.then(|| "tool_choice".into()));
    dropped.extend(support.left_out.iter().map(|name| snake_case(name)));
    dropped.extend(request.extra.iter().filter(|_| !is_same_api).map(|(key, _)| key.clone()));
    let extra = Node::Object(request.extra.iter().map(|(key, value)| (key.into(), (*value).into())).collect());
    Ok(Translated {
        agent,
        dropped,
        needs_stop,
        extra: (!request.extra.is_empty()).then(|| (dialect.api, extra.to_json())),
    })
}

fn settings(request: &Request<'_>, has_stop: bool, is_forced: bool) -> ModelSettings {
    let settings = request.settings.clone();
    let settings = if has_stop && !request.stop.is_empty() { settings.stop(&request.stop) } else { settings };
    match &request.tools.choice {
        None | Some(Choice::Auto) => settings,
        Some(Choice::None) => settings.tool_choice(ToolChoice::None),
        _ if !is_forced => settings,
        Some(Choice::Required) => settings.tool_choice(ToolChoice::Required),
        Some(Choice::Function(name)) => settings.tool_choice(ToolChoice::Tool(name.clone())),
        Some(Choice::Preset(name)) => settings.tool_choice(ToolChoice::Tool((*name).into())),
    }
}

fn tools(base: &Agent, request: &Request<'_>, is_same_api: bool) -> Result<Vec<AnyTool>> {
    let (mut tools, mut presets) = (Vec::<AnyTool>::new(), Vec::new());
    for function in &request.tools.functions {
        if base.has_tool(&function.declared_name) {
            return Err(Problem::about(
                "tools".into(),
                format_args!("has `{}`, and so has the agent: rename it", function.name),
            ));
        }
        tools.push(proxy::function(&function.declared_name, &function.description, function.input.clone()).into());
    }
    for hosted in request.tools.hosted.iter().filter(|tool| tool.is_allowed) {
        let tool = match hosted.preset {
            Some(name) if base.has_tool(name) || presets.contains(&name) => match hosted.restricts_domains() {
                true => {
                    return Err(hosted
                        .definition
                        .invalid(format_args!("restricts domains, but `{name}` is declared already")));
                }
                false => continue,
            },
            Some(name) => preset(name, hosted, request),
            None if is_same_api => ProviderTool::new(hosted.definition.to_json()),
            None => {
                return Err(hosted
                    .definition
                    .invalid("is a hosted tool that this model's provider has no counterpart of"));
            }
        };
        presets.extend(hosted.preset);
        tools.push(proxy::provider_tool(tool).ok_or_else(|| hosted.definition.invalid("is not a valid tool"))?.into());
    }
    Ok(tools)
}

/// Some clients declare a search with every request, so one among other tools is left out where it cannot be had.
fn preset(name: &'static str, hosted: &Hosted<'_>, request: &Request<'_>) -> ProviderTool {
    let is_needed = name != "web_search" || forced_preset(request).or(only_preset(request)) == Some(name);
    let tool = ProviderTool::preset(name).required(is_needed);
    hosted.options.iter().fold(tool, |tool, (option, value)| tool.option(*option, value.clone()))
}

fn only_preset(request: &Request<'_>) -> Option<&'static str> {
    match &request.tools.hosted[..] {
        [only] if only.is_allowed && request.tools.functions.is_empty() => only.preset,
        _ => None,
    }
}

fn forced_preset(request: &Request<'_>) -> Option<&'static str> {
    match request.tools.choice {
        Some(Choice::Preset(name)) => Some(name),
        Some(Choice::Required) => only_preset(request),
        _ => None,
    }
}

fn lacks(agent: &Agent, preset: &str) -> Problem {
    let model = agent.check().models.swap_remove(0);
    let reason = model.tools.iter().find(|tool| tool.name == preset).map_or("", |tool| &tool.reason);
    let (provider, model) = (&model.provider, &model.model);
    let place = format!("under `presets.{preset}` in the gateway's configuration");
    let place = if reason.contains("`via: ") { format!(" {place}") } else { format!(". Its ways are {place}") };
    Problem::about("tools".into(), format_args!("needs `{preset}`, which {provider}/{model} lacks: {reason}{place}"))
}

/// Clients spell names such as `topP` as `top_p`.
fn snake_case(name: &str) -> String {
    name.chars()
        .flat_map(|letter| letter.is_ascii_uppercase().then_some('_').into_iter().chain([letter.to_ascii_lowercase()]))
        .collect()
}
