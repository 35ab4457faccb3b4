//! The model calls inside one request, which its totals do not all cover. Sums are worked from Anthropic's list prices.

use outboard::{Agent, Model, Report};
use outboard_testkit::Reply;
use serde_json::{Value, json};

use super::{message, text};
use crate::{fixtures::plain, harness::*};

const SONNET: &str = "claude-sonnet-4-5";

fn round(kind: &str, model: &str, input: u64, output: u64) -> Value {
    json!({"type": kind, "model": model, "input_tokens": input, "output_tokens": output})
}

fn reply(input: u64, output: u64, rounds: &[Value]) -> Reply {
    let mut response = message(json!([text("Yes.")]), "end_turn");
    response["usage"] = json!({"input_tokens": input, "output_tokens": output, "iterations": rounds});
    plain(response)
}

fn sonnet(world: &World) -> Model {
    world.connect(Model::new(format!("anthropic/{SONNET}")), "")
}

/// An answer whose totals are 1,000 tokens in and 100 out.
async fn answer(rounds: &[Value]) -> Report {
    let world = World::new();
    world.fake.push(reply(1_000, 100, rounds));
    sonnet(&world).complete("Is it?", [search()]).await.unwrap()
}

fn bill(report: &Report) -> Value {
    json!([report.cost().usd, report.cost().missing])
}

#[tokio::test]
async fn a_search_that_is_declared_and_not_used_costs_nothing() {
    // 1,000 × $3/M + 100 × $15/M
    assert_eq!(bill(&answer(&[]).await), json!(["0.0045", []]));
}

#[tokio::test]
async fn compaction_is_added_to_the_totals() {
    let report = answer(&[round("compaction", SONNET, 60_000, 500), round("message", SONNET, 1_000, 100)]).await;

    assert_eq!((report.usage().input_tokens, report.usage().output_tokens), (Some(61_000), Some(600)));
    // 61,000 × $3/M + 600 × $15/M
    assert_eq!(bill(&report), json!(["0.192", []]));
}

#[tokio::test]
async fn a_fallback_on_the_server_is_priced_as_the_model_that_answered() {
    let (declined, served) =
        (round("message", SONNET, 900, 0), round("fallback_message", "claude-haiku-4-5", 1_000, 100));

    // 1,000 × $1/M + 100 × $5/M
    assert_eq!(bill(&answer(std::slice::from_ref(&served)).await), json!(["0.0015", []]));
    // And 900 × $3/M
    assert_eq!(bill(&answer(&[declined, served]).await), json!(["0.0042", []]));
    let unlisted = round("fallback_message", "unreleased", 1_000, 100);
    assert_eq!(bill(&answer(&[unlisted]).await), json!([null, ["tokens of anthropic/unreleased"]]));
}

#[tokio::test]
async fn an_advisors_tokens_are_counted_and_priced_at_its_own_rates() {
    let rounds = |advisor| [round("advisor_message", advisor, 100_000, 4_000), round("message", SONNET, 1_000, 100)];

    let report = answer(&rounds("claude-opus-5")).await;

    assert_eq!((report.usage().input_tokens, report.usage().output_tokens), (Some(101_000), Some(4_100)));
    // 100,000 × $5/M + 4,000 × $25/M, and the answer's $0.0045
    assert_eq!(bill(&report), json!(["0.6045", []]));
    assert_eq!(bill(&answer(&rounds("unreleased")).await), json!(["0.0045", ["tokens of anthropic/unreleased"]]));
}

#[tokio::test]
async fn a_users_prices_are_only_for_the_model_that_was_asked() {
    let world = World::new();
    let prices = serde_json::from_value(json!({"input": 1, "output": 1})).unwrap();
    let rounds = [
        round("compaction", "claude-sonnet-4-5-20250929", 10_000, 0),
        round("advisor_message", "claude-opus-5", 2_000, 0),
        round("message", SONNET, 1_000, 100),
    ];
    world.fake.push(reply(1_000, 100, &rounds));

    let report = sonnet(&world).prices(prices).complete("Is it?", []).await.unwrap();

    // 11,100 × $1/M + 2,000 × $5/M
    assert_eq!(bill(&report), json!(["0.0211", []]));
}

#[tokio::test]
async fn a_long_prompt_that_is_compacted_pays_the_long_context_rate() {
    let report = answer(&[round("compaction", SONNET, 300_000, 0), round("message", SONNET, 1_000, 100)]).await;

    // 300,000 × $6/M, and the answer's $0.0045
    assert_eq!(bill(&report), json!(["1.8045", []]));
}

#[tokio::test]
async fn the_last_round_is_the_size_of_the_context() {
    let world = World::new();
    let agent = Agent::builder().model(sonnet(&world).context_window(150_000)).build().unwrap();
    let rounds = [round("message", SONNET, 100_000, 1), round("message", SONNET, 100_000, 1)];
    world.fake.script([Reply::say("One.").usage(100_000, 1), reply(200_000, 2, &rounds), Reply::say("Three.")]);

    for text in ["First.", "Second.", "Third."] {
        assert_eq!(world.say(&agent, text).await.problems(), json!([]));
    }
    assert!(world.last_request().raw().contains("First."));
}
