//! The library's one error type.

use std::{any::Any, error::Error as StdError, fmt, io, path::Path, sync::Arc};

/// The result of anything that can fail in this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its message says what failed and what to try; [`kind`](Error::kind) says what the caller can do.
#[derive(Clone)]
pub struct Error(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    status: Option<u16>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    /// What a higher layer adds, such as the report of the turn that failed.
    detail: Option<Arc<dyn Any + Send + Sync>>,
}

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The agent, model, tool or call is wrong. Nothing was sent.
    Usage,
    /// A key or another secret is missing, or was refused.
    Credentials,
    /// No model supports a required tool, an attached file or a setting.
    Unsupported,
    /// The provider refused the request. Sending it again will not help.
    Rejected,
    /// The provider could not be reached, or broke off. Trying again may help.
    Unavailable,
    /// The model's answer does not fit the output schema.
    Output,
    /// Another writer holds the session.
    Busy,
    /// There is no such session or file.
    NotFound,
    /// The session store failed.
    Store,
    /// A local file could not be read or written.
    Io,
}

impl Error {
    /// An error from your own code, such as a store's [back end](crate::store::Backend).
    ///
    /// ```
    /// use outboard::{Error, ErrorKind};
    ///
    /// let cause = std::io::Error::other("the disk is full");
    /// let error = Error::new(ErrorKind::Store, "cannot write to sessions.json").caused_by(cause);
    /// assert_eq!(format!("{error:#}"), "cannot write to sessions.json: the disk is full");
    /// ```
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Inner { kind, message: message.into(), status: None, source: None, detail: None }))
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    /// Sets the error that led to this one, which [`source`](StdError::source) gives and `{:#}` prints.
    #[must_use]
    pub fn caused_by(mut self, source: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Arc::make_mut(&mut self.0).source = Some(source.into().into());
        self
    }

    pub(crate) fn with_status(mut self, status: Option<u16>) -> Self {
        Arc::make_mut(&mut self.0).status = status;
        self
    }

    pub(crate) fn cannot_read(path: &Path, cause: io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot read {}", path.display())).caused_by(cause)
    }

    pub(crate) fn with_detail(mut self, detail: impl Any + Send + Sync) -> Self {
        Arc::make_mut(&mut self.0).detail = Some(Arc::new(detail));
        self
    }

    pub(crate) fn detail<T: Any>(&self) -> Option<&T> {
        self.0.detail.as_ref()?.downcast_ref()
    }

    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The provider's HTTP status, if it answered with an error.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }
}

/// `{:#}` prints the causes too.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        match self.source() {
            Some(source) if f.alternate() => write!(f, ": {}", chain(source)),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self:#}", self.0.kind)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// An error and its causes on one line.
pub(crate) fn chain(error: &(dyn StdError + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let mut texts: Vec<_> = causes.map(ToString::to_string).collect();
    // Some errors, such as sqlx's, print their cause themselves.
    texts.dedup_by(|cause, before| before.ends_with(&format!(": {cause}")));
    texts.join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_printed_once() {
        let failed = |message| Error::new(ErrorKind::Store, message);
        let error = failed("cannot write").caused_by(failed("the database said: full").caused_by(failed("full")));
        assert_eq!(format!("{error:#}"), "cannot write: the database said: full");
    }
}
