//! Why a request gets no answer, in terms that each dialect has its own words for.

use std::{fmt::Display, sync::Arc, time::Duration};

use outboard::{
    Error, ErrorKind,
    proxy::{Refusal, RefusalKind},
};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// A message quotes no more of a client's text than this.
const MAX_QUOTE_BYTES: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Problem(Box<Details>);

#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub(crate) kind: Kind,
    pub(crate) message: String,
    /// The path of the field that is wrong.
    pub(crate) field: Option<String>,
    pub(crate) wait: Option<Duration>,
    /// The provider's status and body, if they are in the client's own dialect.
    pub(crate) original: Option<(u16, Arc<str>)>,
    pub(crate) request_id: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Invalid,
    Unauthorized,
    /// The key may not use the model.
    Forbidden,
    NoModel,
    NoResponse,
    NoPreviousResponse,
    TooLarge,
    /// The history is longer than the model's context.
    Overflow,
    Policy,
    RateLimit,
    /// The caller's budget or the provider's account is spent, or the provider's key is missing or refused. Asking
    /// again will not help.
    Account,
    /// The provider or the gateway is down, overloaded or stopping.
    Unavailable,
}

impl Problem {
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        let (field, wait, original, request_id) = Default::default();
        Self(Box::new(Details { kind, message: message.into(), field, wait, original, request_id }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, message)
    }

    /// `why` follows the field's `path`.
    pub(crate) fn about(path: String, why: impl Display) -> Self {
        if path.is_empty() {
            return Self::invalid(format!("the body {why}"));
        }
        let mut problem = Self::invalid(format!("`{}` {why}", quote(&path)));
        problem.field = Some(quote(&path).into());
        problem
    }

    pub(crate) fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    /// The failure of a turn. With `is_forwarded`, the provider's own error goes to the client unchanged.
    pub(crate) fn of_turn(error: &Error, refusal: Option<&Refusal>, is_forwarded: bool) -> Self {
        let Some(refusal) = refusal else { return error.clone().into() };
        let kind = match (refusal.kind, refusal.status) {
            (RefusalKind::Transient, Some(413 | 429)) => Kind::RateLimit,
            (RefusalKind::Transient, _) | (RefusalKind::CannotServe, Some(500..)) => Kind::Unavailable,
            (RefusalKind::CannotServe, Some(404)) => Kind::NoModel,
            (RefusalKind::CannotServe, _) => Kind::Account,
            (RefusalKind::Policy, _) => Kind::Policy,
            (RefusalKind::Overflow, _) => Kind::Overflow,
            (RefusalKind::Invalid, _) => Kind::Invalid,
        };
        let mut problem = Self::new(kind, error.to_string());
        (problem.wait, problem.request_id) = (refusal.wait, refusal.request_id.clone());
        problem.original =
            refusal.status.zip(refusal.body.clone()).filter(|(status, _)| is_forwarded && *status >= 400);
        problem
    }
}

impl Kind {
    /// Whether the same request may succeed later.
    pub(crate) fn will_pass(self) -> bool {
        matches!(self, Self::RateLimit | Self::Unavailable)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Usage | ErrorKind::Unsupported | ErrorKind::Rejected => Kind::Invalid,
            ErrorKind::Credentials => Kind::Account,
            ErrorKind::NotFound => Kind::NoModel,
            ErrorKind::Store => {
                tracing::error!("the gateway's store failed: {error:#}");
                return Self::new(Kind::Unavailable, "the gateway's store failed");
            }
            _ => Kind::Unavailable,
        };
        Self::new(kind, error.to_string())
    }
}

impl std::ops::Deref for Problem {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl std::ops::DerefMut for Problem {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

/// The start of a client's `text`, for a message.
pub(crate) fn quote(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_QUOTE_BYTES)]
}
