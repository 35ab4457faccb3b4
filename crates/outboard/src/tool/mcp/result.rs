//! Turns a tool's result into what a model can read.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

use crate::{Output, conversation::Image};

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// Servers repeat structured content as text, so it is used only where there is none.
pub(super) fn output(result: CallToolResult) -> Output {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(text) => texts.push(text.text),
            ContentBlock::Image(image) if IMAGE_TYPES.contains(&&*image.mime_type) => {
                images.push(Image { media_type: image.mime_type, data: image.data });
            }
            ContentBlock::ResourceLink(link) => texts.push(format!("[Resource {}: {}]", link.name, link.uri)),
            ContentBlock::Resource(embedded) => texts.push(match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => format!("[Resource {uri}]\n{text}"),
                ResourceContents::BlobResourceContents { uri, .. } => format!("[Resource {uri}, which is not text]"),
                _ => UNREADABLE.into(),
            }),
            _ => texts.push(UNREADABLE.into()),
        }
    }
    let structured = result.structured_content.filter(|_| texts.is_empty());
    let output = structured.map_or_else(|| Output::text(texts.join("\n")), Output::json);
    Output { images, is_error: result.is_error == Some(true), ..output }
}

const UNREADABLE: &str = "[Content that cannot be shown to the model, such as audio]";
