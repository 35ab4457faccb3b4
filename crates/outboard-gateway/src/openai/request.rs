//! Reads the fields that both APIs have.

use outboard::{Part, Source};

use crate::{
    json::{Field, Object},
    problem::Result,
    request::{Choice, Function, History, Request, media},
};

pub(crate) fn read_common(body: &Object<'_>, request: &mut Request<'_>) -> Result<()> {
    request.set_user(body.string("safety_identifier")?.or(body.string("user")?));
    if body.flag("parallel_tool_calls")? == Some(false) {
        request.hint("parallel_tool_calls");
    }
    if let Some(count) = body.get("top_logprobs").filter(|count| count.raw() != "0") {
        request.cannot_translate(count, "is honoured only by OpenAI's models");
    }
    Ok(())
}

/// `details` has the schema. On Responses it is the format itself.
pub(crate) fn read_format(format: &Object<'_>, details: &Object<'_>, request: &mut Request<'_>) -> Result<()> {
    match &*format.text("type")? {
        "text" => {}
        "json_object" => request.schema = Some(serde_json::json!({"type": "object"}).into()),
        "json_schema" => request.schema = Some(details.require("schema")?.to_json()),
        _ => request.cannot_translate(format.field, "is of a type that only OpenAI knows"),
    }
    Ok(())
}

pub(crate) fn read_function(tool: &Object<'_>, request: &mut Request<'_>) -> Result<Function> {
    if tool.flag("strict")? == Some(true) {
        request.hint("tools.strict");
    }
    Function::new(&tool.text("name")?, tool.string("description")?, tool.get("parameters"))
}

/// A tool choice that is one word.
pub(crate) fn read_mode(mode: Field<'_>) -> Result<Choice> {
    match &*mode.string()? {
        "auto" => Ok(Choice::Auto),
        "none" => Ok(Choice::None),
        "required" => Ok(Choice::Required),
        _ => Err(mode.invalid("must be `auto`, `none`, `required` or an object")),
    }
}

/// `url` is absent if the image is given by its id at OpenAI.
pub(crate) fn read_image(part: Field<'_>, url: Option<Field<'_>>, request: &mut Request<'_>) -> Result<Option<Part>> {
    let image = url.map(|url| media::from_url(url, "image")).transpose()?.flatten();
    if image.is_none() {
        request.cannot_translate(url.unwrap_or(part), media::NOT_INLINE);
    }
    Ok(image.map(Part::File))
}

pub(crate) fn read_file(file: &Object<'_>, request: &mut Request<'_>) -> Result<Option<Part>> {
    let name = file.string("filename")?.unwrap_or("file".into());
    let Some(data) = file.get("file_data") else {
        request.cannot_translate(file.field, media::NOT_INLINE);
        return Ok(None);
    };
    media::from_url(data, &name)?.map_or_else(|| media::from_base64(data, &name, None), Ok).map(Part::File).map(Some)
}

/// The pages that a list of annotations cites.
pub(crate) fn cited(annotations: Vec<Field<'_>>) -> impl Iterator<Item = Source> {
    annotations.into_iter().filter_map(|annotation| {
        let annotation = annotation.object().ok()?;
        let page = annotation.object("url_citation").ok()?.unwrap_or(annotation);
        History::source(page.string("url").ok()?, page.string("title").ok()?)
    })
}

/// A custom tool's text as the arguments of the function that stands for it.
pub(crate) fn custom_input(text: Field<'_>) -> outboard::Json {
    crate::json::object! {"input": text}.to_json()
}
