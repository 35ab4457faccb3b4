//! Turns a response's items into blocks, and settles which of them can go back.

use super::{
    Responses, client,
    hosted::{self, Shape},
    item::Item,
    message::Annotation,
    slot::{Side, Slot},
};
use crate::{
    json::object,
    message::{Block, BlockRole},
    wire::{Draft, Family},
};

/// Items that are neither text, reasoning nor a call.
const NOTES: &[&str] = &[
    "mcp_list_tools",
    "compaction",
    "additional_tools",
    "configuration_update",
    "reasoning_deadline",
    "current_time_reminder",
    "skill_loaded",
];

/// Fields that the API writes and then refuses with "Unknown parameter", by item type. An empty type is any.
const OUTPUT_ONLY: &[(&str, &[&str])] = &[
    ("", &["created_by"]),
    ("reasoning", &["status"]),
    ("image_generation_call", &["action", "background", "output_format", "quality", "revised_prompt", "size"]),
];

pub(super) fn all(wire: &Responses, slots: &[Slot], draft: &mut Draft) {
    let mut has_reasoning = true;
    slots.iter().for_each(|slot| one(wire, slot, &mut has_reasoning, draft));
    // Text that came only as deltas gets a message of our own.
    if slots.iter().all(|slot| slot.item.kind != "message") && !draft.text.is_empty() {
        let content = vec![object! {"type": "output_text", "text": &draft.text}];
        let message = object! {"type": "message", "role": "assistant", "content": content}.to_json();
        draft.blocks.push(Block::new(message, BlockRole::Text));
    }
    // The API refuses reasoning "without its required following item".
    let mut is_followed = false;
    for block in draft.blocks.iter_mut().rev() {
        if block.role == BlockRole::Reasoning && !is_followed {
            block.role = BlockRole::Unsendable;
        }
        is_followed = block.role != BlockRole::Unsendable;
    }
}

/// `has_reasoning` is false after reasoning that cannot go back. The API refuses what followed it by its id.
fn one(wire: &Responses, slot: &Slot, has_reasoning: &mut bool, draft: &mut Draft) {
    let item = &slot.item;
    let shape = hosted::shape(item);
    // Without its call, an approval that goes back would have the provider make the call again.
    let is_needed = item.get("approval_request_id").is_some() || item.kind.starts_with("program");
    let role = match (&*item.kind, &slot.side) {
        ("message", _) => BlockRole::Text,
        ("reasoning", _) => {
            let is_plain = wire.plain_reasoning && item.filled("content").or(item.filled("summary")).is_some();
            *has_reasoning = wire.replays_items && (item.filled("encrypted_content").is_some() || is_plain);
            if *has_reasoning { BlockRole::Reasoning } else { BlockRole::Unsendable }
        }
        (_, Some(Side::Ours(_))) if item.text("status").as_deref() == Some("incomplete") => BlockRole::Unsendable,
        (_, Some(Side::Ours(key))) => {
            draft.calls.push(client::call(item, key.clone(), draft.tool_set()));
            BlockRole::Call
        }
        (_, Some(_)) if !wire.replays_items || !*has_reasoning && !is_needed => {
            draft.blocks_lack_hosted_calls = true;
            BlockRole::Unsendable
        }
        (_, Some(Side::Hosted { key, .. })) if shape == Some(Shape::Call) => BlockRole::Hosted(key.clone()),
        (_, Some(Side::Hosted { .. })) => BlockRole::Work,
        (_, Some(Side::Result(key))) => BlockRole::Result(key.clone()),
        (_, None) if !wire.replays_items || shape == Some(Shape::Result) => BlockRole::Unsendable,
        (_, None) => BlockRole::Other,
    };
    let is_known = match shape {
        _ if matches!(slot.side, Some(Side::Ours(_))) => true,
        Some(_) => hosted::is_known(item),
        None => matches!(&*item.kind, "message" | "reasoning") || NOTES.contains(&&*item.kind),
    };
    if !is_known {
        draft.unknown.push(item.kind.clone());
    }

    let mut block = Block::new(item.raw.clone(), role);
    block.parent = item.inner("caller", "caller_id");
    let output_only = OUTPUT_ONLY.iter().filter(|(kind, _)| kind.is_empty() || *kind == item.kind);
    let loses_id = !*has_reasoning
        && matches!(block.role, BlockRole::Text | BlockRole::Call)
        && item.kind != "mcp_approval_request";
    let omitted = output_only.flat_map(|(_, keys)| *keys).chain(loses_id.then_some(&"id"));
    block.omit = omitted.filter(|key| item.has(key)).map(|key| (*key).into()).collect();
    draft.blocks.push(block);

    draft.container = item.container().or(draft.container.take());
    if hosted::family(item) == Family::IMAGE && item.filled("result").is_some() {
        draft.produce_inline(&format!("image/{}", image_format(item)), "/result");
    }
    item.list::<Annotation>("files").unwrap_or_default().iter().for_each(|file| file.produce(draft));
}

/// xAI does not say which format it chose, and the start of the base64 does.
fn image_format(item: &Item) -> String {
    let is_jpeg = item.get("result").is_some_and(|image| image.get().starts_with("\"/9j/"));
    item.text("output_format").unwrap_or_else(|| if is_jpeg { "jpeg" } else { "png" }.into())
}
