//! The providers that we know. A new vendor on a known wire is one more row.

mod anthropic;
mod bedrock;
mod compatible;
mod gateways;
mod google;
mod ollama;
mod openai;

use super::Row;

/// The label of the rows that serve any provider we do not know. No user can write it.
pub(super) const GENERIC: &str = "/";

const GROUPS: &[&[Row]] =
    &[anthropic::ROWS, openai::ROWS, compatible::ROWS, gateways::ROWS, google::ROWS, bedrock::ROWS, ollama::ROWS];

pub(super) fn all() -> impl DoubleEndedIterator<Item = &'static Row> {
    GROUPS.iter().copied().flatten()
}
