//! Worked bills. The rates in the comments are dollars per million tokens and per thousand requests.

mod service;

use std::{collections::BTreeMap, sync::LazyLock};

use serde_json::{Value, json};

use super::*;
use crate::{
    cost::{BillDetails, CostStatus},
    message::Usage,
};

fn usd(text: &str) -> Usd {
    text.parse().unwrap()
}

fn rates_on(day: &str, model: &str, prices: Value) -> Rates {
    let (provider, model) = model.split_once('/').unwrap();
    let at = format!("{day}T12:00:00Z").parse().unwrap();
    Rates::new(provider, model, &serde_json::from_value(prices).unwrap(), at)
}

fn with_prices(model: &str, prices: Value) -> Rates {
    rates_on("2026-11-20", model, prices)
}

fn listed(model: &str) -> Rates {
    with_prices(model, json!({}))
}

fn usage(counts: Value) -> Usage {
    serde_json::from_value(counts).unwrap()
}

fn bill(usage: &Usage) -> Bill<'_> {
    static NO_KINDS: BTreeMap<String, String> = BTreeMap::new();
    static NO_DETAILS: LazyLock<BillDetails> = LazyLock::new(BillDetails::default);
    Bill { usage, stated: None, kinds: &NO_KINDS, context_tokens: None, missing: &[], details: &NO_DETAILS }
}

fn price(rates: &Rates, counts: Value) -> Cost {
    rates.price(&bill(&usage(counts)))
}

#[track_caller]
fn assert_estimate(cost: Cost, usd: &str, parts: Value) {
    let expected = json!({"usd": usd, "parts": parts, "status": "estimated", "missing": []});
    assert_eq!(serde_json::to_value(cost).unwrap(), expected);
}

#[test]
fn anthropic_with_cache_and_search() {
    let counts = json!({
        "inputTokens": 27_345, "cacheReadTokens": 20_000, "cacheWriteTokens": 5_001, "cacheWrite1hTokens": 1_000,
        "outputTokens": 789, "serverToolRequests": {"web_search": 3, "web_fetch": 2},
    });
    let parts = json!({
        "input": "0.01172",         // 2,344 × 5
        "cacheRead": "0.01",        // 20,000 × 0.50
        "cacheWrite": "0.03500625", // 4,001 × 6.25 + 1,000 × 10
        "output": "0.019725",       // 789 × 25
        "serverTools": {"web_search": "0.03", "web_fetch": "0"},
    });
    assert_estimate(price(&listed("anthropic/claude-opus-5"), counts), "0.10645125", parts);
}

#[test]
fn openai_bills_searches_but_not_page_opens() {
    let counts = json!({
        "inputTokens": 12_001, "cacheReadTokens": 4_096, "outputTokens": 900, "reasoningTokens": 640,
        "serverToolUse": {"webSearchRequests": 4}, "serverToolRequests": {"web_search": 2},
    });
    let parts = json!({
        "input": "0.00988125",   // 7,905 × 1.25
        "cacheRead": "0.000512", // 4,096 × 0.125
        "output": "0.0026",      // 260 × 10
        "reasoning": "0.0064",   // 640 × 10
        "serverTools": {"web_search": "0.02"},
    });
    assert_estimate(price(&listed("openai/gpt-5"), counts), "0.03939325", parts);
}

#[test]
fn gemini_bills_prompts_on_2_5_and_queries_on_3() {
    let kinds = [("googleSearch".to_owned(), "web_search".to_owned())].into();
    let grounded = |model, billed: u64| {
        let usage = usage(json!({
            "inputTokens": 9_100, "toolUseTokens": 9_000, "outputTokens": 250, "reasoningTokens": 50,
            "serverToolRequests": {"googleSearch": billed},
        }));
        listed(model).price(&Bill { kinds: &kinds, ..bill(&usage) })
    };

    // 9,100 × 0.30, 200 and 50 × 2.50, one prompt × 35
    let parts = json!({
        "input": "0.00273", "output": "0.0005", "reasoning": "0.000125", "serverTools": {"googleSearch": "0.035"},
    });
    assert_estimate(grounded("google/gemini-2.5-flash", 1), "0.038355", parts);

    // 9,100 × 0.50, 200 and 50 × 3, three queries × 14
    let parts = json!({
        "input": "0.00455", "output": "0.0006", "reasoning": "0.00015", "serverTools": {"googleSearch": "0.042"},
    });
    assert_estimate(grounded("vertex/gemini-3-flash-preview", 3), "0.0473", parts);
}

#[test]
fn kimi_tools_are_priced_without_a_model() {
    let kimi = listed("kimi/");
    let calls = [("search", "kimi_search", 2), ("search", "kimi_search_pro", 1), ("fetch", "kimi_fetch", 3)];
    let cost =
        calls.into_iter().map(|(provider_tool, kind, requests)| kimi.price_tool(provider_tool, kind, requests)).sum();

    // 2 × 2 + 1 × 3, and 3 × 2
    assert_estimate(cost, "0.013", json!({"serverTools": {"search": "0.007", "fetch": "0.006"}}));
}

#[test]
fn a_stated_cost_is_used_as_it_is() {
    let rates = listed("openrouter/anthropic/claude-opus-5");
    let usage = usage(json!({"inputTokens": 100, "serverToolRequests": {"web_search": 3}}));
    let missing = ["container time".to_owned()];
    let cost = rates.price(&Bill { stated: Usd::from_f64(0.066407), missing: &missing, ..bill(&usage) });

    assert_eq!(cost, Cost::reported(usd("0.066407")));
}

#[test]
fn long_context_rates_follow_the_last_prompt_and_not_the_billed_sum() {
    let rates = listed("anthropic/claude-sonnet-4-5");
    let usage = usage(json!({"inputTokens": 300_000, "outputTokens": 1_000}));
    let with_context = |context_tokens| rates.price(&Bill { context_tokens, ..bill(&usage) });

    // 3 and 15 up to 200,000 tokens; 6 and 22.50 beyond
    assert_estimate(with_context(Some(200_000)), "0.915", json!({"input": "0.9", "output": "0.015"}));
    assert_estimate(with_context(Some(200_001)), "1.8225", json!({"input": "1.8", "output": "0.0225"}));
    assert_eq!(with_context(None), with_context(Some(300_000)));
}

#[test]
fn prices_are_those_of_the_day() {
    let o3 = |day| price(&rates_on(day, "openai/o3", json!({})), json!({"inputTokens": 100_000})).usd;
    assert_eq!((o3("2025-06-09"), o3("2025-06-10")), (Some(usd("1")), Some(usd("0.2"))));

    let x_search = |day| rates_on(day, "xai/grok-4.5", json!({})).fee("x_search", "x_search");
    assert_eq!((x_search("2026-09-20"), x_search("2026-09-21")), (Some(usd("0.005")), None));
}

#[test]
fn an_override_replaces_only_its_own_price() {
    let rates = with_prices("openai/gpt-5", json!({"input": 1, "serverTools": {"web_search": 0.5}}));
    let counts = json!({
        "inputTokens": 3_000, "cacheReadTokens": 1_000, "cacheWriteTokens": 500, "outputTokens": 100,
        "serverToolRequests": {"web_search": 1, "file_search": 1},
    });
    let parts = json!({
        "input": "0.0015", "cacheRead": "0.000125", "cacheWrite": "0.0005", "output": "0.001",
        "serverTools": {"web_search": "0.5", "file_search": "0.0025"},
    });
    assert_estimate(price(&rates, counts), "0.505625", parts);
}

#[test]
fn overrides_replace_the_listed_prices() {
    let rates = with_prices("openai/gpt-5", json!({"input": 1, "output": 2, "serverTools": {"web_search": 0.01}}));
    let counts = json!({
        "inputTokens": 10, "cacheReadTokens": 0, "outputTokens": 10, "reasoningTokens": 5,
        "serverToolRequests": {"web_search": 1},
    });

    assert_eq!(price(&rates, counts).usd, Some(usd("0.01003")));
    assert!(rates.is_priced());
}

#[test]
fn cached_tokens_without_a_price_cost_the_same_as_input() {
    let rates = with_prices("acme/large", json!({"input": 2, "output": 4}));
    let counts = json!({"inputTokens": 1_000, "cacheReadTokens": 400, "outputTokens": 0});
    assert_estimate(price(&rates, counts), "0.002", json!({"input": "0.0012", "cacheRead": "0.0008"}));
}

#[test]
fn a_misspelt_price_is_refused() {
    assert!(serde_json::from_value::<Prices>(json!({"inputs": 1})).is_err());
}

#[test]
fn an_unknown_model_still_pays_for_its_searches() {
    let counts = json!({"inputTokens": 10, "outputTokens": 10, "serverToolRequests": {"web_search": 2}});
    let cost = price(&listed("anthropic/unreleased"), counts);
    assert_eq!(cost.to_string(), "at least $0.02 (not priced: tokens of anthropic/unreleased)");
}

#[test]
fn what_has_no_count_or_no_price_is_named() {
    let usage = usage(json!({"inputTokens": 1_000, "serverToolRequests": {"image_generation": 1, "unused": 0}}));
    let missing = ["container time".to_owned(), "container time".to_owned()];
    let cost = listed("openai/gpt-5").price(&Bill { missing: &missing, ..bill(&usage) });

    assert_eq!((cost.status, cost.usd), (CostStatus::Partial, Some(usd("0.00125"))));
    assert_eq!(cost.missing, ["container time", "image_generation requests", "unreported output tokens"]);
}

#[test]
fn nothing_known_is_not_zero() {
    assert_eq!(price(&listed("openai/gpt-5"), json!({})).usd, None);

    let counts = json!({"inputTokens": 5, "cacheReadTokens": 0, "outputTokens": 0});
    assert_eq!(price(&listed("acme/large"), counts), Cost::unknown("tokens of acme/large"));
}

#[test]
fn counts_of_zero_need_no_price() {
    let counts = json!({"inputTokens": 0, "outputTokens": 0, "serverToolRequests": {"web_search": 0}});
    assert_estimate(price(&listed("acme/large"), counts), "0", json!({}));
}

#[test]
fn a_fee_on_every_request_is_named() {
    let cost = price(&listed("perplexity/sonar"), json!({"inputTokens": 1_000, "outputTokens": 1_000}));
    assert_eq!(cost.to_string(), "at least $0.002 (not priced: request fee)");
}

#[test]
fn local_models_are_free() {
    let local = listed("ollama/qwen3:8b");
    let counts = json!({"inputTokens": 10, "outputTokens": 10});

    assert_estimate(price(&local, counts), "0", json!({"input": "0", "output": "0"}));
    assert!(!listed("ollama/gpt-oss:120b-cloud").is_priced());
}

#[test]
fn absurd_counts_neither_panic_nor_charge_twice() {
    let rates = listed("anthropic/claude-opus-5");
    let counts = json!({
        "inputTokens": 10, "cacheReadTokens": 99, "cacheWriteTokens": 99, "cacheWrite1hTokens": u64::MAX,
        "outputTokens": 2, "reasoningTokens": u64::MAX,
    });
    assert_estimate(price(&rates, counts), "0.000055", json!({"cacheRead": "0.000005", "reasoning": "0.00005"}));

    let most = u64::MAX;
    let counts = json!({"inputTokens": most, "outputTokens": most, "serverToolRequests": {"web_search": most}});
    assert_eq!(price(&rates, counts).usd, Some(usd("1000000000000")));
}

#[test]
fn every_label_finds_its_models() {
    for model in [
        "anthropic/claude-sonnet-4-5-20250929",
        "azure/gpt-5",
        "bedrock/us.amazon.nova-2-lite-v1:0",
        "deepseek/deepseek-chat",
        "gateway/anthropic/claude-sonnet-4.5",
        "gateway/xai/grok-4.5",
        "google/models/gemini-2.5-flash",
        "groq/openai/gpt-oss-120b",
        "kimi/kimi-k2.5",
        "mistral/mistral-medium-latest",
        "openai/gpt-5.6",
        "openrouter/openai/gpt-5",
        "vertex/claude-sonnet-4-5@20250929",
    ] {
        assert!(listed(model).is_priced(), "{model}");
    }
    assert!(!listed("my-openai-proxy/gpt-5").is_priced());
}

#[test]
fn a_resold_model_has_its_makers_context_window() {
    assert_eq!(listed("openai/gpt-5").context_window(), Some(400_000));
    assert_eq!(listed("azure/gpt-5").context_window(), Some(400_000));
    assert_eq!(listed("acme/large").context_window(), None);
}

#[test]
fn fees_depend_on_provider_and_model() {
    for (model, kind, fee) in [
        ("openai/gpt-5", "web_search_preview", Some("0.01")),
        ("openai/gpt-4.1", "web_search_preview", Some("0.025")),
        ("openai/gpt-5", "code_execution", None),
        ("azure/gpt-5", "web_search", None),
        ("google/gemini-9-ultra", "web_search", Some("0.014")),
        ("google/gemini-2.5-pro", "maps", Some("0.025")),
        ("google/gemini-2.5-pro", "code_execution", Some("0")),
        ("bedrock/us.amazon.nova-2-lite-v1:0", "web_search", Some("0.03")),
        ("bedrock/us.amazon.nova-2-lite-v1:0", "code_execution", None),
        ("groq/openai/gpt-oss-120b", "web_fetch", Some("0.001")),
        ("perplexity/perplexity/sonar", "web_fetch", Some("0.0005")),
        ("gateway/openai/gpt-5", "exa_search", Some("0.007")),
        ("gateway/anthropic/unreleased", "web_search", Some("0.01")),
    ] {
        assert_eq!(listed(model).fee("tool", kind), fee.map(usd), "{kind} on {model}");
    }
}
