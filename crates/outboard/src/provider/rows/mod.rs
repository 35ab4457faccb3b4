//! The providers that we know. A new vendor on a known wire is one more row.

mod anthropic;
mod bedrock;
mod google;
mod ollama;

use super::Row;

/// The label of the rows that serve any provider we do not know. No user can write it.
pub(super) const GENERIC: &str = "/";

const GROUPS: &[&[Row]] = &[anthropic::ROWS, google::ROWS, bedrock::ROWS, ollama::ROWS];

pub(super) fn all() -> impl DoubleEndedIterator<Item = &'static Row> {
    GROUPS.iter().copied().flatten()
}
