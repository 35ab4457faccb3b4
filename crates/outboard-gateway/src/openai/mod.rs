//! What OpenAI's two APIs have in common.

pub(crate) mod error;
pub(crate) mod request;

/// The providers that are OpenAI.
pub(crate) const PROVIDERS: &[&str] = &["openai", "azure"];
pub(crate) const HEADERS: &[&str] = &["openai-beta"];
