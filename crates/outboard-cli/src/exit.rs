//! How a command ends.

use std::{fmt::Display, io, process::ExitCode};

use outboard::{ErrorKind, Status};

use crate::terminal::{self, Line};

pub(crate) type Outcome<T = Exit> = Result<T, Failure>;

/// The exit statuses. Scripts depend on their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    /// Bad usage or a bad agent file. Nothing was sent.
    Usage = 2,
    Waiting = 3,
    Interrupted = 130,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Done => Self::Done,
            Status::Waiting => Self::Waiting,
            Status::Cancelled => Self::Interrupted,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// What stopped a command, and has not been shown to the user yet.
#[derive(Debug)]
pub(crate) struct Failure {
    exit: Exit,
    message: String,
}

impl Failure {
    pub(crate) fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into() }
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// Puts what was being done before the cause.
    pub(crate) fn context(self, context: impl Display) -> Self {
        Self::new(self.exit, format!("{context}: {}", self.message))
    }

    pub(crate) fn report(self) -> Exit {
        if !self.message.is_empty() {
            terminal::tell(&Line::error(self.message));
        }
        self.exit
    }
}

impl From<outboard::Error> for Failure {
    fn from(error: outboard::Error) -> Self {
        let is_usage = matches!(error.kind(), ErrorKind::Usage | ErrorKind::NotFound | ErrorKind::Io);
        Self::new(if is_usage { Exit::Usage } else { Exit::Failed }, format!("{error:#}"))
    }
}

/// A failure to write to standard output. A reader that has seen enough, as `head` does, is no error.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::new(Exit::Done, ""),
            _ => Self::new(Exit::Failed, format!("cannot write the output: {error}")),
        }
    }
}
