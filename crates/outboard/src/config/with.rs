//! Chains setters whose values may be missing.

pub(crate) trait With: Sized {
    /// Calls `set` with each of `values`, which is an `Option` or a list.
    fn with<V>(self, values: impl IntoIterator<Item = V>, set: impl FnMut(Self, V) -> Self) -> Self {
        values.into_iter().fold(self, set)
    }
}

impl<T> With for T {}
