//! Usage as CSV.

use std::io::{self, Write};

use outboard::CostStatus;

use super::ledger::Report;
use crate::terminal::safe;

const COLUMNS: &str = "requests,calls,inputTokens,outputTokens,cacheReadTokens,cacheWriteTokens,reasoningTokens,\
                       serverToolRequests,usd,status,missing";

/// An empty cell is a figure that was not reported.
pub(super) fn print(report: &Report) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{},{COLUMNS}", report.by.name())?;
    for row in &report.rows {
        let (sum, usage, cost) = (&row.sum, &row.sum.usage, &row.sum.cost);
        let counts = [
            Some(sum.requests),
            Some(sum.calls),
            usage.input_tokens,
            usage.output_tokens,
            usage.cache_read_tokens,
            usage.cache_write_tokens,
            usage.reasoning_tokens,
            sum.billed(),
        ];
        let counts = counts.map(|count| count.map(|count| count.to_string()).unwrap_or_default()).join(",");
        let usd = cost.usd.map(|usd| usd.to_string()).unwrap_or_default();
        let status = match (cost.status, cost.usd) {
            (CostStatus::Partial, _) => "partial",
            (_, None) => "",
            (CostStatus::Reported, _) => "reported",
            _ => "estimated",
        };
        writeln!(out, "{},{counts},{usd},{status},{}", text(&row.key), text(&cost.missing.join("; ")))?;
    }
    Ok(())
}

/// A model chooses the names of its calls. A spreadsheet would run one that starts like a formula.
fn text(cell: &str) -> String {
    let cell = safe(cell);
    let guard = if cell.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    match cell.contains([',', ';', '"', '\n', '\t']) {
        true => format!("\"{guard}{}\"", cell.replace('"', "\"\"")),
        false => format!("{guard}{cell}"),
    }
}
