//! What this replica's turns have done, for Prometheus.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use outboard::event::Executor;
use outboard::{Cost, Event, EventKind, Usage};
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::{Atomic, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use serde::Serialize;

pub(crate) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A model can invent the name of a tool, so each counter takes only this many sets of labels.
const MAX_SERIES: usize = 2_000;
/// In seconds. A request to the API can take a millisecond, and a hosted search ten minutes.
const BUCKETS: [f64; 16] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 25.0, 60.0, 120.0, 300.0, 600.0];

pub(crate) struct Metrics {
    turns: Counters<u64>,
    requests: Counters<u64>,
    failures: Counters<u64>,
    tokens: Counters<u64>,
    calls: Counters<u64>,
    billed: Counters<u64>,
    cost: Counters<f64>,
    fees: Counters<f64>,
    errors: Counters<u64>,
    http_time: Histograms,
    model_time: Histograms,
    first_token: Histograms,
    running: Gauge,
    readers: Gauge,
    registry: Registry,
}

impl Metrics {
    pub(crate) fn new() -> Metrics {
        let mut registry = Registry::with_prefix("outboard");
        let (running, readers) = (Gauge::default(), Gauge::default());
        registry.register("turns_running", "Sessions that this replica is working on", running.clone());
        registry.register("readers", "Open event streams", readers.clone());
        Metrics {
            turns: Counters::new(&mut registry, "turns", "Turns that ended or began to wait"),
            requests: Counters::new(&mut registry, "model_requests", "Attempts to get a response from a model"),
            failures: Counters::new(&mut registry, "model_request_failures", "Attempts that gave no whole response"),
            tokens: Counters::new(&mut registry, "tokens", "Tokens that providers reported"),
            calls: Counters::new(&mut registry, "tool_calls", "Completed tool calls, hosted or not"),
            billed: Counters::new(&mut registry, "server_tool_requests", "Hosted tool requests that providers bill"),
            cost: Counters::new(&mut registry, "cost_usd", "Known cost in US dollars"),
            fees: Counters::new(&mut registry, "server_tool_cost_usd", "Fees for hosted tools, in US dollars"),
            errors: Counters::new(&mut registry, "session_errors", "Events of type session.error"),
            http_time: Histograms::new(&mut registry, "http_request_duration_seconds", "Until a response's last byte"),
            model_time: Histograms::new(&mut registry, "model_request_duration_seconds", "Of attempts that completed"),
            first_token: Histograms::new(&mut registry, "time_to_first_token_seconds", "Until a model's first output"),
            running,
            readers,
            registry,
        }
    }

    pub(super) fn observe_request(&self, method: &str, route: &str, status: u16, time: Duration) {
        self.http_time.add(&[("method", method), ("route", route), ("status", &status.to_string())], time);
    }

    /// Counts and times the events of one turn, deltas included.
    pub(crate) fn observer<'a>(&'a self, agent: &'a str) -> impl FnMut(&Event) + Send + 'a {
        let (mut provider, mut model, mut began, mut is_silent) = (String::new(), String::new(), Instant::now(), false);
        move |event| {
            self.observe(agent, event);
            let histogram = match &event.kind {
                EventKind::RequestStarted(request) => {
                    (provider, model) = (request.provider.clone(), request.model.clone());
                    (began, is_silent) = (Instant::now(), true);
                    return;
                }
                EventKind::RequestCompleted(_) => &self.model_time,
                EventKind::MessageDelta(_)
                | EventKind::ReasoningDelta(_)
                | EventKind::CallDelta(_)
                | EventKind::CallStarted(_)
                    if event.request.is_some() && std::mem::take(&mut is_silent) =>
                {
                    &self.first_token
                }
                _ => return,
            };
            histogram.add(&[("agent", agent), ("provider", &provider), ("model", &model)], began.elapsed());
        }
    }

    pub(crate) fn observe(&self, agent: &str, event: &Event) {
        match &event.kind {
            EventKind::RequestStarted(request) => {
                self.requests.add(agent, &[("provider", &request.provider), ("model", &request.model)], 1);
            }
            EventKind::RequestCompleted(request) => self.spend(agent, Some(&request.usage), Some(&request.cost)),
            EventKind::RequestFailed(request) => {
                self.failures.add(agent, &[("next", &word(request.next))], 1);
                self.spend(agent, request.usage.as_ref(), request.cost.as_ref());
            }
            EventKind::CallCompleted(call) => {
                let (executor, outcome) = (word(call.executed_by), call.error_kind.map_or("ok".into(), word));
                self.calls.add(agent, &[("tool", &call.tool), ("executed_by", &executor), ("outcome", &outcome)], 1);
                // A hosted call's share has been counted with its request.
                if call.executed_by == Executor::Application {
                    self.spend(agent, call.usage.as_ref(), call.cost.as_ref());
                }
            }
            EventKind::SessionError(error) => self.errors.add(agent, &[("kind", &word(error.kind))], 1),
            EventKind::TurnCompleted(turn) => self.turns.add(agent, &[("status", turn.status.as_str())], 1),
            _ => {}
        }
    }

    pub(crate) fn render(&self, running: usize, readers: usize) -> String {
        self.running.set(running as i64);
        self.readers.set(readers as i64);
        let mut rendered = String::new();
        text::encode(&mut rendered, &self.registry).expect("writing to a string cannot fail");
        rendered
    }

    fn spend(&self, agent: &str, usage: Option<&Usage>, cost: Option<&Cost>) {
        if let Some(usage) = usage {
            for (direction, tokens) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
                self.tokens.add(agent, &[("direction", direction)], tokens.unwrap_or(0));
            }
            for (tool, requests) in &usage.server_tool_requests {
                self.billed.add(agent, &[("tool", tool)], *requests);
            }
        }
        if let Some(cost) = cost {
            self.cost.add(agent, &[("status", &word(cost.status))], cost.usd.map_or(0.0, |usd| usd.to_f64()));
            for (tool, fee) in &cost.parts.server_tools {
                self.fees.add(agent, &[("tool", tool)], fee.to_f64());
            }
        }
    }
}

type Labels = Vec<(&'static str, String)>;

/// One counter for each set of labels, up to [`MAX_SERIES`]. The rest are counted together.
struct Counters<N> {
    family: Family<Labels, Counter<N>>,
    series: AtomicUsize,
}

impl<N> Counters<N>
where
    AtomicU64: Atomic<N>,
    Family<Labels, Counter<N>>: Metric,
{
    /// The registry adds `_total` to the name.
    fn new(registry: &mut Registry, name: &str, help: &str) -> Self {
        let family = Family::<Labels, Counter<N>>::default();
        registry.register(name, help, family.clone());
        Counters { family, series: AtomicUsize::new(0) }
    }

    fn add(&self, agent: &str, labels: &[(&'static str, &str)], amount: N) {
        let labels = [("agent", agent)].iter().chain(labels).map(|&(name, value)| (name, value.to_owned())).collect();
        self.family
            .get_or_create(&within_limit(labels, &self.series, |it| self.family.get(it).is_some()))
            .inc_by(amount);
    }
}

/// The same for histograms.
struct Histograms {
    family: Family<Labels, Histogram>,
    series: AtomicUsize,
}

impl Histograms {
    fn new(registry: &mut Registry, name: &str, help: &str) -> Self {
        let family: Family<Labels, Histogram> = Family::new_with_constructor(|| Histogram::new(BUCKETS));
        registry.register(name, help, family.clone());
        Histograms { family, series: AtomicUsize::new(0) }
    }

    fn add(&self, labels: &[(&'static str, &str)], time: Duration) {
        let labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        let labels = within_limit(labels, &self.series, |it| self.family.get(it).is_some());
        self.family.get_or_create(&labels).observe(time.as_secs_f64());
    }
}

fn within_limit(labels: Labels, series: &AtomicUsize, is_known: impl Fn(&Labels) -> bool) -> Labels {
    let fits = is_known(&labels) || series.fetch_add(1, Ordering::Relaxed) < MAX_SERIES;
    if fits { labels } else { vec![("overflow", "true".to_owned())] }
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
        let metrics = Metrics::new();
        metrics.calls.add("a", &[("tool", "x\"} 9\n\\")], 1);
        (0..MAX_SERIES + 2).for_each(|number| metrics.calls.add("a", &[("tool", &number.to_string())], 1));

        let text = metrics.render(0, 0);
        assert!(text.contains(r#"outboard_tool_calls_total{agent="a",tool="x\"} 9\n\\"} 1"#));
        assert!(text.contains(r#"outboard_tool_calls_total{overflow="true"} 3"#));
    }

    #[test]
    fn the_metrics_are_those_that_the_manual_names() {
        let metrics = Metrics::new();
        let Metrics { turns, requests, failures, tokens, calls, billed, errors, cost, fees, .. } = &metrics;
        for counters in [turns, requests, failures, tokens, calls, billed, errors] {
            counters.add("a", &[], 1);
        }
        for counters in [cost, fees] {
            counters.add("a", &[], 0.5);
        }

        for histograms in [&metrics.http_time, &metrics.model_time, &metrics.first_token] {
            histograms.add(&[], Duration::ZERO);
        }

        let text = metrics.render(0, 0);
        let samples =
            text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split(['{', ' ']).next());
        let names = samples.filter(|name| !name.ends_with("_bucket") && !name.ends_with("_sum"));
        let mut served: Vec<_> = names.map(|name| name.trim_end_matches("_count")).collect();
        let (_, section) = include_str!("../../../../docs/observability.md").split_once("## Metrics").unwrap();
        let mut named: Vec<_> = section.split('`').filter(|word| word.starts_with("outboard_")).collect();
        served.sort_unstable();
        named.sort_unstable();
        assert_eq!(served, named);
    }
}
