//! Writes a stored message.

use outboard::{Attachment, Json, Message, Part, Role};

use crate::{
    activity,
    json::{Node, object, or_null},
    request::media,
};

pub(super) fn write(message: &Message, entries: &mut Vec<Json>) {
    let (mut content, mut calls) = (Vec::new(), Vec::new());
    for part in &message.parts {
        match part {
            Part::Text(text) => content.push(object! {"type": "text", "text": &text.text}),
            Part::File(file) => content.push(attachment(file)),
            Part::ToolCall(call) => {
                let function = object! {"name": &call.name, "arguments": call.input.get()};
                calls.push(object! {"id": &call.id, "type": "function", "function": function});
            }
            Part::ToolResult(result) => {
                let output = result.output.to_text();
                entries.push(object! {"role": "tool", "tool_call_id": &result.call_id, "content": output}.to_json());
                // A tool's message takes only text, so its images follow as the user's.
                content.extend(result.images.iter().map(|it| image(media::data_url(&it.media_type, &it.data))));
            }
            _ => {}
        }
    }
    if message.role != Role::Assistant {
        return entries.extend((!content.is_empty()).then(|| object! {"role": "user", "content": content}.to_json()));
    }
    let (said, calls) =
        (Some(activity::with_text(message)).filter(|it| !it.is_empty()), Some(calls).filter(|it| !it.is_empty()));
    if said.is_some() || calls.is_some() {
        entries.push(object! {"role": "assistant", "content": or_null(said), "tool_calls": calls}.to_json());
    }
}

fn image(url: String) -> Node<'static> {
    object! {"type": "image_url", "image_url": object! {"url": url}}
}

fn attachment(file: &Attachment) -> Node<'_> {
    match media::data_url(file.media_type(), &media::base64(file)) {
        url if media::is_image(file) => image(url),
        url => object! {"type": "file", "file": object! {"filename": file.name(), "file_data": url}},
    }
}
