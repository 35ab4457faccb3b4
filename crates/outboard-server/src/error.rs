use std::fmt;

/// Why a server could not be opened.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    usage: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), usage: false }
    }

    pub(crate) fn usage(message: impl Into<String>) -> Error {
        Error { message: message.into(), usage: true }
    }

    /// Whether a setting is wrong, so that trying again will not help.
    pub fn is_usage(&self) -> bool {
        self.usage
    }
}

impl From<outboard::Error> for Error {
    fn from(error: outboard::Error) -> Error {
        Error { message: format!("{error:#}"), usage: error.kind() == outboard::ErrorKind::Usage }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
