//! The names that a function may have.

/// `name` as every provider accepts it.
pub(crate) fn portable(name: &str) -> String {
    crate::wire::portable_name(name).into_owned()
}
