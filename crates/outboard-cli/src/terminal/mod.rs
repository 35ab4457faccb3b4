//! Everything that touches the terminal. Text gets there only through [`Line`] and [`Screen`], which make it safe.

mod input;
mod line;
mod output;
mod prose;
mod safe;
mod screen;
mod table;
mod warnings;

pub(crate) use input::{Interrupts, ask, can_ask, editor};
pub(crate) use line::Line;
pub(crate) use output::{output_width, print, print_json, tell, width};
pub(crate) use safe::{safe, safe_json};
pub(crate) use screen::{Block, Screen};
pub(crate) use table::Table;
pub(crate) use warnings::show_warnings;
