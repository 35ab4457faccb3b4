//! OpenAI's Batch API, as in its reference for `batches` and `files`.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use http::request::Parts;
use serde_json::{Value, json};

use super::record::{Batch, BatchFault, Outcome, Stage};
use crate::json::{Json, is_one_of, with};
use crate::protocol::Wire;
use crate::rejection::{Rejection, refuse, reject, require};
use crate::wire::CREATED;

const FIELDS: &str = "input_file_id endpoint completion_window metadata output_expires_after";
const MAX_LINES: usize = 50_000;

/// `files` are the uploads whose purpose is `batch`. A bad line does not fail this request, but the batch afterwards.
pub(super) fn read(head: &Parts, body: &Value, files: &HashMap<String, Bytes>) -> Result<Batch, Rejection> {
    refuse!(key = body.unknown_key(FIELDS), "unknown-field", "Unknown parameter: '{key}'.");
    let endpoint = body.str("endpoint");
    require!(is_one_of(endpoint, "/v1/responses /v1/chat/completions"), "batch-field", "Invalid value for 'endpoint'.");
    require!(body["completion_window"] == "24h", "batch-field", "Invalid value for 'completion_window'.");
    let is_text = |key| body["metadata"][key].is_string();
    require!(body["metadata"].keys().all(is_text), "batch-field", "Invalid 'metadata': its values must be strings.");
    let Some(file) = files.get(body.str("input_file_id")) else {
        reject!("unknown-file", "Invalid 'input_file_id': there is no such file with the purpose 'batch'.");
    };
    let lines = String::from_utf8_lossy(file);
    let lines = Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap_or_default()));

    let (mut errors, mut ids) = (Vec::new(), HashSet::new());
    for (index, line) in lines.iter().enumerate() {
        let code = match line {
            _ if !line["body"].is_object() || line.unknown_key("custom_id method url body").is_some() => {
                "invalid_json_line"
            }
            _ if line.str("custom_id").is_empty() || !ids.insert(line.str("custom_id")) => "duplicate_custom_id",
            _ if line["method"] != "POST" || line["url"] != endpoint => "url_mismatch",
            _ if line["body"]["model"] != lines[0]["body"]["model"] => "mismatched_model",
            _ if line["body"]["stream"] == true => "streaming_unsupported",
            _ => continue,
        };
        errors.push(error(code, Some(index + 1)));
    }
    errors.extend((!(1..=MAX_LINES).contains(&lines.len())).then(|| error("too_many_tasks", None)));
    let requests = lines.iter().map(|line| (line.str("custom_id").to_owned(), line["body"].clone())).collect();
    Ok(Batch { settings: body.clone(), errors, ..Batch::new(Wire::Responses, &head.headers, endpoint, requests) })
}

/// The validation error that a fault stands for.
pub(super) fn error_of(fault: BatchFault) -> Option<Value> {
    match fault {
        BatchFault::BadLine(line) => Some(error("invalid_request", Some(line))),
        BatchFault::QueueFull => Some(error("token_limit_exceeded", None)),
        _ => None,
    }
}

fn error(code: &str, line: Option<usize>) -> Value {
    json!({"code": code, "line": line, "message": format!("The batch failed validation: {code}."), "param": null})
}

/// Users report this refusal of web search. No document of the vendor's states it.
pub(super) fn obstacle(body: &Value) -> Option<Rejection> {
    let has_search = body.list("tools").iter().any(|tool| tool.kind().starts_with("web_search"));
    let refusal = Rejection::new("batch-tool", "Web search tools are not supported in the Batch API.");
    has_search.then(|| refusal.with_code("web_search_unsupported"))
}

pub(super) fn describe(batch: &Batch) -> Value {
    let status = match batch.stage {
        Stage::New => "validating",
        Stage::Ended if !batch.errors.is_empty() => "failed",
        Stage::Ended if batch.is_cancelled => "cancelled",
        Stage::Ended if batch.count(|outcome| matches!(outcome, Outcome::Expired)) > 0 => "expired",
        Stage::Ended => "completed",
        _ if batch.is_cancelled => "cancelling",
        _ => "in_progress",
    };
    let completed = batch.count(Outcome::is_success);
    let failed = batch.outcomes.len() - completed;
    with(
        &batch.settings,
        json!({
            "id": batch.id, "object": "batch", "status": status, "created_at": CREATED,
            "output_file_id": (completed > 0).then(|| format!("file-output-{}", batch.id)),
            "error_file_id": (failed > 0).then(|| format!("file-errors-{}", batch.id)),
            "errors": (status == "failed").then(|| json!({"object": "list", "data": batch.errors})),
            "request_counts": {"total": batch.requests.len(), "completed": completed, "failed": failed},
        }),
    )
}

/// The id of the batch that a file of results belongs to, and whether that file holds the successes.
pub(super) fn owner_of(file: &str) -> Option<(&str, bool)> {
    let output = file.strip_prefix("file-output-").map(|id| (id, true));
    output.or_else(|| Some((file.strip_prefix("file-errors-")?, false)))
}

pub(super) fn results(batch: &Batch, successes: bool) -> Vec<Value> {
    let line = |(id, outcome): (&str, &Outcome)| {
        let unserved = |code| (Value::Null, json!({"code": code, "message": "This request was not executed."}));
        let (response, error) = match outcome {
            Outcome::Response(status, body) => (json!({"status_code": status, "body": body}), Value::Null),
            Outcome::Expired => unserved("batch_expired"),
            Outcome::Cancelled => unserved("batch_cancelled"),
        };
        json!({"id": format!("batch_req_{id}"), "custom_id": id, "response": response, "error": error})
    };
    batch.results().filter(|(_, outcome)| outcome.is_success() == successes).map(line).collect()
}
