//! Sums in the order in which they are shown.

use std::cmp::Reverse;

use jiff::civil::Date;
use outboard::{CostStatus, Usd};
use serde::Serialize;

use super::sums::{Grouping, Sum, Sums};

/// What was used and spent.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What each row stands for.
    pub by: Grouping,
    /// Days are in order, and anything else has the dearest first.
    pub rows: Vec<Row>,
    /// Of all the rows. Its key is empty.
    pub total: Row,
}

/// One row of a [`Report`].
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Row {
    /// Only if the rows are split by day.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub day: Option<Date>,
    /// The day, the model, the key's id, and so on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub key: String,
    /// The name of a key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The figures.
    #[serde(flatten)]
    pub sum: Sum,
    tool_fees_usd: Usd,
    partial: bool,
}

impl Row {
    fn new(day: Option<Date>, key: String, sum: Sum) -> Row {
        let (tool_fees_usd, partial) = (sum.tool_fees(), sum.cost.status == CostStatus::Partial);
        Row { day, key, name: None, sum, tool_fees_usd, partial }
    }
}

impl Report {
    /// A row for each of `sums`.
    pub fn new(by: Grouping, sums: Sums) -> Report {
        Report::split(by, [(None, sums)])
    }

    pub(crate) fn split(by: Grouping, days: impl IntoIterator<Item = (Option<Date>, Sums)>) -> Report {
        let (mut rows, mut total) = (Vec::new(), Sum::default());
        for (day, sums) in days {
            sums.0.values().for_each(|sum| total.merge(sum));
            rows.extend(sums.0.into_iter().map(|(key, sum)| Row::new(day, key, sum)));
        }
        if by != Grouping::Day {
            rows.sort_by_key(|row| (row.day, Reverse(row.sum.cost.usd)));
        }
        Report { by, rows, total: Row::new(None, String::new(), total) }
    }
}
