//! The built-in providers and their models, for the command line. It is no part of the public API.

use std::collections::HashSet;

use serde::Serialize;

use crate::{
    agent::{Agent, Verdict},
    config::Config,
    cost::{self, Usd},
    error::Result,
    model::Model,
    provider,
    tool::ProviderTool,
    variables::Variables,
};

const PRESETS: [&str; 3] = ["web_search", "web_fetch", "code_execution"];

/// A built-in provider.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderListing {
    /// What users write before the slash.
    pub label: &'static str,
    /// The variable that holds its key, or if none is set, the first that could.
    pub variable: Option<String>,
    /// That variable is set. A cloud's own credentials do not count.
    pub has_key: bool,
}

/// What is known of a model with no network.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelListing {
    /// As `provider/name`.
    pub id: String,
    /// In tokens.
    pub context_window: Option<u64>,
    /// For a million tokens of a short prompt.
    pub input_usd: Option<Usd>,
    /// For a million tokens.
    pub output_usd: Option<Usd>,
    /// The presets that its provider would be sent.
    pub hosted_tools: Vec<&'static str>,
}

/// Each provider, with the key that `config` has it read.
pub fn providers(config: &Config) -> Vec<ProviderListing> {
    let listing = |label| {
        let models = config.resolve(&format!("{label}/model")).unwrap_or_default();
        let mut variables = Vec::from_iter(models.first().and_then(|model| model.secret_variables().last()));
        if variables.is_empty() {
            variables.extend(provider::key_variables(label).map(str::to_owned));
        }
        let set = variables.iter().find(|name| Variables::default().get(name).is_some());
        ProviderListing { label, variable: set.or(variables.first()).cloned(), has_key: set.is_some() }
    };
    provider::labels().into_iter().map(listing).collect()
}

/// The chat models that the price table has for a provider, as `provider/name`.
pub fn model_ids(label: &str) -> Vec<String> {
    let (mut names, mut seen) = (cost::chat_models(label), HashSet::new());
    names.retain(|name| provider::may_serve(label, name) && seen.insert(name.clone()));
    names.into_iter().map(|name| format!("{label}/{name}")).collect()
}

/// Fails if the model's settings are wrong.
pub fn describe(model: &Model) -> Result<ModelListing> {
    let agent_with = |presets: &[&str]| {
        let tools = presets.iter().map(|preset| ProviderTool::preset(*preset).required(false));
        tools.fold(Agent::builder().model(model.clone()), |builder, tool| builder.tool(tool)).build()
    };
    let is_sent = |agent: &Agent, preset: &str| {
        agent.check().models[0].tools.iter().any(|tool| tool.name == preset && tool.verdict == Verdict::Sent)
    };
    let agent = agent_with(&PRESETS)?;
    // Some models take a tool alone that they refuse beside another.
    let has =
        |preset: &&str| is_sent(&agent, preset) || agent_with(&[preset]).is_ok_and(|alone| is_sent(&alone, preset));
    // A thousand tokens are too few for the rates of long prompts.
    let per_million = |input, output| agent.token_cost(input, output, None).usd.map(|usd| usd.times(1_000));
    Ok(ModelListing {
        id: model.to_string(),
        context_window: agent.context_window(),
        input_usd: per_million(1_000, 0),
        output_usd: per_million(0, 1_000),
        hosted_tools: PRESETS.into_iter().filter(has).collect(),
    })
}
