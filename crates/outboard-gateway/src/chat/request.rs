//! Reads a request.

use outboard::ModelSettings;

use super::history;
use crate::{
    json::{Field, Object},
    openai::request::{read_common, read_format, read_function, read_mode},
    problem::Result,
    request::{Choice, Function, Keys, Request},
};

const KEYS: Keys = Keys {
    read: &[
        "messages",
        "tools",
        "tool_choice",
        "parallel_tool_calls",
        "web_search_options",
        "response_format",
        "stop",
        "max_tokens",
        "max_completion_tokens",
        "reasoning_effort",
        "user",
        "safety_identifier",
        "stream_options",
        "n",
        "logprobs",
        "top_logprobs",
        "modalities",
        "store",
    ],
    hints: &["metadata", "prediction", "prompt_cache_key", "prompt_cache_retention", "service_tier", "verbosity"],
    obstacles: &["audio", "logit_bias", "functions", "function_call"],
};

pub(super) fn read(body: Object<'_>) -> Result<Request<'_>> {
    let mut request = Request::new(body.clone(), &KEYS)?;
    // Many clients send these with the value that changes nothing.
    request.extra.retain(|(key, value)| !key.ends_with("_penalty") || value.raw().parse() != Ok(0.0));
    body.list("tools")?.into_iter().try_for_each(|tool| read_tool(tool, &mut request))?;
    let messages = body.require("messages")?;
    messages.list()?.try_for_each(|entry| history::read_entry(entry, &mut request))?;
    if request.history.entries.is_empty() {
        return Err(messages.invalid("must have at least one message"));
    }

    read_common(&body, &mut request)?;
    request.set(body.count("max_completion_tokens")?.or(body.count("max_tokens")?), ModelSettings::max_tokens);
    request.set_stop(body.get("stop"))?;
    request.set_effort(body.get("reasoning_effort"), "reasoning_effort");
    body.object("stream_options")?;
    if let Some(choice) = body.get("tool_choice") {
        read_choice(choice, &mut request)?;
    }
    if let Some(format) = body.object("response_format")? {
        read_format(&format, &format.object("json_schema")?.unwrap_or(format.clone()), &mut request)?;
    }
    if let Some(search) = body.object("web_search_options")? {
        let place = search.object("user_location")?.and_then(|it| it.get("approximate"));
        request.tools.add_hosted(search.field, Some("web_search"))?.location(place)?;
        search.get("search_context_size").iter().for_each(|_| request.hint("web_search_options.search_context_size"));
    }
    if body.flag("store")? == Some(true) {
        request.hint("store");
    }
    body.count("n")?;
    for (key, usual) in [("n", "1"), ("logprobs", "false"), ("modalities", r#"["text"]"#)] {
        if let Some(value) = body.get(key).filter(|value| value.raw() != usual) {
            request.cannot_translate(value, format_args!("must be {usual}, unless the model is OpenAI's"));
        }
    }
    Ok(request)
}

fn read_tool<'a>(definition: Field<'a>, request: &mut Request<'a>) -> Result<()> {
    let tool = definition.object()?;
    let function = match &*tool.text("type")? {
        "function" => read_function(&tool.require("function")?.object()?, request)?,
        "custom" => {
            let custom = tool.require("custom")?.object()?;
            let grammar = custom.object("format")?.map(|format| format.object("grammar")).transpose()?.flatten();
            let grammar = grammar.map(|grammar| grammar.text("definition")).transpose()?;
            Function::custom(&custom.text("name")?, custom.string("description")?, grammar.as_deref())?
        }
        _ => return request.tools.add_hosted(definition, None).map(drop),
    };
    request.tools.add_function(definition, function)
}

fn read_choice(choice: Field<'_>, request: &mut Request<'_>) -> Result<()> {
    if choice.is_string() {
        request.tools.choice = Some(read_mode(choice)?);
        return Ok(());
    }
    let chosen = choice.object()?;
    match &*chosen.text("type")? {
        kind @ ("function" | "custom") => {
            let name = chosen.require(kind)?.object()?.text("name")?;
            request.tools.choice = Some(Choice::Function(request.tools.declared_name(None, &name)));
        }
        _ => request.cannot_translate(choice, "is of a type that only OpenAI knows"),
    }
    Ok(())
}
