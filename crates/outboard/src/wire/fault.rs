//! Why an attempt failed.

use serde_json::Value;

use crate::conversation::clip;

/// How much of a provider's message is kept.
const MAX_MESSAGE_BYTES: usize = 2_000;

/// An error in a stream has no status, so its code has to say whether another try could help.
const FINAL_CODES: &[&str] = &[
    "invalid_request_error",
    "invalid_request",
    "invalid_prompt",
    "authentication_error",
    "authentication",
    "content_policy_violation",
    "refusal",
    "model_not_found",
    "not_found",
    "not_found_error",
    "permission_error",
    "request_too_large",
    "forbidden",
    "access_policy_denied",
];

/// These outrank the `type` beside them, which can be `invalid_request_error`.
const BUSY_CODES: &[&str] = &["rate_limit_exceeded", "slow_down", "server_is_overloaded"];

#[derive(Debug)]
pub(crate) enum Fault {
    /// The provider said what is wrong, by its status or in the stream.
    Said(Complaint),
    /// The response was cut, silent or unreadable.
    Broken(String),
    /// The response is beyond one of our limits, and another would be too.
    Oversized(String),
}

impl Fault {
    /// An error that arrived after the status 200.
    pub(crate) fn in_stream(body: &str) -> Self {
        Self::Said(Complaint::read(None, body))
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::Broken(format!("the response could not be read: {}", clip(&error.to_string(), 200)))
    }
}

/// What an error leads to. From [`Rejected`](Self::Rejected) on, all are refusals of the request as it was written;
/// the later ones only say which change to try first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// It will pass: a rate limit, overload, a 5xx, a cut, or a generation that came out malformed or empty.
    Transient,
    /// An error inside a stream that has no status and no code that we know. It may pass, or be a refusal.
    Unrecognized,
    /// This account or model cannot serve: no credit, a spend limit, a refused key, a retired or unknown model.
    CannotServe,
    /// The provider refused on grounds of policy or safety, which ends the turn.
    Policy,
    /// The request was refused, and we cannot tell why.
    Rejected,
    /// An image or another file in the request was refused.
    Media,
    /// The history is longer than the model's context.
    Overflow,
    DeadContainer,
    /// Replayed blocks were refused: a signature, encrypted content, or a reference to something that is gone.
    Opaque,
    /// A hosted call that we sent back has no result.
    Unanswered,
    /// A replayed block has a field that the provider does not take.
    UnknownField {
        /// A JSON pointer to the block in the request.
        block: String,
        /// The dotted path of the field in the block, without array indexes.
        path: String,
    },
}

/// A provider's error, from whichever envelope it came in.
#[derive(Debug, Default)]
pub(crate) struct Complaint {
    /// The HTTP status, or the one that an error in a stream gives as its code.
    pub(crate) status: Option<u16>,
    pub(crate) message: String,
    /// Every `type`, `code` and `status` word of the envelope.
    pub(crate) codes: Vec<String>,
    pub(crate) param: Option<String>,
    /// The envelope, or null if it is not JSON.
    pub(crate) body: Value,
}

impl Complaint {
    pub(crate) fn read(status: Option<u16>, text: &str) -> Self {
        let body = match serde_json::from_str(text).unwrap_or_default() {
            Value::Array(mut items) if !items.is_empty() => items.swap_remove(0),
            body => body,
        };
        let error = ["/response/error", "/error"].iter().find_map(|at| body.pointer(at).filter(|e| !e.is_null()));
        let error = error.unwrap_or(&body);
        let word = |at: &str| error.pointer(at).and_then(Value::as_str).filter(|word| !word.is_empty());

        let said = error.as_str().or_else(|| ["/message", "/Message", "/detail"].into_iter().find_map(word));
        let mut message = said.unwrap_or(text.trim()).to_owned();
        // A gateway's own message says little; the upstream provider's is beside it.
        if let Some(upstream) = word("/metadata/raw") {
            message = format!("{message}: {upstream}");
        }
        let codes = ["/type", "/code", "/status", "/details/error_code"].into_iter().filter_map(word);
        // OpenRouter's own codes say `server_error` for everything, and the real type is in one of the later places.
        let others =
            ["/code", "/error/metadata/error_type", "/error/error_type", "/response/error_type", "/error_type"];
        let codes = codes.chain(others.into_iter().filter_map(|at| body.pointer(at)?.as_str()));
        let codes = codes.map(str::to_owned).collect();
        let coded = ["code", "status_code"].iter().find_map(|key| u16::try_from(error.get(key)?.as_u64()?).ok());
        let status = status.or(coded.filter(|code| (400..600).contains(code)));
        let param = word("/param").map(str::to_owned);
        Self { status, message: clip(&message, MAX_MESSAGE_BYTES).into(), codes, param, body }
    }

    pub(crate) fn has_code(&self, codes: &[&str]) -> bool {
        self.codes.iter().any(|code| codes.contains(&code.as_str()))
    }

    /// Whether the message holds one of these lower-case fragments. Vendors reword messages, so keep them short.
    pub(crate) fn mentions(&self, fragments: &[&str]) -> bool {
        let message = self.message.to_lowercase();
        fragments.iter().any(|fragment| message.contains(fragment))
    }

    /// The cause by the status, or by the words that gateways use on every wire. An error in a stream has no status,
    /// and is taken as transient.
    pub(crate) fn cause(&self) -> Cause {
        match self.status {
            _ if self.has_code(&["payment_required"]) => Cause::CannotServe,
            _ if self.has_code(&["context_length_exceeded"]) => Cause::Overflow,
            None if self.has_code(FINAL_CODES) && !self.has_code(BUSY_CODES) => Cause::Rejected,
            Some(402) => Cause::CannotServe,
            Some(413) => Cause::Overflow,
            None | Some(408 | 409 | 429 | 500..) => Cause::Transient,
            Some(_) => Cause::Rejected,
        }
    }
}
