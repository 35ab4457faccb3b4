use serde_json::{Value, json};

use super::*;
use crate::cost::Usd;

/// As in `prices/refresh`: before and after most changes of price, in and out of peak hours.
const OCCASIONS: [(&str, u64); 3] =
    [("2025-01-01T00:00:00Z", 1_000), ("2026-12-01T02:00:00Z", 1_000), ("2026-12-01T20:00:00Z", 900_000)];
const TOKENS: [Token; 6] =
    [Token::Input, Token::CacheRead, Token::CacheWrite, Token::CacheWrite1h, Token::Output, Token::Reasoning];

fn rate(listing: &Listing, (at, context): (&str, u64), token: Token) -> Option<f64> {
    let period = listing.at(at.parse().unwrap())?;
    token.and_wider().find_map(|kind| period.rate(kind, context)).map(Usd::to_f64)
}

/// The rates for input and output, and the context window.
fn outline(catalog: &Catalog, provider: &str, model: &str) -> Value {
    let Some(listing) = catalog.find(provider, model) else { return Value::Null };
    let rate = |token| rate(&listing, OCCASIONS[1], token);
    json!([rate(Token::Input), rate(Token::Output), listing.context_window])
}

#[test]
fn every_model_has_the_rates_that_genai_prices_gives_it() {
    let quotes = include_str!("../../../prices/quotes.jsonl").lines();
    assert!(quotes.clone().count() > 500);
    for quote in quotes {
        let (seller, model, rates): (String, String, Option<[[f64; 6]; 3]>) = serde_json::from_str(quote).unwrap();
        let listing = Catalog::default().find(&seller, &model);
        assert_eq!(listing.is_some(), rates.is_some(), "{quote}");
        let Some((listing, rates)) = listing.zip(rates) else { continue };
        for (occasion, rates) in OCCASIONS.into_iter().zip(rates) {
            for (token, theirs) in TOKENS.into_iter().zip(rates) {
                // To that package, a token with no rate is free.
                let ours = rate(&listing, occasion, token).unwrap_or(0.0);
                assert!((ours - theirs).abs() < 1e-9, "{token:?} at {occasion:?} is {ours} in {quote}");
            }
        }
    }
}

#[test]
fn every_line_can_be_read() {
    for line in BUNDLED.lines() {
        let checked = serde_json::from_str::<Listing>(line).map(|listing| listing.r#match.check());
        assert!(matches!(checked, Ok(Ok(()))), "{checked:?} for {line}");
    }
}

#[test]
fn current_models_are_listed() {
    for (provider, model, expected) in [
        ("anthropic", "claude-opus-5-6", json!([4.0, 20.0, 1_000_000])),
        ("anthropic", "claude-sonnet-5-6", json!([2.0, 10.0, 1_000_000])),
        ("anthropic", "claude-fable-5-2", json!([8.0, 40.0, 1_000_000])),
        ("anthropic", "claude-mythos-5-1", json!([10.0, 50.0, 1_000_000])),
        ("vertex", "claude-mythos-5-1", json!([10.0, 50.0, 1_000_000])),
        ("bedrock", "us.anthropic.claude-mythos-5-1", json!([11.0, 55.0, 1_000_000])),
        ("google", "gemini-2.5-pro", json!([0.75, 3.75, null])),
        ("vertex", "gemini-2.5-pro", json!([1.25, 10.0, null])),
        ("openai", "gpt-6.2-sol", json!([2.0, 10.0, 1_050_000])),
        ("openai", "gpt-6.2-astra", json!([8.0, 40.0, 1_050_000])),
        ("openai", "gpt-6.3-astra", json!([8.0, 40.0, 1_050_000])),
    ] {
        assert_eq!(outline(&Catalog::default(), provider, model), expected, "{provider}/{model}");
    }
}

#[test]
fn a_later_model_does_not_get_the_price_of_an_older_one() {
    for provider in ["anthropic", "openai", "azure", "vertex", "bedrock"] {
        for model in [
            "claude-opus-5-9",
            "claude-sonnet-5-9",
            "claude-fable-5-9",
            "claude-mythos-5-10",
            "us.anthropic.claude-opus-5-9",
            "gpt-6.9-sol",
            "gpt-6.9-astra",
            "gemini-9-flash",
        ] {
            assert_eq!(outline(&Catalog::default(), provider, model), Value::Null, "{provider}/{model}");
        }
    }
}

fn load(path: &std::path::Path) -> Result<Catalog> {
    let mut variables = Variables::default();
    variables.set(file::VARIABLE.into(), path.to_str().unwrap().into());
    Catalog::load(&variables)
}

/// Each file gets a folder of its own, since a path is read only once.
fn with_file(content: impl AsRef<[u8]>) -> Result<Catalog> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("data.json"), content).unwrap();
    load(&folder.path().join("data.json"))
}

#[test]
fn a_users_table_comes_before_the_bundled_one_in_either_published_shape() {
    let off_peak = json!({"start_time": "09:00:00+08:00", "end_time": "03:00:00Z"});
    let prices = json!([
        {"prices": {"input_mtok": 9, "output_mtok": 9}},
        {"constraint": off_peak, "prices": {"input_mtok": 3, "output_mtok": 7}},
    ]);
    let rule = json!({"or": [{"regex": "^claude-opus-9\\.\\d$"}, {"equals": "claude-opus-5"}]});
    let model = json!({"id": "new", "match": rule, "context_window": 5, "prices": prices});
    let providers = json!([{"id": "anthropic", "name": "Anthropic", "models": [model]}]);
    let from_windows = format!("\u{feff}{:#}", json!({"units": {}, "providers": providers})).replace('\n', "\r\n");

    for content in [providers.to_string(), from_windows] {
        let catalog = with_file(content).unwrap();
        assert_eq!(outline(&catalog, "anthropic", "claude-opus-9.1"), json!([3.0, 7.0, 5]));
        assert_eq!(outline(&catalog, "azure", "claude-opus-5"), json!([3.0, 7.0, 5]));
        assert_eq!(outline(&catalog, "anthropic", "claude-opus-5-6"), json!([4.0, 20.0, 1_000_000]));
    }
}

#[test]
fn a_bad_table_is_an_error_that_says_where() {
    let with_model = |fields: &str| format!("[{{\"id\": \"openai\", \"models\": [\n\n{{{fields}}}]}}]");
    let with_prices = |prices: &str| with_model(&format!(r#""match": {{"equals": "a"}}, "prices": {prices}"#));
    for (content, place, cause) in [
        (with_prices(r#"{"input_mtok": -1}"#), "line 3", "a price must be an amount"),
        (with_prices(r#"[{"constraint": {"weekday": 1}, "prices": {}}]"#), "line 3", "unknown field `weekday`"),
        (with_prices(r#"[{"constraint": {"start_time": "noon"}, "prices": {}}]"#), "line 3", "a time such as"),
        (with_model(r#""match": {"regex": "("}, "prices": {}"#), "line 3", "the pattern \"(\" is not valid"),
        (with_model(r#""match": {"equals": "a"}"#), "line 3", "missing field `prices`"),
        ("<html>".into(), "line 1, column 1", "must be a data.json"),
        (String::new(), "line 1", "EOF"),
        ("[]".into(), "the file", "lists no model"),
        (" ".repeat((32 << 20) + 1), "the file", "limit of 32 MiB"),
    ] {
        let error = with_file(content).unwrap_err().to_string();
        assert!(error.contains(&format!("data.json: {place}")) && error.contains(cause), "{error}");
    }
    let error = load("no/such/data.json".as_ref()).unwrap_err().to_string();
    assert!(error.starts_with("OUTBOARD_PRICES: no/such/data.json: "), "{error}");
}
