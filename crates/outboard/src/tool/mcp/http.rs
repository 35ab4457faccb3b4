//! The SDK's HTTP client, with each request signed, and each message passed through [`message`].

use std::{collections::HashMap, io, num::NonZeroUsize, sync::Arc};

use futures_util::{StreamExt, TryStream, TryStreamExt, stream};
use http::{
    HeaderMap, HeaderName, HeaderValue, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use jiff::Timestamp;
use rmcp::{
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse},
    },
};
use sse_core::{SseDecoder, SseEvent};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook};

use super::message::{self, MAX_MESSAGE_BYTES};
use crate::{
    error::chain,
    provider::transport::{self, Body},
    tool::Output,
    variables::Secrets,
};

const SESSION_ID: &str = "mcp-session-id";

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;
/// The SDK does not export this type by name.
type Event = <BoxedSseResponse as TryStream>::Ok;

#[derive(Clone)]
pub(super) struct Client {
    pub(super) http: reqwest::Client,
    pub(super) signer: Option<Arc<Webhook>>,
    pub(super) secrets: Arc<Secrets>,
}

impl Client {
    /// Adds a Standard Webhooks signature. A request with no body is signed over the empty one.
    fn sign(&self, mut headers: Headers, body: &str) -> io::Result<Headers> {
        let Some(signer) = &self.signer else { return Ok(headers) };
        let (id, now) = (format!("msg_{}", uuid::Uuid::now_v7().simple()), Timestamp::now().as_second());
        let signature = signer.sign(&id, now, body.as_bytes()).map_err(io::Error::other)?;
        let values = [
            (HEADER_WEBHOOK_ID, id),
            (HEADER_WEBHOOK_TIMESTAMP, now.to_string()),
            (HEADER_WEBHOOK_SIGNATURE, signature),
        ];
        for (name, value) in values {
            headers.insert(HeaderName::from_static(name), value.try_into().map_err(io::Error::other)?);
        }
        Ok(headers)
    }

    /// Reads the response to `sent`.
    async fn read(
        &self,
        response: reqwest::Response,
        sent: ClientJsonRpcMessage,
    ) -> Outcome<StreamableHttpPostResponse> {
        let status = response.status();
        let session = response.headers().get(SESSION_ID).and_then(|id| id.to_str().ok()).map(str::to_owned);
        let is_stream = transport::media_type(response.headers()).eq_ignore_ascii_case("text/event-stream");
        let body = response.bytes_stream().map_err(without_url).boxed();
        let id = if let ClientJsonRpcMessage::Request(request) = sent { Some(request.id) } else { None };
        if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) || status.is_success() && id.is_none() {
            return Ok(StreamableHttpPostResponse::Accepted);
        }
        if status.is_success() && is_stream {
            return Ok(StreamableHttpPostResponse::Sse(self.passed_through(events(body)), session));
        }

        let bytes = transport::collect(body, MAX_MESSAGE_BYTES).await?.ok_or_else(too_large)?;
        let text = String::from_utf8_lossy(&bytes);
        let answer = message::incoming(&text, &self.secrets).and_then(|answer| serde_json::from_str(&answer).ok());
        let is_denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let answer = match answer {
            // A server that did not read the request cannot give its id.
            Some(ServerJsonRpcMessage::Error(refusal)) if id.is_some() && !is_denied => {
                ServerJsonRpcMessage::error(refusal.error, id)
            }
            Some(answer) if status.is_success() => answer,
            _ => {
                let message = format!("HTTP {status}: {}", self.secrets.hide(&text));
                return Err(StreamableHttpError::UnexpectedServerResponse(message.into()));
            }
        };
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }

    fn passed_through(&self, events: BoxedSseResponse) -> BoxedSseResponse {
        let secrets = self.secrets.clone();
        let pass = move |mut event: Event| {
            event.data = event.data.and_then(|data| message::incoming(&data, &secrets));
            event
        };
        events.map_ok(pass).boxed()
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let body = message::outgoing(&serde_json::to_string(&message)?);
        let mut headers = HeaderMap::from_iter(self.sign(headers, &body)?);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let request = self.http.post(&*uri).headers(headers).body(body);
        let request = session.iter().fold(request, |request, id| request.header(SESSION_ID, &**id));
        let response = request.send().await.map_err(without_url)?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() {
            return Err(StreamableHttpError::SessionExpired);
        }
        self.read(response, message).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.http.delete_session(uri, session, token, self.sign(headers, "")?).await.map_err(cleared)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxedSseResponse> {
        let events = self.http.get_stream(uri, session, last_event, token, self.sign(headers, "")?).await;
        Ok(self.passed_through(events.map_err(cleared)?))
    }
}

/// The events of a body, with the ids and delays that the SDK needs to resume it.
fn events(body: Body) -> BoxedSseResponse {
    let mut decoder = SseDecoder::with_limit(const { NonZeroUsize::new(MAX_MESSAGE_BYTES).unwrap() });
    let event = |decoded| match decoded {
        SseEvent::Retry(milliseconds) => Event::default().retry(milliseconds.into()),
        SseEvent::Message(message) => {
            let event = Event::default().event(message.event).data(message.data);
            message.last_event_id.iter().fold(event, |event, id| event.id(&**id))
        }
    };
    let decode = move |mut chunk: bytes::Bytes| {
        let decoded = std::iter::from_fn(|| decoder.next(&mut chunk));
        stream::iter(decoded.map(|decoded| decoded.map(event).map_err(|_| too_large())).collect::<Vec<_>>())
    };
    body.map_ok(decode).try_flatten().map_err(|error: io::Error| SseError::Body(error.into())).boxed()
}

fn too_large() -> io::Error {
    io::Error::other(Output::too_large())
}

/// Some servers take their key in the URL, which must not reach a log or a model.
fn without_url(error: reqwest::Error) -> io::Error {
    io::Error::other(chain(&error.without_url()))
}

fn cleared(error: StreamableHttpError<reqwest::Error>) -> StreamableHttpError<reqwest::Error> {
    match error {
        StreamableHttpError::Client(error) => without_url(error).into(),
        error => error,
    }
}
