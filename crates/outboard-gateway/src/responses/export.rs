//! Writes a stored message.

use outboard::{Attachment, Json, Message, Part, Role, message::ToolResult};

use crate::{
    activity,
    json::{Field, Node, object},
    request::media,
};

pub(super) fn write(message: &Message, entries: &mut Vec<Json>) {
    let is_answer = message.role == Role::Assistant;
    let said = is_answer.then(|| activity::with_text(message)).filter(|said| !said.is_empty());
    entries.extend(said.map(|said| object! {"type": "message", "role": "assistant", "content": said}.to_json()));
    let mut content = Vec::new();
    for part in &message.parts {
        match part {
            Part::Text(words) if !is_answer => content.push(text(&words.text)),
            Part::File(file) => content.push(attachment(file)),
            Part::ToolCall(call) => {
                let call = object! {"type": "function_call", "call_id": &call.id, "name": &call.name, "arguments": call.input.get()};
                entries.push(call.to_json());
            }
            Part::ToolResult(result) => entries.push(tool_result(result, entries).to_json()),
            _ => {}
        }
    }
    if !content.is_empty() {
        entries.push(object! {"type": "message", "role": "user", "content": content}.to_json());
    }
}

fn text<'a>(text: impl Into<Node<'a>>) -> Node<'a> {
    object! {"type": "input_text", "text": text.into()}
}

fn image(url: String) -> Node<'static> {
    object! {"type": "input_image", "image_url": url, "detail": "auto"}
}

fn attachment(file: &Attachment) -> Node<'_> {
    match media::data_url(file.media_type(), &media::base64(file)) {
        url if media::is_image(file) => image(url),
        url => object! {"type": "input_file", "filename": file.name(), "file_data": url},
    }
}

/// Its type follows that of its call, which is among the `earlier` items.
fn tool_result<'a>(result: &'a ToolResult, earlier: &[Json]) -> Node<'a> {
    let mut items = earlier.iter().rev().filter_map(|item| Field::root(item).object().ok());
    let call = items.find(|item| item.is("call_id", &result.call_id)).and_then(|call| call.text("type").ok());
    let output = match result.images.is_empty() {
        true => Node::from(result.output.to_text()),
        false => {
            let images = result.images.iter().map(|it| image(media::data_url(&it.media_type, &it.data)));
            std::iter::once(text(result.output.to_text())).chain(images).collect()
        }
    };
    object! {"type": format!("{}_output", call.as_deref().unwrap_or("function_call")), "call_id": &result.call_id, "output": output}
}
