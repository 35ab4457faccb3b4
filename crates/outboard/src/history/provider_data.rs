//! What an exported message holds beside its parts, and how we tell that a conversation has been edited since.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Adjustments, History, Reply, Served, Step, TurnLog};
use crate::{
    event::CallPending,
    json::Json,
    message::{File, Location, Part, Source},
    text::Fingerprint,
};

/// [`Message::provider_data`](crate::message::Message::provider_data). Users store it, so a field may be added but
/// never renamed or removed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ProviderData {
    /// The [digest](digest_of_parts) of the message's parts as they were exported.
    pub(crate) parts_digest: u64,
    /// The [digest](HistoryDigest) of all that came before the message.
    pub(crate) history_digest: u64,
    /// The [digest](digest_of_message) of the user's message, if its turn was refused on grounds of policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) refused_message: Option<u64>,
    /// The number of the attempt that brought it.
    pub(crate) request: u64,
    /// `None` if the message only records what became of a turn.
    pub(crate) reply: Option<Reply>,
    /// In their first order, which the parts do not keep.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) sources: Vec<Source>,
    #[serde(skip_serializing_if = "Adjustments::is_empty")]
    pub(crate) adjustments: Adjustments,
    /// The calls that wait for a decision or a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) pending: Vec<CallPending>,
    /// The hosted calls that may still get a result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) open_calls: Vec<String>,
    /// The turn's typed answer and produced files, on its last message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<Json>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) files: Vec<File>,
    /// On a message of results: those of its calls that were served, by id.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) served: BTreeMap<String, Served>,
    /// On a message of results: the exact text of those that are JSON, by id. A database may reorder the parts' own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) outputs: BTreeMap<String, Json>,
}

impl ProviderData {
    /// Reads what a user gives back. Anyone can have written it, so what would steer our own requests is checked.
    pub(crate) fn read(json: &str) -> Result<Self, String> {
        let data: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        if !data.file_paths().all(is_file_path) {
            return Err("it names a path that is not a file's".into());
        }
        let has_file_of_no_turn = data.adjustments.uploads.iter().any(|(_, upload)| upload.file.0 == 0);
        if has_file_of_no_turn || data.request_numbers().any(|number| number > u32::MAX.into()) {
            return Err("it has a number that is out of range".into());
        }
        Ok(data)
    }

    fn file_paths(&self) -> impl Iterator<Item = &str> {
        let own = self.reply.iter().flat_map(|reply| &reply.files).map(|(_, location)| location);
        let borrowed = self.served.values().flat_map(|served| &served.runs).flat_map(|run| &run.files);
        let paths = own.chain(borrowed.map(|file| &file.location)).flat_map(|location| match location {
            Location::Remote { content, metadata } => [Some(content), metadata.as_ref()],
            Location::Inline { .. } => [None, None],
        });
        paths.flatten().map(String::as_str)
    }

    fn request_numbers(&self) -> impl Iterator<Item = u64> {
        let of_uploads = self.adjustments.uploads.iter().map(|(request, _)| *request);
        let of_repairs = self.adjustments.repairs.iter().map(|(request, _)| *request);
        of_uploads.chain(of_repairs).chain([self.request])
    }
}

/// Such a path is fetched with the provider's key.
fn is_file_path(path: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_~%".contains(&byte);
    let segments: Vec<_> = path.trim_start_matches("/v1").trim_end_matches("/content").split('/').collect();
    path.bytes().all(is_plain)
        // An escaped letter could hide whose file it is, and an escaped slash or dot could lead elsewhere.
        && path.split('%').skip(1).all(|escape| escape.starts_with(|digit| digit >= '8'))
        && matches!(segments[..], ["", "files", id] | ["", "containers", _, "files", id] if !id.is_empty())
}

/// A digest of what the parts say. A trip through a database that sorts keys or respells numbers leaves it the same.
pub(crate) fn digest_of_parts(parts: &[Part]) -> u64 {
    let digest = |hash: Fingerprint, part: &Part| match part {
        Part::Text(text) => hash.and(part.name()).and(&text.text),
        Part::Reasoning(reasoning) => hash.and(part.name()).and(&reasoning.text),
        Part::ToolCall(call) => and_value(hash.and(&call.id).and(&call.name), &call.input.to_value()),
        Part::HostedCall(call) => and_value(hash.and(&call.id).and(&call.name), &call.input.to_value()),
        Part::HostedResult(result) => and_value(hash.and(&result.call_id), &result.output.to_value()),
        Part::File(_) | Part::ProducedFile(_) | Part::ToolResult(_) => hash,
    };
    parts.iter().fold(Fingerprint::of([]), digest).0
}

/// Whether the two differ in no more than such a trip changes.
pub(crate) fn is_same_value(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same_value(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            let is_in_other = |(key, one): (&String, _)| other.get(key).is_some_and(|other| is_same_value(one, other));
            one.len() == other.len() && one.iter().all(is_in_other)
        }
        _ => one == other,
    }
}

fn and_value(hash: Fingerprint, value: &Value) -> Fingerprint {
    match value {
        Value::String(text) => hash.and(text),
        Value::Number(number) => hash.and(format!("{:.14e}", number.as_f64().unwrap_or_default())),
        Value::Array(items) => items.iter().fold(hash.and("["), and_value).and("]"),
        Value::Object(fields) => {
            let mut fields = Vec::from_iter(fields);
            fields.sort_unstable_by_key(|(key, _)| *key);
            fields.into_iter().fold(hash.and("{"), |hash, (key, value)| and_value(hash.and(key), value)).and("}")
        }
        Value::Null | Value::Bool(_) => hash.and(value.to_string()),
    }
}

/// A running digest of a history's content.
///
/// Signed thinking, repairs and uploads are valid only after exactly what came before them. A log cannot be edited, so
/// this is compared only when a conversation is imported.
pub(crate) struct HistoryDigest {
    hash: Fingerprint,
    /// How many turns have been begun, and how many responses of the last one are in.
    turns: usize,
    steps: usize,
}

impl HistoryDigest {
    pub(crate) fn new() -> Self {
        Self { hash: Fingerprint::of([]), turns: 0, steps: 0 }
    }

    /// The digest of the first `turns` turns, with only the first `steps` responses of the last. It never goes back.
    pub(crate) fn up_to(&mut self, history: &History, turns: usize, steps: usize) -> u64 {
        loop {
            if let Some(turn) = self.turns.checked_sub(1).map(|index| &history.turns[index]) {
                let wanted = if self.turns == turns { steps } else { usize::MAX };
                for step in turn.steps_in_history().take(wanted).skip(self.steps) {
                    (self.hash, self.steps) = (and_response(self.hash, step, turn), self.steps + 1);
                }
            }
            if self.turns == turns {
                return self.hash.0;
            }
            (self.hash, self.turns, self.steps) =
                (and_message(self.hash, &history.turns[self.turns]), self.turns + 1, 0);
        }
    }
}

/// A digest of what the user sent in a turn.
pub(crate) fn digest_of_message(turn: &TurnLog) -> u64 {
    and_message(Fingerprint::of([]), turn).0
}

fn and_message(hash: Fingerprint, turn: &TurnLog) -> Fingerprint {
    let hash = hash.and("user").and(turn.text.as_ref().map_or("", Json::get));
    turn.attachments
        .iter()
        .map(|it| &it.file)
        .fold(hash, |hash, it| hash.and(it.name()).and(it.media_type()).and(it.data()))
}

fn and_response(hash: Fingerprint, step: &Step, turn: &TurnLog) -> Fingerprint {
    let mut hash = step.reply.blocks.iter().fold(hash.and(&step.message.text), |hash, block| hash.and(block.raw.get()));
    // One that began in an earlier response is lost with an edit of that, though the blocks here stay the same.
    let finished = || step.reply.finished_hosted.iter().filter_map(|id| turn.call(id));
    hash = hash.and((finished().filter(|call| call.started.is_some()).count() as u64).to_le_bytes());
    for call in finished().filter(|_| step.reply.blocks.is_empty()) {
        let (input, output) = (call.started.as_ref().map(|it| &it.input), call.completed.as_ref().map(|it| &it.output));
        hash = input.into_iter().chain(output).fold(hash, |hash, json| hash.and(json.get()));
    }
    for call in step.calls() {
        hash = hash.and(&call.id).and(&call.name).and(call.input.get());
        if let Some(outcome) = turn.outcome(&call.id) {
            hash = hash.and(outcome.text.get()).and([u8::from(outcome.is_error)]);
            hash = outcome.images.iter().fold(hash, |hash, image| hash.and(&image.data));
        }
    }
    hash
}
