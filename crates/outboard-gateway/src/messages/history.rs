//! Reads the messages of a history.

use outboard::{Attachment, Part, message::ToolCall};

use crate::{
    json::{Field, Object},
    problem::Result,
    request::{History, Request, media, text_part},
};

pub(super) fn read_entry<'a>(entry: Field<'a>, request: &mut Request<'a>) -> Result<()> {
    let message = entry.object()?;
    let (role, content) = (message.require("role")?, message.require("content")?);
    match &*role.string()? {
        "user" => {
            let parts = user_parts(content, request)?;
            request.history.add_user(entry, parts)
        }
        "assistant" => {
            let parts = answer_parts(content, request)?;
            request.history.add_answer(entry, parts)
        }
        "system" => request.add_instructions(entry, texts(content)?.join("\n\n")),
        _ => Err(role.invalid("must be `user`, `assistant` or `system`")),
    }
}

/// The texts of a string, or of a list of blocks.
pub(super) fn texts(content: Field<'_>) -> Result<Vec<String>> {
    if content.is_string() {
        return Ok(vec![content.string()?.into()]);
    }
    let texts = blocks(content)?.into_iter().filter(|block| block.is("type", "text"));
    texts.map(|block| Ok(block.text("text")?.into())).collect()
}

pub(super) fn blocks(content: Field<'_>) -> Result<Vec<Object<'_>>> {
    content.list().map_err(|_| content.invalid("must be a string or a list of blocks"))?.map(Field::object).collect()
}

fn user_parts(content: Field<'_>, request: &mut Request<'_>) -> Result<Vec<Part>> {
    if content.is_string() {
        return Ok(vec![text_part(content.string()?)]);
    }
    let mut parts = Vec::new();
    for block in blocks(content)? {
        match &*block.text("type")? {
            "text" => parts.push(text_part(block.text("text")?)),
            kind @ ("image" | "document") => parts.extend(read_file(&block, kind, request)?),
            "tool_result" => {
                let content = block.get("content").map(|content| user_parts(content, request)).transpose()?;
                let is_error = block.flag("is_error")?.unwrap_or(false);
                parts.extend(media::tool_result(&block.text("tool_use_id")?, content.unwrap_or_default(), is_error));
            }
            "tool_reference" => {
                parts.push(text_part(format!("The tool {} can now be called.", block.text("tool_name")?)))
            }
            "search_result" => {
                let (source, title, text) =
                    (block.text("source")?, block.text("title")?, texts(block.require("content")?)?);
                parts.push(text_part(format!("{title} ({source})\n{}", text.join("\n"))));
            }
            _ => request.cannot_translate(block.field, "is of a type that only Anthropic's models can read"),
        }
    }
    Ok(parts)
}

fn read_file(block: &Object<'_>, kind: &str, request: &mut Request<'_>) -> Result<Vec<Part>> {
    let (source, name) = (block.require("source")?.object()?, block.string("title")?.unwrap_or(kind.into()));
    let mut parts = Vec::from_iter(block.string("context")?.map(text_part));
    if block.get("citations").is_some_and(|citations| citations.raw().contains("true")) {
        request.hint("document.citations");
    }
    match &*source.text("type")? {
        "base64" => {
            let file = media::from_base64(source.require("data")?, &name, source.string("media_type")?.as_deref())?;
            parts.push(Part::File(file));
        }
        "text" => {
            let file = Attachment::new(name, source.text("data")?.into_owned()).with_media_type("text/plain");
            parts.push(Part::File(file));
        }
        "content" => parts.extend(user_parts(source.require("content")?, request)?),
        _ => request.cannot_translate(source.field, media::NOT_INLINE),
    }
    Ok(parts)
}

/// Reasoning is left out, since only its signed form can be sent anywhere.
fn answer_parts(content: Field<'_>, request: &Request<'_>) -> Result<Vec<Part>> {
    if content.is_string() {
        return Ok(vec![text_part(content.string()?)]);
    }
    let mut parts = Vec::new();
    for block in blocks(content)? {
        parts.extend(match &*block.text("type")? {
            "text" => {
                let citations = block.list("citations")?.into_iter().filter_map(|citation| {
                    let citation = citation.object().ok()?;
                    History::source(citation.string("url").ok()?, citation.string("title").ok()?)
                });
                Some(History::text(block.text("text")?, citations))
            }
            "tool_use" => {
                let name = request.tools.declared_name(None, &block.text("name")?);
                Some(Part::ToolCall(ToolCall::new(block.text("id")?, name, block.require("input")?.to_json())))
            }
            "compaction" => block.string("content")?.map(text_part),
            kind if kind.ends_with("_tool_use") => {
                History::hosted_call(&block.text("id")?, &block.text("name")?, block.get("input").into())
            }
            kind if kind.ends_with("_tool_result") => {
                History::hosted_result(&block.text("tool_use_id")?, block.get("content").into())
            }
            _ => None,
        });
    }
    Ok(parts)
}
