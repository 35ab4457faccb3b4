//! Small things done to text.

use std::borrow::Cow;

/// `text`, or its first `limit` bytes or fewer with an ellipsis.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit { text.into() } else { format!("{}…", &text[..text.floor_char_boundary(limit)]).into() }
}

/// A 64-bit FNV-1a hash. Its values are stored, so it cannot be one of `std`'s, which may change between releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub(crate) u64);

impl Fingerprint {
    pub(crate) fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(0xcbf2_9ce4_8422_2325).and(bytes)
    }

    pub(crate) fn and(self, bytes: impl AsRef<[u8]>) -> Self {
        let terminated = bytes.as_ref().iter().chain(&[0xff]);
        Self(terminated.fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)))
    }
}
