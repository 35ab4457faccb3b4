//! Reads whole items, streamed or not, into the draft.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Responses, client,
    hosted::{self, Shape},
    item::Item,
    message, record,
    slot::{Side, Slot},
    usage::Meter,
};
use crate::{
    json::{Json, Node, object},
    wire::{Draft, Fault, ending, paragraphs::Boundary},
};

/// A plain response, or the one that ends a stream.
#[derive(Deserialize)]
pub(super) struct Response<'a> {
    id: Option<Json>,
    pub(super) status: Option<String>,
    #[serde(borrow)]
    pub(super) output: Option<Vec<&'a RawValue>>,
    error: Option<Json>,
    incomplete_details: Option<Json>,
    usage: Option<Json>,
    tool_usage: Option<Json>,
    service_tier: Option<Json>,
    /// The definitions as they were applied, with their defaults filled in.
    #[serde(borrow)]
    tools: Option<&'a RawValue>,
    input_transformations: Option<Json>,
}

pub(super) struct Reader {
    wire: Responses,
    slots: BTreeMap<u64, Slot>,
    meter: Meter,
    has_thought: bool,
}

impl Slot {
    /// Takes the `last` copy if it says more: a message's late annotations, or the arguments that a call lacked.
    fn fill_out(&mut self, last: &RawValue) -> Result<(), Fault> {
        let is_bare_call = self.item.kind == "function_call" && self.item.filled("arguments").is_none();
        if (self.item.kind == "message" || is_bare_call) && last.get().len() > self.item.raw.get().len() {
            let last = Item::read(last.into())?;
            if last.is_copy_of(&self.item) {
                self.item = last;
            }
        }
        Ok(())
    }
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

    pub(super) fn annotate(&mut self, index: u64, part: usize, annotation: Option<&RawValue>) {
        self.slots.entry(index).and_modify(|slot| slot.annotations.extend(annotation.map(|raw| (part, raw.into()))));
    }

    pub(super) fn start_thought(&mut self, draft: &mut Draft) {
        if std::mem::replace(&mut self.has_thought, true) {
            draft.separate_reasoning();
        }
    }

    /// Takes in the stub of an item.
    pub(super) fn announce(&mut self, index: u64, item: Item, draft: &mut Draft) {
        let (is_shown, mut side, annotations) = match self.slots.remove(&index) {
            Some(slot) if slot.is_whole => return drop(self.slots.insert(index, slot)),
            Some(slot) => (slot.is_shown, slot.side, slot.annotations),
            None => {
                // Its place in the text is where it first shows, since it may finish in the middle of a later message.
                if hosted::shape(&item).is_some() && !client::is_ours(&item, draft.tool_set()) {
                    draft.separate(Boundary::HostedCall);
                }
                Default::default()
            }
        };
        // Only these two stream their input, and a stub says too little to place the others.
        if side.is_none()
            && matches!(&*item.kind, "function_call" | "custom_tool_call")
            && client::is_ours(&item, draft.tool_set())
        {
            side = Some(Side::Ours(draft.begin_call(item.text("call_id").as_deref(), &item.call_name())));
        }
        self.slots.insert(index, Slot { item, is_whole: false, is_shown, side, annotations });
    }

    /// Takes in a whole item and reports it. The first copy stays: later ones are encrypted differently.
    pub(super) fn complete(&mut self, index: u64, item: Item, draft: &mut Draft) -> Result<(), Fault> {
        self.announce(index, item, draft);
        let Some(slot) = self.slots.get_mut(&index).filter(|slot| !slot.is_whole) else { return Ok(()) };
        slot.is_whole = true;
        match &*slot.item.kind {
            "message" if slot.is_shown => message::cite_early(slot, draft),
            "reasoning" if slot.is_shown => {}
            "message" => {
                let text = message::text(&slot.item)?;
                // With no stub to mark, the deltas may have shown it all the same.
                if !draft.written_text().ends_with(&text) {
                    draft.separate(Boundary::Message);
                    draft.push_text(text);
                }
                message::cite_early(slot, draft);
            }
            "reasoning" => {
                for thought in message::thoughts(&slot.item).collect::<Vec<_>>() {
                    self.start_thought(draft);
                    draft.push_reasoning(thought);
                }
            }
            _ if client::is_ours(&slot.item, draft.tool_set()) => {
                let id = slot.item.text("call_id").or_else(|| slot.item.text("id"));
                slot.side.get_or_insert_with(|| Side::Ours(draft.begin_call(id.as_deref(), &slot.item.call_name())));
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
        draft.start(hosted::call(&slot.item, key.clone(), draft.tool_set()));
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
            !client::is_ours(item, draft.tool_set()) && hosted::shape(item).is_some_and(|shape| shape != Shape::Result)
        };
        let announced = self.slots.iter().filter(|(_, slot)| slot.side.is_none() && is_hosted(&slot.item));
        for index in announced.map(|(index, _)| *index).collect::<Vec<_>>() {
            self.start(index, draft);
        }
        let (whole, unfinished): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.slots).into_values().partition(|it| it.is_whole);
        message::cite_so_far(&whole, &unfinished, draft);
        if draft.blocks.is_empty() {
            record::all(&self.wire, &whole, draft);
        }
    }

    /// Takes in the final `output`. A stream can leave items out of its events, or out of its last one.
    fn merge(&mut self, output: &[&RawValue], draft: &mut Draft) -> Result<(), Fault> {
        for (index, raw) in (0..).zip(output) {
            match self.slots.get_mut(&index).filter(|slot| slot.is_whole) {
                Some(slot) => slot.fill_out(raw)?,
                None => {
                    let item = Item::read((*raw).into())?;
                    if !self.has_elsewhere(&item, output) {
                        self.complete(index, item, draft)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether `item` came at another index. Ids can repeat, so its copies are counted.
    fn has_elsewhere(&self, item: &Item, output: &[&RawValue]) -> bool {
        let known = self.slots.values().filter(|slot| slot.is_whole && slot.item.is_copy_of(item)).count();
        let listed = output.iter().filter_map(|raw| Item::read((*raw).into()).ok());
        known > 0 && known >= listed.filter(|other| other.is_copy_of(item)).count()
    }

    /// `envelope` is the JSON that `response` came in.
    pub(super) fn end(&mut self, response: Response<'_>, envelope: &str, draft: &mut Draft) -> Result<(), Fault> {
        self.merge(response.output.as_deref().unwrap_or_default(), draft)?;
        self.meter.end(response.usage.as_ref(), response.tool_usage.as_ref(), response.tools, draft);
        draft.has_final_usage = draft.usage.input_tokens > Some(0);
        let tier = response.service_tier.as_ref().and_then(|tier| tier.text_at(""));
        draft.bill_details.service.note_tier(tier.as_deref());
        let status =
            response.status.as_deref().unwrap_or(if response.error.is_some() { "failed" } else { "completed" });
        match status {
            "failed" => return Err(Fault::in_stream(envelope)),
            "queued" | "in_progress" | "cancelled" => {
                return Err(Fault::Broken(format!("the provider gave no answer, because the response is {status}")));
            }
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
        let messages = || slots.iter().filter(|slot| slot.item.kind == "message");
        let has_refused = messages().next().is_some() && message::settle(&slots, draft)?;
        if draft.sources.is_empty() {
            slots.iter().flat_map(|slot| hosted::found(&slot.item)).for_each(|page| draft.cite(page));
        }
        record::all(&self.wire, &slots, draft);
        draft.metadata = Some(metadata(&response, &slots));
        draft.dropped_reasoning = dropped_reasoning(&response);

        // Some hosts say `completed` of a response that they cut, and tell of the cut only in its parts.
        let detail = response.incomplete_details.as_ref().and_then(|details| details.text_at("/reason"));
        let detail = detail.as_deref().filter(|reason| !reason.is_empty() && !ending::is_finished(reason));
        let is_cut =
            messages().next_back().is_some_and(|last| last.item.text("status").as_deref() == Some("incomplete"));
        let reason = match detail {
            _ if has_refused => "refusal",
            Some(detail) => detail,
            None if is_cut => "incomplete",
            None => status,
        };
        draft.stop(ending::judge(reason, draft)?, reason);
        Ok(())
    }
}

/// Older models forget their reasoning at the end of each turn by design, which is no news.
fn dropped_reasoning(response: &Response<'_>) -> Vec<String> {
    let changes = response.input_transformations.as_ref().and_then(|changes| changes.decode::<Vec<Json>>().ok());
    let dropped = changes.iter().flatten().filter(|change| change.text_at("/action").as_deref() == Some("removed"));
    let reasons = dropped.filter_map(|change| change.text_at("/reason"));
    reasons.filter(|reason| reason != "turn_boundary").map(Into::into).collect()
}

fn metadata(response: &Response<'_>, slots: &[Slot]) -> Json {
    let finished_hosted = slots.iter().filter(|slot| matches!(slot.side, Some(Side::Hosted { .. } | Side::Result(_))));
    let output = finished_hosted.map(|Slot { item, .. }| {
        let mut fields = hosted::without_images(item, Node::from(&item.raw));
        if item.has("fingerprint") {
            fields.remove("fingerprint");
        }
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
