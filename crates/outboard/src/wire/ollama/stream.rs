//! Reads a stream's lines. Each has the shape of a plain response, and holds what is new.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    response::{Message, Reader},
    usage::Counts,
};
use crate::wire::{Decoder, Draft, Fault};

#[derive(Default)]
pub(super) struct Stream {
    reader: Reader,
    done_reason: Option<String>,
}

#[derive(Deserialize)]
struct Line {
    message: Option<Message>,
    done: Option<bool>,
    done_reason: Option<String>,
    error: Option<IgnoredAny>,
}

impl Decoder for Stream {
    fn event(&mut self, _name: &str, data: &str, draft: &mut Draft) -> Result<(), Fault> {
        let line: Line = serde_json::from_str(data)?;
        if line.error.is_some() {
            return Err(Fault::in_stream(data));
        }
        if line.done == Some(true) {
            let reason = line.done_reason.filter(|reason| !reason.is_empty());
            self.done_reason = Some(reason.unwrap_or_else(|| "stop".into()));
            serde_json::from_str::<Counts>(data)?.report(draft);
        }
        line.message.map_or(Ok(()), |message| self.reader.message(message, draft))
    }

    fn plain(&mut self, body: &str, draft: &mut Draft) -> Result<(), Fault> {
        self.event("", body, draft)
    }

    fn end(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        self.done_reason.take().map_or(Ok(()), |reason| self.reader.end(&reason, draft))
    }
}
