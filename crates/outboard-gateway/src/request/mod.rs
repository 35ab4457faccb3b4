//! A client's request in terms that are the same for every dialect.
//!
//! Reading one fails only if it is malformed. What is merely unknown to us may be known to the client's own vendor, so
//! it is noted as an [obstacle](Request::obstacle) or a [hint](Request::hints), which count only if it is translated.

mod history;
pub(crate) mod media;
mod tools;

use std::{borrow::Cow, collections::BTreeSet, fmt::Display};

pub(crate) use history::{History, Run, text_part};
use outboard::{Effort, Json, ModelSettings};
pub(crate) use tools::{Choice, Form, Function, Hosted, Tools};

use crate::{
    json::{Field, Object},
    problem::{Problem, Result},
};

const MAX_USER_CHARS: usize = 512;

pub(crate) struct Request<'a> {
    pub(crate) body: Object<'a>,
    pub(crate) model: Option<Cow<'a, str>>,
    pub(crate) is_streamed: bool,
    /// The client wants it to go on without a connection.
    pub(crate) is_background: bool,
    pub(crate) system: Vec<String>,
    pub(crate) history: History<'a>,
    pub(crate) tools: Tools<'a>,
    pub(crate) settings: ModelSettings,
    /// The end user, as a session's metadata can hold it. Empty if the client names none.
    pub(crate) user: String,
    pub(crate) stop: Vec<String>,
    /// What the answer must fit.
    pub(crate) schema: Option<Json>,
    /// The fields that another vendor is not sent, because the answer is as good without them.
    pub(crate) hints: BTreeSet<String>,
    /// Top-level fields that a provider gets if it speaks the client's API. For any other they are hints.
    pub(crate) extra: Vec<(String, Field<'a>)>,
    /// The first thing that only the client's own vendor can honour.
    pub(crate) obstacle: Option<Problem>,
}

/// What becomes of a dialect's top-level fields when a request is translated. Any other is [extra](Request::extra).
pub(crate) struct Keys {
    /// The dialect's reader sees to them.
    pub(crate) read: &'static [&'static str],
    pub(crate) hints: &'static [&'static str],
    pub(crate) obstacles: &'static [&'static str],
}

impl<'a> Request<'a> {
    /// Reads the fields that have the same names in every dialect.
    pub(crate) fn new(body: Object<'a>, keys: &Keys) -> Result<Self> {
        body.refuse_repeated_keys()?;
        let mut request = Self::empty(body.clone());
        (request.model, request.is_streamed) = (body.string("model")?, body.flag("stream")?.unwrap_or(false));
        request.set(body.number("temperature")?, ModelSettings::temperature);
        request.set(body.number("top_p")?, ModelSettings::top_p);
        for (key, value) in body.fields() {
            let is_among = |keys: &[&str]| keys.contains(&&**key);
            if is_among(&["model", "stream", "temperature", "top_p"]) || is_among(keys.read) || is_unset(value) {
                continue;
            } else if is_among(keys.hints) {
                request.hint(key);
            } else if is_among(keys.obstacles) {
                request.cannot_translate(value, "is honoured only by its own vendor's models");
            } else {
                request.extra.push((key.to_string(), value));
            }
        }
        Ok(request)
    }

    pub(crate) fn empty(body: Object<'a>) -> Self {
        let (model, is_streamed, system, history, tools, settings, stop, schema, hints, extra, obstacle) =
            Default::default();
        let (user, is_background) = Default::default();
        Self {
            body,
            model,
            is_streamed,
            is_background,
            system,
            history,
            tools,
            settings,
            user,
            stop,
            schema,
            hints,
            extra,
            obstacle,
        }
    }

    pub(crate) fn set<T>(&mut self, value: Option<T>, setter: impl FnOnce(ModelSettings, T) -> ModelSettings) {
        if let Some(value) = value {
            self.settings = setter(std::mem::take(&mut self.settings), value);
        }
    }

    pub(crate) fn set_user(&mut self, id: Option<Cow<'_, str>>) {
        self.user = id.iter().flat_map(|id| id.chars()).filter(|it| *it != '\0').take(MAX_USER_CHARS).collect();
        self.set(id.filter(|id| !id.is_empty()), |settings, id| settings.user(id));
    }

    /// A level that we do not know is a hint.
    pub(crate) fn set_effort(&mut self, level: Option<Field<'_>>, name: &str) {
        let Some(level) = level else { return };
        match serde_json::from_str::<Effort>(level.raw()) {
            Ok(effort) => self.set(Some(effort), ModelSettings::effort),
            Err(_) => self.hint(name),
        }
    }

    /// `sequences` is a string or a list of them.
    pub(crate) fn set_stop(&mut self, sequences: Option<Field<'_>>) -> Result<()> {
        let Some(sequences) = sequences else { return Ok(()) };
        let sequences = if sequences.is_string() { vec![sequences] } else { sequences.list()?.collect() };
        for sequence in sequences {
            self.stop.extend(Some(sequence.string()?.into_owned()).filter(|text| !text.is_empty()));
        }
        Ok(())
    }

    /// Instructions at the start are the system prompt. Later ones stay where they are, since changing the system
    /// prompt would spoil the prompt cache and signed reasoning.
    pub(crate) fn add_instructions(&mut self, entry: Field<'a>, text: String) -> Result<()> {
        let has_begun = self.history.runs.iter().any(|run| !run.message.parts.is_empty());
        let part = has_begun.then(|| text_part(format!("<system>\n{text}\n</system>")));
        self.system.extend((!has_begun).then_some(text));
        self.history.add_user(entry, Vec::from_iter(part))
    }

    pub(crate) fn hint(&mut self, name: &str) {
        self.hints.insert(name.into());
    }

    /// `why` follows the path of `field`.
    pub(crate) fn cannot_translate(&mut self, field: Field<'_>, why: impl Display) {
        self.obstacle.get_or_insert_with(|| field.invalid(why));
    }
}

/// Many clients send every field, with a value that asks for nothing.
fn is_unset(value: Field<'_>) -> bool {
    matches!(value.raw(), "[]" | "{}" | "\"\"")
}
