//! Columns that line up.

use std::io;

use super::{line::Line, output::print};

pub(crate) struct Table {
    rows: Vec<Vec<Line>>,
    /// For each column, whether it holds figures, which line up on the right.
    figures: Vec<bool>,
}

impl Table {
    /// A heading that starts with `>` is that of a column of figures.
    pub(crate) fn new(headings: &[&str]) -> Self {
        let row = headings.iter().map(|heading| Line::new().dim(heading.trim_start_matches('>'))).collect();
        Self { rows: vec![row], figures: headings.iter().map(|heading| heading.starts_with('>')).collect() }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = Line>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub(crate) fn lines(self) -> Vec<Line> {
        let widest = |column| self.rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.figures.len()).map(widest).collect();
        let join = |row: Vec<Line>| {
            // Padding is owed until a later cell needs it, so that no line ends in spaces.
            let (mut line, mut owed) = (Line::new(), 0);
            for ((cell, width), &is_figure) in row.into_iter().zip(&widths).zip(&self.figures) {
                let slack = width - cell.width();
                let (before, after) = if is_figure { (slack, 0) } else { (0, slack) };
                owed += before;
                if cell.width() > 0 {
                    line = line.plain(" ".repeat(std::mem::take(&mut owed))).then(cell);
                }
                owed += after + 2;
            }
            line
        };
        self.rows.into_iter().map(join).collect()
    }

    pub(crate) fn print(self) -> io::Result<()> {
        self.lines().iter().try_for_each(print)
    }
}
