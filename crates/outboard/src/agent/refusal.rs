//! A provider's error, in the terms that a gateway needs to pass it on.

use std::{sync::Arc, time::Duration};

use crate::{model::Failure, wire::Cause};

/// Why the last model that was asked gave no response.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// What follows from it.
    pub kind: RefusalKind,
    /// The HTTP status, if there was one.
    pub status: Option<u16>,
    /// The provider's error as it wrote it, without secrets.
    pub body: Option<Arc<str>>,
    /// How long the provider asks to wait.
    pub wait: Option<Duration>,
    /// The provider's id for the request.
    pub request_id: Option<Box<str>>,
    /// Another model may be asked.
    pub allows_fallback: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
/// The kinds of [`Refusal`].
pub enum RefusalKind {
    /// It will pass: a rate limit, overload or a cut.
    Transient,
    /// No credit, a refused key or an unknown model.
    CannotServe,
    /// On grounds of policy or safety.
    Policy,
    /// The history is longer than the model's context.
    Overflow,
    /// Any other refusal of the request as it was written.
    Invalid,
}

impl Refusal {
    pub(super) fn new(failure: &Failure, allows_fallback: bool) -> Self {
        let kind = match failure.cause {
            Cause::Unrecognized if failure.status.is_some() => RefusalKind::CannotServe,
            Cause::Transient | Cause::Unrecognized => RefusalKind::Transient,
            Cause::CannotServe => RefusalKind::CannotServe,
            Cause::Policy => RefusalKind::Policy,
            Cause::Overflow => RefusalKind::Overflow,
            _ => RefusalKind::Invalid,
        };
        let Failure { status, body, wait, request_id, .. } = failure.clone();
        Self { kind, status, body, wait, request_id, allows_fallback }
    }

    /// That of an error from [`Agent::ask_provider`](super::Agent::ask_provider).
    pub fn of(error: &crate::error::Error) -> Option<&Self> {
        error.detail()
    }
}
