use serde_json::{Value, json};

use super::*;
use crate::store::ledger::Entries;

/// The ledger that these events leave, each entry as `[kind, model, tool, usage, usd, missing]`.
fn ledger(events: impl IntoIterator<Item = Value>) -> Value {
    let (mut tally, mut entries) = (Tally::default(), Entries::default());
    for (mut event, seq) in events.into_iter().zip(1..) {
        (event["session"], event["turn"], event["seq"]) = (json!("s"), json!(1), json!(seq));
        event["at"] = json!("2026-01-01T00:00:00.123456789Z");
        tally.apply(&serde_json::from_str(&event.to_string()).unwrap()).into_iter().for_each(|it| entries.put(it));
    }
    let brief = |it: LedgerEntry| json!([it.kind, it.model, it.tool, it.usage, it.cost.usd, it.cost.missing]);
    entries.into_vec().into_iter().map(brief).collect()
}

fn started(model: &str) -> Value {
    json!({"type": "model.request.started", "provider": "p", "model": model})
}

fn failed(usage: Value, cost: Value) -> Value {
    json!({"type": "model.request.failed", "message": "Cut.", "next": "stop", "usage": usage, "cost": cost})
}

fn call(tool: &str, by: &str, usage: Value, cost: Value) -> [Value; 2] {
    ["tool.call.started", "tool.call.completed"].map(|kind| {
        json!({
            "type": kind, "callId": "c", "name": tool, "tool": tool, "executedBy": by, "input": "secret",
            "output": "secret", "isError": false, "usage": usage, "cost": cost,
        })
    })
}

fn searches(count: u64) -> Value {
    json!({"serverToolRequests": {"search": count}})
}

fn fees(usd: &str) -> Value {
    json!({"usd": usd, "parts": {"serverTools": {"search": usd}}, "status": "estimated"})
}

/// The request's entry after two searches at a cent each, and then `end`.
fn after_two_searches(end: Option<Value>) -> Value {
    let search = || call("search", "provider", searches(1), fees("0.01"));
    let entries = ledger([started("m")].into_iter().chain(search()).chain(search()).chain(end));
    let hosted = json!(["hosted_call", "m", "search", {}, null, []]);
    assert_eq!(entries.as_array().unwrap()[1..], [hosted.clone(), hosted]);
    entries[0].clone()
}

#[test]
fn a_hosted_calls_fee_is_in_its_request_alone() {
    let completed = json!({
        "type": "model.request.completed", "provider": "p", "model": "m", "stopReason": "end",
        "usage": searches(2), "cost": fees("0.02"), "providerMetadata": {},
    });
    assert_eq!(after_two_searches(Some(completed)), json!(["request", "m", null, searches(2), "0.02", []]));
}

#[test]
fn a_failed_attempt_has_each_finished_search_once_however_many_its_event_counts() {
    let expected = json!(["request", "m", null, searches(2), "0.02", []]);
    for (usage, cost) in [
        (Value::Null, Value::Null),
        (searches(1), fees("0.01")),
        (searches(2), fees("0.02")),
        (Value::Null, fees("0.02")),
        (Value::Null, json!({"usd": "0.02", "status": "reported"})),
    ] {
        assert_eq!(after_two_searches(Some(failed(usage, cost))), expected);
    }
    assert_eq!(after_two_searches(Some(failed(searches(3), fees("0.03"))))[4], "0.03");
}

#[test]
fn a_finished_search_with_no_price_leaves_a_failed_attempt_partial() {
    let search = call("search", "provider", searches(1), json!({"status": "partial", "missing": ["search requests"]}));
    let entries = ledger([started("m")].into_iter().chain(search).chain([failed(Value::Null, Value::Null)]));
    assert_eq!(entries[0], json!(["request", "m", null, searches(1), null, ["search requests"]]));
}

#[test]
fn an_attempt_that_never_ends_is_partial_and_has_its_fees_so_far() {
    assert_eq!(ledger([started("m")]), json!([["request", "m", null, {}, null, [NOT_ENDED]]]));
    assert_eq!(after_two_searches(None), json!(["request", "m", null, searches(2), "0.02", [NOT_ENDED]]));
}

#[test]
fn a_refused_attempt_is_counted_and_a_function_has_its_own_cost() {
    let paid = call("a\0b", "application", json!({"inputTokens": 7}), json!({"usd": "0.5", "status": "reported"}));
    let events = [started("first"), failed(Value::Null, Value::Null)].into_iter().chain(paid);
    let expected = json!([
        ["request", "first", null, {}, null, []],
        ["application_call", "first", "a\u{fffd}b", {"inputTokens": 7}, "0.5", []],
    ]);
    assert_eq!(ledger(events), expected);
}
