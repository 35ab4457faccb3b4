//! Reading requests, within the limits.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, NestedPath, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use bytes::{Buf, Bytes, BytesMut};
use futures_util::StreamExt;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use crate::limits;
use crate::problem::{Problem, Result};

/// The path under which an application has mounted the router, with no `/` at its end. Empty at the root.
pub(crate) struct Prefix(pub(crate) String);

impl<S: Sync> FromRequestParts<S> for Prefix {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let path = request.extensions.get::<NestedPath>().map_or("", NestedPath::as_str);
        Ok(Prefix(path.trim_end_matches('/').to_owned()))
    }
}

/// A body that is a JSON object, whatever its `Content-Type` says: `curl -d` calls it a form.
pub(crate) struct Object<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Object<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse_object(&read_json(request, limits::JSON_BYTES).await?).map(Object)
    }
}

/// An [`Object`] that may hold a history.
pub(crate) struct LargeObject<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for LargeObject<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse_object(&read_json(request, limits::HISTORY_BYTES).await?).map(LargeObject)
    }
}

/// A body that is a JSON object, `null` or empty.
pub(crate) struct OptionalObject<T>(pub(super) Option<T>);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for OptionalObject<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        match read_json(request, limits::JSON_BYTES).await?.trim_ascii() {
            b"" | b"null" => Ok(OptionalObject(None)),
            json => parse_object(json).map(Some).map(OptionalObject),
        }
    }
}

async fn read_json(request: Request, limit: usize) -> Result<Bytes> {
    const BOM: &[u8] = "\u{feff}".as_bytes();
    let mut json = read_body(request, limit).await?;
    if json.starts_with(BOM) {
        json.advance(BOM.len());
    }
    Ok(json)
}

fn parse_object<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(Problem::bad_request("the body must be a JSON object"));
    }
    serde_json::from_slice(json).map_err(|error| match error.is_data() {
        true => Problem::refused(error.to_string()),
        false => Problem::bad_request(format!("the body is not valid JSON: {error}")),
    })
}

/// Reads a body of at most `limit` bytes. One that announces more is refused unread.
///
/// Every route reads its body through this, as nothing else limits the time that a body takes.
pub(crate) async fn read_body(request: Request, limit: usize) -> Result<Bytes> {
    let too_large = || Problem::too_large(format!("the body is larger than the limit of {} MiB", limit >> 20));
    let announced = request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    if announced.is_some_and(|length: u64| length > limit as u64) {
        return Err(too_large());
    }
    let (mut chunks, mut body) = (request.into_body().into_data_stream(), BytesMut::new());
    let mut deadline = Instant::now() + limits::BODY_TIMEOUT;
    while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(|_| too_slow())? {
        let chunk = chunk.map_err(|error| Problem::bad_request(format!("cannot read the body: {error}")))?;
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
        // Bytes earn time, but a fast start cannot save it up for a long silence.
        let earned = Duration::from_secs(chunk.len() as u64) / limits::BODY_BYTES_PER_SECOND;
        deadline = (deadline + earned).min(Instant::now() + limits::BODY_TIMEOUT);
    }
    Ok(body.freeze())
}

fn too_slow() -> Problem {
    let (seconds, rate) = (limits::BODY_TIMEOUT.as_secs(), limits::BODY_BYTES_PER_SECOND);
    let detail = format!("the body came too slowly: it fell {seconds} seconds behind {rate} bytes a second");
    Problem::new(StatusCode::REQUEST_TIMEOUT, detail)
}

pub(crate) fn page_size(given: Option<usize>, default: usize) -> Result<usize> {
    let size = Some(given.unwrap_or(default)).filter(|size| (1..=limits::PAGE).contains(size));
    size.ok_or_else(|| Problem::bad_request(format!("`limit` must be from 1 to {}", limits::PAGE)))
}

/// Reads the parameter `name` as a time, or as the start of a day in UTC.
pub(crate) fn parse_time(name: &str, text: &str) -> Result<Timestamp> {
    // In a query, the plus of an offset reads as a space unless it is escaped.
    let time = text.replace(' ', "+").parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    time.map_err(|_| Problem::bad_request(format!("`{name}` must be like 2026-11-01 or 2026-11-01T08:30:00Z")))
}
