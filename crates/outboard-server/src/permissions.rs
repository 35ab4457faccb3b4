//! Whether a caller may have a turn run, with this agent and these options.

use axum::http::StatusCode;
use outboard::{Agent, Conversation, Definition, HostAccess, Json, TurnOptions};
use serde_json::Value;

use crate::access::{Caller, Level};
use crate::app::App;
use crate::problem::{Problem, Result};

/// An agent that is to run for a caller.
pub(crate) struct Wanted<'a> {
    pub(crate) agent: &'a Agent,
    /// It is one of the server's agents, and no file that came with its session.
    pub(crate) is_listed: bool,
    pub(crate) options: Option<&'a Json>,
}

/// Fails if the caller's key may not use the agent or one of the models, or its budget is spent.
pub(crate) async fn check_turn(app: &App, caller: &Caller, wanted: Wanted<'_>) -> Result<()> {
    check_models(app, caller, wanted)?;
    caller.spent_budget().await?.map_or(Ok(()), |message| Err(Problem::new(StatusCode::PAYMENT_REQUIRED, message)))
}

pub(crate) fn check_models(app: &App, caller: &Caller, Wanted { agent, is_listed, options }: Wanted<'_>) -> Result<()> {
    let Some(key) = caller.key() else { return Ok(()) };
    let slug = is_listed.then(|| agent.slug());
    if !caller.may_use_agent(slug) {
        return Err(Problem::forbidden(format!("the key may not use the agent {:?}", agent.slug())));
    }
    let options =
        options.map(Json::decode::<TurnOptions>).transpose().map_err(|it| Problem::refused(it.to_string()))?;
    let own = agent.model_uses(None)?;
    for model in agent.model_uses(options.as_ref())? {
        let is_agents_own = own.iter().any(|own| own.id == model.id && own.is_borrowed == model.is_borrowed);
        let is_operators_choice = model.is_borrowed && (is_listed && is_agents_own || app.agents.borrows(&model.id));
        if !is_operators_choice && !caller.may_use_model(&model.id, slug.filter(|_| is_agents_own)) {
            return Err(Problem::forbidden(format!("the key may not use the model {}", model.id)));
        }
        if key.settings.budget.is_some() && !model.is_priced && !model.is_borrowed {
            let detail = format!("the key has a budget, so it may not use {}, which has no price", model.id);
            return Err(Problem::forbidden(detail));
        }
    }
    Ok(())
}

/// Fails if `options` that the caller wrote ask for what only the server's own token may.
pub(crate) async fn check_options(app: &App, caller: &Caller, options: &Json) -> Result<()> {
    match caller.level() {
        Level::Operator => Ok(()),
        Level::Session => Err(Problem::forbidden("a session's token cannot give `options`")),
        Level::Key => {
            let parsed = options.decode::<TurnOptions>().map_err(|error| Problem::refused(error.to_string()))?;
            check_written(app, caller, options, parsed.host_access()?).await
        }
    }
}

/// The same for an agent file.
pub(crate) async fn check_definition(app: &App, caller: &Caller, definition: &Json) -> Result<()> {
    if caller.level() == Level::Operator {
        return Ok(());
    }
    if !caller.may_use_agent(None) {
        return Err(Problem::forbidden("the key may use only its own list of agents, and no agent file"));
    }
    check_written(app, caller, definition, Definition::parse(definition.get())?.host_access()).await
}

/// Fails if a history names a file or a container of another tenant's.
pub(crate) async fn check_history(app: &App, caller: &Caller, history: &Conversation) -> Result<()> {
    if caller.level() != Level::Operator {
        for message in &history.messages {
            if let Some(data) = message.provider_data.as_deref().and_then(|data| data.parse().ok()) {
                check_ids(app, caller, &data).await?;
            }
        }
    }
    Ok(())
}

async fn check_written(app: &App, caller: &Caller, json: &Json, access: Vec<HostAccess>) -> Result<()> {
    use HostAccess::{Connection, Prices, Program, Url, Variable};
    if caller.key().is_some_and(|key| key.settings.models.is_some())
        && let Some(model) = further_model(&json.to_value())
    {
        let detail =
            format!("the key has a list of models, so no `body` or `definition` may name one, such as {model:?}");
        return Err(Problem::forbidden(detail));
    }
    match access.first() {
        Some(Program { key } | Connection { key } | Url { key, .. } | Variable { key, .. } | Prices { key }) => {
            Err(Problem::forbidden(format!("`{key}` needs the server's own token, and not a key")))
        }
        None => check_ids(app, caller, json).await,
    }
}

/// A model that a provider would be told to ask, in a part of an agent file that goes to it as it is.
fn further_model(value: &Value) -> Option<String> {
    let in_field = |(key, value): (&String, &Value)| match &**key {
        "body" | "definition" => {
            let own = value["model"].as_str().map(String::from);
            own.or_else(|| outboard_gateway::further_models(&value.clone().into()).pop())
        }
        _ => further_model(value),
    };
    match value {
        Value::Object(fields) => fields.iter().find_map(in_field),
        Value::Array(items) => items.iter().find_map(further_model),
        _ => None,
    }
}

async fn check_ids(app: &App, caller: &Caller, json: &Json) -> Result<()> {
    match outboard_gateway::find_others_id(&app.database, caller.tenant(), json).await? {
        Some(id) => Err(Problem::refused(format!("there is no container, file or response {id:?}"))),
        None => Ok(()),
    }
}
