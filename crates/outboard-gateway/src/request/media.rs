//! Images and files in a request.

use base64::{Engine, prelude::BASE64_STANDARD};
use outboard::{
    Attachment, Part,
    message::{Image, ToolResult},
};

use crate::{json::Field, problem::Result};

/// Why a URL or a vendor's file id cannot be translated. It follows the field's path.
pub(crate) const NOT_INLINE: &str = "must hold the file's bytes in base64 for this model: the gateway fetches no URL, and a file id is one vendor's own";

pub(crate) fn from_base64(data: Field<'_>, name: &str, media_type: Option<&str>) -> Result<Attachment> {
    decode(data, &data.string()?, name, media_type)
}

/// `None` if `url` is no data URL in base64.
pub(crate) fn from_url(url: Field<'_>, name: &str) -> Result<Option<Attachment>> {
    let text = url.string()?;
    let inline = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    inline.map(|(media_type, data)| decode(url, data, name, Some(media_type))).transpose()
}

fn decode(field: Field<'_>, data: &str, name: &str, media_type: Option<&str>) -> Result<Attachment> {
    // The `base64` command breaks its output into lines.
    let data: String = data.split_ascii_whitespace().collect();
    let bytes = BASE64_STANDARD.decode(data).map_err(|error| field.invalid(format_args!("is not base64: {error}")))?;
    Ok(media_type.into_iter().fold(Attachment::new(name, bytes), Attachment::with_media_type))
}

pub(crate) fn base64(file: &Attachment) -> String {
    BASE64_STANDARD.encode(file.data())
}

pub(crate) fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}

pub(crate) fn is_image(file: &Attachment) -> bool {
    file.media_type().starts_with("image/")
}

/// A function's result that holds `content`. A result has no place for a document, so those follow it.
pub(crate) fn tool_result(call_id: &str, content: Vec<Part>, is_error: bool) -> Vec<Part> {
    let (mut texts, mut images, mut documents) = (Vec::new(), Vec::new(), Vec::new());
    for part in content {
        match part {
            Part::Text(text) => texts.push(text.text),
            Part::File(file) if is_image(&file) => images.push(Image::new(file.media_type(), base64(&file))),
            other => documents.push(other),
        }
    }
    let mut result = ToolResult::text(call_id, &texts.join("\n"));
    (result.images, result.is_error) = (images, is_error);
    std::iter::once(Part::ToolResult(result)).chain(documents).collect()
}
