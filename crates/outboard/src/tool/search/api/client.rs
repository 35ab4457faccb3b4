//! Sends a vendor one request with its key, and turns a refusal into an error of the right kind.

use http::{
    HeaderName, HeaderValue, Request,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE},
    request::Builder,
};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Error, ErrorKind, Result},
    json::Node,
    provider::transport::Transport,
    tool::rest::Call,
    variables::Secrets,
};

const JSON: &str = "application/json";

/// Where vendors put an error's message and its code.
const MESSAGE_FIELDS: &[&str] = &["/error/detail", "/detail/error", "/detail/0/msg", "/error", "/detail", "/message"];
const CODE_FIELDS: &[&str] = &["/error/code", "/tag"];

/// The kind of an error with this status and code, where a vendor departs from [`usual_kind`].
pub(super) type Classify = fn(status: u16, code: &str) -> Option<ErrorKind>;

pub(super) enum KeyHeader {
    Bearer,
    Named(&'static str),
}

impl KeyHeader {
    pub(super) fn with(&self, key: &SecretString) -> Result<(HeaderName, HeaderValue)> {
        let (name, value) = match self {
            Self::Bearer => (AUTHORIZATION, format!("Bearer {}", key.expose_secret())),
            Self::Named(name) => (HeaderName::from_static(name), key.expose_secret().to_owned()),
        };
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| Error::new(ErrorKind::Credentials, "the API key holds a character that a header cannot"))?;
        value.set_sensitive(true);
        Ok((name, value))
    }
}

/// A vendor's API with its URL and key looked up.
pub(crate) struct Client {
    pub(super) title: &'static str,
    pub(super) base: String,
    pub(super) key: Option<SecretString>,
    pub(super) credential: Option<(HeaderName, HeaderValue)>,
    pub(super) classify: Classify,
    pub(super) transport: Transport,
}

impl Client {
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str, parameters: &[(&str, String)]) -> Result<T> {
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        self.send(Request::get(format!("{}{path}?{query}", self.base)), Vec::new()).await
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, path: &str, body: Node<'_>) -> Result<T> {
        self.send(Request::post(format!("{}{path}", self.base)).header(CONTENT_TYPE, JSON), body.to_bytes()).await
    }

    /// An error that quotes the vendor's `words`.
    pub(super) fn failure(&self, kind: ErrorKind, what: &str, words: &str) -> Error {
        let words = self.call().quote(words);
        Error::new(kind, format!("{} {what}{}{words}", self.title, if words.is_empty() { "" } else { ": " }))
    }

    async fn send<T: DeserializeOwned>(&self, request: Builder, body: Vec<u8>) -> Result<T> {
        let request = request.header(ACCEPT, JSON).body(body.into());
        let mut request =
            request.map_err(|error| Error::usage(format!("{}'s URL is not valid", self.title)).caused_by(error))?;
        request.headers_mut().extend(self.credential.clone());
        let call = self.call();
        let (status, body) = call.send(&self.transport, request).await?;
        if status.is_success() { call.decode(&body) } else { Err(self.refusal(status.as_u16(), &body)) }
    }

    fn refusal(&self, status: u16, body: &str) -> Error {
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let first = |fields: &[&str]| fields.iter().find_map(|field| body.pointer(field)?.as_str()).unwrap_or_default();
        let (code, message) = (first(CODE_FIELDS), first(MESSAGE_FIELDS));
        let kind = (self.classify)(status, code).unwrap_or_else(|| usual_kind(status));
        let words = match status {
            300..400 => "a redirect is not followed, so check the base URL".into(),
            _ if code.is_empty() => message.into(),
            _ => format!("{message} ({code})"),
        };
        self.failure(kind, &format!("answered {status}"), &words).with_status(Some(status))
    }

    fn call(&self) -> Call {
        let mut secrets = Secrets::default();
        self.key.iter().for_each(|key| secrets.add(key.expose_secret()));
        Call { name: self.title.into(), secrets }
    }
}

/// Only a fault in the query or URL is final. Another way may get round anything else, such as a wrong base URL.
pub(super) fn usual_kind(status: u16) -> ErrorKind {
    match status {
        400 | 413 | 414 | 422 => ErrorKind::Rejected,
        401..=403 => ErrorKind::Credentials,
        _ => ErrorKind::Unavailable,
    }
}
