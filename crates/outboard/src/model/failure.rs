//! A failed attempt, in the terms that decide what to do next.

use std::{io, sync::Arc, time::Duration};

use http::HeaderMap;
use jiff::{Timestamp, fmt::rfc2822};

use crate::{
    error::{Error, ErrorKind},
    wire::{ApiError, Cause, Fault, Wire},
};

const MAX_ID_BYTES: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    /// [`Cause::CannotServe`] stands for anything that only another model can get round.
    pub(crate) cause: Cause,
    pub(crate) status: Option<u16>,
    pub(crate) message: String,
    /// The provider's error as it wrote it.
    pub(crate) body: Option<Arc<str>>,
    /// The field of the request that the provider points at.
    pub(crate) param: Option<Box<str>>,
    /// How long the provider asks us to wait.
    pub(crate) wait: Option<Duration>,
    /// What the provider's support knows the request by.
    pub(crate) request_id: Option<Box<str>>,
    /// The provider may have worked on the request, and billed it.
    pub(crate) may_have_run: bool,
    /// See [`ApiError::may_hide_refusal`].
    pub(crate) may_hide_refusal: bool,
}

impl Failure {
    /// A response that was cut, silent or unreadable.
    pub(crate) fn broken(message: impl Into<String>) -> Self {
        let (kind, cause) = (ErrorKind::Unavailable, Cause::Transient);
        let (status, body, param, wait, request_id, may_hide_refusal) = Default::default();
        Self {
            kind,
            cause,
            status,
            message: message.into(),
            body,
            param,
            wait,
            request_id,
            may_have_run: true,
            may_hide_refusal,
        }
    }

    pub(super) fn of(fault: Fault, wire: &dyn Wire) -> Self {
        match fault {
            Fault::Broken(message) => Self::broken(message),
            Fault::Oversized(message) => Self { cause: Cause::CannotServe, ..Self::broken(message) },
            Fault::Said(api_error) => Self::said(*api_error, &HeaderMap::new(), wire),
        }
    }

    pub(super) fn said(mut api_error: ApiError, headers: &HeaderMap, wire: &dyn Wire) -> Self {
        // AWS gives an error's type only in a header, as `ThrottlingException:http://…`.
        let aws_type = header(headers, "x-amzn-errortype").and_then(|value| value.split(':').next());
        api_error.codes.extend(aws_type.map(str::to_owned));
        let cause = match wire.diagnose(&api_error).unwrap_or_else(|| api_error.cause()) {
            Cause::Transient if header(headers, "x-should-retry") == Some("false") => Cause::CannotServe,
            Cause::Rejected if header(headers, "x-should-retry") == Some("true") => Cause::Transient,
            cause => cause,
        };
        let kind = match cause {
            Cause::CannotServe if api_error.is_about_the_key() => ErrorKind::Credentials,
            Cause::Transient | Cause::Unrecognized | Cause::CannotServe => ErrorKind::Unavailable,
            _ => ErrorKind::Rejected,
        };
        let wait = wait_in_headers(headers).or_else(|| api_error.wait());
        let may_hide_refusal = api_error.may_hide_refusal();
        let (status, mut message, param) = (api_error.status, api_error.message, api_error.param.map(Into::into));
        if message.is_empty() {
            message = "the provider gave no reason".into();
        }
        Self {
            kind,
            cause,
            status,
            message,
            body: Some(api_error.text),
            param,
            wait,
            request_id: request_id(headers),
            may_have_run: false,
            may_hide_refusal,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self { may_have_run: error.kind() != io::ErrorKind::ConnectionRefused, ..Self::broken(error.to_string()) }
    }
}

/// A request that could not be made, such as for want of credentials.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            kind: error.kind(),
            cause: Cause::CannotServe,
            may_have_run: false,
            ..Self::broken(format!("{error:#}"))
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Error::new(failure.kind, failure.message).with_status(failure.status)
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

pub(super) fn request_id(headers: &HeaderMap) -> Option<Box<str>> {
    let id = ["request-id", "x-request-id", "x-amzn-requestid"].iter().find_map(|name| header(headers, name))?;
    (1..=MAX_ID_BYTES).contains(&id.len()).then(|| id.into())
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn wait_in_headers(headers: &HeaderMap) -> Option<Duration> {
    let millis = ["retry-after-ms", "x-amz-retry-after"].iter().find_map(|name| seconds(header(headers, name)?));
    millis.map(|wait| wait / 1000).or_else(|| {
        let hint = header(headers, "retry-after")?;
        let until = || rfc2822::parse(hint).ok()?.timestamp().duration_since(Timestamp::now()).try_into().ok();
        seconds(hint).or_else(until)
    })
}

#[cfg(test)]
mod tests;
