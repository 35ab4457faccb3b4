//! Vercel's AI Gateway and OpenRouter.

use outboard::{Agent, AgentBuilder, CostStatus, ErrorKind, Model, ProviderTool};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::{fixtures::*, harness::*};

fn on(world: &World, model: &str) -> AgentBuilder {
    Agent::builder().model(world.connect(Model::new(model), ""))
}

#[tokio::test]
async fn the_models_prefix_chooses_the_wire_and_the_pins_that_apply() {
    let pinned = |pin: &str, definition: Value| ProviderTool::new(definition).provider(pin);
    for (model, path, tools) in [
        ("gateway/anthropic/claude-opus-5", "/v1/messages", json!(["web_search_20250305"])),
        ("gateway/openai/gpt-5.6", "/v1/responses", json!(["web_search"])),
        ("gateway/spacexai/grok-4.3", "/v1/responses", json!(["x_search"])),
        ("gateway/google/gemini-3-flash", "/v1/chat/completions", json!([])),
        ("openrouter/anthropic/claude-opus-5", "/v1/messages", json!(["web_search_20250305", "openrouter:datetime"])),
        ("openrouter/openai/gpt-5.6", "/v1/responses", json!(["web_search", "openrouter:datetime"])),
        ("openrouter/x-ai/grok-4.3", "/v1/chat/completions", json!(["openrouter:datetime"])),
    ] {
        let world = World::new();
        let agent = on(&world, model)
            .tool(pinned("anthropic", json!({"type": "web_search_20250305", "name": "web_search"})))
            .tool(pinned("openai", json!({"type": "web_search"})))
            .tool(pinned("xai", json!({"type": "x_search"})))
            .tool(pinned("openrouter", json!({"type": "openrouter:datetime"})));
        world.fake.push(Reply::say("Hi"));

        world.say(&agent.build().unwrap(), "Hello").await;

        let request = world.request(0);
        let sent: Value =
            request.body()["tools"].as_array().into_iter().flatten().map(|tool| tool["type"].clone()).collect();
        assert_eq!((request.path(), sent), (path, tools), "{model}");
        assert_eq!(request.header("authorization"), Some(&*format!("Bearer {KEY}")));
        assert_eq!(request.model(), model.split_once('/').unwrap().1);
    }
}

#[tokio::test]
async fn a_gateways_own_tool_chooses_a_wire_that_has_it_unless_the_user_chose() {
    for (model, tool, wire) in [
        ("gateway/anthropic/claude-opus-5", "vercel:exa_search", Wire::Chat),
        ("gateway/openai/gpt-5.6", "vercel:exa_search", Wire::Chat),
        ("openrouter/google/gemini-3-flash", "openrouter:shell", Wire::Responses),
    ] {
        let world = World::new();
        world.fake.push(Reply::say("Hi"));
        world.say(&on(&world, model).tool(ProviderTool::new(json!({"type": tool}))).build().unwrap(), "Hello").await;
        assert_eq!(world.request(0).wire(), wire, "{model}");
    }

    let world = World::new();
    let model = world.connect(Model::new("gateway/openai/gpt-5.6").api("responses"), "");
    let error = model.complete("Hello", [ProviderTool::new(json!({"type": "vercel:exa_search"}))]).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("api: chat"), "{error}");
}

#[tokio::test]
async fn anthropics_tools_pass_through_with_their_betas() {
    let search =
        json!({"type": "web_search_20250305", "name": "web_search", "max_uses": 5, "allowed_domains": ["arxiv.org"]});
    let code = json!({"type": "code_execution_20250825", "name": "code_execution"});
    for (label, header) in [("gateway", "anthropic-beta"), ("openrouter", "x-anthropic-beta")] {
        let world = World::new();
        let agent = on(&world, &format!("{label}/anthropic/claude-opus-5"))
            .tool(ProviderTool::new(search.clone()))
            .tool(ProviderTool::new(code.clone()).beta("code-execution-2025-08-25"));
        world.fake.push(Reply::new().search("rust", &[PAGE]).code("1 + 1", "2").cited("Out.", PAGE.0, PAGE.1));

        let run = world.say(&agent.build().unwrap(), "News?").await;

        assert_eq!(world.request(0).body()["tools"], json!([search, code]));
        assert_eq!(world.request(0).header(header), Some("code-execution-2025-08-25"));
        assert_eq!(run.each("tool.call.completed", "tool"), json!(["web_search", "code_execution"]));
    }
}

#[tokio::test]
async fn a_stated_cost_is_the_bill_with_nothing_added() {
    let tokens = json!({"prompt_tokens": 16924, "completion_tokens": 485, "server_tool_use_details": {"web_search_requests": 3}});
    // 0.029617 in, 0.00679 out and three searches at 0.01. With the user's own key, a 5% share beside the vendor's bill.
    let own_key = json!({"cost": 0.00332035, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.066407}});
    for (stated, usd) in [(json!({"cost": 0.066407}), "0.066407"), (own_key, "0.06972735")] {
        let world = World::new();
        let mut usage = tokens.clone();
        usage.as_object_mut().unwrap().extend(stated.as_object().unwrap().clone());
        world.fake.push(plain(completion(json!({"content": "Out."}), usage)));

        let run =
            world.say(&on(&world, "openrouter/google/gemini-3-flash").tool(search()).build().unwrap(), "News?").await;

        assert_eq!((run.report.cost().usd, run.report.cost().status), (usd.parse().ok(), CostStatus::Reported));
        assert_eq!(run.report.usage().server_tool_use["webSearchRequests"], 3);
        assert_eq!(run.report.usage().server_tool_requests["web_search"], 3);
    }
}

#[tokio::test]
async fn vercels_hidden_searches_are_a_count_and_not_invented_calls() {
    let world = World::new();
    let exa = ProviderTool::new(json!({"type": "vercel:exa_search"})).name("exa");
    world.fake.push(Reply::new().search("a", &[PAGE]).search("b", &[PAGE]).text("Out."));

    let run = world.say(&on(&world, "gateway/google/gemini-3-flash").tool(exa).build().unwrap(), "News?").await;

    assert!(run.of("tool.call.started").is_empty());
    assert_eq!(json!(run.report.usage().server_tool_requests), json!({"exa": 2}));
    assert_eq!(json!(run.report.cost())["parts"]["serverTools"], json!({"exa": "0.014"}));
}

#[tokio::test]
async fn openrouters_search_is_capped_by_what_is_left_of_the_limit() {
    let world = World::new();
    let agent = on(&world, "openrouter/google/gemini-3-flash").tool(search()).max_server_tool_requests(3);
    world.fake.push(Reply::new().search_as_allowed(10).text("Out."));

    let run = world.say(&agent.build().unwrap(), "News?").await;

    assert_eq!(world.request(0).body()["max_tool_calls"], 3);
    assert_eq!(run.report.usage().server_tool_requests["web_search"], 3);
}

#[tokio::test]
async fn openrouter_is_never_sent_a_cap_above_its_highest() {
    let world = World::new();
    let agent = on(&world, "openrouter/google/gemini-3-flash").tool(search()).max_server_tool_requests(100);
    world.fake.push(Reply::say("Out."));
    world.say(&agent.build().unwrap(), "News?").await;
    assert_eq!(world.request(0).body()["max_tool_calls"], 30);
}

#[test]
fn a_function_may_not_have_the_name_that_vercel_gives_its_tool() {
    let world = World::new();
    let agent = on(&world, "gateway/google/gemini-3-flash").tool(lookup().0);
    let check = agent.tool(ProviderTool::new(json!({"type": "vercel:lookup"}))).build().unwrap().check();
    assert!(!check.models[0].usable && json!(check).to_string().contains("rename it"), "{check:?}");
}

#[tokio::test]
async fn reasoning_details_are_joined_and_go_back_only_to_their_model() {
    let text = |text: &str, signature: Value| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "sealed"});
    let details =
        [text("Let me ", Value::Null), text("think.", Value::Null), text("", json!("signed")), sealed.clone()];
    let deltas = details.into_iter().map(|detail| json!({"choices": [{"delta": {"reasoning_details": [detail]}}]}));
    let last = json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]});
    let world = World::new();
    world.fake.script([events(deltas.chain([last])), Reply::say("Yes."), Reply::say("Yes.")]);

    for model in ["google/gemini-3-flash", "google/gemini-3-flash", "moonshotai/kimi-k3"] {
        world.say(&on(&world, &format!("openrouter/{model}")).build().unwrap(), "Hello").await;
    }

    let whole = json!([text("Let me think.", json!("signed")), sealed]);
    assert_eq!(world.request(1).body()["messages"][1]["reasoning_details"], whole);
    assert_eq!(world.request(2).body()["messages"][1], json!({"role": "assistant", "content": "Hi"}));
}

#[tokio::test]
async fn the_upstream_providers_words_and_error_type_are_used() {
    let metadata = json!({"error_type": "invalid_request", "raw": "Unsupported image size."});
    let world = World::new();
    world.fake.push(events([json!({"error": {"message": "Provider returned error", "metadata": metadata}})]));

    let run = world.say(&on(&world, "openrouter/google/gemini-3-flash").build().unwrap(), "Hello").await;

    let error = run.error.unwrap();
    assert!(error.kind() == ErrorKind::Rejected && error.to_string().contains("Unsupported image size."), "{error}");
}

#[tokio::test]
async fn a_gateways_bill_is_read_on_messages_too() {
    let usage =
        json!({"input_tokens": 9, "cost": 0.01, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.2}});
    let world = World::new();
    world
        .fake
        .push(plain(json!({"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn", "usage": usage})));

    let run = world.say(&on(&world, "openrouter/anthropic/claude-opus-5").build().unwrap(), "Hello").await;

    assert_eq!((run.report.cost().usd, run.report.cost().status), ("0.21".parse().ok(), CostStatus::Reported));
}

#[tokio::test(start_paused = true)]
async fn a_gateways_error_type_decides_on_every_wire() {
    for model in ["anthropic/claude-opus-5", "openai/gpt-5.6", "google/gemini-3-flash"] {
        for (kind, next) in [("payment_required", "fallback"), ("authentication", "fallback"), ("timeout", "retry")] {
            let world = World::new();
            let error = json!({"type": "error", "error": {"type": "api_error", "message": "No.", "error_type": kind}});
            world.fake.script([events([error]), Reply::say("Hi")]);
            let agent = on(&world, &format!("openrouter/{model}")).fallback(world.model(Wire::Ollama));

            let run = world.say(&agent.build().unwrap(), "Hello").await;

            assert_eq!(run.each("model.request.failed", "next"), json!([next]), "{kind} from {model}");
        }
    }
}
