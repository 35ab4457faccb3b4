//! Stand-ins for signatures and encrypted content. A seal holds all that is needed to verify it later.

use std::fmt;
use std::hash::Hash;

use crate::json::hash;
use crate::ledger::Ledger;
use crate::request::Request;

const MARK: &str = "fake";

#[derive(Clone, Copy)]
pub(crate) struct Seal {
    account: u64,
    digest: u64,
    pub(crate) binding: Binding,
}

/// Where in a conversation a seal was issued.
#[derive(Clone, Copy, Default, Hash)]
pub(crate) struct Binding {
    /// A fingerprint of what has to come before the sealed value, or zero.
    pub(crate) prefix: u64,
    /// A fingerprint of the nearest earlier seal, or zero.
    pub(crate) previous: u64,
}

/// Claude's scheme. Signed blocks stay out of the prefix and form a chain instead, so either end of it can be omitted
/// but no link in the middle. <https://platform.claude.com/docs/en/build-with-claude/preserved-thinking/prefix-checks>
impl Binding {
    pub(crate) fn push(&mut self, role: &str, fingerprint: u64, signed: bool) {
        if signed {
            self.previous = fingerprint;
        } else {
            self.prefix = hash((self.prefix, role, fingerprint));
        }
    }

    /// Whether a block that was signed at `issued` may stand here.
    pub(crate) fn accepts(self, issued: Self) -> bool {
        self.prefix == issued.prefix && (self.previous == 0 || self.previous == issued.previous)
    }
}

/// What is wrong with an opaque value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flaw {
    Unknown,
    Altered,
    OtherAccount,
}

impl Flaw {
    pub(crate) fn rule(self) -> &'static str {
        match self {
            Self::Unknown => "unknown-state",
            Self::Altered => "altered-state",
            Self::OtherAccount => "other-account",
        }
    }
}

impl Seal {
    /// Seals `content` for the account that sent `request`.
    pub(crate) fn issue(request: &Request, content: impl Hash) -> String {
        Self::issue_bound(request, content, Binding::default())
    }

    pub(crate) fn issue_bound(request: &Request, content: impl Hash, binding: Binding) -> String {
        Self { account: request.account(), digest: hash((content, binding)), binding }.to_string()
    }

    /// Checks that `value` seals `content`. `None` is a value that the fake did not make but takes on trust.
    pub(crate) fn verify(
        request: &Request,
        ledger: &Ledger,
        value: &str,
        content: impl Hash,
    ) -> Result<Option<Self>, Flaw> {
        match Self::parse(value) {
            _ if ledger.served(value) => Ok(None),
            Some(seal) if seal.account != request.account() => Err(Flaw::OtherAccount),
            Some(seal) if seal.digest != hash((content, seal.binding)) => Err(Flaw::Altered),
            Some(seal) => Ok(Some(seal)),
            None if ledger.trusts(value) => Ok(None),
            None if value.is_empty() || value.starts_with(MARK) => Err(Flaw::Altered),
            None => Err(Flaw::Unknown),
        }
    }

    fn parse(value: &str) -> Option<Self> {
        let digits = value.strip_prefix(MARK).filter(|digits| digits.len() == 64)?;
        let field = |index: usize| u64::from_str_radix(digits.get(index * 16..index * 16 + 16)?, 16).ok();
        Some(Self {
            account: field(0)?,
            digest: field(1)?,
            binding: Binding { prefix: field(2)?, previous: field(3)? },
        })
    }
}

/// The text is also valid base64, as Gemini's and Bedrock's byte fields must be.
impl fmt::Display for Seal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { account, digest, binding: Binding { prefix, previous } } = self;
        write!(f, "{MARK}{account:016x}{digest:016x}{prefix:016x}{previous:016x}")
    }
}
