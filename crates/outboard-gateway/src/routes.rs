//! The routes: who is asking, and what they sent.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Path, Request, State},
    http::{HeaderMap, Method, header},
    response::Response,
    routing::{get, post},
};
use futures_util::StreamExt;
use outboard::Json;
use serde_json::value::RawValue;
use tokio::{sync::TryAcquireError, time::timeout};
use tracing::Instrument;

use crate::{
    chat::CHAT,
    dialect::Dialect,
    exchange::{self, Asked},
    host::Caller,
    limits,
    memory::refuse_others_ids,
    messages::MESSAGES,
    outlet::{self, Outlet},
    problem::{Kind, Problem, Result},
    responses::{COMPACT, RESPONSES},
    shared::Shared,
    stored::Named,
    tokens,
};

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    let route = |dialect: &'static Dialect| {
        post(move |State(shared), request| async move { or_error(dialect, answer(shared, dialect, request).await) })
    };
    Router::new()
        .route("/v1/messages", route(&MESSAGES))
        .route("/v1/messages/count_tokens", post(count_tokens))
        .route("/v1/responses", route(&RESPONSES))
        .route("/v1/responses/compact", route(&COMPACT))
        .route("/v1/responses/{id}", get(stored_response).delete(stored_response))
        .route("/v1/responses/{id}/cancel", post(stored_response))
        .route("/v1/chat/completions", route(&CHAT))
        .route("/v1/models", get(list_models))
        .with_state(shared)
}

/// The work has a task of its own, so that what it spent is stored even if the client hangs up.
async fn answer(shared: Arc<Shared>, dialect: &'static Dialect, request: Request) -> Result<Response> {
    let caller = caller(&shared, request.headers()).await?;
    caller.admit().await?.map_or(Ok(()), Err)?;
    let permit = shared.permits.clone().try_acquire_owned().map_err(|error| match error {
        TryAcquireError::Closed => Problem::new(Kind::Unavailable, "the gateway is stopping"),
        TryAcquireError::NoPermits => {
            Problem::new(Kind::RateLimit, "the gateway is running as many requests as it may")
        }
    })?;
    let (asked, (outlet, response)) = (read(dialect, caller, request).await?, Outlet::new());
    let requests = shared.requests.clone();
    let answer = async move {
        exchange::answer(&shared, dialect, asked, outlet).await;
        drop(permit);
    };
    requests.spawn(answer.in_current_span());
    response.await.map_err(|_| Problem::new(Kind::Unavailable, "the gateway failed to answer"))
}

async fn count_tokens(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let counted = async {
        let asked = read(&MESSAGES, caller(&shared, request.headers()).await?, request).await?;
        refuse_others_ids(&shared, asked.caller.tenant(), &asked.body).await?;
        tokens::count(&shared, &*asked.caller, &asked.headers, &asked.body).await.map(outlet::json)
    };
    or_error(&MESSAGES, counted.await)
}

/// Only a cancel is posted.
async fn stored_response(State(shared): State<Arc<Shared>>, Path(id): Path<String>, request: Request) -> Response {
    let (head, _) = request.into_parts();
    let found = async {
        let caller = caller(&shared, &head.headers).await?;
        let named = Named { shared, caller, id };
        match head.method {
            Method::POST => named.cancel().await,
            Method::DELETE => named.delete().await,
            _ => named.get(head.uri.query().unwrap_or_default()).await,
        }
    };
    or_error(&RESPONSES, found.await)
}

async fn list_models(State(shared): State<Arc<Shared>>, headers: HeaderMap) -> Response {
    let listed = async {
        let caller = caller(&shared, &headers).await?;
        Ok(outlet::json(shared.models.list(&*shared.host, &*caller).await?.get()))
    };
    or_error(if headers.contains_key("anthropic-version") { &MESSAGES } else { &RESPONSES }, listed.await)
}

fn or_error(dialect: &Dialect, response: Result<Response>) -> Response {
    response.unwrap_or_else(|problem| outlet::error(&dialect.errors, &problem))
}

/// Claude Code can send both headers, with a vendor's key in one of them.
async fn caller(shared: &Shared, headers: &HeaderMap) -> Result<Arc<dyn Caller>> {
    let text = |name| headers.get(name)?.to_str().ok();
    let bearer = text("authorization")
        .and_then(|it| it.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let mut message = "send the gateway's key as a bearer token, or in `x-api-key`";
    for key in bearer.map(|(_, key)| key).into_iter().chain(text("x-api-key")) {
        match shared.host.caller(key.trim()).await? {
            Some(caller) => return Ok(caller),
            None => message = "the key is wrong, or has been revoked or has expired",
        }
    }
    Err(Problem::new(Kind::Unauthorized, message))
}

async fn read(dialect: &Dialect, caller: Arc<dyn Caller>, request: Request) -> Result<Asked> {
    let (head, body) = request.into_parts();
    if head.headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Problem::invalid("the body must not be compressed"));
    }
    let length = head.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let bytes = read_body(body, length.unwrap_or(0)).await?;
    let body: &RawValue = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
        .map_err(|error| Problem::invalid(format!("the body is not valid JSON: {error}")))?;
    let mut headers = HeaderMap::new();
    for name in dialect.forwarding.headers {
        head.headers.get_all(*name).iter().for_each(|value| _ = headers.append(*name, value.clone()));
    }
    Ok(Asked { caller, headers, body: Json::from(body) })
}

async fn read_body(body: Body, stated_length: usize) -> Result<Vec<u8>> {
    let too_large = || {
        Problem::new(Kind::TooLarge, format!("the body is larger than the limit of {} MiB", limits::BODY_BYTES >> 20))
    };
    let (mut chunks, mut bytes, mut size) = (body.into_data_stream(), Vec::new(), 0);
    let silent =
        |_| Problem::invalid(format!("the body stopped coming for {} seconds", limits::BODY_TIMEOUT.as_secs()));
    // Most clients read no response until they have sent all, so a body somewhat over the limit is read and dropped.
    while stated_length.max(size) <= 2 * limits::BODY_BYTES
        && let Some(chunk) = timeout(limits::BODY_TIMEOUT, chunks.next()).await.map_err(silent)?
    {
        let chunk = chunk.map_err(|error| Problem::invalid(format!("the body broke off: {error}")))?;
        size += chunk.len();
        if stated_length.max(size) <= limits::BODY_BYTES {
            bytes.reserve(stated_length.saturating_sub(bytes.len()));
            bytes.extend_from_slice(&chunk);
        }
    }
    if stated_length.max(size) > limits::BODY_BYTES { Err(too_large()) } else { Ok(bytes) }
}
