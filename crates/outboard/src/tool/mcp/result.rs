//! Turns a tool's result into what a model can read.

use std::collections::HashSet;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use serde_json::Value;

use crate::{
    json::{Json, Node},
    tool::Output,
    variables::Secrets,
};

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// The most digits that a float is sure to keep.
const FLOAT_DIGITS: usize = 15;

enum Part {
    Text(String),
    Image { media_type: String, bytes: Vec<u8> },
}

pub(super) fn output(result: &Json, secrets: &Secrets) -> Output {
    let mut content = result.field("content").map_or(Node::Absent, Node::from);
    let blocks: Vec<_> = match content.items() {
        Some(blocks) => blocks.iter().map(Node::to_json).collect(),
        None => result.field("content").into_iter().collect(),
    };
    let (mut texts, mut output) = (Vec::new(), Output::text(""));
    for part in blocks.iter().flat_map(parts) {
        match part {
            // Text that came as base64 has not been cleared yet.
            Part::Text(text) => texts.push(secrets.hide(&text)),
            Part::Image { media_type, bytes } => output = output.image(media_type, bytes),
        }
    }
    output.is_error = result.field("isError").is_some_and(|flag| flag.get() == "true");
    output.value = match result.field("structuredContent") {
        Some(structured) if texts.iter().all(|text| text.trim().is_empty()) => structured,
        Some(structured) if !is_repeated(&structured, &texts) => {
            Json::string(&format!("{}\n{structured}", texts.join("\n")))
        }
        _ => Json::string(&texts.join("\n")),
    };
    output
}

fn parts(block: &Json) -> Vec<Part> {
    let text = |path| block.text_at(path).unwrap_or_default();
    match (&*text("/type"), block.field("text")) {
        ("text", text) => vec![Part::Text(text.map(|text| text.to_text().into_owned()).unwrap_or_default())],
        ("image" | "audio", _) => vec![binary(&text("/data"), &text("/mimeType"))],
        ("resource_link", _) => {
            let link = format!("[Resource {}: {}] {}", text("/name"), text("/uri"), text("/description"));
            vec![Part::Text(link.trim_end().into())]
        }
        ("resource", _) => {
            let content = match block.text_at("/resource/blob") {
                Some(blob) => binary(&blob, &text("/resource/mimeType")),
                None => Part::Text(text("/resource/text").into_owned()),
            };
            vec![Part::Text(format!("[Resource {}]", text("/resource/uri"))), content]
        }
        // A model can read a kind of block that we do not know.
        _ => vec![Part::Text(block.to_text().into_owned())],
    }
}

/// The bytes say what they are before the server does, since providers refuse an image under the wrong type.
fn binary(base64: &str, declared: &str) -> Part {
    let base64 = base64.replace(|character: char| character.is_ascii_whitespace() || character == '=', "");
    let Some(bytes) = BASE64_STANDARD_NO_PAD.decode(base64).ok().filter(|bytes| !bytes.is_empty()) else {
        return Part::Text(format!("[Content of type {declared:?} that is empty or not base64]"));
    };
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    // Text can begin as a binary format does, such as `BM` or `MZ`.
    let found = infer::get(&bytes).map(|kind| kind.mime_type());
    let media_type = found.filter(|found| text.is_none() || IMAGE_TYPES.contains(found)).unwrap_or(declared);
    match text {
        _ if IMAGE_TYPES.contains(&media_type) => Part::Image { media_type: media_type.into(), bytes },
        Some(text) if !media_type.starts_with("audio/") => Part::Text(text.into()),
        _ => Part::Text(format!("[{} bytes of type {media_type:?}, which cannot be shown to the model]", bytes.len())),
    }
}

/// Whether the text says all that the structured content does. Servers are asked to repeat it there.
fn is_repeated(structured: &Json, texts: &[String]) -> bool {
    let Ok(value) = structured.decode::<Value>() else { return false };
    let is_same = |value: &Value, text: &String| {
        value.as_str() == Some(text) || serde_json::from_str::<Value>(text).is_ok_and(|parsed| parsed == *value)
    };
    let is_in_text = |value: &Value| texts.iter().any(|text| is_same(value, text));
    // The Python SDK puts a value that is no object under `result`, and gives each item of a list a block of its own.
    let is_wrapped = match value.get("result").filter(|_| value.as_object().is_some_and(|fields| fields.len() == 1)) {
        Some(Value::Array(items)) if items.len() == texts.len() => items.iter().zip(texts).all(|(a, b)| is_same(a, b)),
        inner => inner.is_some_and(is_in_text),
    };
    // Two long numbers can be equal as floats.
    let in_text: HashSet<_> = texts.iter().flat_map(|text| long_numbers(text)).collect();
    (is_wrapped || is_in_text(&value)) && long_numbers(structured.get()).all(|number| in_text.contains(number))
}

fn long_numbers(text: &str) -> impl Iterator<Item = &str> {
    let numbers = text.split(|character: char| !character.is_ascii_digit() && character != '.');
    numbers.filter(|number| number.len() > FLOAT_DIGITS)
}
