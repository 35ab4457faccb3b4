//! An HTTP endpoint as a handler.

use std::sync::Arc;

use jiff::Timestamp;
use sha2::{Digest, Sha256};
use standardwebhooks::{HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook};

use super::{Context, Handler, MAX_OUTPUT_BYTES, Output};
use crate::{
    error::{Error, Result, chain},
    json::{Json, object},
    provider::transport::{self, Transport},
    text::clip,
};

struct Endpoint {
    url: http::Uri,
    signer: Webhook,
    transport: Transport,
}

impl Handler {
    /// Posts each call to `url`, signed by the [Standard Webhooks](https://www.standardwebhooks.com) scheme.
    ///
    /// The body is `{session, callId, name, input, metadata}`, and the `webhook-id` is made of the session and the
    /// call's id. The body of a 2xx response is the result. Anything else, a redirect too, is a tool error.
    ///
    /// Fails if `url` is not http or https, or `secret` is not base64 with an optional `whsec_` in front.
    pub fn webhook(url: &str, secret: &str) -> Result<Self> {
        let is_http = |url: &http::Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let url = url.parse().ok().filter(is_http);
        let url = url.ok_or_else(|| Error::usage("a function's `url` must be an http or https URL"))?;
        let signer = signer(secret)?;
        let endpoint = Arc::new(Endpoint { url, signer, transport: Transport::default() });
        Ok(Self::untyped(move |input, context| {
            let endpoint = endpoint.clone();
            async move { endpoint.post(input, context).await.map_err(|error| chain(&*error)) }
        }))
    }
}

impl Endpoint {
    async fn post(&self, input: Json, context: Context) -> Result<Output, Box<dyn std::error::Error + Send + Sync>> {
        let body = object! {
            "session": context.session(),
            "callId": context.call_id(),
            "name": context.name(),
            "input": &input,
            "metadata": Json::of(context.metadata())?,
        };
        let (id, now, body) = (message_id(&context), Timestamp::now().as_second(), body.to_bytes());
        let request = http::Request::post(&self.url)
            .header(http::header::CONTENT_TYPE, "application/json")
            .header(HEADER_WEBHOOK_SIGNATURE, self.signer.sign(&id, now, &body)?)
            .header(HEADER_WEBHOOK_TIMESTAMP, now)
            .header(HEADER_WEBHOOK_ID, id)
            .body(body.into())?;
        let (head, body) = self.transport.send(request).await?.into_parts();
        let bytes = transport::collect(body, MAX_OUTPUT_BYTES).await?.ok_or_else(Output::too_large)?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        if !head.status.is_success() {
            return Err(format!("the function's URL answered {}: {}", head.status, clip(text, 2_000)).into());
        }
        let is_json = transport::media_type(&head.headers) == "application/json";
        // The function has run, so a body that is not quite JSON, such as one with `NaN`, is still its result.
        let json = is_json.then(|| text.parse::<Json>().ok()).flatten();
        Ok(json.map_or_else(|| Output::text(text), Output::json))
    }
}

pub(super) fn signer(secret: &str) -> Result<Webhook> {
    Webhook::new(secret)
        .map_err(|_| Error::usage("a signing secret must be base64, with an optional `whsec_` in front"))
}

/// The scheme forbids a dot in an id, and a header forbids more, so unusual ids are hashed.
fn message_id(context: &Context) -> String {
    let id = format!("{}:{}", context.session(), context.call_id());
    let is_plain = |part: &str| part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain(context.session()) && is_plain(context.call_id()) {
        return id;
    }
    format!("{:x}", Sha256::digest(format!("{}:{id}", context.session().len())))
}
