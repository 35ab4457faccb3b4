//! Framings that are made of lines.

use super::{MAX_EVENT_BYTES, oversized, text};
use crate::wire::Fault;

/// Looks at each byte once, and copies only a line that straddles chunks.
#[derive(Default)]
pub(crate) struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// Hands `read` each line that `chunk` completes, without the white space at its end.
    pub(super) fn push(
        &mut self,
        mut chunk: &[u8],
        mut read: impl FnMut(&str) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        loop {
            let end = memchr::memchr(b'\n', chunk);
            let mut line = &chunk[..end.unwrap_or(chunk.len())];
            if self.unfinished.len() + line.len() > MAX_EVENT_BYTES {
                return Err(oversized());
            }
            if end.is_none() || !self.unfinished.is_empty() {
                self.unfinished.extend_from_slice(line);
                line = &self.unfinished;
            }
            let Some(end) = end else { return Ok(()) };
            read(text(line.trim_ascii_end()).trim_start_matches('\u{feff}'))?;
            self.unfinished.clear();
            chunk = &chunk[end + 1..];
        }
    }
}

/// Joins the lines up to each blank one, whether or not they start with `data:`.
#[derive(Default)]
pub(crate) struct Paragraphs {
    lines: Lines,
    data: String,
}

impl Paragraphs {
    pub(super) fn push(&mut self, chunk: &[u8], mut read: impl FnMut(&str) -> Result<(), Fault>) -> Result<(), Fault> {
        let data = &mut self.data;
        self.lines.push(chunk, |line| {
            if line.is_empty() && !data.is_empty() {
                read(data)?;
                data.clear();
            } else if data.len() + line.len() > MAX_EVENT_BYTES {
                return Err(oversized());
            } else if ![":", "event:", "id:", "retry:"].iter().any(|field| line.starts_with(field)) {
                data.push_str(line.strip_prefix("data:").unwrap_or(line).trim_ascii_start());
            }
            Ok(())
        })
    }
}
