//! Finds what the `csv` crate lets pass: a quote that swallows the rows after it, and a row with no end.

use std::io::{self, Read};

use super::{MAX_ROW_BYTES, too_long};

/// Passes CSV on as it is, and fails where it is wrong.
pub(super) struct Checked<R> {
    text: R,
    separator: u8,
    place: Place,
    previous: u8,
    line: u64,
    /// The line on which the last quoted cell began.
    quote_line: u64,
    row_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    CellStart,
    Unquoted,
    Quoted,
    /// After a quote in a quoted cell, which either ends it or is the first of a pair.
    AfterQuote,
}

impl<R> Checked<R> {
    pub(super) fn new(text: R, separator: u8) -> Self {
        Self { text, separator, place: Place::CellStart, previous: 0, line: 1, quote_line: 1, row_bytes: 0 }
    }

    fn check(&mut self, byte: u8) -> Result<(), String> {
        let is_line_end = matches!(byte, b'\n' | b'\r');
        self.place = match (self.place, byte) {
            (Place::CellStart, b'"') => {
                self.quote_line = self.line;
                Place::Quoted
            }
            (Place::Quoted, b'"') => Place::AfterQuote,
            (Place::Quoted, _) | (Place::AfterQuote, b'"') => Place::Quoted,
            _ if is_line_end || byte == self.separator => Place::CellStart,
            // This quote was meant to open a cell, and has closed one from an earlier row.
            (Place::AfterQuote, _) if self.line > self.quote_line && byte != b' ' => return Err(self.unclosed()),
            _ => Place::Unquoted,
        };
        self.row_bytes = if is_line_end && self.place == Place::CellStart { 0 } else { self.row_bytes + 1 };
        if self.row_bytes > MAX_ROW_BYTES {
            return Err(if self.line > self.quote_line && self.place == Place::Quoted {
                self.unclosed()
            } else {
                too_long(self.line)
            });
        }
        self.line += u64::from(is_line_end && (self.previous, byte) != (b'\r', b'\n'));
        self.previous = byte;
        Ok(())
    }

    fn unclosed(&self) -> String {
        let line = self.quote_line;
        format!(
            "the quote that opens a cell on line {line} is not closed: close it, and double any quote inside the cell"
        )
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        if length == 0 && self.place == Place::Quoted {
            return Err(io::Error::other(self.unclosed()));
        }
        buffer[..length].iter().try_for_each(|byte| self.check(*byte)).map_err(io::Error::other)?;
        Ok(length)
    }
}
