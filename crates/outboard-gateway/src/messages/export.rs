//! Writes a stored message.

use outboard::{Attachment, Json, Message, Part, Role, message::ToolResult};

use crate::{
    activity,
    json::{Node, object},
    request::media,
};

pub(super) fn write(message: &Message, entries: &mut Vec<Json>) {
    let is_answer = message.role == Role::Assistant;
    let said = is_answer.then(|| activity::with_text(message)).filter(|said| !said.trim().is_empty());
    let blocks = message.parts.iter().filter_map(|part| match part {
        Part::Text(words) if !is_answer => Some(text(&words.text)),
        Part::File(file) => Some(attachment(file)),
        Part::ToolCall(call) => {
            let input = if call.input.get().starts_with('{') {
                Node::from(&call.input)
            } else {
                object! {"input": &call.input}
            };
            Some(object! {"type": "tool_use", "id": &call.id, "name": &call.name, "input": input})
        }
        Part::ToolResult(result) => Some(tool_result(result)),
        _ => None,
    });
    let content: Vec<_> = said.map(text).into_iter().chain(blocks).collect();
    if !content.is_empty() {
        entries.push(object! {"role": if is_answer { "assistant" } else { "user" }, "content": content}.to_json());
    }
}

fn text<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    object! {"type": "text", "text": text.into()}
}

fn base64<'a>(media_type: &'a str, data: impl Into<Node<'a>>) -> Node<'a> {
    object! {"type": "base64", "media_type": media_type, "data": data.into()}
}

fn attachment(file: &Attachment) -> Node<'_> {
    let source = match str::from_utf8(file.data()) {
        _ if media::is_image(file) => {
            return object! {"type": "image", "source": base64(file.media_type(), media::base64(file))};
        }
        Ok(text) if file.media_type() != "application/pdf" => {
            object! {"type": "text", "media_type": "text/plain", "data": text}
        }
        _ => base64(file.media_type(), media::base64(file)),
    };
    object! {"type": "document", "title": file.name(), "source": source}
}

fn tool_result(result: &ToolResult) -> Node<'_> {
    let images = result.images.iter().map(|it| object! {"type": "image", "source": base64(&it.media_type, &it.data)});
    let output = Some(result.output.to_text()).filter(|output| !output.is_empty());
    let content: Node = output.map(text).into_iter().chain(images).collect();
    object! {"type": "tool_result", "tool_use_id": &result.call_id, "content": content, "is_error": result.is_error.then_some(true)}
}
