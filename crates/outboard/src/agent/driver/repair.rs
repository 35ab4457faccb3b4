//! Answers a rejection by changing the request. No change is tried twice for a step, so none can loop.

use serde_json::Value;

use super::{
    Driver,
    request::{Request, TRIM_TO},
};
use crate::{
    agent::Verdict,
    event::Problem,
    model::Failure,
    session::{Record, Repair},
    wire::{Cause, Declared},
};

/// A provider names one unknown field at a time.
const MAX_REPAIRS: usize = 8;

/// The causes that have been answered in this step.
#[derive(Default)]
pub(super) struct Repairs(Vec<Cause>);

pub(super) struct Remedy {
    change: Change,
    message: String,
}

enum Change {
    History(Repair),
    /// An optional entry is left out for the model at this place.
    Entry(usize, String),
}

impl Repairs {
    pub(super) fn find(&mut self, driver: &Driver<'_>, request: &Request<'_>, failure: &Failure) -> Option<Remedy> {
        // A cut is an estimate and can fall short. Each leaves out at least one more turn, and a refusal is free.
        let is_repeat = failure.cause != Cause::Overflow && self.0.contains(&failure.cause);
        if is_repeat || self.0.len() >= MAX_REPAIRS {
            return None;
        }
        let (model, realm) = (&request.rung.model, request.connection.link.origin.realm.clone());
        let history = |repair, what: &str| (Change::History(repair), what.to_owned());
        let (change, what) = match &failure.cause {
            Cause::DeadContainer if driver.journal.state().realm(&realm).container.is_some() => {
                history(Repair::Container { realm }, "the container is gone with its files, so a new one is used")
            }
            Cause::Opaque if request.has_native_blocks => {
                history(Repair::Opaque { realm }, "earlier responses were refused, so they go as text")
            }
            Cause::Unanswered if !driver.journal.turn().open().is_empty() => {
                history(Repair::Unanswered, "the hosted call that has no result is left out")
            }
            Cause::UnknownField { block, path } if request.has_native_blocks => {
                let body: Value = serde_json::from_slice(&request.body.to_bytes()).ok()?;
                let block = body.pointer(block)?["type"].as_str().map(str::to_owned);
                history(Repair::Field { realm, block, path: path.clone() }, &format!("the field `{path}` is left out"))
            }
            Cause::Overflow => {
                let from = driver.weights(request).cut(TRIM_TO * fitting_share(&failure.message))?;
                let what = format!("turns before turn {from} are left out, to fit the model's context");
                history(Repair::Trim { model: model.to_string(), from }, &what)
            }
            Cause::Rejected => {
                let name = named_entry(request, failure)?;
                (Change::Entry(request.place, name.clone()), format!("{name} was rejected, so it is left out"))
            }
            _ => return None,
        };
        self.0.push(failure.cause.clone());
        Some(Remedy { change, message: format!("{model}: {what}. The provider said: {}", failure.message) })
    }
}

impl Driver<'_> {
    pub(super) fn repair(&mut self, Remedy { change, message }: Remedy) {
        match change {
            Change::History(repair) => {
                self.report(Problem::HistoryRepaired, message, Vec::new(), false, Some(Record::Repair(repair)));
            }
            Change::Entry(place, name) => {
                self.report(Problem::ToolUnsupported, message, vec![name.clone()], false, None);
                self.rejected.push((place, name));
            }
        }
    }
}

/// The optional entry that a rejection points at, by its place in `tools`, else by its type or name.
fn named_entry(request: &Request<'_>, failure: &Failure) -> Option<String> {
    let said = format!("{} {}", failure.param.as_deref().unwrap_or_default(), failure.message);
    let words: Vec<_> = said.split(|letter: char| !letter.is_alphanumeric() && !"_:-".contains(letter)).collect();
    let words: Vec<_> = words.iter().map(|word| word.trim_matches([':', '-'])).collect();
    let entries = &request.terms.offer.entries;
    let by_place = words.windows(2).find_map(|pair| pair[1].parse::<usize>().ok().filter(|_| pair[0] == "tools"));
    let is_optional = |entry: &&Declared| {
        request.rung.cells.iter().any(|cell| cell.name == entry.name && cell.verdict == Verdict::Sent && !cell.required)
    };
    let is_named = |entry: &&Declared| words.contains(&&*entry.kind) || words.contains(&&*entry.name);
    let entry = match by_place {
        Some(place) => entries.get(place).filter(is_optional),
        None => entries.iter().filter(is_optional).find(is_named),
    };
    entry.map(|entry| entry.name.clone())
}

/// The share of the prompt that would have fitted, where the provider gives both sizes, as in "3333 tokens > 2000 maximum".
fn fitting_share(message: &str) -> f64 {
    let message = message.replace(',', "");
    let mut sizes =
        message.split(|letter: char| !letter.is_ascii_digit()).filter_map(|number| number.parse::<u32>().ok());
    let mut size = || sizes.find(|&size| size >= 100).map(f64::from);
    size().zip(size()).map_or(0.8, |(one, other)| one.min(other) / one.max(other))
}
