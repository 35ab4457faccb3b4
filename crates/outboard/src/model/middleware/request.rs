//! A request as middleware sees it: encoded for its provider, and without secrets.

use std::{fmt, sync::LazyLock};

use http::{HeaderMap, request::Parts};
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};

use super::{text, to_error};
use crate::{
    error::{Error, ErrorKind, Result},
    json::{Json, RequestBody},
    model::{Failure, Link},
    wire::Cause,
};

/// What stands for a secret, before its number. It is random, so that no user or model can write one and have it filled.
static PLACEHOLDER: LazyLock<String> = LazyLock::new(|| format!("secret-{}-", uuid::Uuid::now_v7().simple()));

/// A request on its way to a model, in the provider's own format.
///
/// It holds no secret. The key and the model's own [`headers`](crate::Model::headers) are added after the last layer.
/// Until then, a placeholder stands in the body for each `{"$env": "NAME"}`.
pub struct Request<'a> {
    pub(super) link: &'a Link,
    head: Parts,
    /// The headers that the user set on the model, any of which may hold a key.
    withheld: HeaderMap,
    body: Json,
}

impl<'a> Request<'a> {
    pub(super) fn new(link: &'a Link, request: http::Request<RequestBody>) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let withheld =
            link.headers.keys().filter_map(|name| Some((name.clone(), head.headers.remove(name)?))).collect();
        let mut body: Json = String::from_utf8_lossy(&body.to_bytes()).parse()?;
        if !link.body_secrets.is_empty() {
            body = text::map_strings(&body, &mut |value| {
                let number = link.body_secrets.iter().position(|secret| secret.expose_secret() == value);
                number.map_or_else(|| value.into(), |number| format!("{}{number}", *PLACEHOLDER))
            });
        }
        Ok(Self { link, head, withheld, body })
    }

    /// The provider's label, such as `anthropic`.
    pub fn provider(&self) -> &str {
        &self.link.origin.provider
    }

    /// The model's name at its provider.
    pub fn model(&self) -> &str {
        &self.link.origin.model
    }

    /// The name of the API whose format the body has, such as `messages`, `responses` or `chat`.
    pub fn api(&self) -> &str {
        &self.link.origin.wire
    }

    /// The headers that the API needs, and those that outer layers have added.
    pub fn headers(&self) -> &HeaderMap {
        &self.head.headers
    }

    /// The headers, to change. One that you set replaces the model's own of that name, but never the key.
    pub fn headers_mut(&mut self) -> &mut HeaderMap {
        &mut self.head.headers
    }

    /// The body.
    pub fn body(&self) -> &Json {
        &self.body
    }

    /// Replaces the body. The response is still read, priced and limited as one to the original request.
    pub fn set_body(&mut self, body: impl Into<Json>) {
        self.body = body.into();
    }

    /// Replaces each text of the conversation with what `edit` makes of it, in whichever API's format.
    ///
    /// That is the system prompt, the messages, and the strings in the inputs and results of your own tools. It leaves
    /// alone ids, names, tool definitions, files in base64, and what the provider itself wrote and would refuse if it
    /// were changed: reasoning, hosted tools' results, and anything signed or encrypted.
    ///
    /// Give the same output for the same input. Prompt caches and signed reasoning need the history to stay the same.
    pub fn map_text(&mut self, mut edit: impl FnMut(&str) -> String) {
        let link = self.link;
        let mut edit = |text: &str| if secret(link, text).is_some() { text.to_owned() } else { edit(text) };
        self.body = text::map_conversation(&self.body, &mut edit);
    }

    /// A SHA-256 digest, in hexadecimal, of the account, URL, headers and body that would be sent.
    ///
    /// It is the same in every process, and differs between API keys, so accounts never share a cached response.
    pub fn cache_key(&self) -> String {
        let headers = self.withheld.iter().chain(&self.head.headers);
        let mut headers: Vec<_> = headers.map(|(name, value)| [name.as_str().as_bytes(), value.as_bytes()]).collect();
        headers.sort_unstable();
        let (url, body) = (self.head.uri.to_string(), self.body_with_secrets());
        let fields = [&*self.link.origin.account, &*url, body.get()].map(str::as_bytes);
        let fields = fields.into_iter().chain(headers.into_iter().flatten());
        format!(
            "{:x}",
            fields.fold(Sha256::new(), |hash, field| hash.chain_update(field).chain_update("\n")).finalize()
        )
    }

    /// The error to return for a request that must not be sent.
    ///
    /// As when a provider refuses on grounds of policy, the turn fails as [`Rejected`](ErrorKind::Rejected), no other
    /// model is asked, and later turns go without this one.
    pub fn refuse(self, reason: impl fmt::Display) -> Error {
        let failure = Failure::broken(format!("middleware refused the request: {reason}"));
        to_error(Failure { kind: ErrorKind::Rejected, cause: Cause::Policy, ..failure })
    }

    pub(super) fn into_http(mut self) -> http::Request<RequestBody> {
        let body = self.body_with_secrets().get().as_bytes().to_vec();
        self.withheld.extend(std::mem::take(&mut self.head.headers));
        self.head.headers = self.withheld;
        http::Request::from_parts(self.head, body.into())
    }

    fn body_with_secrets(&self) -> Json {
        if self.link.body_secrets.is_empty() {
            return self.body.clone();
        }
        text::map_strings(&self.body, &mut |value| secret(self.link, value).unwrap_or(value).into())
    }
}

/// The secret that `text` stands for, if it is a placeholder.
fn secret<'a>(link: &'a Link, text: &str) -> Option<&'a str> {
    let number: usize = text.strip_prefix(PLACEHOLDER.as_str())?.parse().ok()?;
    Some(link.body_secrets.get(number)?.expose_secret())
}

/// Leaves the body out, since it holds the conversation.
impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({})", self.link.model)
    }
}
