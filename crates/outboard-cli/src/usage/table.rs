//! Usage as a table with bars.

use std::io;

use outboard::Usd;
use outboard_server::usage::{Grouping, Report, Sum};

use crate::{
    terminal::{self, Line, Table},
    view::figures,
};

const BAR_COLUMNS: usize = 16;

pub(super) fn print(report: &Report) -> io::Result<()> {
    if report.rows.is_empty() {
        let note = if report.by == Grouping::Tool { "No tool has been used." } else { "Nothing has been used." };
        terminal::tell(&Line::new().dim(note));
        return Ok(());
    }
    let key = report.by.name().to_uppercase();
    let mut table = match report.by {
        Grouping::Tool => Table::new(&[&key, ">CALLS", ">BILLED", ">COST", ""]),
        _ => Table::new(&[&key, ">REQUESTS", ">INPUT", ">OUTPUT", ">CALLS", ">TOOL FEES", ">COST", ""]),
    };
    let cells = |key: Line, sum: &Sum| {
        let counts = match report.by {
            Grouping::Tool => vec![Some(sum.calls), sum.billed()],
            _ => vec![Some(sum.requests), sum.usage.input_tokens, sum.usage.output_tokens, Some(sum.calls)],
        };
        let counts = counts.into_iter().map(|count| count.map_or("-".into(), figures::count));
        let fees = (report.by != Grouping::Tool).then(|| figures::dollars(sum.tool_fees()));
        std::iter::once(key).chain(counts.chain(fees).chain([figures::brief(&sum.cost)]).map(Line::from))
    };
    let highest = report.rows.iter().filter_map(|row| row.sum.cost.usd).max().unwrap_or_default();
    for row in &report.rows {
        let bar = Line::new().cyan(bar(row.sum.cost.usd.unwrap_or_default(), highest));
        table.row(cells((&row.key).into(), &row.sum).chain([bar]));
    }
    table.row(cells(Line::new().bold("total"), &report.total.sum));
    table.print()?;

    let missing = &report.total.sum.cost.missing;
    if !missing.is_empty() {
        terminal::print(&Line::new().dim(format!("Not priced: {}", missing.join(", "))))?;
    }
    if report.by == Grouping::Tool {
        terminal::print(&Line::new().dim("These are tools' own fees, without tokens or container time."))?;
    }
    Ok(())
}

/// A bar in eighths of a column, which is never empty for an amount above zero.
fn bar(amount: Usd, longest: Usd) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (amount.to_f64() / longest.to_f64() * (8 * BAR_COLUMNS) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
