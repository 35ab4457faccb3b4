//! Cuts a byte stream into the frames that decoders read.

mod aws;
mod lines;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use sse_core::{SseDecoder, SseEvent};

use self::lines::{Lines, Paragraphs};
use super::Fault;
use crate::json::mend_surrogates;

/// The most that one event of a stream may hold. A generated image is a few megabytes.
pub(crate) const MAX_EVENT_BYTES: usize = 64 << 20;

/// The SSE decoder gives each event as much room as the largest so far took. After one of this size it is replaced.
const LARGE_EVENT_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    ServerSentEvents,
    /// Events with no name, among which an error may come as bare JSON that an SSE parser would discard.
    LooseEvents,
    JsonLines,
    AwsEventStream,
}

pub(crate) enum Frames {
    ServerSentEvents(SseDecoder),
    LooseEvents(Paragraphs),
    JsonLines(Lines),
    AwsEventStream(aws::Messages),
}

impl Frames {
    pub(crate) fn new(framing: Framing) -> Self {
        match framing {
            Framing::ServerSentEvents => Self::ServerSentEvents(sse_decoder()),
            Framing::LooseEvents => Self::LooseEvents(Paragraphs::default()),
            Framing::JsonLines => Self::JsonLines(Lines::default()),
            Framing::AwsEventStream => Self::AwsEventStream(aws::Messages::default()),
        }
    }

    /// Hands `read` the name and data of each frame that `chunk` completes.
    pub(crate) fn push(
        &mut self,
        mut chunk: &[u8],
        mut read: impl FnMut(&str, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut read = |name: &str, data: &str| read(name, &mend_surrogates(data));
        match self {
            Self::ServerSentEvents(decoder) => {
                while let Some(event) = decoder.next(&mut chunk) {
                    if let SseEvent::Message(event) = event.map_err(|_| oversized())? {
                        read(&event.event, &event.data)?;
                        if event.data.capacity() > LARGE_EVENT_BYTES {
                            *decoder = sse_decoder();
                        }
                    }
                }
                Ok(())
            }
            Self::LooseEvents(events) => events.push(chunk, |data| read("", data)),
            Self::JsonLines(lines) => lines.push(chunk, |line| if line.is_empty() { Ok(()) } else { read("", line) }),
            Self::AwsEventStream(messages) => messages.push(chunk, read),
        }
    }

    /// Hands over a last frame that lacks only its terminator.
    pub(crate) fn finish(&mut self, read: impl FnMut(&str, &str) -> Result<(), Fault>) -> Result<(), Fault> {
        match self {
            Self::AwsEventStream(messages) => messages.finish(),
            _ => self.push(b"\n\n", read),
        }
    }
}

fn sse_decoder() -> SseDecoder {
    SseDecoder::with_limit(const { NonZeroUsize::new(MAX_EVENT_BYTES).unwrap() })
}

fn oversized() -> Fault {
    Fault::Oversized(format!("one event of the response is larger than the limit of {} MiB", MAX_EVENT_BYTES >> 20))
}

/// The standard library's lossy conversion is several times slower on valid text than its check.
fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
}
