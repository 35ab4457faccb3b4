//! AWS's binary event stream.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::BytesMut;

use super::{MAX_EVENT_BYTES, oversized, text};
use crate::wire::{ApiError, Fault};

#[derive(Default)]
pub(crate) struct Messages {
    decoder: MessageFrameDecoder,
    buffer: BytesMut,
    /// The decoder takes a frame's prelude out of the buffer, so an empty buffer does not show that none has begun.
    is_inside_frame: bool,
}

impl Messages {
    /// Hands `read` the type and payload of each event. An exception is the provider's error.
    pub(super) fn push(
        &mut self,
        chunk: &[u8],
        mut read: impl FnMut(&str, &str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.buffer.extend_from_slice(chunk);
        while !self.buffer.is_empty() {
            let frame = self.decoder.decode_frame(&mut self.buffer);
            let frame = frame.map_err(|error| Fault::Broken(format!("the response could not be read: {error}")))?;
            self.is_inside_frame = matches!(frame, DecodedFrame::Incomplete);
            let DecodedFrame::Complete(message) = frame else { break };

            let header = |name: &str| {
                let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
                Some(header.value().as_string().ok()?.as_str())
            };
            let payload = text(message.payload());
            if let Some(kind) = header(":exception-type").or(header(":error-code")) {
                let mut api_error = ApiError::read(None, header(":error-message").unwrap_or(&payload));
                api_error.codes.push(kind.into());
                return Err(Fault::Said(api_error.into()));
            }
            read(header(":event-type").unwrap_or_default(), &payload)?;
        }
        if self.buffer.len() > MAX_EVENT_BYTES { Err(oversized()) } else { Ok(()) }
    }

    pub(super) fn finish(&self) -> Result<(), Fault> {
        if self.is_inside_frame { Err(Fault::Broken("the response ended inside an event".into())) } else { Ok(()) }
    }
}
