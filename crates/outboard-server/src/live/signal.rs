//! What turns, readers and replicas tell each other about a session.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use outboard::{Event, EventKind};
use outboard_gateway::browser::Answer;
use serde::{Deserialize, Serialize};

/// A larger event is only announced, and each reader gets it from the store.
const INLINE_BYTES: usize = 64 << 10;
/// The same for readers on other replicas, since every replica hears every signal.
const RELAYED_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Signal {
    Stored {
        seq: u64,
        json: Option<Arc<str>>,
    },
    Delta(Delta),
    /// Asks whoever runs the turn for its text so far.
    Replay,
    /// Tells readers to look in the store.
    Resync,
    /// Tells whoever runs this turn to stop.
    Cancel {
        turn: u64,
    },
}

impl Signal {
    pub(super) fn stored(seq: u64, json: String) -> Signal {
        Signal::Stored { seq, json: (json.len() <= INLINE_BYTES).then(|| json.into()) }
    }

    /// What the other replicas are sent of it.
    pub(super) fn to_relayed(&self) -> Signal {
        match self {
            Signal::Stored { seq, json: Some(json) } if json.len() > RELAYED_BYTES => {
                Signal::Stored { seq: *seq, json: None }
            }
            _ => self.clone(),
        }
    }

    /// Roughly the memory that it takes.
    pub(super) fn size(&self) -> usize {
        size_of::<Signal>()
            + match self {
                Signal::Stored { json: Some(json), .. } => json.len(),
                Signal::Delta(delta) => delta.text.len(),
                _ => 0,
            }
    }
}

/// A delta event in a form that can be joined and cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Delta {
    /// The `seq` of the stored event before it.
    pub(super) after: u64,
    pub(super) of: Text,
    /// The function whose input it is, if that is known.
    pub(super) name: Option<String>,
    pub(super) turn: u64,
    pub(super) request: Option<u64>,
    pub(super) at: Timestamp,
    pub(super) offset: usize,
    pub(super) text: String,
}

/// The texts of a response. Each counts its own offsets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Text {
    Message,
    Reasoning,
    Call(String),
}

impl Delta {
    pub(crate) fn from_event(event: Event, after: u64) -> Option<Delta> {
        let (of, offset, text) = match event.kind {
            EventKind::MessageDelta(delta) => (Text::Message, delta.offset, delta.text),
            EventKind::ReasoningDelta(delta) => (Text::Reasoning, delta.offset, delta.text),
            EventKind::CallDelta(delta) => (Text::Call(delta.call_id), delta.offset, delta.text),
            _ => return None,
        };
        Some(Delta { after, of, name: None, turn: event.turn, request: event.request, at: event.at, offset, text })
    }

    /// Looks the name of its call up by the call's id.
    pub(crate) fn named(self, names: &HashMap<String, String>) -> Delta {
        let Text::Call(id) = &self.of else { return self };
        Delta { name: names.get(id).cloned(), ..self }
    }

    pub(crate) fn add_to(&self, answer: &mut Answer) {
        match (&self.of, &self.name) {
            (Text::Message, _) => answer.push_text(self.request, &self.text),
            (Text::Reasoning, _) => answer.push_reasoning(self.request, &self.text),
            (Text::Call(id), Some(name)) => answer.push_arguments(self.request, id, name, &self.text),
            // The call is shown when it is whole.
            (Text::Call(_), None) => {}
        }
    }

    /// The JSON of the library's event.
    pub(crate) fn to_event(&self, session: &str) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields<'a> {
            r#type: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            call_id: Option<&'a str>,
            text: &'a str,
            offset: usize,
            session: &'a str,
            turn: u64,
            request: Option<u64>,
            at: Timestamp,
        }

        let (r#type, call_id) = match &self.of {
            Text::Message => ("agent.message.delta", None),
            Text::Reasoning => ("agent.reasoning.delta", None),
            Text::Call(id) => ("tool.call.delta", Some(id.as_str())),
        };
        let Delta { turn, request, at, offset, ref text, .. } = *self;
        let fields = Fields { r#type, call_id, text, offset, session, turn, request, at };
        serde_json::to_string(&fields).expect("plain data serializes")
    }

    pub(super) fn is_same_text(&self, other: &Delta) -> bool {
        self.request == other.request && self.of == other.of
    }

    /// Appends `next` if it directly follows this, and says whether it did.
    pub(super) fn absorb(&mut self, next: &Delta) -> bool {
        let follows =
            self.is_same_text(next) && self.after == next.after && self.offset + self.text.len() == next.offset;
        if follows {
            self.text.push_str(&next.text);
        }
        follows
    }
}
