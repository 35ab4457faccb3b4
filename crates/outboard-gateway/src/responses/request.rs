//! Reads a request.

use outboard::{ModelSettings, Role};

use super::{history, tools};
use crate::{
    json::Object,
    openai::request::{read_common, read_format},
    problem::Result,
    request::{Keys, Request, text_part},
};

const KEYS: Keys = Keys {
    read: &[
        "input",
        "instructions",
        "tools",
        "tool_choice",
        "parallel_tool_calls",
        "max_tool_calls",
        "max_output_tokens",
        "reasoning",
        "text",
        "user",
        "safety_identifier",
        "top_logprobs",
        "store",
        "previous_response_id",
        "include",
        "metadata",
        "background",
        "truncation",
        "stream_options",
    ],
    hints: &[
        "client_metadata",
        "context_management",
        "prompt_cache_key",
        "prompt_cache_options",
        "prompt_cache_retention",
        "service_tier",
    ],
    obstacles: &["conversation", "prompt"],
};

pub(super) fn read(body: Object<'_>) -> Result<Request<'_>> {
    let mut request = Request::new(body.clone(), &KEYS)?;
    tools::read(&body, &mut request)?;
    match body.get("instructions") {
        Some(text) if text.is_string() => request.system.push(text.string()?.into()),
        Some(items) => items.list().map(|_| request.cannot_translate(items, "must be a string for this model"))?,
        None => {}
    }
    match body.get("input") {
        Some(text) if text.is_string() => request.history.add_parts(Role::User, vec![text_part(text.string()?)]),
        Some(items) => {
            let mut items = items.list().map_err(|_| items.invalid("must be a string or a list of items"))?;
            items.try_for_each(|item| history::read_entry(item, &mut request))?;
        }
        None if ["prompt", "conversation", "previous_response_id"].iter().any(|key| body.get(key).is_some()) => {}
        None => return body.require("input").map(|_| request),
    }

    read_common(&body, &mut request)?;
    body.flag("store")?;
    request.set(body.count("max_output_tokens")?, ModelSettings::max_tokens);
    request.set_effort(body.object("reasoning")?.and_then(|it| it.get("effort")), "reasoning.effort");
    if let Some(text) = body.object("text")? {
        text.object("format")?.iter().try_for_each(|format| read_format(format, format, &mut request))?;
        text.get("verbosity").iter().for_each(|_| request.hint("text.verbosity"));
    }
    if body.is("truncation", "auto") {
        request.hint("truncation");
    }
    request.is_background = body.flag("background")? == Some(true);
    if request.is_background && body.flag("store")? == Some(false) {
        request.hint("background");
    }
    Ok(request)
}
