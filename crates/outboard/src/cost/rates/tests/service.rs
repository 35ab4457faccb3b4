//! Tiers and regions.

use super::*;

/// `model` at a base URL, which is never called.
fn deployed(model: &str, base_url: &str, body: Value, prices: Value) -> Rates {
    let (provider, model) = model.split_once('/').unwrap();
    let deployment = Deployment {
        provider,
        model,
        overrides: &serde_json::from_value(prices).unwrap(),
        base_url: Some(base_url),
        body: Some(&body.into()),
        variables: &Variables::default(),
    };
    Rates::of(&deployment, "2026-12-20T12:00:00Z".parse().unwrap()).unwrap()
}

/// The cost of 1,000 tokens in and 100 out, in a response that states these fields.
fn cost_of(rates: &Rates, stated: Value) -> String {
    let mut details = BillDetails::default();
    details.service.note(&stated);
    rates
        .price(&Bill { details: &details, ..bill(&usage(json!({"inputTokens": 1_000, "outputTokens": 100}))) })
        .to_string()
}

#[test]
fn a_regional_endpoint_has_its_surcharge_or_is_named() {
    let vertex = |location| format!("http://127.0.0.1/v1/projects/p/locations/{location}");
    let bedrock = |region| format!("https://bedrock-runtime.{region}.amazonaws.com");
    let openai = |region| format!("https://{region}api.openai.com/v1");
    for (model, url, cost) in [
        ("vertex/claude-opus-5", vertex("global"), "$0.0075"),
        ("vertex/claude-opus-5", vertex("us-east5"), "$0.00825"),
        ("vertex/claude-sonnet-4-5@20250929", vertex("eu"), "$0.00495"),
        ("vertex/claude-sonnet-4@20250514", vertex("us-east5"), "$0.0045"),
        ("vertex/gemini-2.5-flash", vertex("us-central1"), "$0.00055"),
        ("vertex/gemini-3.5-flash", "https://aiplatform.eu.rep.googleapis.com/v1".into(), "$0.00264"),
        ("vertex/gemini-3.5-flash", "https://aiplatform.googleapis.com/v1".into(), "$0.0024"),
        ("openai/gpt-6.2-sol", openai(""), "$0.003"),
        ("openai/gpt-6.2-sol", openai("eu."), "$0.0033"),
        ("openai/gpt-6.2-sol", openai("jp."), "at least $0.003 (not priced: the rates of the region jp)"),
        ("openai/gpt-5", openai("eu."), "$0.00225"),
        ("openai/gpt-4o", openai("eu."), "$0.0035"),
        ("bedrock/global.anthropic.claude-opus-5", bedrock("eu-west-1"), "$0.0075"),
        ("bedrock/eu.anthropic.claude-opus-5", bedrock("eu-west-1"), "$0.00825"),
        ("bedrock/us.amazon.nova-pro-v1:0", bedrock("us-east-1"), "$0.00112"),
        (
            "bedrock/eu.amazon.nova-pro-v1:0",
            bedrock("eu-west-1"),
            "at least $0.00112 (not priced: the rates of the region eu-west-1)",
        ),
    ] {
        assert_eq!(cost_of(&deployed(model, &url, json!({}), json!({})), json!({})), cost, "{model} at {url}");
    }
}

#[test]
fn the_tier_that_was_asked_for_counts_unless_the_response_names_another() {
    let gpt = deployed("openai/gpt-5", "", json!({"service_tier": "priority"}), json!({}));
    assert_eq!(cost_of(&gpt, json!({})), "$0.0045");
    assert_eq!(cost_of(&gpt, json!({"service_tier": "default"})), "$0.00225");

    let claude = deployed("anthropic/claude-opus-5", "", json!({"speed": "fast"}), json!({}));
    assert_eq!(cost_of(&claude, json!({"service_tier": "standard"})), "$0.015");
    assert_eq!(cost_of(&claude, json!({"speed": "standard"})), "$0.0075");
}

#[test]
fn a_users_price_holds_on_every_tier_and_in_every_region() {
    let rates =
        deployed("openai/gpt-6.2-sol", "https://eu.api.openai.com/v1", json!({}), json!({"input": 1, "output": 1}));
    assert_eq!(cost_of(&rates, json!({"service_tier": "scale"})), "$0.0011");
}

#[test]
fn the_worst_rates_allow_for_the_prompt_the_tier_and_the_region() {
    let worst = |model, url, tokens, body: Value| {
        let rates = deployed(model, url, json!({}), json!({})).worst_rates(tokens, Some(&body.into()))?;
        Some(format!("{} {} {} {}", rates.input, rates.cache_write, rates.cache_read, rates.output))
    };
    let (sol, opus, europe) = ("openai/gpt-6.2-sol", "anthropic/claude-opus-5", "https://eu.api.openai.com/v1");
    for (model, url, tokens, body, rates) in [
        (sol, "", 272_000, json!({}), "2 2.5 0.1 10"),
        (sol, "", 272_001, json!({}), "4 5 0.2 15"),
        (sol, europe, 272_001, json!({"service_tier": "priority"}), "8.8 11 0.44 33"),
        (sol, "", 0, json!({"service_tier": "flex"}), "2 2.5 0.1 10"),
        (sol, "", 0, json!({"service_tier": "unheard-of"}), "12 15 0.6 60"),
        (opus, "", 0, json!({"speed": "fast", "inference_geo": "us"}), "11 13.75 1.1 55"),
        (opus, "", 0, json!({"cache_control": {"type": "ephemeral", "ttl": "1h"}}), "5 10 0.5 25"),
        ("azure/gpt-5", "", 0, json!({"service_tier": "priority"}), "3.125 3.125 0.3125 25"),
        ("bedrock/us.amazon.nova-pro-v1:0", "", 0, json!({"serviceTier": {"type": "priority"}}), "1.4 1.4 0.35 5.6"),
        ("google/gemini-3.1-flash-image", "", 0, json!({}), "0.5 0.5 0.5 60"),
        ("ollama/qwen3", "", 0, json!({}), "0 0 0 0"),
    ] {
        assert_eq!(worst(model, url, tokens, body.clone()).as_deref(), Some(rates), "{model} with {body}");
    }
    assert_eq!(worst("acme/large", "", 0, json!({})), None);
}
