//! Compaction by a model that has none of its own. It writes a summary, which the compaction item holds.

use base64::{Engine, prelude::BASE64_STANDARD};
use outboard::{Json, Role};

use super::response::usage;
use crate::{
    answer::{Block, Ending},
    dialect::Shown,
    ids::MARK,
    json::{Node, Object, object},
    request::{Choice, Request, text_part},
};

const PROMPT: &str = "Summarise this conversation for a model that will go on with it and sees only the user's own \
    messages and your summary. Keep the goal, decisions, findings, names, numbers, file paths and source URLs, and say \
    what is still to do. Write only the summary.";

pub(super) fn ask_for_summary(mut request: Request<'_>) -> Request<'_> {
    request.history.add_parts(Role::User, vec![text_part(PROMPT)]);
    (request.is_streamed, request.schema) = (false, None);
    request.tools.hosted.iter_mut().for_each(|tool| tool.is_allowed = false);
    request.tools.choice = Some(Choice::None);
    request
}

/// The user's messages and the instructions stay, as they do at OpenAI.
pub(super) fn body(Shown { answer, request }: &Shown<'_>, ending: &Ending) -> Json {
    let input = request.get("input");
    let typed = input.filter(|input| input.is_string()).map(|text| (Node::from("user"), text));
    let listed = input.and_then(|input| input.list().ok()).into_iter().flatten().filter_map(|item| {
        let item = item.object().ok().filter(|item| !item.is("role", "assistant"))?;
        Some((item.get("role")?.into(), item.get("content")?))
    });
    let messages = typed.into_iter().chain(listed).enumerate().map(|(index, (role, content))| {
        let content = if content.is_string() { vec![object! {"type": "input_text", "text": content}].into() } else { Node::from(content) };
        object! {"id": answer.block_id("msg", index), "type": "message", "role": role, "status": "completed", "content": content}
    });
    let summary: String =
        answer.blocks.iter().filter(|block| matches!(block, Block::Text(_))).map(Block::text).collect();
    let packed = format!("{MARK}{}", BASE64_STANDARD.encode(summary));
    let compaction = object! {"id": answer.id("cmp"), "type": "compaction", "encrypted_content": packed};
    let output: Node = messages.chain([compaction]).collect();
    let id = answer.id("resp");
    object! {"id": id, "object": "response.compaction", "created_at": answer.created, "output": output, "usage": usage(ending)}
        .to_json()
}

/// What a compaction item says, if we made it.
pub(super) fn summary(item: &Object<'_>) -> Option<String> {
    let packed = BASE64_STANDARD.decode(item.text("encrypted_content").ok()?.strip_prefix(MARK)?).ok()?;
    Some(format!(
        "<summary_of_the_conversation_so_far>\n{}\n</summary_of_the_conversation_so_far>",
        String::from_utf8_lossy(&packed)
    ))
}
