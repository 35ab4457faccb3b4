//! Reading requests, within the limits.

use axum::extract::{FromRequest, Request};
use axum::http::header;
use bytes::{Buf, Bytes, BytesMut};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;

use crate::limits;
use crate::problem::{Problem, Result};

/// A body that is a JSON object, whatever its `Content-Type` says: `curl -d` calls it a form.
pub(super) struct Object<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Object<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        const BOM: &[u8] = "\u{feff}".as_bytes();
        let mut json = body(request, limits::JSON_BYTES).await?;
        if json.starts_with(BOM) {
            json.advance(BOM.len());
        }
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(Problem::bad_request("the body must be a JSON object"));
        }
        serde_json::from_slice(&json).map(Object).map_err(|error| match error.is_data() {
            true => Problem::refused(error.to_string()),
            false => Problem::bad_request(format!("the body is not valid JSON: {error}")),
        })
    }
}

/// Reads a body of at most `limit` bytes. One that announces more is refused unread.
pub(super) async fn body(request: Request, limit: usize) -> Result<Bytes> {
    let too_large = || Problem::too_large(format!("the body is larger than the limit of {} MiB", limit >> 20));
    let announced = request.headers().get(header::CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    if announced.is_some_and(|length: u64| length > limit as u64) {
        return Err(too_large());
    }
    let (mut chunks, mut body) = (request.into_body().into_data_stream(), BytesMut::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| Problem::bad_request(format!("cannot read the body: {error}")))?;
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

pub(super) fn page_size(given: Option<usize>, default: usize) -> Result<usize> {
    let size = Some(given.unwrap_or(default)).filter(|size| (1..=limits::PAGE).contains(size));
    size.ok_or_else(|| Problem::bad_request(format!("`limit` must be from 1 to {}", limits::PAGE)))
}
