//! Reading a client's JSON without copying it, and writing ours.

mod field;
mod strings;

pub(crate) use field::{Field, Object};
pub(crate) use outboard::proxy::Node;
pub(crate) use strings::short_strings;

/// Builds a JSON object. A value of `None` leaves its key out.
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::json::Node::Object(vec![$(($key.into(), $crate::json::Node::from($value))),*])
    };
}
pub(crate) use object;

pub(crate) const NULL: Node<'static> = Node::Raw(std::borrow::Cow::Borrowed("null"));
pub(crate) const EMPTY: Node<'static> = Node::Array(Vec::new());

/// For a key that must be there.
pub(crate) fn or_null<'a>(value: Option<impl Into<Node<'a>>>) -> Node<'a> {
    value.map_or(NULL, Into::into)
}
