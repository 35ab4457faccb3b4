//! Reads whole items, streamed or not, into the draft.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Responses, client,
    hosted::{self, Shape},
    item::Item,
    message::{self, Annotation},
    usage::Meter,
};
use crate::{
    conversation::{Block, Json, Node, Role, Stop, object},
    tool::Family,
    wire::{Draft, Fault},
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

/// A plain response, or the one that ends a stream.
#[derive(Deserialize)]
pub(super) struct Response<'a> {
    id: Option<String>,
    pub(super) status: Option<String>,
    #[serde(borrow)]
    pub(super) output: Option<Vec<&'a RawValue>>,
    incomplete_details: Option<Json>,
    usage: Option<Json>,
    tool_usage: Option<Json>,
    service_tier: Option<Json>,
    input_transformations: Option<Json>,
}

/// One place in the output. Items overlap in a stream, and can finish in any order.
struct Slot {
    item: Item,
    /// If not, the item is the stub that announced it.
    is_whole: bool,
    is_shown: bool,
    /// Set once the call in it has been reported, or is known to be ours.
    side: Option<Side>,
}

enum Side {
    Ours(String),
    Hosted { key: String, is_open: bool },
    Result(String),
}

pub(super) struct Reader {
    wire: Responses,
    slots: BTreeMap<u64, Slot>,
    meter: Meter,
    has_thought: bool,
}

impl Reader {
    pub(super) fn new(wire: Responses) -> Self {
        Self { wire, slots: BTreeMap::new(), meter: Meter::default(), has_thought: false }
    }

    pub(super) fn last_index(&self) -> u64 {
        self.slots.last_key_value().map_or(0, |(index, _)| *index)
    }

    /// The place of an item whose event gives none, as llama.cpp's do not.
    pub(super) fn index_of(&self, item: &Item) -> u64 {
        let same = |slot: &Slot, key| item.text(key).is_some_and(|id| slot.item.text(key) == Some(id));
        let known = self
            .slots
            .iter()
            .find(|(_, slot)| slot.item.kind == item.kind && (same(slot, "id") || same(slot, "call_id")));
        known.map_or_else(
            || self.slots.last_key_value().map_or(0, |(last, _)| last.saturating_add(1)),
            |(index, _)| *index,
        )
    }

    pub(super) fn stub(&self, index: u64) -> Option<&Item> {
        self.slots.get(&index).filter(|slot| !slot.is_whole).map(|slot| &slot.item)
    }

    pub(super) fn client_key(&self, index: u64) -> Option<&str> {
        if let Some(Side::Ours(key)) = &self.slots.get(&index)?.side { Some(key) } else { None }
    }

    pub(super) fn mark_shown(&mut self, index: u64) {
        self.slots.entry(index).and_modify(|slot| slot.is_shown = true);
    }

    pub(super) fn start_thought(&mut self, draft: &mut Draft) {
        if std::mem::replace(&mut self.has_thought, true) {
            draft.think("\n\n");
        }
    }

    /// Takes in the stub of an item.
    pub(super) fn announce(&mut self, index: u64, item: Item, draft: &mut Draft) {
        let (is_shown, mut side) = match self.slots.remove(&index) {
            Some(slot) if slot.is_whole => return drop(self.slots.insert(index, slot)),
            Some(slot) => (slot.is_shown, slot.side),
            None => (false, None),
        };
        // Only these two stream their input, and a stub says too little to place the others.
        if side.is_none()
            && matches!(&*item.kind, "function_call" | "custom_tool_call")
            && client::is_ours(&item, draft.offer())
        {
            side = Some(Side::Ours(draft.key(item.text("call_id").as_deref())));
        }
        self.slots.insert(index, Slot { item, is_whole: false, is_shown, side });
    }

    /// Takes in a whole item and reports it. The first copy stays: later ones are encrypted differently.
    pub(super) fn complete(&mut self, index: u64, item: Item, draft: &mut Draft) -> Result<(), Fault> {
        self.announce(index, item, draft);
        let Some(slot) = self.slots.get_mut(&index).filter(|slot| !slot.is_whole) else { return Ok(()) };
        slot.is_whole = true;
        match &*slot.item.kind {
            "message" | "reasoning" if slot.is_shown => {}
            "message" => {
                let text = message::text(&slot.item)?;
                // With no stub to mark, the deltas may have shown it all the same.
                if !draft.text.ends_with(&text) {
                    draft.say(message::separator(&draft.text).to_owned() + &text);
                }
            }
            "reasoning" => {
                for thought in message::thoughts(&slot.item).collect::<Vec<_>>() {
                    self.start_thought(draft);
                    draft.think(thought);
                }
            }
            _ if client::is_ours(&slot.item, draft.offer()) => {
                let id = slot.item.text("call_id").or_else(|| slot.item.text("id"));
                slot.side.get_or_insert_with(|| Side::Ours(draft.key(id.as_deref())));
            }
            _ => match hosted::shape(&slot.item) {
                Some(Shape::Result) => self.result(index, draft),
                Some(shape) => {
                    self.meter.note(&slot.item, draft);
                    self.start(index, draft);
                    if shape == Shape::Whole {
                        self.finish(index, index, draft);
                    }
                }
                None => {}
            },
        }
        Ok(())
    }

    /// Reports the hosted call at `index`, unless that has been done.
    pub(super) fn start(&mut self, index: u64, draft: &mut Draft) {
        let Some(slot) = self.slots.get_mut(&index) else { return };
        let key = match &slot.side {
            Some(Side::Hosted { .. } | Side::Result(_)) => return,
            Some(Side::Ours(key)) => key.clone(),
            // A result names its call by `call_id`, also from a later response.
            None => {
                let call_id = slot.item.text("call_id").filter(|_| hosted::shape(&slot.item) == Some(Shape::Call));
                draft.key(call_id.or_else(|| slot.item.text("id")).as_deref())
            }
        };
        draft.start(hosted::call(&slot.item, key.clone(), draft.offer()));
        slot.side = Some(Side::Hosted { key, is_open: true });
    }

    /// Ends the hosted call at `call` with the item at `result`, and gives its key.
    fn finish(&mut self, call: u64, result: u64, draft: &mut Draft) -> Option<String> {
        let Some(Side::Hosted { key, is_open }) = &mut self.slots.get_mut(&call)?.side else { return None };
        *is_open = false;
        let (key, result) = (key.clone(), &self.slots.get(&result)?.item);
        draft.finish(&key, hosted::output(result), hosted::has_failed(result));
        Some(key)
    }

    /// A call that has a result was run by the provider, whatever was declared: OpenRouter runs `shell` itself.
    fn result(&mut self, index: u64, draft: &mut Draft) {
        let result = &self.slots[&index].item;
        let waits = |slot: &Slot| !matches!(slot.side, Some(Side::Hosted { is_open: false, .. }));
        let call = self.slots.iter().find(|(_, slot)| waits(slot) && hosted::answers(result, &slot.item));
        let key = match call.map(|(call, _)| *call) {
            Some(call) => {
                self.start(call, draft);
                self.finish(call, index, draft)
            }
            None => result
                .text("call_id")
                .inspect(|key| draft.finish(key, hosted::output(result), hosted::has_failed(result))),
        };
        self.slots.entry(index).and_modify(|slot| slot.side = key.map(Side::Result));
    }

    pub(super) fn break_off(&mut self, draft: &mut Draft) {
        let is_hosted = |item| {
            !client::is_ours(item, draft.offer()) && hosted::shape(item).is_some_and(|shape| shape != Shape::Result)
        };
        let announced = self.slots.iter().filter(|(_, slot)| slot.side.is_none() && is_hosted(&slot.item));
        for index in announced.map(|(index, _)| *index).collect::<Vec<_>>() {
            self.start(index, draft);
        }
    }

    /// `envelope` is the JSON that `response` came in.
    pub(super) fn end(&mut self, response: Response<'_>, envelope: &str, draft: &mut Draft) -> Result<(), Fault> {
        // A stream can leave items out of its events, or out of its last one.
        for (index, raw) in (0..).zip(response.output.iter().flatten()) {
            if self.slots.get(&index).is_none_or(|slot| !slot.is_whole) {
                let item = Item::read((*raw).into())?;
                let is_copy = |slot: &Slot| {
                    slot.is_whole && slot.item.kind == item.kind && slot.item.identity() == item.identity()
                };
                let has_moved = item.identity().is_some() && self.slots.range(index..).any(|(_, slot)| is_copy(slot));
                if !has_moved {
                    self.complete(index, item, draft)?;
                }
            }
        }
        self.meter.end(response.usage.as_ref(), response.tool_usage.as_ref(), draft);
        let status = response.status.as_deref().unwrap_or("completed");
        match status {
            "failed" => return Err(Fault::in_stream(envelope)),
            "queued" | "in_progress" | "cancelled" => return Err(Fault::Broken(format!("the response is {status}"))),
            _ => {}
        }

        let mut slots = Vec::new();
        for slot in std::mem::take(&mut self.slots).into_values() {
            match &slot.side {
                _ if slot.is_whole => slots.push(slot),
                Some(Side::Hosted { key, is_open: true }) => {
                    draft.finish(key, Json::string("the response ended first"), true)
                }
                _ => {}
            }
        }
        let streamed = draft.text.clone();
        let messages = || slots.iter().map(|slot| &slot.item).filter(|item| item.kind == "message");
        let has_refused = messages().next().is_some() && message::settle(messages(), draft)?;
        let mut has_reasoning = true;
        slots.iter().for_each(|slot| self.record(slot, &mut has_reasoning, draft));
        if messages().next().is_none() && !streamed.is_empty() {
            let content = vec![object! {"type": "output_text", "text": streamed}];
            let message = object! {"type": "message", "role": "assistant", "content": content};
            draft.blocks.push(Block::new(message.to_json(), Role::Text));
        }
        // The API refuses reasoning "without its required following item".
        let mut is_followed = false;
        for block in draft.blocks.iter_mut().rev() {
            if block.role == Role::Reasoning && !is_followed {
                block.role = Role::Unsendable;
            }
            is_followed = block.role != Role::Unsendable;
        }
        draft.metadata = Some(metadata(&response, &slots));

        let reason = response.incomplete_details.map(|details| details.to_value()["reason"].take());
        match status {
            "incomplete" => {
                draft.stop(Stop::Incomplete, reason.as_ref().and_then(|reason| reason.as_str()).unwrap_or(status))
            }
            _ if has_refused => draft.stop(Stop::Incomplete, "refusal"),
            _ => draft.stop(Stop::End, status),
        }
        Ok(())
    }

    /// `has_reasoning` is false after reasoning that cannot go back. The API refuses what followed it by its id.
    fn record(&self, slot: &Slot, has_reasoning: &mut bool, draft: &mut Draft) {
        let (item, wire) = (&slot.item, &self.wire);
        let shape = hosted::shape(item);
        // Without its call, an approval that goes back would have the provider make the call again.
        let is_needed = item.get("approval_request_id").is_some() || item.kind.starts_with("program");
        let role = match (&*item.kind, &slot.side) {
            ("message", _) => Role::Text,
            ("reasoning", _) => {
                let is_plain = wire.plain_reasoning && item.filled("content").or(item.filled("summary")).is_some();
                *has_reasoning = wire.replays_items && (item.filled("encrypted_content").is_some() || is_plain);
                if *has_reasoning { Role::Reasoning } else { Role::Unsendable }
            }
            (_, Some(Side::Ours(_))) if item.text("status").as_deref() == Some("incomplete") => Role::Unsendable,
            (_, Some(Side::Ours(key))) => {
                draft.calls.push(client::call(item, key.clone(), draft.offer()));
                Role::Call
            }
            (_, Some(_)) if !wire.replays_items || !*has_reasoning && !is_needed => {
                draft.withholds_work = true;
                Role::Unsendable
            }
            (_, Some(Side::Hosted { key, .. })) if shape == Some(Shape::Call) => Role::Hosted(key.clone()),
            (_, Some(Side::Hosted { .. })) => Role::Work,
            (_, Some(Side::Result(key))) => Role::Result(key.clone()),
            (_, None) if !wire.replays_items || shape == Some(Shape::Result) => Role::Unsendable,
            (_, None) => Role::Other,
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
        let loses_id =
            !*has_reasoning && matches!(block.role, Role::Text | Role::Call) && item.kind != "mcp_approval_request";
        let omitted = output_only.flat_map(|(_, keys)| *keys).chain(loses_id.then_some(&"id"));
        block.omit = omitted.filter(|key| item.has(key)).map(|key| (*key).into()).collect();
        draft.blocks.push(block);

        draft.container = item.container().or(draft.container.take());
        if hosted::family(item) == Family::IMAGE && item.filled("result").is_some() {
            draft.produce_inline(&format!("image/{}", image_format(item)), "/result");
        }
        item.list::<Annotation>("files").unwrap_or_default().iter().for_each(|file| file.produce(draft));
    }
}

/// xAI does not say which format it chose, and the start of the base64 does.
fn image_format(item: &Item) -> String {
    let is_jpeg = item.get("result").is_some_and(|image| image.get().starts_with("\"/9j/"));
    item.text("output_format").unwrap_or_else(|| if is_jpeg { "jpeg" } else { "png" }.into())
}

fn metadata(response: &Response<'_>, slots: &[Slot]) -> Json {
    let work = slots.iter().filter(|slot| matches!(slot.side, Some(Side::Hosted { .. } | Side::Result(_))));
    let output = work.map(|Slot { item, .. }| {
        let mut fields = hosted::without_images(item, Node::from(&item.raw));
        fields.remove("fingerprint");
        fields
    });
    let metadata = object! {
        "id": response.id.as_ref(),
        "output": output.collect::<Node>(),
        "usage": response.usage.as_ref(),
        "toolUsage": response.tool_usage.as_ref(),
        "serviceTier": response.service_tier.as_ref(),
        "inputTransformations": response.input_transformations.as_ref(),
    };
    object! {"openai": metadata}.to_json()
}
