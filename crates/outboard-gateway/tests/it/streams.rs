//! Nothing is said twice, a waiting client is kept alive, and a request is accounted for however it ends.

use std::time::Duration;

use axum::http::Method;
use futures_util::StreamExt;
use outboard::{CostStatus, Status};
use outboard_testkit::Reply;
use tokio::time::{Instant, sleep};

use crate::{
    client::{APIS, Api},
    harness::{CLAUDE, GEMINI, GPT, World, request},
};

const WORDS: &str = "One two three four five six seven eight nine ten.";

fn pairs() -> impl Iterator<Item = (Api, &'static str)> {
    APIS.into_iter().flat_map(|api| [(api, "claude-first"), (api, "gpt-first")])
}

fn slow() -> Reply {
    Reply::say(WORDS).delta_size(4).pace(Duration::from_secs(1))
}

#[tokio::test(start_paused = true)]
async fn before_any_content_a_failure_is_retried_and_then_the_next_model_is_asked() {
    for (api, model) in pairs() {
        let world = World::new();
        world.fake.script([
            Reply::error(529, "Overloaded"),
            slow().error_after(1, 529, "Overloaded"),
            slow().cut_at(30),
            Reply::say(WORDS),
        ]);
        let got = world.post(api.path(), api.question(model, true)).await;

        assert_eq!(api.read(&got).text, WORDS, "{api:?} on {model}: {}", got.text);
        assert_eq!(got.header("x-outboard-model"), if model == "gpt-first" { CLAUDE } else { GPT });
        assert_eq!((world.ledger().await.len(), world.sessions().await.len()), (4, 1));

        world.fake.push(Reply::say("Hi."));
        api.ask(&world, api.question(model, true)).await;
        assert_eq!(
            world.fake.requests()[4].model(),
            world.fake.requests()[3].model(),
            "the model that failed is skipped"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn after_content_a_failure_is_the_dialects_error_event() {
    for ((api, model), is_cut) in pairs().flat_map(|pair| [(pair, true), (pair, false)]) {
        let world = World::new();
        let broken = if is_cut { slow().cut_at(1_400) } else { slow().error_after(8, 529, "Overloaded") };
        world.fake.push(broken).respond_with(|_| Reply::say(WORDS));
        let got = world.post(api.path(), api.question(model, true)).await;

        let read = api.read(&got);
        assert!(
            !read.error.is_null() && WORDS.starts_with(&read.text) && read.text != WORDS,
            "{api:?} on {model}: {}",
            got.text
        );
        assert_eq!(world.fake.requests().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_that_does_not_stream_gets_a_retry_after_any_cut() {
    let world = World::new();
    world.fake.script([Reply::say(WORDS).cut_at(120), Reply::say(WORDS)]);
    assert_eq!(Api::Chat.ask(&world, Api::Chat.question(GEMINI, false)).await.text, WORDS);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_client_is_kept_alive() {
    for (api, model) in pairs() {
        let (world, mut last) = (World::new(), Instant::now());
        world.fake.push(Reply::say("Hi.").delay(Duration::from_secs(100)).pace(Duration::from_secs(40)));
        let response = world.open(request(Method::POST, api.path(), "a", api.question(model, true))).await;
        let (mut chunks, mut stream) = (response.into_body().into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            assert!(std::mem::replace(&mut last, Instant::now()).elapsed() <= Duration::from_secs(15));
            stream.extend(chunk.unwrap());
        }
        assert_eq!(api.fold(&crate::harness::events(&String::from_utf8(stream).unwrap())).text, "Hi.");
    }
}

#[tokio::test(start_paused = true)]
async fn a_hang_up_cancels_the_request_and_it_is_still_counted() {
    for (api, model) in pairs() {
        let world = World::new();
        world.fake.push(slow());
        let response = world.open(request(Method::POST, api.path(), "a", api.question(model, true))).await;
        let hung_up = Instant::now();
        drop(response);
        world.gateway.drain().await;

        assert_eq!((hung_up.elapsed(), world.sessions().await[0].status), (Duration::ZERO, Some(Status::Cancelled)));
        assert_eq!(Vec::from_iter(world.ledger().await.iter().map(|entry| entry.cost.status)), [CostStatus::Partial]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_request_is_in_the_ledger_while_it_runs_and_a_stop_ends_it() {
    let (world, api) = (World::new(), Api::Messages);
    world.fake.push(slow());
    let stop = async {
        sleep(Duration::from_secs(6)).await;
        assert_eq!(world.ledger().await[0].cost.status, CostStatus::Partial);
        world.gateway.stop();
        world.gateway.drain().await;
    };
    let (got, ()) = tokio::join!(world.post(api.path(), api.question(GPT, true)), stop);
    assert_eq!(api.read(&got).error["type"], "overloaded_error", "{}", got.text);
    assert_eq!((world.post(api.path(), api.question(GPT, true)).await.status, world.ledger().await.len()), (529, 1));
}

#[tokio::test(start_paused = true)]
async fn the_cost_is_the_same_in_the_header_the_final_usage_and_the_ledger() {
    for api in APIS {
        let world = World::new();
        world.fake.respond_with(|_| Reply::say("Hi.").usage(1_000, 100));
        assert_eq!(world.post(api.path(), api.question(CLAUDE, false)).await.header("x-outboard-cost-usd"), "0.0075");
        assert_eq!(api.ask(&world, api.question(CLAUDE, true)).await.usage["cost"], 0.0075);
        assert!(world.ledger().await.iter().all(|entry| entry.cost.usd.unwrap().to_string() == "0.0075"));

        let unpriced = world.post(api.path(), api.question("anthropic/claude-of-next-year", false)).await;
        assert_eq!(
            (unpriced.header("x-outboard-cost-usd"), unpriced.header("x-outboard-cost-status")),
            ("", "partial")
        );
    }
}
