//! HTTP, behind our own types. It never retries and never follows a redirect, which could send a key elsewhere.

mod clients;
mod gather;

use std::{collections::BTreeMap, fmt, io, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{
    FutureExt, Stream, StreamExt, TryFutureExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use http::{
    HeaderMap, HeaderName, HeaderValue, Request, Response,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
};

use crate::{
    error::{Error, Result, chain},
    json::{Json, Node, RequestBody},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// A response can be silent for many minutes. Probes keep a router from forgetting the connection, and find a dead peer.
const TCP_KEEPALIVE: Duration = Duration::from_secs(15);

pub(crate) type Body = BoxStream<'static, io::Result<Bytes>>;

type Custom = dyn Fn(Request<Bytes>) -> BoxFuture<'static, io::Result<Response<Body>>> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) enum Transport {
    /// Through the client that everything on the current runtime shares.
    #[default]
    Network,
    Custom(Arc<Custom>),
}

impl Transport {
    pub(crate) fn custom<F, B>(send: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<Response<B>>> + Send + 'static,
        B: Stream<Item = io::Result<Bytes>> + Send + 'static,
    {
        Self::Custom(Arc::new(move |request| send(request).map_ok(|response| response.map(B::boxed)).boxed()))
    }

    /// An error of the kind `ConnectionRefused` means that nothing was sent.
    pub(crate) async fn send(&self, request: Request<RequestBody>) -> io::Result<Response<Body>> {
        if let Self::Custom(send) = self {
            return send(request.map(|body| body.to_bytes())).await;
        }
        let is_secure = request.uri().scheme_str() == Some("https");
        let client = clients::shared(is_secure);
        let client = client.map_err(|why| io::Error::new(io::ErrorKind::ConnectionRefused, why))?;
        let mut answer = client.execute(sendable(request).try_into().map_err(failure)?).await.map_err(failure)?;
        let (status, headers) = (answer.status(), std::mem::take(answer.headers_mut()));
        let mut response = Response::new(gather::gathered(answer.bytes_stream().map_err(failure).boxed()));
        (*response.status_mut(), *response.headers_mut()) = (status, headers);
        Ok(response)
    }
}

fn sendable(mut request: Request<RequestBody>) -> Request<reqwest::Body> {
    if !request.body().is_long() {
        return request.map(|body| body.to_bytes().into());
    }
    let length = request.body().len();
    request.headers_mut().insert(CONTENT_LENGTH, length.into());
    request.map(|body| reqwest::Body::wrap_stream(stream::iter(body.chunks().map(io::Result::Ok))))
}

pub(crate) fn client(is_secure: bool) -> Result<reqwest::Client, String> {
    client_builder(is_secure).build().map_err(|error| chain(&error))
}

pub(crate) fn client_builder(is_secure: bool) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("outboard/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .tcp_keepalive(TCP_KEEPALIVE)
        .connect_timeout(CONNECT_TIMEOUT);
    if is_secure { builder } else { builder.tls_certs_only([]) }
}

fn failure(error: reqwest::Error) -> io::Error {
    let is_unsent = error.is_connect() || error.is_builder();
    let kind = if is_unsent { io::ErrorKind::ConnectionRefused } else { io::ErrorKind::Other };
    io::Error::new(kind, chain(&error.without_url()))
}

/// The whole body, or `None` as soon as it is longer than `limit`.
pub(crate) async fn collect(mut body: Body, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = body.try_next().await? {
        if bytes.len() + chunk.len() > limit {
            return Ok(None);
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Some(bytes))
}

/// The content type without its parameters.
pub(crate) fn media_type(headers: &HeaderMap) -> &str {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    value.split(';').next().unwrap_or_default().trim()
}

/// Checks a user's `headers` without reading the secrets in them.
pub(crate) fn check_headers(headers: &Json) -> Result<()> {
    let mut headers = Node::from(headers);
    for (_, value) in headers.fields().into_iter().flatten() {
        if value.get("$env").is_some() {
            *value = "secret".into();
        }
    }
    header_map(&headers.to_json()).map(drop)
}

pub(crate) fn header_map(headers: &Json) -> Result<HeaderMap> {
    let headers: BTreeMap<String, String> =
        headers.decode().map_err(|_| Error::usage("`headers` must be an object whose values are strings"))?;
    let header = |(name, value): (&String, &String)| {
        let parsed =
            HeaderName::try_from(name).map_err(|_| Error::usage(format!("{name:?} is not a valid header name")))?;
        let mut value = header_value(name, value)?;
        value.set_sensitive(true);
        Ok((parsed, value))
    };
    headers.iter().map(header).collect()
}

pub(crate) fn header_value(name: &str, value: &str) -> Result<HeaderValue> {
    value
        .try_into()
        .map_err(|_| Error::usage(format!("the header `{name}` has a character that is not allowed in a header")))
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Network) { "Network" } else { "Custom" })
    }
}
