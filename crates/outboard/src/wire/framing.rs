//! Cuts a byte stream into the frames that decoders read.

use std::num::NonZeroUsize;

use bytes::Bytes;
use sse_core::{SseDecoder, SseEvent};

use super::Fault;
use crate::conversation::mend_surrogates;

/// The most that one event of a stream may hold. A generated image is a few megabytes.
pub(crate) const MAX_EVENT_BYTES: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    ServerSentEvents,
}

pub(crate) enum Frames {
    ServerSentEvents(SseDecoder),
}

impl Frames {
    pub(crate) fn new(framing: Framing) -> Self {
        const LIMIT: NonZeroUsize = NonZeroUsize::new(MAX_EVENT_BYTES).unwrap();
        match framing {
            Framing::ServerSentEvents => Self::ServerSentEvents(SseDecoder::with_limit(LIMIT)),
        }
    }

    /// Hands `read` the name and data of each frame that `chunk` completes.
    pub(crate) fn push(
        &mut self,
        mut chunk: Bytes,
        mut read: impl FnMut(&str, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        match self {
            Self::ServerSentEvents(decoder) => {
                while let Some(event) = decoder.next(&mut chunk) {
                    if let SseEvent::Message(event) = event.map_err(|_| oversized())? {
                        read(&event.event, &mend_surrogates(&event.data))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Hands over a last frame that lacks only its terminator.
    pub(crate) fn finish(&mut self, read: impl FnMut(&str, &str) -> Result<(), Fault>) -> Result<(), Fault> {
        match self {
            Self::ServerSentEvents(_) => self.push(Bytes::from_static(b"\n\n"), read),
        }
    }
}

fn oversized() -> Fault {
    Fault::Oversized(format!("one event of the response is larger than the limit of {} MiB", MAX_EVENT_BYTES >> 20))
}
