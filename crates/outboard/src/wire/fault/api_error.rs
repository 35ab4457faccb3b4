//! Reads a provider's error out of its envelope.

use std::sync::Arc;

use serde_json::{Deserializer, Value};

use crate::text::clip;

/// How much of a provider's message is kept.
const MAX_MESSAGE_BYTES: usize = 2_000;

/// Anything longer is no code.
const MAX_CODE_BYTES: usize = 200;

/// How many gateways in a row an error is followed through.
const MAX_GATEWAYS: usize = 3;

/// Where vendors put codes and types, within the error object.
const CODE_FIELDS: &[&str] = &[
    "/type",
    "/code",
    "/status",
    "/details/error_code",
    "/innererror/code",
    "/metadata/limit_source",
    "/metadata/reason",
    "/metadata/provider_code",
];

/// Where OpenRouter puts the real type on each wire, within the envelope. Its codes can say `server_error` for anything.
const ROUTER_TYPE_FIELDS: &[&str] =
    &["/error/metadata/error_type", "/error/error_type", "/response/error_type", "/error_type"];

/// A provider's error, from whichever envelope it came in.
#[derive(Debug, Default)]
pub(crate) struct ApiError {
    /// The HTTP status, or the one that an error in a stream gives as its code.
    pub(crate) status: Option<u16>,
    pub(crate) message: String,
    /// Every code and type of the envelope, as it is spelled there.
    pub(crate) codes: Vec<String>,
    pub(crate) param: Option<String>,
    /// The envelope, or null if it is not JSON.
    pub(crate) body: Value,
    /// The error as the provider wrote it.
    pub(crate) text: Arc<str>,
    /// The message in lower case. It is empty for JSON that has none, which may quote the user's own words.
    pub(super) prose: String,
    /// The error that a gateway got from the vendor behind it.
    pub(super) upstream: Option<Box<ApiError>>,
}

impl ApiError {
    pub(crate) fn read(status: Option<u16>, text: &str) -> Self {
        Self::read_through(MAX_GATEWAYS, status, text)
    }

    fn read_through(gateways: usize, status: Option<u16>, text: &str) -> Self {
        let body = match serde_json::from_str(text).unwrap_or_default() {
            Value::Array(mut items) if !items.is_empty() => items.swap_remove(0),
            body => body,
        };
        let error = error_in(&body);
        let word = |at: &str| error.pointer(at).and_then(Value::as_str).filter(|word| !word.is_empty());

        let said = error.as_str().or_else(|| ["/message", "/Message", "/detail"].into_iter().find_map(word));
        let mut message = said.unwrap_or(text.trim()).to_owned();
        // OpenRouter's own message says little; the upstream provider's is beside it. Other gateways quote that one.
        let raw = error.pointer("/metadata/raw").and_then(|raw| match raw {
            Value::Object(_) => Some(raw.to_string()),
            _ => word("/metadata/raw").map(str::to_owned),
        });
        if let Some(raw) = &raw {
            message = format!("{message}: {raw}");
        }
        let upstream = raw.or_else(|| quoted_error(said?)).filter(|_| gateways > 0);
        let upstream = upstream.map(|text| Box::new(Self::read_through(gateways - 1, None, &text)));

        let message = clip(&message, MAX_MESSAGE_BYTES).into_owned();
        let prose = if said.is_some() || body.is_null() { message.to_lowercase() } else { String::new() };
        let status = status.or_else(|| ["code", "status_code", "status"].iter().find_map(|key| as_status(&error[key])));
        let param = word("/param").map(str::to_owned);
        Self { status, message, codes: codes_in(&body), param, body, text: text.into(), prose, upstream }
    }

    /// Whether it, or the error that it passes on, has one of these codes. A `*` at either end stands for anything.
    ///
    /// Case and punctuation do not count: one vendor's `permission-denied` is another's `PERMISSION_DENIED`.
    pub(crate) fn has_code(&self, patterns: &[&str]) -> bool {
        self.codes.iter().any(|code| patterns.iter().any(|pattern| fits(code, pattern)))
            || self.upstream.as_ref().is_some_and(|upstream| upstream.has_code(patterns))
    }

    /// Whether the message holds one of these lower-case fragments. Vendors reword messages, so keep them short.
    pub(crate) fn mentions(&self, fragments: &[&str]) -> bool {
        fragments.iter().any(|fragment| self.prose.contains(fragment))
    }

    /// Whether one of these stands alone in the message, so that "file" is not found in "profile" or in a model's name.
    pub(super) fn has_word(&self, words: &[&str]) -> bool {
        let mut own = self.prose.split(|letter: char| letter.is_whitespace() || letter == '"');
        own.any(|word| words.contains(&word.trim_matches(|letter: char| !letter.is_alphanumeric())))
    }

    /// What OpenRouter adds to the error object, or null.
    pub(super) fn metadata(&self) -> &Value {
        &error_in(&self.body)["metadata"]
    }

    /// Whether the envelope has one of the fields that OpenRouter adds.
    pub(super) fn is_from_router(&self) -> bool {
        let mut fields = ROUTER_TYPE_FIELDS.iter().chain(&["/error/metadata", "/metadata/raw"]);
        fields.any(|at| self.body.pointer(at).is_some())
    }
}

fn error_in(body: &Value) -> &Value {
    ["/response/error", "/error"].iter().find_map(|at| body.pointer(at).filter(|it| !it.is_null())).unwrap_or(body)
}

fn codes_in(body: &Value) -> Vec<String> {
    let error = error_in(body);
    let inner = CODE_FIELDS.iter().filter_map(|at| error.pointer(at));
    let googles = error["details"].as_array().into_iter().flatten().map(|detail| &detail["reason"]);
    let outer = ["/code"].iter().chain(ROUTER_TYPE_FIELDS).filter_map(|at| body.pointer(at));
    let codes = inner.chain(googles).chain(outer).filter(|code| as_status(code).is_none());
    let text = |code: &Value| code.as_str().map(str::to_owned).or_else(|| Some(code.as_u64()?.to_string()));
    codes.filter_map(text).filter(|code| (1..=MAX_CODE_BYTES).contains(&code.len())).collect()
}

fn as_status(code: &Value) -> Option<u16> {
    let number = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
    u16::try_from(number).ok().filter(|status| (400..600).contains(status))
}

/// The envelope in a message such as `AnthropicException - {"type":"error","error":{…}}. Received Model Group=…`.
fn quoted_error(message: &str) -> Option<String> {
    let quoted: Value = Deserializer::from_str(&message[message.find('{')?..]).into_iter().next()?.ok()?;
    quoted.get("error").is_some().then(|| quoted.to_string())
}

fn fits(code: &str, pattern: &str) -> bool {
    let (code, wanted) = (code.as_bytes(), letters(pattern.as_bytes()));
    match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => (0..code.len()).any(|start| begins(letters(&code[start..]), wanted.clone())),
        (true, false) => begins(letters(code).rev(), wanted.rev()),
        (false, true) => begins(letters(code), wanted),
        (false, false) => letters(code).eq(wanted),
    }
}

fn letters(text: &[u8]) -> impl DoubleEndedIterator<Item = u8> + Clone {
    text.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
}

fn begins(mut whole: impl Iterator<Item = u8>, mut start: impl Iterator<Item = u8>) -> bool {
    start.all(|letter| whole.next() == Some(letter))
}
