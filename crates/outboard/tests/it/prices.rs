//! Whatever has a count is priced. Unless a case says otherwise, a response reads 1,000 tokens and writes 100.

use outboard::{Agent, ErrorKind, Model, ProviderTool, Report};
use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{fixtures::*, harness::*};

/// `base` with these fields added at `place`.
fn with(mut base: Value, place: &str, fields: Value) -> Value {
    base.pointer_mut(place).unwrap().as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn claude(usage: Value) -> Value {
    let tokens = json!({"input_tokens": 1_000, "output_tokens": 100});
    with(json!({"content": [{"type": "text", "text": "Hi"}], "usage": tokens}), "/usage", usage)
}

fn gpt(fields: Value) -> Value {
    let tokens = json!({"input_tokens": 1_000, "output_tokens": 100});
    with(json!({"output": [message("Hi")], "usage": tokens}), "", fields)
}

fn chat(fields: Value) -> Value {
    with(completion(json!({"content": "Hi"}), json!({"prompt_tokens": 1_000, "completion_tokens": 100})), "", fields)
}

fn gemini(usage: Value) -> Value {
    let candidate = json!({"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"});
    let tokens = json!({"promptTokenCount": 1_000, "candidatesTokenCount": 100});
    with(json!({"candidates": [candidate], "usageMetadata": tokens}), "/usageMetadata", usage)
}

fn nova(fields: Value) -> Value {
    let (output, tokens) =
        (json!({"message": {"content": [{"text": "Hi"}]}}), json!({"inputTokens": 1_000, "outputTokens": 100}));
    with(json!({"output": output, "stopReason": "end_turn", "usage": tokens}), "", fields)
}

async fn answer(model: Model, tools: Vec<ProviderTool>, body: Value) -> Report {
    let world = World::new();
    world.fake.strict(false).push(plain(body));
    let path = if matches!(model.provider(), "openai" | "groq") { "/v1" } else { "" };
    world.connect(model, path).streaming(false).complete("Hi", tools).await.unwrap()
}

async fn cost(model: impl Into<Model>, body: Value) -> String {
    answer(model.into(), Vec::new(), body).await.cost().to_string()
}

#[tokio::test]
async fn a_tier_or_region_that_a_response_names_is_priced_or_else_named() {
    let (opus, flash, pro) = ("anthropic/claude-opus-5", "google/gemini-2.5-flash", "bedrock/us.amazon.nova-pro-v1:0");
    let without = |usd, what| format!("at least ${usd} (not priced: the rates of the {what})");
    for (model, body, expected) in [
        // $1.25 and $10, doubled or halved
        ("openai/gpt-5", gpt(json!({"service_tier": "default"})), "$0.00225".into()),
        ("openai/gpt-5", gpt(json!({"service_tier": "priority"})), "$0.0045".into()),
        ("openai/gpt-5", gpt(json!({"service_tier": "flex"})), "$0.001125".into()),
        ("openai/gpt-5", gpt(json!({"service_tier": "scale"})), without("0.00225", "scale tier")),
        // $5 and $25, doubled or a tenth more
        (opus, claude(json!({"service_tier": "standard", "inference_geo": "global"})), "$0.0075".into()),
        (opus, claude(json!({"service_tier": "standard", "speed": "fast"})), "$0.015".into()),
        (opus, claude(json!({"inference_geo": "us"})), "$0.00825".into()),
        (opus, claude(json!({"inference_geo": "mars"})), without("0.0075", "region mars")),
        (opus, claude(json!({"service_tier": "priority"})), without("0.0075", "priority tier")),
        // $0.30 and $2.50, times 1.8 or halved
        (flash, gemini(json!({"serviceTier": "priority"})), "$0.00099".into()),
        (flash, gemini(json!({"serviceTier": "standard", "trafficType": "ON_DEMAND_FLEX"})), "$0.000275".into()),
        (
            flash,
            gemini(json!({"trafficType": "PROVISIONED_THROUGHPUT"})),
            without("0.00055", "provisioned_throughput tier"),
        ),
        // $0.80 and $3.20, times 1.75
        (pro, nova(json!({"serviceTier": {"type": "priority"}})), "$0.00196".into()),
        (pro, nova(json!({"performanceConfig": {"latency": "optimized"}})), without("0.00112", "optimized tier")),
        // $0.33 and $0.71
        ("groq/openai/gpt-oss-120b", chat(json!({"service_tier": "on_demand"})), "$0.000401".into()),
    ] {
        assert_eq!(cost(model, body.clone()).await, expected, "{model}: {body}");
    }
}

#[tokio::test]
async fn the_tier_in_a_models_body_counts_where_the_response_names_none() {
    let model = Model::new("openai/gpt-5").body(json!({"service_tier": "priority"}));
    assert_eq!(cost(model, gpt(json!({}))).await, "$0.0045");
}

#[tokio::test]
async fn a_streams_tier_is_read() {
    let chunks = [
        json!({"service_tier": "priority", "choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}),
        json!({"choices": [], "usage": {"prompt_tokens": 1_000, "completion_tokens": 100}}),
    ];
    let world = World::new();
    world.fake.push(events(chunks));
    let report = world.connect(Model::new("openai/gpt-5").api("chat"), "/v1").complete("Hi", []).await.unwrap();
    assert_eq!(report.cost().to_string(), "$0.0045");
}

#[tokio::test]
async fn audio_and_image_tokens_have_their_own_rates() {
    let of = |modality, count: u64| json!([{"modality": "TEXT", "tokenCount": 1}, {"modality": modality, "tokenCount": count}]);

    // Audio: 400 × $1/M and 200 cached × $0.10/M. Text: 300 × $0.50/M, 100 cached × $0.05/M and 100 × $3/M.
    let heard = json!({
        "promptTokensDetails": of("AUDIO", 600), "cachedContentTokenCount": 300, "cacheTokensDetails": of("AUDIO", 200),
    });
    assert_eq!(cost("google/gemini-3-flash-preview", gemini(heard)).await, "$0.000875");

    // 1,000 × $0.50/M, 10 × $3/M and 90 of an image × $60/M
    let drawn = json!({"candidatesTokensDetails": of("IMAGE", 90)});
    assert_eq!(cost("google/gemini-3.1-flash-image", gemini(drawn)).await, "$0.00593");

    // Audio: 600 × $32/M and 80 × $64/M. Text: 400 × $2.50/M and 20 × $10/M.
    let details =
        json!({"prompt_tokens_details": {"audio_tokens": 600}, "completion_tokens_details": {"audio_tokens": 80}});
    let spoken = with(chat(json!({})), "/usage", details);
    assert_eq!(cost(Model::new("openai/gpt-audio").api("chat"), spoken).await, "$0.02552");
}

#[tokio::test]
async fn an_image_is_priced_by_the_tokens_of_the_model_that_drew_it() {
    let tokens = json!({
        "input_tokens": 300, "input_tokens_details": {"image_tokens": 200, "text_tokens": 100},
        "output_tokens": 4_000, "output_tokens_details": {"image_tokens": 4_000, "text_tokens": 0},
    });
    let call = json!({"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": "AAAA"});
    let (unnamed, named) =
        (json!({"type": "image_generation"}), json!({"type": "image_generation", "model": "gpt-image-1.5"}));
    // 100 × $5/M, 200 × $8/M and 4,000 × $32/M, beside the answer's $0.00225
    for (declared, applied, prices, expected) in [
        (&named, &unnamed, json!({}), "$0.13235"),
        (&unnamed, &named, json!({}), "$0.13235"),
        (&unnamed, &unnamed, json!({}), "at least $0.00225 (not priced: image_generation requests)"),
        (&named, &named, json!({"serverTools": {"image_generation": 0.04}}), "$0.04225"),
    ] {
        let body = gpt(json!({"output": [call], "tools": [applied], "tool_usage": {"image_gen": tokens}}));
        let model = Model::new("openai/gpt-5").prices(serde_json::from_value(prices).unwrap());

        let report = answer(model, vec![ProviderTool::new(declared.clone())], body).await;

        assert_eq!(report.cost().to_string(), expected);
        assert_eq!(report.usage().server_tool_use["imageGenerationOutputTokens"], 4_000);
    }
}

#[tokio::test]
async fn a_regional_endpoint_of_vertex_costs_more() {
    let world = World::new();
    world.fake.push(Reply::say("Hi").usage(1_000, 100));
    let model = world.connect(Model::new("vertex/claude-opus-5"), "");
    let model = model.variable("GOOGLE_CLOUD_PROJECT", "p").variable("CLOUD_ML_REGION", "us-east5");
    assert_eq!(model.complete("Hi", []).await.unwrap().cost().to_string(), "$0.00825");
}

#[tokio::test]
async fn a_newer_table_prices_a_new_model_and_a_bad_one_stops_the_agent() {
    let folder = tempfile::tempdir().unwrap();
    let with_table = |name: &str, content: String| {
        let path = folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        Model::new("anthropic/claude-next").variable("OUTBOARD_PRICES", path.to_str().unwrap())
    };
    let model = json!({"match": {"equals": "claude-next"}, "prices": {"input_mtok": 7, "output_mtok": 30}});
    let table = json!([{"id": "anthropic", "models": [model]}]);

    assert_eq!(cost(with_table("good.json", table.to_string()), claude(json!({}))).await, "$0.01");

    let error = Agent::builder().model(with_table("bad.json", "[\n{]".into())).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Usage);
    assert!(error.to_string().contains("bad.json: line 2"), "{error}");
}
