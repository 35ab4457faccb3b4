//! The routes at which providers describe their models.

use http::request::Parts;
use http::{Method, Response};
use serde_json::json;

use crate::body::Body;
use crate::wire::response;

/// Answers a request for the description of `model`, whose context has `tokens`, or for a list of models.
pub(crate) fn handle(head: &Parts, model: &str, tokens: u64) -> Option<Response<Body>> {
    let (_, rest) = head.uri.path().split_once("/models").filter(|_| head.method == Method::GET)?;
    let description = match rest.strip_prefix('/') {
        None => {
            json!({"object": "list", "data": [{"id": "other", "context_length": 1}, {"id": model, "context_length": tokens}]})
        }
        Some(id) if id != model => return None,
        Some(_) if head.headers.contains_key("anthropic-version") => json!({"id": model, "max_input_tokens": tokens}),
        Some(_) => json!({"name": format!("models/{model}"), "inputTokenLimit": tokens}),
    };
    Some(response(200, "application/json", Body::whole(description.to_string())))
}
