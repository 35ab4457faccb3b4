//! The SDK's HTTP client, with a Standard Webhooks signature on each request.

use std::{collections::HashMap, io, sync::Arc};

use http::{HeaderName, HeaderValue};
use jiff::Timestamp;
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse},
    },
};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook};

type Headers = HashMap<HeaderName, HeaderValue>;
type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub(super) struct Client {
    pub(super) http: reqwest::Client,
    pub(super) signer: Option<Arc<Webhook>>,
}

impl Client {
    /// A request with no body is signed over the empty one.
    fn sign(&self, mut headers: Headers, message: Option<&ClientJsonRpcMessage>) -> io::Result<Headers> {
        let Some(signer) = &self.signer else { return Ok(headers) };
        // The SDK serialises the message in the same way.
        let body = message.map(serde_json::to_vec).transpose()?.unwrap_or_default();
        let (id, now) = (format!("msg_{}", uuid::Uuid::now_v7().simple()), Timestamp::now().as_second());
        let signature = signer.sign(&id, now, &body).map_err(io::Error::other)?;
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
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let headers = self.sign(headers, Some(&message))?;
        self.http.post_message(uri, message, session, token, headers).await.map_err(without_url)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.http.delete_session(uri, session, token, self.sign(headers, None)?).await.map_err(without_url)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<BoxedSseResponse> {
        self.http.get_stream(uri, session, last_event, token, self.sign(headers, None)?).await.map_err(without_url)
    }
}

/// Some servers take their key in the URL, which must not reach a log or a model.
fn without_url(error: StreamableHttpError<reqwest::Error>) -> StreamableHttpError<reqwest::Error> {
    match error {
        StreamableHttpError::Client(error) => io::Error::other(crate::error::chain(&error.without_url())).into(),
        error => error,
    }
}
