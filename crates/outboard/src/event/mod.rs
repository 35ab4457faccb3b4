//! What happens in a session, as it is streamed and stored.
//!
//! An [`Event`] serialises to one flat JSON object whose `type` names its [`EventKind`]. Events whose type ends in
//! `.delta` are not stored, and neither are [part events](crate::Turn::with_part_events).

mod call;
mod compaction;
pub(crate) mod later;
mod message;
mod part;
mod request;
mod session;
mod turn;

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

pub use call::{
    CallCompleted, CallDecided, CallDelta, CallError, CallPending, CallStarted, Charge, Decision, Executor, Needs,
};
pub use compaction::HistoryCompacted;
pub use message::{AgentMessage, Delta, UserMessage};
pub use part::{MessageBuilder, MessageCompleted, PartCited, PartCompleted, PartDelta, PartStarted, PartWithdrawn};
pub use request::{Next, RequestAccepted, RequestCompleted, RequestFailed, RequestReserved, RequestStarted};
pub use session::{SessionImported, TurnUndone};
pub use turn::{FileDelta, Problem, SessionError, Status, TurnCompleted};

/// One thing that happened in a session. It serialises and deserialises with `serde_json` only.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
    /// The session's id.
    pub session: Arc<str>,
    /// The turn's number, from 1. That of a turn which was taken back is not used again.
    pub turn: u64,
    /// The place in the session's log, from 1 with no gaps. Deltas have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    /// The number in the session of the HTTP attempt that this came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// When it happened.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub at: Timestamp,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:literal => $variant:ident($payload:ty),)*) => {
        /// The kinds of [`Event`].
        #[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
        #[serde(tag = "type")]
        #[non_exhaustive]
        pub enum EventKind {
            $(#[doc = concat!("`", $name, "`:")] $(#[$doc])* #[serde(rename = $name)] $variant($payload),)*
        }

        impl EventKind {
            const NAMES: &[&str] = &[$($name),*];

            /// The event's `type`, such as `agent.message`.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant(_) => $name,)*
                }
            }

            fn read(name: &str, json: &str) -> serde_json::Result<Self> {
                match name {
                    $($name => later::read(json, later::EVENT_WORDS).map(Self::$variant),)*
                    _ => Err(de::Error::unknown_variant(name, Self::NAMES)),
                }
            }
        }
    };
}

kinds! {
    /// a turn begins.
    "user.message" => UserMessage(UserMessage),
    /// an HTTP attempt begins.
    "model.request.started" => RequestStarted(RequestStarted),
    /// the attempt runs in the background.
    "model.request.accepted" => RequestAccepted(RequestAccepted),
    /// part of the budget is set aside for the attempt.
    "model.request.reserved" => RequestReserved(RequestReserved),
    /// more of the answer.
    "agent.message.delta" => MessageDelta(Delta),
    /// more of the model's reasoning.
    "agent.reasoning.delta" => ReasoningDelta(Delta),
    /// more of the input of a call that the application will run.
    "tool.call.delta" => CallDelta(CallDelta),
    /// a part of a response begins. This and the next five come only [on request](crate::Turn::with_part_events).
    "part.started" => PartStarted(Box<PartStarted>),
    /// more of a part.
    "part.delta" => PartDelta(PartDelta),
    /// a text part cites something.
    "part.cited" => PartCited(Box<PartCited>),
    /// a part ends.
    "part.completed" => PartCompleted(Box<PartCompleted>),
    /// a part is taken back.
    "part.withdrawn" => PartWithdrawn(PartWithdrawn),
    /// the parts so far are a whole message.
    "message.completed" => MessageCompleted(Box<MessageCompleted>),
    /// a call waits for a decision or a result.
    "tool.call.pending" => CallPending(Box<CallPending>),
    /// a pending call was approved or denied.
    "tool.call.decided" => CallDecided(CallDecided),
    /// a call begins, here or at the provider.
    "tool.call.started" => CallStarted(Box<CallStarted>),
    /// a call ends. There is exactly one for each that started.
    "tool.call.completed" => CallCompleted(Box<CallCompleted>),
    /// the whole text of one response.
    "agent.message" => AgentMessage(AgentMessage),
    /// an attempt gave a whole response.
    "model.request.completed" => RequestCompleted(Box<RequestCompleted>),
    /// an attempt failed, which withdraws its deltas.
    "model.request.failed" => RequestFailed(Box<RequestFailed>),
    /// a summary takes the place of old turns.
    "history.compacted" => HistoryCompacted(Box<HistoryCompacted>),
    /// something went wrong, or had to be left out.
    "session.error" => SessionError(SessionError),
    /// more of a produced file was saved.
    "file.delta" => FileDelta(FileDelta),
    /// a turn ends. One that is resumed ends again, and the last holds.
    "turn.completed" => TurnCompleted(Box<TurnCompleted>),
    /// a turn is taken back.
    "turn.undone" => TurnUndone(TurnUndone),
    /// the session starts from a conversation.
    "session.imported" => SessionImported(SessionImported),
}

impl Event {
    /// Reads a stored event, or gives `None` if a later release added its type.
    pub(crate) fn read(json: &str) -> serde_json::Result<Option<Event>> {
        #[derive(Deserialize)]
        struct Tag {
            r#type: String,
        }

        serde_json::from_str(json).map(Some).or_else(|error| {
            let Tag { r#type } = serde_json::from_str(json)?;
            if EventKind::NAMES.contains(&r#type.as_str()) { Err(error) } else { Ok(None) }
        })
    }
}

/// Serde's own tagged enums buffer their content, which would lose the key order and digits of embedded JSON.
impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            r#type: String,
            session: Arc<str>,
            turn: u64,
            seq: Option<u64>,
            request: Option<u64>,
            at: Timestamp,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Head { r#type, session, turn, seq, request, at } =
            serde_json::from_str(json.get()).map_err(de::Error::custom)?;
        let kind = EventKind::read(&r#type, json.get()).map_err(de::Error::custom)?;
        Ok(Self { kind, session, turn, seq, request, at })
    }
}

/// Reads a field that is there as `Some`, even if it is null.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<crate::json::Json>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}
