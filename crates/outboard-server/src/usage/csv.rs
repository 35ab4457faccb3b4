//! A report as CSV.

use outboard::CostStatus;

use super::report::{Report, Row};
use super::sums::Grouping;

const COLUMNS: &str = "requests,calls,inputTokens,outputTokens,cacheReadTokens,cacheWriteTokens,reasoningTokens,\
                       serverToolRequests,usd,status,missing,toolFeesUsd";

impl Report {
    /// Amounts are exact, and an empty cell is a figure that was not reported.
    pub fn to_csv(&self) -> String {
        let is_split = self.by != Grouping::Day && self.rows.iter().any(|row| row.day.is_some());
        let is_named = self.rows.iter().any(|row| row.name.is_some());
        let labels = is_split.then_some("day").into_iter().chain([self.by.name()]).chain(is_named.then_some("name"));
        let heading = labels.chain(COLUMNS.split(',')).map(String::from).collect();
        let cells = |row: &Row| -> Vec<String> {
            let day = row.day.filter(|_| is_split).map(|day| day.to_string());
            let name = is_named.then(|| text(row.name.as_deref().unwrap_or_default()));
            day.into_iter().chain([text(&row.key)]).chain(name).chain(figures(row)).collect()
        };
        let mut csv = csv::Writer::from_writer(Vec::new());
        for record in std::iter::once(heading).chain(self.rows.iter().map(cells)) {
            csv.write_record(record).expect("a Vec takes any write, and the rows are equally long");
        }
        String::from_utf8_lossy(&csv.into_inner().expect("a Vec takes any write")).into_owned()
    }
}

fn figures(Row { sum, .. }: &Row) -> impl Iterator<Item = String> {
    let (usage, cost) = (&sum.usage, &sum.cost);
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
    let status = match (cost.status, cost.usd) {
        (CostStatus::Partial, _) => "partial",
        (_, None) => "",
        (CostStatus::Reported, _) => "reported",
        _ => "estimated",
    };
    let usd = cost.usd.map(|usd| usd.to_string()).unwrap_or_default();
    let counts = counts.into_iter().map(|count| count.map(|count| count.to_string()).unwrap_or_default());
    counts.chain([usd, status.into(), text(&cost.missing.join("; ")), sum.tool_fees().to_string()])
}

/// Models name their calls, and clients their users. A spreadsheet would run a name that starts like a formula, even
/// after a semicolon where that parts cells, and a terminal would act on control characters.
fn text(cell: &str) -> String {
    let guarded = |piece: &str| match piece.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{piece}"),
        false => piece.to_owned(),
    };
    Vec::from_iter(cell.replace(char::is_control, " ").split(';').map(guarded)).join(";")
}
