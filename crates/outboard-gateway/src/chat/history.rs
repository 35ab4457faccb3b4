//! Reads the messages of a history.

use outboard::{Message, Part, Role, message::ToolCall};

use crate::{
    json::{Field, Object},
    openai::request::{cited, custom_input, read_file, read_image},
    problem::Result,
    request::{History, Request, media, text_part},
};

pub(super) fn read_entry<'a>(entry: Field<'a>, request: &mut Request<'a>) -> Result<()> {
    let message = entry.object()?;
    let role = message.require("role")?;
    match &*role.string()? {
        "system" | "developer" => {
            let text = joined(content(message.require("content")?, request)?);
            request.add_instructions(entry, text)
        }
        "user" => {
            let parts = content(message.require("content")?, request)?;
            request.history.add_user(entry, parts)
        }
        "tool" => {
            let output = message.get("content").map(|output| content(output, request)).transpose()?;
            let parts = media::tool_result(&message.text("tool_call_id")?, output.unwrap_or_default(), false);
            request.history.add_user(entry, parts)
        }
        "assistant" => {
            let parts = answer_parts(&message, request)?;
            request.history.add_answer(entry, parts)
        }
        "function" => {
            request.cannot_translate(role, "`function` is honoured only by OpenAI's models: use `tools`");
            request.history.add_user(entry, Vec::new())
        }
        _ => Err(role.invalid("must be `system`, `developer`, `user`, `assistant` or `tool`")),
    }
}

fn content(content: Field<'_>, request: &mut Request<'_>) -> Result<Vec<Part>> {
    if content.is_string() {
        return Ok(vec![text_part(content.string()?)]);
    }
    let mut parts = Vec::new();
    for field in content.list().map_err(|_| content.invalid("must be a string or a list of parts"))? {
        let part = field.object()?;
        match &*part.text("type")? {
            kind @ ("text" | "refusal") => parts.push(text_part(part.text(kind)?)),
            "image_url" => {
                let image = part.require("image_url")?;
                let url = if image.is_string() { image } else { image.object()?.require("url")? };
                parts.extend(read_image(field, Some(url), request)?);
            }
            "file" => parts.extend(read_file(&part.require("file")?.object()?, request)?),
            "input_audio" => {
                let audio = part.require("input_audio")?.object()?;
                let name = format!("audio.{}", audio.text("format")?);
                parts.push(Part::File(media::from_base64(audio.require("data")?, &name, None)?));
            }
            _ => request.cannot_translate(field, "is of a type that only OpenAI's models can read"),
        }
    }
    Ok(parts)
}

fn answer_parts(message: &Object<'_>, request: &mut Request<'_>) -> Result<Vec<Part>> {
    let said = message.get("content").or(message.get("refusal")).map(|said| content(said, request)).transpose()?;
    let mut parts = vec![History::text(joined(said.unwrap_or_default()), cited(message.list("annotations")?))];
    for call in message.list("tool_calls")? {
        let call = call.object()?;
        let (name, input) = match call.object("custom")? {
            Some(custom) => (custom.text("name")?, custom_input(custom.require("input")?)),
            None => {
                let function = call.require("function")?.object()?;
                (function.text("name")?, History::arguments(&function.string("arguments")?.unwrap_or_default()))
            }
        };
        parts.push(Part::ToolCall(ToolCall::new(call.text("id")?, request.tools.declared_name(None, &name), input)));
    }
    Ok(parts)
}

fn joined(parts: Vec<Part>) -> String {
    let texts = parts.into_iter().map(|part| Message::new(Role::User, [part]).text());
    texts.reduce(|all, text| all + "\n\n" + &text).unwrap_or_default()
}
