//! The end of a turn: its files and its bill.

use outboard::{Cost, CostStatus, File, Status, Usage, Usd};

use super::figures::{count, counted, dollars, size};
use crate::terminal::Line;

pub(crate) fn file(file: &File) -> Line {
    let size = file.size.map(|bytes| format!(" ({})", size(bytes))).unwrap_or_default();
    match &file.path {
        Some(path) => Line::new().green("↓ ").plain(path.to_string_lossy()).dim(size),
        None => Line::new().dim("· ").plain(&file.name).dim(size).dim(" was not saved"),
    }
}

/// Why a turn has no whole answer. `stop_reason` is that of its last response.
pub(super) fn status(status: Status, stop_reason: &str) -> Option<Line> {
    let line = Line::new().yellow(format!("{status}: "));
    match status {
        // An imported turn has no provider's word for why.
        Status::Incomplete if stop_reason.is_empty() => Some(line.plain("the provider stopped the answer")),
        Status::Incomplete => Some(line.plain(format!("the provider stopped the answer ({stop_reason})"))),
        Status::Limit => Some(line.plain("the turn reached a limit, and the work so far is kept")),
        Status::Cancelled => Some(line.plain("the turn was interrupted before it had a whole answer")),
        _ => None,
    }
}

/// The `facts` and what was used, then what it cost. Nothing, for a turn that never reached a model.
pub(crate) fn bill(facts: &[String], used: &Usage, spent: &Cost) -> Vec<String> {
    if used.is_empty() && *spent == Cost::default() {
        return Vec::new();
    }
    let used = facts.iter().cloned().chain(usage(used)).collect::<Vec<_>>().join(" · ");
    let missing = if spent.missing.is_empty() { "" } else { "not priced: " };
    [used, cost(spent), missing.to_owned() + &spent.missing.join(", ")]
        .into_iter()
        .filter(|line| !line.is_empty())
        .collect()
}

fn usage(usage: &Usage) -> Vec<String> {
    let tokens = |total: Option<u64>, way: &str, share: Option<u64>, kind: &str| {
        let share = share.filter(|&share| share > 0).map(|share| format!(" ({} {kind})", count(share)));
        Some(format!("{} {way}{}", count(total?), share.unwrap_or_default()))
    };
    let hosted = |counter: &str, one, many| {
        usage.server_tool_use.get(counter).filter(|&&times| times > 0).map(|&times| counted(times, one, many))
    };
    let figures = [
        tokens(usage.input_tokens, "tokens in", usage.cache_read_tokens, "cached"),
        tokens(usage.output_tokens, "out", usage.reasoning_tokens, "reasoning"),
        hosted(Usage::WEB_SEARCH_REQUESTS, "search", "searches"),
        hosted(Usage::WEB_FETCH_REQUESTS, "page read", "pages read"),
    ];
    figures.into_iter().flatten().collect()
}

fn cost(cost: &Cost) -> String {
    let parts = &cost.parts;
    let tokens = [
        ("input", parts.input),
        ("cache read", parts.cache_read),
        ("cache write", parts.cache_write),
        ("output", parts.output),
        ("reasoning", parts.reasoning),
    ];
    let tools = parts.server_tools.iter().map(|(tool, fee)| (tool.as_str(), Some(*fee)));
    let spent = tokens.into_iter().chain(tools).filter_map(|(name, usd)| Some((name, usd?)));
    let spent: Vec<_> =
        spent.filter(|(_, usd)| *usd != Usd::ZERO).map(|(name, usd)| format!("{name} {}", dollars(usd))).collect();

    let mut line = match (cost.usd.map(dollars), cost.status) {
        (None, _) => "cost unknown".to_owned(),
        (Some(total), CostStatus::Partial) => format!("at least {total}"),
        (Some(total), CostStatus::Reported) => format!("{total}, as the provider reports"),
        (Some(total), _) => format!("about {total}"),
    };
    if !spent.is_empty() {
        line += &format!(" ({})", spent.join(", "));
    }
    line
}
