//! The providers that we know. A new vendor on a known wire is one more row.

mod anthropic;

use super::Row;

/// The label of the rows that serve any provider we do not know. No user can write it.
pub(super) const GENERIC: &str = "/";

const GROUPS: &[&[Row]] = &[anthropic::ROWS];

pub(super) fn all() -> impl DoubleEndedIterator<Item = &'static Row> {
    GROUPS.iter().copied().flatten()
}
