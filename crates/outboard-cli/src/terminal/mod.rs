//! Everything that touches the terminal. Text gets there only through [`Line`] and [`Screen`], which make it safe.

mod input;
mod line;
mod prose;
mod safe;
mod screen;
mod table;
mod warnings;

use std::io::{self, Write};

pub(crate) use input::{Interrupts, ask, can_ask, editor};
pub(crate) use line::Line;
pub(crate) use safe::{safe, safe_json};
pub(crate) use screen::{Block, Screen};
use serde::Serialize;
pub(crate) use table::Table;
pub(crate) use warnings::show_warnings;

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
    screen::clear_live_line();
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
