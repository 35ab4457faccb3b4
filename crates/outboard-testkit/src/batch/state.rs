//! The batches that have been made, and what each route does to them.

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Response};
use serde_json::{Value, json};

use super::record::{Batch, BatchFault, Outcome, Stage};
use super::{anthropic, openai};
use crate::body::{Action, Body};
use crate::protocol::Wire;
use crate::rejection::{Failure, Rejection, reject, require};
use crate::wire::response;

type Handled = Result<Response<Body>, Rejection>;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) batches: Vec<Batch>,
    pub(crate) rejections: Vec<Rejection>,
    pub(crate) faults: VecDeque<BatchFault>,
    pub(crate) is_held: bool,
    /// OpenAI's uploads whose purpose is `batch`, by id.
    pub(super) files: HashMap<String, Bytes>,
}

/// The requests of a batch that are to be answered now.
pub(super) struct Work {
    pub(super) id: String,
    pub(super) vendor: Wire,
    pub(super) headers: HeaderMap,
    pub(super) path: String,
    pub(super) bodies: Vec<Value>,
}

impl State {
    pub(super) fn refuse(&mut self, vendor: Wire, rejection: Rejection) -> Response<Body> {
        let response = vendor.error_response(rejection.failure());
        self.rejections.push(rejection);
        response
    }

    pub(super) fn create(&mut self, vendor: Wire, head: &Parts, body: &Value) -> Handled {
        let mut batch = match vendor {
            Wire::Anthropic => anthropic::read(head, body)?,
            _ => openai::read(head, body, &self.files)?,
        };
        let invalid = batch.errors.iter().map(|error| Rejection::new("batch-line", error.to_string()));
        self.rejections.extend(invalid);

        let error = |status| Ok(vendor.error_response(Failure::new(status, "The batch met a scripted error.")));
        let fault = self.faults.pop_front();
        if let Some(BatchFault::Error(status)) = fault {
            return error(status);
        }
        let prefix = if vendor == Wire::Anthropic { "msgbatch" } else { "batch" };
        (batch.id, batch.fault) = (format!("{prefix}_{:06}", self.batches.len() + 1), fault);
        batch.errors.extend(fault.filter(|_| vendor != Wire::Anthropic).and_then(openai::error_of));
        let described = describe(&batch);
        self.batches.push(batch);
        match fault {
            Some(BatchFault::MadeWithError(status)) => error(status),
            Some(BatchFault::MadeInSilence) => Ok(response(200, "application/json", Body::new([Action::Stall]))),
            _ => Ok(json_response(&described)),
        }
    }

    /// Moves on the batch `id`, or with none, all of the vendor's.
    pub(super) fn look(&mut self, vendor: Wire, id: Option<&str>) -> Vec<Work> {
        let mut due = Vec::new();
        for batch in
            self.batches.iter_mut().filter(|batch| batch.vendor == vendor && id.is_none_or(|id| batch.id == id))
        {
            match batch.stage {
                Stage::New => batch.stage = Stage::Seen,
                Stage::Seen if !self.is_held || batch.is_cancelled => {
                    batch.stage = Stage::Running;
                    let served = match batch.fault {
                        _ if batch.is_cancelled || !batch.errors.is_empty() => 0,
                        Some(BatchFault::ExpiresAfter(requests)) => requests,
                        _ => usize::MAX,
                    };
                    let bodies = batch.requests.iter().take(served).map(|(_, body)| body.clone()).collect();
                    let (id, headers, path) = (batch.id.clone(), batch.headers.clone(), batch.path.clone());
                    due.push(Work { id, vendor, headers, path, bodies });
                }
                _ => {}
            }
        }
        due
    }

    /// The requests that have no outcome are cancelled or expired.
    pub(super) fn end(&mut self, id: &str, mut outcomes: Vec<Outcome>) {
        let Some(batch) = self.batches.iter_mut().find(|batch| batch.id == id) else { return };
        if batch.errors.is_empty() {
            let unserved = || if batch.is_cancelled { Outcome::Cancelled } else { Outcome::Expired };
            outcomes.resize_with(batch.requests.len(), unserved);
        }
        (batch.stage, batch.outcomes) = (Stage::Ended, outcomes);
    }

    pub(super) fn get(&mut self, vendor: Wire, id: &str) -> Handled {
        Ok(json_response(&describe(self.find(vendor, id)?)))
    }

    pub(super) fn cancel(&mut self, vendor: Wire, id: &str) -> Handled {
        let batch = self.find(vendor, id)?;
        require!(batch.stage != Stage::Ended, "batch-ended", "The batch has ended, and cannot be cancelled.");
        batch.is_cancelled = true;
        Ok(json_response(&describe(batch)))
    }

    /// The latest batch comes first.
    pub(super) fn list(&self, vendor: Wire, query: &str) -> Handled {
        let (cursor, most) = if vendor == Wire::Anthropic { ("after_id", 1000) } else { ("after", 100) };
        let (mut limit, mut after) = (20, None);
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            match &*name {
                "limit" => limit = value.parse().unwrap_or(0),
                _ if name == cursor => after = Some(value),
                _ => reject!("unknown-field", "Unknown parameter: '{name}'."),
            }
        }
        require!((1..=most).contains(&limit), "batch-field", "limit: it must be from 1 to {most}.");
        let all = Vec::from_iter(self.batches.iter().rev().filter(|batch| batch.vendor == vendor));
        let start = after.and_then(|after| all.iter().position(|batch| batch.id == after)).map_or(0, |at| at + 1);
        let data = Vec::from_iter(all.iter().skip(start).take(limit).map(|batch| describe(batch)));
        let [first, last] = [data.first(), data.last()].map(|batch| batch.map(|batch| &batch["id"]));
        let has_more = start + data.len() < all.len();
        Ok(json_response(&json!({"data": data, "first_id": first, "last_id": last, "has_more": has_more})))
    }

    /// At OpenAI, `successes` says which of its two files is meant.
    pub(super) fn results(&mut self, vendor: Wire, id: &str, successes: bool) -> Handled {
        let batch = self.find(vendor, id)?;
        require!(batch.stage == Stage::Ended, "batch-running", "The batch has not ended, so it has no results yet.");
        let lines =
            if vendor == Wire::Anthropic { anthropic::results(batch) } else { openai::results(batch, successes) };
        let text = Bytes::from(lines.iter().fold(String::new(), |text, line| text + &line.to_string() + "\n"));
        let body = match batch.fault.take_if(|fault| *fault == BatchFault::CutResults) {
            Some(_) => Body::new([Action::Send(text.slice(..text.len() / 2)), Action::Flush, Action::Reset]),
            None => Body::whole(text),
        };
        Ok(response(200, "application/x-jsonl", body))
    }

    fn find(&mut self, vendor: Wire, id: &str) -> Result<&mut Batch, Rejection> {
        let found = self.batches.iter_mut().find(|batch| batch.vendor == vendor && batch.id == id);
        found.ok_or_else(|| Rejection::new("unknown-batch", format!("No batch found with id '{id}'.")).with_status(404))
    }
}

fn describe(batch: &Batch) -> Value {
    if batch.vendor == Wire::Anthropic { anthropic::describe(batch) } else { openai::describe(batch) }
}

fn json_response(body: &Value) -> Response<Body> {
    response(200, "application/json", Body::whole(body.to_string()))
}
