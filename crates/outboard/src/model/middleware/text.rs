//! Finds the text of the conversation in a request's body, on any wire.
//!
//! It follows only the keys and types that are listed here, so whatever a vendor adds later is left as it is.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::json::{Json, Node};

type Edit<'a> = dyn FnMut(&str) -> String + 'a;

/// The top-level keys that hold the system prompt and the history.
const CONVERSATION: &[&str] =
    &["system", "instructions", "systemInstruction", "system_instruction", "messages", "input", "contents"];

/// The keys whose value is text, or leads to text.
const TEXT: &[&str] = &[
    "text",
    "content",
    "parts",
    "output",
    "result",
    "stdout",
    "stderr",
    "reason",
    "tool_calls",
    "function",
    "custom",
    "toolUse",
    "toolResult",
    "searchResult",
    "functionCall",
    "functionResponse",
];

/// The keys whose value is a tool's own JSON, in which every string is text.
const TOOL_DATA: &[&str] = &["input", "arguments", "args", "response", "json"];

/// The values of `type` that mark text, or the call or result of a tool that the application runs.
const TYPES: &[&str] = &[
    "message",
    "text",
    "input_text",
    "output_text",
    "document",
    "tool_use",
    "tool_result",
    "search_result",
    "function",
    "function_call",
    "function_call_output",
    "custom",
    "custom_tool_call",
    "custom_tool_call_output",
    "shell_call_output",
    "local_shell_call_output",
    "apply_patch_call_output",
    "mcp_approval_response",
    "user_input",
    "model_output",
    "function_result",
];

pub(super) fn map_conversation(body: &Json, edit: &mut Edit<'_>) -> Json {
    let mut body = Node::from(body);
    let fields = body.fields().into_iter().flatten().filter(|(key, _)| CONVERSATION.contains(&&**key));
    fields.for_each(|(_, value)| map_node(value, edit));
    body.to_json()
}

fn map_node(node: &mut Node<'_>, edit: &mut Edit<'_>) {
    if let Some(items) = node.items() {
        // Reasoning may be signed over the rest of its message, all of which the provider wrote.
        if !items.iter_mut().any(is_signed_reasoning) {
            items.iter_mut().for_each(|item| map_node(item, edit));
        }
    } else if node.fields().is_none() {
        *node = map_strings(&node.to_json(), edit).into();
    } else if is_editable(node) {
        // Anthropic takes a text file as a document whose source is plain text.
        let source = node.get("source").and_then(|source| (text_of(source, "type")? == "text").then_some(source));
        source.and_then(|source| source.get("data")).into_iter().for_each(|data| map_node(data, edit));
        // Only a served search's result has a source that is a string.
        let is_search_result = node.get("source").is_some_and(|source| source.fields().is_none());
        for (key, value) in node.fields().into_iter().flatten() {
            if TEXT.contains(&&**key) || is_search_result && matches!(&**key, "source" | "title") {
                map_node(value, edit);
            } else if TOOL_DATA.contains(&&**key) {
                *value = map_tool_data(&value.to_json(), key == "arguments", edit).into();
            }
        }
    }
}

/// `arguments` can be JSON inside a string, which has to stay JSON.
fn map_tool_data(data: &Json, is_arguments: bool, edit: &mut Edit<'_>) -> Json {
    let inner = (is_arguments && data.is_string()).then(|| data.to_text().parse::<Json>().ok()).flatten();
    let Some(inner) = inner else { return map_strings(data, edit) };
    let edited = map_strings(&inner, edit);
    if edited == inner { data.clone() } else { Json::string(edited.get()) }
}

fn is_signed_reasoning(block: &mut Node<'_>) -> bool {
    block.get("reasoningContent").is_some() || text_of(block, "type").is_some_and(|kind| kind.ends_with("thinking"))
}

fn is_editable(block: &mut Node<'_>) -> bool {
    // Gemini takes this in place of a signature, on a call that another model made.
    let is_stand_in = |signature: String| BASE64_STANDARD.decode(signature).is_ok_and(|it| it.starts_with(b"skip_"));
    text_of(block, "type").is_none_or(|kind| TYPES.contains(&&*kind))
        && text_of(block, "thoughtSignature").is_none_or(is_stand_in)
        && block.get("signature").is_none()
        && block.get("thought").is_none()
}

fn text_of(object: &mut Node<'_>, key: &str) -> Option<String> {
    Some(object.get(key)?.to_json().to_text().into_owned())
}

/// `json` with each string value edited. Keys, and strings that do not change, keep their bytes.
///
/// It does not recurse, since a tool's JSON can be nested to any depth.
pub(super) fn map_strings(json: &Json, edit: &mut Edit<'_>) -> Json {
    const VALID: &str = "a `Json` is valid, and stays so when a string is replaced with another";
    let (mut mapped, mut rest) = (String::with_capacity(json.get().len()), json.get());
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let value = strings.next().and_then(Result::ok).expect(VALID);
        let (read, after) = rest.split_at(start + strings.byte_offset());
        match (!after.starts_with(':')).then(|| edit(&value)).filter(|edited| *edited != value) {
            Some(edited) => mapped.extend([&read[..start], Json::string(&edited).get()]),
            None => mapped.push_str(read),
        }
        rest = after;
    }
    (mapped + rest).parse().expect(VALID)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each `OPEN` must be edited, and nothing else may change.
    #[test]
    fn only_text_changes() {
        let body = r#"{"model":"x","tools":[{"description":"x"}],"system":[{"type":"text","text":"OPEN"}],"messages":[
            {"role":"user","content":[{"type":"image","source":{"type":"base64","data":"x"}},
                {"type":"document","source":{"type":"text","data":"OPEN"}},
                {"type":"document","source":{"type":"base64","data":"x"}},
                {"type":"tool_result","tool_use_id":"x","content":"OPEN"},
                {"type":"tool_result","content":[{"type":"search_result","source":"OPEN","title":"OPEN",
                    "content":[{"type":"text","text":"OPEN"}]}]},
                {"toolResult":{"content":[{"searchResult":{"source":"OPEN","title":"OPEN","content":[{"text":"OPEN"}]}}]}}]},
            {"content":[{"type":"thinking","thinking":"x","signature":"x"},{"type":"text","text":"x"}]},
            {"content":[{"type":"web_search_tool_result","content":[{"encrypted_content":"x"}]},
                {"type":"tool_use","name":"x","input":{"x":["OPEN",1.10,"\u00e9"]}}]},
            {"reasoning_content":"x","tool_calls":[{"function":{"name":"x","arguments":"{\"x\":\"OPEN\"}"}}]},
            {"type":"reasoning","content":[{"text":"x"}],"encrypted_content":"x"},
            {"parts":[{"text":"x","thoughtSignature":"x"},{"inlineData":{"data":"x"}},{"text":"OPEN"},
                {"functionResponse":{"name":"x","response":{"x":"OPEN"}}}]},
            {"content":[{"toolResult":{"content":[{"json":{"x":"OPEN"}},{"image":{"source":{"bytes":"x"}}}]}}]},
            {"type":"thought","summary":[{"type":"text","text":"x"}],"signature":"x"},
            {"type":"code_execution_result","result":"x"},{"type":"function_result","name":"x","result":"OPEN"},
            {"type":"model_output","content":[{"type":"text","text":"OPEN"},{"type":"image","data":"x"}]},
            {"content":"OPEN","images":["x"]}]}"#;
        let parse = |open| body.replace("OPEN", open).parse::<Json>().unwrap();

        assert_eq!(map_conversation(&parse("x"), &mut |text| text.replace('x', "y")), parse("y"));
    }
}
