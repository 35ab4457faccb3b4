//! A response as middleware sees it, and recordings of whole ones.

use std::fmt;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, header::CONTENT_TYPE};

use crate::{
    model::Link,
    provider::transport::{self, Body},
};

type Listener = Box<dyn FnOnce(Recording) + Send>;

/// A response that has begun. Its body is read after the last layer has returned, so it still streams.
pub struct Response {
    headers: HeaderMap,
    body: Body,
    listeners: Vec<Listener>,
    pub(super) is_replay: bool,
}

impl Response {
    pub(super) fn new(response: http::Response<Body>) -> Self {
        let (head, body) = response.into_parts();
        Self { headers: head.headers, body, listeners: Vec::new(), is_replay: false }
    }

    /// Answers with a recorded response to the same request.
    ///
    /// It uses no tokens and costs nothing, in the report and in the ledger. If you also sent the request and dropped
    /// its response, the cost is unknown.
    pub fn replay(recording: Recording) -> Self {
        let headers = HeaderValue::try_from(recording.media_type).map(|value| (CONTENT_TYPE, value));
        let body = stream::iter([Ok(recording.body)]).boxed();
        Self { headers: headers.into_iter().collect(), body, listeners: Vec::new(), is_replay: true }
    }

    /// The provider's headers, such as those about rate limits.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// Calls `keep` with a recording, once the response has been read whole. It must not block: spawn a task for I/O.
    ///
    /// It is not called for a response that fails, breaks off, is cancelled, is cut short at a cap or by a filter, or
    /// quotes one of the request's secrets.
    #[must_use]
    pub fn on_complete(mut self, keep: impl FnOnce(Recording) + Send + 'static) -> Self {
        self.listeners.push(Box::new(keep));
        self
    }

    /// The body, and a recorder for it if any layer wants a recording.
    pub(in crate::model) fn into_body(self) -> (Body, Option<Recorder>) {
        let Self { headers, body, listeners, .. } = self;
        let is_wanted = !listeners.is_empty();
        let recorder = || Recorder { media_type: transport::media_type(&headers).into(), body: Vec::new(), listeners };
        (body, is_wanted.then(recorder))
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").finish_non_exhaustive()
    }
}

/// A whole response as the provider sent it. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    media_type: String,
    body: Bytes,
}

impl Recording {
    /// A recording that you stored as its two parts, or a response of your own in the provider's format.
    pub fn new(media_type: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self { media_type: media_type.into(), body: body.into() }
    }

    /// Such as `text/event-stream`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The bytes, which are not text on every API.
    pub fn body(&self) -> &Bytes {
        &self.body
    }
}

/// Collects a body as it is read.
pub(in crate::model) struct Recorder {
    media_type: String,
    body: Vec<u8>,
    listeners: Vec<Listener>,
}

impl Recorder {
    pub(in crate::model) fn push(&mut self, chunk: &[u8]) {
        self.body.extend_from_slice(chunk);
    }

    /// Some providers repeat the request's tools in their response, with the secrets in them.
    pub(in crate::model) fn finish(self, link: &Link) {
        if !link.has_secret(&String::from_utf8_lossy(&self.body)) {
            let recording = Recording::new(self.media_type, self.body);
            self.listeners.into_iter().for_each(|keep| keep(recording.clone()));
        }
    }
}
