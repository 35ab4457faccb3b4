//! A request's body, which points at the long values of a history instead of holding copies of them.

use std::sync::Arc;

use bytes::Bytes;

use super::Json;

/// A value shorter than this is cheaper to copy than to point at.
pub(super) const LONG: usize = 1 << 10;

/// A chunk of this size is still in the processor's cache when the socket takes it.
const CHUNK_BYTES: usize = 64 << 10;

/// Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct RequestBody {
    text: Bytes,
    /// The values that are left out of `text`, each with the offset at which it goes.
    splices: Arc<[(usize, Json)]>,
}

impl RequestBody {
    pub(super) fn new(text: Vec<u8>, splices: Vec<(usize, Json)>) -> Self {
        Self { text: text.into(), splices: splices.into() }
    }

    pub(crate) fn len(&self) -> usize {
        self.pieces().map(<[u8]>::len).sum()
    }

    /// Whether it is better sent in [`chunks`](Self::chunks) than as [one buffer](Self::to_bytes).
    pub(crate) fn is_long(&self) -> bool {
        self.len() - self.text.len() > CHUNK_BYTES
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        if self.splices.is_empty() { self.text.clone() } else { Vec::from_iter(self.pieces()).concat().into() }
    }

    /// Copies the bytes a chunk at a time, as they are asked for.
    pub(crate) fn chunks(self) -> impl Iterator<Item = Bytes> {
        let (mut index, mut taken) = (0, 0);
        std::iter::from_fn(move || {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            while let Some(piece) = self.piece(index).filter(|_| chunk.len() < CHUNK_BYTES) {
                let end = piece.len().min(taken + CHUNK_BYTES - chunk.len());
                chunk.extend_from_slice(&piece[taken..end]);
                (index, taken) = if end == piece.len() { (index + 1, 0) } else { (index, end) };
            }
            (!chunk.is_empty()).then(|| chunk.into())
        })
    }

    fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        (0..).map_while(|index| self.piece(index))
    }

    /// Stretches of `text` alternate with the values between them.
    fn piece(&self, index: usize) -> Option<&[u8]> {
        let next = self.splices.get(index / 2);
        if index % 2 == 1 {
            return Some(next?.1.get().as_bytes());
        }
        let start = (index / 2).checked_sub(1).map_or(Some(0), |last| Some(self.splices.get(last)?.0))?;
        Some(&self.text[start..next.map_or(self.text.len(), |(end, _)| *end)])
    }
}

impl From<Vec<u8>> for RequestBody {
    fn from(text: Vec<u8>) -> Self {
        Self::new(text, Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::Node;

    #[test]
    fn every_way_of_reading_gives_the_same_bytes() {
        for sizes in [&[][..], &[3], &[LONG, 3, LONG], &[CHUNK_BYTES - 4], &[LONG, 3 * CHUNK_BYTES, 5 * LONG]] {
            let values = Vec::from_iter(sizes.iter().map(|size| Json::string(&"x".repeat(*size))));
            let (request_body, expected) =
                (Node::from_iter(&values).to_request_body(), serde_json::to_vec(&values).unwrap());
            assert_eq!((request_body.len(), request_body.to_bytes()), (expected.len(), expected.clone().into()));
            assert!(request_body.clone().chunks().all(|chunk| chunk.len() <= CHUNK_BYTES));
            assert_eq!(Vec::from_iter(request_body.chunks()).concat(), expected);
        }
    }
}
