//! Middleware around a model's requests, and the two examples of it.

#[path = "../../examples/cache.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod cache;
#[path = "../../examples/redactor.rs"]
#[expect(dead_code, reason = "its `main` is not called")]
mod redactor;

use std::sync::{Arc, Mutex};

use outboard::{
    Agent, AgentBuilder, CostStatus, ErrorKind, LedgerQuery, ProviderTool, Status, Usd,
    middleware::{Middleware, Next, Recording, Request, Response, ResponseFuture},
};
use outboard_testkit::{Reply, Stop, Wire};
use serde_json::json;

use self::{cache::Cache, redactor::Redactor};
use crate::{fixtures, harness::*};

/// Middleware that is a function.
struct Layer<F>(F);

fn layer<F>(call: F) -> Layer<F>
where
    F: for<'a> Fn(Request<'a>, Next<'a>) -> ResponseFuture<'a>,
{
    Layer(call)
}

impl<F> Middleware for Layer<F>
where
    F: for<'a> Fn(Request<'a>, Next<'a>) -> ResponseFuture<'a> + Send + Sync + 'static,
{
    fn call<'a>(&'a self, request: Request<'a>, next: Next<'a>) -> ResponseFuture<'a> {
        self.0(request, next)
    }
}

fn cached(world: &World, wire: Wire, cache: &Cache) -> AgentBuilder {
    world.agent(wire).map_models(|model| model.max_retries(0).middleware(cache.clone()))
}

#[tokio::test]
async fn a_replayed_response_is_the_same_and_costs_nothing() {
    for wire in WIRES {
        let (world, cache) = (World::new(), Cache::default());
        let reply = if wire == Wire::Ollama { Reply::new() } else { Reply::new().search("rust", &[PAGE]) };
        world.fake.push(reply.cited("Out.", PAGE.0, PAGE.1).usage(1000, 50));
        let agent = || cached(&world, wire, &cache).tool(search()).build().unwrap();

        let first = agent().run("News?").await.unwrap();
        let again = world.say(&agent(), "News?").await;

        assert_eq!(world.fake.requests().len(), 1, "{wire:?}");
        assert_eq!((again.report.text(), again.report.sources()), (first.text(), first.sources()));
        assert!(first.usage().input_tokens >= Some(1000) && !first.trips()[0].replayed);
        assert_eq!(again.each("model.request.completed", "replayed"), json!([true]));
        assert_eq!((again.report.cost().usd, again.report.cost().status), (Some(Usd::ZERO), CostStatus::Estimated));
        assert_eq!(json!(again.report.usage()), json!({"inputTokens": 0, "outputTokens": 0}));
        assert!(again.of("tool.call.completed").iter().all(|call| call["cost"].is_null()));
        let ledger = world.store.ledger(LedgerQuery::default()).await.unwrap();
        assert!(!ledger.is_empty());
        for entry in ledger {
            assert_eq!((entry.cost.usd.unwrap_or_default(), entry.cost.missing.len()), (Usd::ZERO, 0), "{wire:?}");
            assert!(entry.usage.server_tool_requests.is_empty());
        }
    }
}

#[tokio::test]
async fn a_response_that_fails_or_is_cut_is_not_cached() {
    for wire in WIRES {
        let long = || Reply::say("A long answer. ".repeat(20)).delta_size(4);
        let half = long().render(wire, true).len() / 2;
        let failed = [Reply::error(500, "down"), long().cut_at(half), long().error_after(3, 500, "down")];
        for bad in failed.into_iter().chain([long().stop(Stop::MaxTokens)]) {
            let world = World::new();
            let agent = cached(&world, wire, &Cache::default()).build().unwrap();
            world.fake.script([bad, Reply::say("Whole.")]);

            assert_ne!(watch(agent.stream("Go.")).await.report.status(), Status::Done, "{wire:?}");
            assert_eq!(agent.run("Go.").await.unwrap().text(), "Whole.", "{wire:?}");
        }
    }
}

#[tokio::test]
async fn accounts_share_no_cached_response_and_one_that_quotes_a_secret_is_not_kept() {
    let (world, cache) = (World::new(), Cache::default());
    world.fake.script(["One.", "Two.", KEY, "Four."].map(Reply::say));
    let model = world.model(Wire::Chat).streaming(false).middleware(cache);

    assert_eq!(model.complete("Go.", []).await.unwrap().text(), "One.");
    assert_eq!(model.clone().api_key("another-key").complete("Go.", []).await.unwrap().text(), "Two.");
    model.complete("Again.", []).await.unwrap();
    assert_eq!(model.complete("Again.", []).await.unwrap().text(), "Four.");
}

#[tokio::test]
async fn the_redactor_reaches_all_text_and_the_provider_still_takes_the_history() {
    const ADDRESS: &str = "ada@example.com";
    for wire in WIRES {
        let world = World::new();
        let owner = outboard::Tool::new("owner", "Finds the owner.", |_: serde_json::Value| async {
            Ok::<_, String>(json!({"email": ADDRESS}))
        });
        let agent = world.agent(wire).system(format!("Copy {ADDRESS}.")).tool(owner.input(json!({"type": "object"})));
        let agent = agent.map_models(|model| model.middleware(Redactor)).build().unwrap();
        let signed = Reply::new().thinking("Perhaps bob@example.org.").call("owner", json!({}));
        world.fake.script([signed, Reply::say("Done.")]);

        let run = world.say(&agent, &format!("Write to {ADDRESS}.")).await;

        let sent = world.last_request();
        assert_eq!(run.report.status(), Status::Done, "{wire:?}");
        assert_eq!((sent.raw().matches("[email]").count(), sent.raw().contains(ADDRESS)), (3, false), "{wire:?}");
        assert_eq!(run.each("user.message", "text"), json!([format!("Write to {ADDRESS}.")]));
    }
}

#[tokio::test]
async fn layers_run_in_order_and_see_no_secret_that_the_provider_gets() {
    let (world, seen) = (World::new(), Arc::new(Mutex::new(String::new())));
    let log = seen.clone();
    let outer = layer(|mut request, next| {
        let mut body = request.body().to_value();
        body["temperature"] = json!(0.5);
        request.set_body(body);
        request.headers_mut().insert("x-trace", "7".parse().unwrap());
        next.run(request)
    });
    let inner = layer(move |request, next| {
        let (provider, model, api) = (request.provider(), request.model(), request.api());
        let headers = request.headers().values().map(|value| value.to_str().unwrap());
        *log.lock().unwrap() = format!("{provider} {model} {api} {:?} {}", Vec::from_iter(headers), request.body());
        next.run(request)
    });
    let server = json!({"type": "mcp", "server_label": "wiki", "server_url": "https://example.com/mcp",
        "authorization": {"$env": "TOKEN"}});
    let model = world.model(Wire::Responses).variable("TOKEN", "hush-\"tool\"").variable("TEAM", "hush-team");
    let model = model.body(json!({"user": {"$env": "TEAM"}})).headers(json!({"x-team": {"$env": "TEAM"}}));
    let agent = Agent::builder().model(model.middleware(outer).middleware(inner)).tool(ProviderTool::new(server));
    world.fake.push(Reply::say("Hi."));

    agent.build().unwrap().run("Hello.").await.unwrap();

    let (seen, sent) = (seen.lock().unwrap(), world.last_request());
    assert!(seen.starts_with("openai gpt-5.6 responses") && seen.contains("\"7\"") && seen.contains("0.5"), "{seen}");
    assert!(!seen.contains("hush") && !seen.contains(KEY), "{seen}");
    assert_eq!(sent.body()["tools"][0]["authorization"], "hush-\"tool\"");
    assert_eq!((&sent.body()["user"], &sent.body()["temperature"]), (&json!("hush-team"), &json!(0.5)));
    assert_eq!((sent.header("x-team"), sent.header("x-trace")), (Some("hush-team"), Some("7")));
}

#[tokio::test(start_paused = true)]
async fn a_providers_error_passes_through_and_is_retried() {
    let (world, statuses) = (World::new(), Arc::new(Mutex::new(Vec::new())));
    let log = statuses.clone();
    let watcher = layer(move |request, next| {
        let log = log.clone();
        Box::pin(async move { next.run(request).await.inspect_err(|error| log.lock().unwrap().push(error.status())) })
    });
    world.fake.script([Reply::error(529, "busy"), Reply::say("Hi.")]);

    let report = world.model(Wire::Anthropic).middleware(watcher).complete("Hello.", []).await.unwrap();

    assert_eq!((report.text(), report.cost().status), ("Hi.", CostStatus::Estimated));
    assert_eq!(*statuses.lock().unwrap(), [Some(529)]);
}

#[tokio::test]
async fn a_refusal_ends_the_turn_with_nothing_sent() {
    let world = World::new();
    let guard = layer(|request, _| Box::pin(async move { Err(request.refuse("it names a patient")) }));
    let agent = Agent::builder().model(world.model(Wire::Anthropic).middleware(guard));

    let error = agent.fallback(world.model(Wire::Responses)).build().unwrap().run("Hello.").await.unwrap_err();

    assert!(error.to_string().ends_with("middleware refused the request: it names a patient"), "{error}");
    assert_eq!((error.kind(), world.fake.requests().len()), (ErrorKind::Rejected, 0));
    assert!(error.report().unwrap().cost().missing.is_empty());
}

#[tokio::test]
async fn a_request_that_was_sent_is_never_free_even_if_a_layer_drops_its_response() {
    let world = World::new();
    let swap = layer(|request, next| {
        Box::pin(async move {
            next.run(request).await?;
            let usage = json!({"prompt_tokens": 0, "completion_tokens": 0});
            let own = fixtures::completion(json!({"role": "assistant", "content": "Mine."}), usage);
            Ok(Response::replay(Recording::new("application/json", own.to_string())))
        })
    });
    world.fake.push(Reply::say("Theirs."));

    let report = world.model(Wire::Chat).middleware(swap).complete("Hello.", []).await.unwrap();

    assert_eq!((report.text(), report.cost().status), ("Mine.", CostStatus::Partial));
}
