//! Writes whole lines to standard output and standard error.

use std::{
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use serde::Serialize;

use super::{line::Line, safe::safe_json};

/// Shared by the whole process, as the terminal is: a warning may be printed at any time.
static HAS_LIVE_LINE: AtomicBool = AtomicBool::new(false);

const ERASE_LINE: &str = "\r\x1b[2K";

/// Writes a line to standard output.
pub(crate) fn print(line: &Line) -> io::Result<()> {
    writeln!(io::stdout(), "{}", line.render(console::colors_enabled()))
}

/// Writes a value to standard output as one line of JSON.
pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut json = serde_json::to_string(value)?;
    json.push('\n');
    io::stdout().write_all(safe_json(&json).as_bytes())
}

/// Writes a line to standard error, over the live line if there is one. There is nowhere to report a failure.
pub(crate) fn tell(line: &Line) {
    clear_live_line();
    let _ = io::stderr().write_all((line.render(console::colors_enabled_stderr()) + "\n").as_bytes());
}

/// How many columns there are to fill.
pub(crate) fn width() -> usize {
    let size = console::Term::stderr().size_checked().or_else(|| console::Term::stdout().size_checked());
    size.map_or(120, |(_, columns)| columns.into())
}

/// How many columns standard output has. A pipe has no end of them.
pub(crate) fn output_width() -> usize {
    console::Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into())
}

/// Draws a line on standard error that whatever is written next replaces.
pub(super) fn draw_live_line(line: Line) {
    let line = line.clipped(width().saturating_sub(1)).render(console::colors_enabled_stderr());
    let _ = io::stderr().write_all(format!("{ERASE_LINE}{line}").as_bytes());
    HAS_LIVE_LINE.store(true, Ordering::Relaxed);
}

pub(super) fn clear_live_line() {
    if HAS_LIVE_LINE.swap(false, Ordering::Relaxed) {
        let _ = io::stderr().write_all(ERASE_LINE.as_bytes());
    }
}
