use std::time::{Duration, UNIX_EPOCH};

use genai_prices::{Calculator, PriceRequest, UsageKey};

use super::*;

/// Before and after most changes of price, in and out of peak hours.
const TIMES: [&str; 3] = ["2025-01-01T00:00:00Z", "2026-12-01T02:00:00Z", "2026-12-01T20:00:00Z"];
const TOKENS: [(Token, UsageKey); 6] = [
    (Token::Input, UsageKey::INPUT_TOKENS),
    (Token::CacheRead, UsageKey::CACHE_READ_TOKENS),
    (Token::CacheWrite, UsageKey::CACHE_WRITE_TOKENS),
    (Token::CacheWrite1h, UsageKey::CACHE_WRITE_1H_TOKENS),
    (Token::Output, UsageKey::OUTPUT_TOKENS),
    (Token::Reasoning, UsageKey::OUTPUT_REASONING_TOKENS),
];

fn and_wider(token: Token) -> impl Iterator<Item = Token> {
    std::iter::successors(Some(token), |token| token.share_of())
}

/// The crate's rate, from its price for a request whose input or output is all of one kind.
fn their_rate(seller: &str, model: &str, at: Timestamp, token: Token, count: u64) -> Option<f64> {
    let key = |token: Token| TOKENS[token as usize].1.clone();
    let usage = and_wider(token).chain([Token::Input]).map(|token| (key(token), count as f64)).collect();
    let at = UNIX_EPOCH + Duration::from_secs(at.as_second().unsigned_abs());
    let request = PriceRequest::new(model, &usage).with_provider_id(seller).with_timestamp(at);
    let quote = Calculator::bundled().calculate(&request).ok()?;
    let price = if matches!(token, Token::Output | Token::Reasoning) { quote.output_price } else { quote.input_price };
    Some(price / count as f64 * 1e6)
}

fn assert_agrees(label: &str, seller: &str, model: &str) {
    let listing = Listing::find(label, model);
    for (at, context) in TIMES.map(|time| time.parse().unwrap()).into_iter().zip([1_000, 1_000, 900_000]) {
        for (token, _) in TOKENS {
            let period = listing.as_ref().and_then(|listing| listing.at(at));
            let ours = and_wider(token).find_map(|token| period?.rate(token, context)).map(Usd::to_f64);
            let theirs = their_rate(seller, model, at, token, context);
            let agree = ours.zip(theirs).map_or(ours == theirs, |(ours, theirs)| (ours - theirs).abs() < 1e-9);
            assert!(agree, "{seller}/{model} {token:?} at {at}: {ours:?}, not {theirs:?}. Run prices/refresh");
        }
    }
}

#[test]
fn every_model_has_the_rates_that_genai_prices_gives_it() {
    for seller in Calculator::bundled().providers().filter(|seller| !seller.id().starts_with("huggingface_")) {
        // OpenRouter states its costs, and has as many lines as the rest together.
        let step = if seller.id() == "openrouter" { 20 } else { 1 };
        seller.models().step_by(step).for_each(|model| assert_agrees(seller.id(), seller.id(), model.id()));
    }
}

#[test]
fn dated_resold_and_unknown_names_are_read_as_genai_prices_reads_them() {
    for (label, seller, model) in [
        ("anthropic", "anthropic", "claude-opus-5-20260301"),
        ("anthropic", "anthropic", "claude-opus-5-5-20260301"),
        ("openai", "openai", "GPT-5.6-sol-2026-07-09"),
        ("openai", "openai", "gpt-5.2-20251211"),
        ("openai", "openai", "no-such-model"),
        ("azure", "azure", "claude-opus-5"),
        ("vertex", "google", "gemini-2.5-pro-preview-tts"),
        ("xai", "x-ai", "grok-4.3-20260101"),
    ] {
        assert_agrees(label, seller, model);
    }
}

#[test]
fn every_line_can_be_read() {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(borrow, rename = "match")]
        _rule: Rule<'a>,
    }
    for line in CATALOG.lines() {
        assert!(serde_json::from_str::<Line>(line).is_ok() && serde_json::from_str::<Listing>(line).is_ok(), "{line}");
    }
}
