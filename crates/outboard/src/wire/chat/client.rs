//! Assembles the calls that we answer.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    json::{Json, object},
    message::{Block, BlockRole, Call},
    wire::{Draft, Fault, Str, openai::lenient},
};

#[derive(Deserialize)]
pub(super) struct CallDelta<'a> {
    #[serde(default, deserialize_with = "lenient")]
    index: Option<i64>,
    #[serde(default, deserialize_with = "lenient")]
    id: Option<String>,
    #[serde(borrow)]
    function: Option<Invocation<'a>>,
    #[serde(borrow)]
    custom: Option<Invocation<'a>>,
    extra_content: Option<Json>,
}

#[derive(Default, Deserialize)]
struct Invocation<'a> {
    name: Option<String>,
    /// JSON text, or from some hosts the object itself.
    #[serde(borrow, alias = "input")]
    arguments: Option<&'a RawValue>,
}

#[derive(Default)]
pub(super) struct PartialCall {
    index: Option<i64>,
    id: Option<String>,
    key: String,
    pub(super) name: String,
    pub(super) arguments: String,
    is_custom: bool,
    extra_content: Option<Json>,
}

#[derive(Default)]
pub(super) struct Calls(Vec<PartialCall>);

impl Calls {
    /// Hosts leave out indexes, reuse them, and send ids that are blank, repeated, or new with every fragment.
    pub(super) fn add(&mut self, delta: CallDelta<'_>, is_streamed: bool, draft: &mut Draft) -> Result<(), Fault> {
        let (index, id, is_custom) = (delta.index, delta.id.filter(|id| !id.is_empty()), delta.custom.is_some());
        let Invocation { name, arguments } = delta.custom.or(delta.function).unwrap_or_default();
        let name = name.filter(|name| !name.is_empty());
        let arguments = match arguments.map(RawValue::get) {
            Some(text) if text.starts_with('"') => serde_json::from_str(text)?,
            whole => Str(whole.unwrap_or_default().into()),
        };
        let is_here = |call: &PartialCall| index.is_none() || call.index == index;
        let continues = |call: &PartialCall| match id {
            Some(_) => call.id == id && (is_here(call) || name.is_none()),
            None => is_here(call),
        };
        let is_fragment = name.is_none() && !arguments.is_empty();
        let found = self.0.iter().rposition(continues);
        let found = found.or_else(|| self.0.iter().rposition(is_here).filter(|_| is_fragment));
        // With no id to tell them apart, a name after whole arguments is the next call.
        let is_next =
            |call: &PartialCall| name.is_some() && !arguments.is_empty() && call.arguments.parse::<Json>().is_ok();
        let at = found.filter(|at| is_streamed && !is_next(&self.0[*at])).unwrap_or_else(|| {
            self.0.push(PartialCall { index, key: draft.key(id.as_deref()), id, is_custom, ..PartialCall::default() });
            self.0.len() - 1
        });
        let call = &mut self.0[at];
        if let Some(name) = name.as_ref().filter(|_| call.name.is_empty()) {
            draft.show_call(&call.key, name);
        }
        call.name = name.unwrap_or_else(|| std::mem::take(&mut call.name));
        call.arguments.push_str(&arguments);
        call.extra_content = delta.extra_content.or(call.extra_content.take());
        if is_streamed {
            draft.push_arguments(&call.key, &arguments);
        }
        Ok(())
    }

    /// Takes out a call that is not ours after all.
    pub(super) fn remove(&mut self, id: &str) -> Option<PartialCall> {
        Some(self.0.remove(self.0.iter().position(|call| call.id.as_deref() == Some(id))?))
    }

    /// Some hosts close their calls with an empty one.
    pub(super) fn record(self, draft: &mut Draft) {
        let calls = self.0.into_iter().filter(|call| !call.name.is_empty() || !call.arguments.is_empty());
        calls.for_each(|call| call.record(draft));
    }
}

impl PartialCall {
    /// The key stands in for an id that is missing or repeated, since a result has to name its call.
    fn record(self, draft: &mut Draft) {
        let (key, name) = (&self.key, &self.name);
        // Groq writes `null` for a function that takes nothing.
        let arguments = if matches!(self.arguments.trim(), "" | "null") { "{}" } else { &self.arguments };
        let (kind, mut call) = match self.is_custom {
            true => ("custom", Call::new(key.clone(), Some(key), name, Json::string(&self.arguments))),
            false => ("function", Call::parse(key.clone(), Some(key), name, arguments)),
        };
        let mut provider_tools = draft.tool_set().provider_tools.iter();
        let provider_tool =
            provider_tools.find(|provider_tool| provider_tool.text(&format!("/{kind}/name")).as_ref() == Some(name));
        call.provider_tool = provider_tool.map(|provider_tool| provider_tool.name.clone());

        // Hosts parse the arguments of earlier calls, and refuse the request if they cannot.
        let invocation = match self.is_custom {
            true => object! {"name": name, "input": &self.arguments},
            false => object! {"name": name, "arguments": if call.malformed.is_none() { arguments } else { "{}" }},
        };
        let mut block = object! {"id": key, "type": kind};
        block.set(kind, invocation);
        block.set("extra_content", self.extra_content.as_ref());
        draft.blocks.push(Block::new(block.to_json(), BlockRole::Call));
        draft.calls.push(call);
    }
}
