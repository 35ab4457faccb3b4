use std::fmt;

/// Why the fake refused a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejection {
    rule: &'static str,
    status: u16,
    message: String,
    code: Option<&'static str>,
}

impl Rejection {
    /// The name of the broken rule, such as `unanswered-call`. The same fault has the same name on every wire.
    pub fn rule(&self) -> &str {
        self.rule
    }

    /// The HTTP status that was sent.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The message that was sent, in the vendor's words where they are known.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// A refusal with status 400.
    pub(crate) fn new(rule: &'static str, message: impl Into<String>) -> Self {
        Self { rule, status: 400, message: message.into(), code: None }
    }

    pub(crate) fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Sets the machine-readable code, for envelopes that have one.
    pub(crate) fn with_code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub(crate) fn failure(&self) -> Failure<'_> {
        Failure { status: self.status, message: &self.message, code: self.code }
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}): {}", self.rule, self.status, self.message)
    }
}

impl std::error::Error for Rejection {}

/// An error to put in a wire's envelope, whether a rule or a script asked for it.
#[derive(Clone, Copy)]
pub(crate) struct Failure<'a> {
    pub(crate) status: u16,
    pub(crate) message: &'a str,
    pub(crate) code: Option<&'a str>,
}

impl<'a> Failure<'a> {
    pub(crate) fn new(status: u16, message: &'a str) -> Self {
        Self { status, message, code: None }
    }
}

pub(crate) type Verdict = Result<(), Rejection>;

/// Returns a 400 [`Rejection`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $rule:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::rejection::reject!($rule, $($message)+);
        }
    };
}

/// Returns a 400 [`Rejection`] with a formatted message if the option holds a culprit.
macro_rules! refuse {
    ($culprit:pat = $option:expr, $rule:expr, $($message:tt)+) => {
        if let Some($culprit) = $option {
            $crate::rejection::reject!($rule, $($message)+);
        }
    };
}

/// Returns a 400 [`Rejection`] with a formatted message.
macro_rules! reject {
    ($rule:expr, $($message:tt)+) => {
        return Err($crate::rejection::Rejection::new($rule, format!($($message)+)))
    };
}

pub(crate) use {refuse, reject, require};
