//! Anthropic's Message Batches, as in `build-with-claude/batch-processing` and `api/messages/batches`.

use http::request::Parts;
use serde_json::{Value, json};

use super::record::{Batch, Outcome, Stage};
use crate::json::{Json, duplicate, is_identifier};
use crate::protocol::Wire;
use crate::rejection::{Rejection, refuse, require};
use crate::wire::CREATED_AT;

const MAX_REQUESTS: usize = 100_000;

pub(super) fn read(head: &Parts, body: &Value) -> Result<Batch, Rejection> {
    refuse!(key = body.unknown_key("requests"), "unknown-field", "{key}: Extra inputs are not permitted");
    let requests = body.list("requests");
    require!(
        (1..=MAX_REQUESTS).contains(&requests.len()),
        "batch-size",
        "requests: List should have from 1 to {MAX_REQUESTS} items"
    );
    for (index, request) in requests.iter().enumerate() {
        let unknown = request.unknown_key("custom_id params");
        refuse!(key = unknown, "unknown-field", "requests.{index}.{key}: Extra inputs are not permitted");
        require!(
            is_identifier(request.str("custom_id"), "_-", 64),
            "batch-id",
            "requests.{index}.custom_id: String should match pattern '^[a-zA-Z0-9_-]{{1,64}}$'"
        );
        require!(request["params"].is_object(), "missing-field", "requests.{index}.params: Field required");
    }
    let repeated = duplicate(requests.iter().map(|request| request.str("custom_id")));
    refuse!(id = repeated, "batch-id", "requests: `custom_id`s must be unique within a batch. Duplicate: {id}");
    let requests = requests.iter().map(|request| (request.str("custom_id").to_owned(), request["params"].clone()));
    Ok(Batch::new(Wire::Anthropic, &head.headers, "/v1/messages", requests.collect()))
}

/// What a batch refuses in a request that would be valid by itself.
pub(super) fn obstacle(params: &Value) -> Option<Rejection> {
    let field = match params {
        _ if params["stream"] == true => "stream",
        _ if params.has("speed") => "speed",
        _ if params["max_tokens"] == 0 => "max_tokens",
        _ => return None,
    };
    Some(Rejection::new("batch-field", format!("{field}: this value is not supported in a batch")))
}

/// The counts stay at `processing` until the whole batch has ended.
pub(super) fn describe(batch: &Batch) -> Value {
    let has_ended = batch.stage == Stage::Ended;
    let status = match (has_ended, batch.is_cancelled) {
        (true, _) => "ended",
        (false, true) => "canceling",
        (false, false) => "in_progress",
    };
    let count = |kind| batch.count(|outcome| kind_of(outcome) == kind);
    json!({
        "id": batch.id, "type": "message_batch", "processing_status": status, "created_at": CREATED_AT,
        "ended_at": has_ended.then_some(CREATED_AT),
        "results_url": has_ended.then(|| format!("http://fake.invalid/v1/messages/batches/{}/results", batch.id)),
        "request_counts": {
            "processing": batch.requests.len() - batch.outcomes.len(), "succeeded": count("succeeded"),
            "errored": count("errored"), "canceled": count("canceled"), "expired": count("expired"),
        },
    })
}

pub(super) fn results(batch: &Batch) -> Vec<Value> {
    let line = |(id, outcome): (&str, &Outcome)| {
        let mut result = json!({"type": kind_of(outcome)});
        match outcome {
            Outcome::Response(200, message) => {
                result["message"] = message.clone();
                result.pointer_mut("/message/usage/service_tier").into_iter().for_each(|tier| *tier = "batch".into());
            }
            Outcome::Response(_, error) => result["error"] = error.clone(),
            Outcome::Expired | Outcome::Cancelled => {}
        }
        json!({"custom_id": id, "result": result})
    };
    batch.results().map(line).collect()
}

fn kind_of(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Response(200, _) => "succeeded",
        Outcome::Response(..) => "errored",
        Outcome::Expired => "expired",
        Outcome::Cancelled => "canceled",
    }
}
