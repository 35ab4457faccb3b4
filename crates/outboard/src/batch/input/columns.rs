//! Keeps the names of columns apart.

use std::collections::HashSet;

/// `name`, or if that is `taken` in any case, the first of `name_2`, `name_3` and so on that is not. It is then taken.
pub(in crate::batch) fn unused_name(name: &str, taken: &mut HashSet<String>) -> String {
    let mut candidates = std::iter::once(name.to_owned()).chain((2_u64..).map(|number| format!("{name}_{number}")));
    candidates.find(|candidate| taken.insert(candidate.to_lowercase())).expect("the numbers do not run out")
}
