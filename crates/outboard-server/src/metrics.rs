//! What this replica's turns have done, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

use outboard::event::Executor;
use outboard::{Cost, Event, EventKind, Usage};
use serde::Serialize;

/// A model can invent the name of a tool, so each counter takes only this many sets of labels.
const MAX_SERIES: usize = 2_000;
const OVERFLOW: &str = r#"overflow="true""#;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Counter {
    name: &'static str,
    help: &'static str,
}

macro_rules! counters {
    ($($constant:ident $name:literal $help:literal)*) => {
        $(const $constant: Counter = Counter { name: $name, help: $help };)*
        const COUNTERS: &[Counter] = &[$($constant),*];
    };
}

counters! {
    TURNS "outboard_turns_total" "Turns that ended or began to wait."
    REQUESTS "outboard_model_requests_total" "Attempts to get a response from a model."
    FAILURES "outboard_model_request_failures_total" "Attempts that gave no whole response."
    TOKENS "outboard_tokens_total" "Tokens that providers reported."
    CALLS "outboard_tool_calls_total" "Completed tool calls, hosted or not."
    BILLED "outboard_server_tool_requests_total" "Hosted tool requests that providers bill."
    COST "outboard_cost_usd_total" "Known cost in US dollars."
    FEES "outboard_server_tool_cost_usd_total" "The part of the cost that is fees for hosted tools."
    ERRORS "outboard_session_errors_total" "Events of type session.error."
}

#[derive(Default)]
pub(crate) struct Metrics(Mutex<BTreeMap<Counter, BTreeMap<String, f64>>>);

impl Metrics {
    pub(crate) fn observe(&self, agent: &str, event: &Event) {
        let count = |counter, labels: &[(&str, &str)]| self.add(counter, agent, labels, 1.0);
        match &event.kind {
            EventKind::RequestStarted(request) => {
                count(REQUESTS, &[("provider", &request.provider), ("model", &request.model)]);
            }
            EventKind::RequestCompleted(request) => self.spend(agent, Some(&request.usage), Some(&request.cost)),
            EventKind::RequestFailed(request) => {
                count(FAILURES, &[("next", &word(request.next))]);
                self.spend(agent, request.usage.as_ref(), request.cost.as_ref());
            }
            EventKind::CallCompleted(call) => {
                let outcome = call.error_kind.map_or("ok".into(), word);
                count(CALLS, &[("tool", &call.tool), ("executed_by", &word(call.executed_by)), ("outcome", &outcome)]);
                // A hosted call's share has been counted with its request.
                if call.executed_by == Executor::Application {
                    self.spend(agent, call.usage.as_ref(), call.cost.as_ref());
                }
            }
            EventKind::SessionError(error) => count(ERRORS, &[("kind", &word(error.kind))]),
            EventKind::TurnCompleted(turn) => count(TURNS, &[("status", turn.status.as_str())]),
            _ => {}
        }
    }

    pub(crate) fn render(&self, running: usize, readers: usize) -> String {
        let mut text = String::new();
        for (name, help, value) in [
            ("outboard_turns_running", "Sessions that this replica is working on.", running),
            ("outboard_readers", "Open event streams.", readers),
        ] {
            let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} gauge\n{name} {value}");
        }
        let counters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for counter @ Counter { name, help } in COUNTERS {
            let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} counter");
            for (labels, value) in counters.get(counter).into_iter().flatten() {
                let _ = writeln!(text, "{name}{{{labels}}} {value}");
            }
        }
        text
    }

    fn spend(&self, agent: &str, usage: Option<&Usage>, cost: Option<&Cost>) {
        if let Some(usage) = usage {
            for (direction, tokens) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
                self.add(TOKENS, agent, &[("direction", direction)], tokens.unwrap_or(0) as f64);
            }
            for (tool, requests) in &usage.server_tool_requests {
                self.add(BILLED, agent, &[("tool", tool)], *requests as f64);
            }
        }
        if let Some(cost) = cost {
            self.add(COST, agent, &[("status", &word(cost.status))], cost.usd.map_or(0.0, |usd| usd.to_f64()));
            for (tool, fee) in &cost.parts.server_tools {
                self.add(FEES, agent, &[("tool", tool)], fee.to_f64());
            }
        }
    }

    fn add(&self, counter: Counter, agent: &str, labels: &[(&str, &str)], amount: f64) {
        let label = |(name, value): &(&str, &str)| {
            format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        let labels = [("agent", agent)].iter().chain(labels).map(label).collect::<Vec<_>>().join(",");
        let mut counters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let series = counters.entry(counter).or_default();
        let fits = series.len() < MAX_SERIES || series.contains_key(&labels);
        *series.entry(if fits { labels } else { OVERFLOW.into() }).or_default() += amount;
    }
}

/// How events spell a variant.
fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|word| Some(word.as_str()?.to_owned())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn invented_names_neither_break_a_line_nor_grow_without_bound() {
        let metrics = Metrics::default();
        metrics.add(CALLS, "a", &[("tool", "x\"} 9\n\\")], 1.0);
        (0..MAX_SERIES + 2).for_each(|number| metrics.add(CALLS, "a", &[("tool", &number.to_string())], 1.0));

        let text = metrics.render(0, 0);
        assert!(text.contains(r#"outboard_tool_calls_total{agent="a",tool="x\"} 9\n\\"} 1"#));
        assert!(text.contains(r#"outboard_tool_calls_total{overflow="true"} 3"#));
    }
}
