//! The providers that we know. A new vendor on a known wire is one more spec.

mod anthropic;
mod bedrock;
mod compatible;
mod gateways;
mod google;
mod ollama;
mod openai;

use super::ProviderSpec;

/// The label of the specs that serve any provider we do not know. No user can write it.
pub(super) const GENERIC: &str = "/";

const GROUPS: &[&[ProviderSpec]] = &[
    anthropic::SPECS,
    openai::SPECS,
    compatible::SPECS,
    gateways::SPECS,
    google::SPECS,
    bedrock::SPECS,
    ollama::SPECS,
];

pub(super) fn all() -> impl DoubleEndedIterator<Item = &'static ProviderSpec> {
    GROUPS.iter().copied().flatten()
}
