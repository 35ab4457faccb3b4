//! What is known of each item of a response while it is read.

use super::item::Item;
use crate::json::Json;

/// One place in the output. Items overlap in a stream, and can finish in any order.
pub(super) struct Slot {
    pub(super) item: Item,
    /// If not, the item is the stub that announced it.
    pub(super) is_whole: bool,
    pub(super) is_shown: bool,
    /// Set once the call in it has been reported, or is known to be ours.
    pub(super) side: Option<Side>,
    /// Those that came as events, each with the place of its part. Not every host repeats them in the item.
    pub(super) annotations: Vec<(usize, Json)>,
}

pub(super) enum Side {
    Ours(String),
    Hosted { key: String, is_open: bool },
    Result(String),
}
