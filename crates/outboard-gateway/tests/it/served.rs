//! A preset that the configuration has served looks hosted to the client.

use outboard_testkit::{Reply, WebPage};
use serde_json::{Value, json};

use crate::{
    client::{APIS, Api, user},
    harness::{CLAUDE, OLLAMA, PAGE, World, list, with},
};

const TIDE: &str = "High tide is at noon.";

/// Its search service is the fake's SearXNG, on loopback.
async fn world(ways: &str) -> World {
    let world = World::serving(ways).await;
    world.fake.add_pages([WebPage::new(PAGE.0, PAGE.1, TIDE)]);
    world
}

fn searching() -> Reply {
    Reply::new().call("web_search", json!({"query": "tides"}))
}

fn kinds(items: &[Value]) -> Vec<&str> {
    items.iter().map(|item| item["type"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn every_client_gets_a_cited_answer_and_never_the_function_call() {
    for (api, is_streamed) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let world = world("native, searxng").await;
        world.fake.script([searching(), Reply::say("At noon [1].").delta_size(2), Reply::say("Yes [1].")]);
        let body = |history: &[Value]| with(api.body(OLLAMA, history, is_streamed), api.tools(&[], true));

        let first = api.ask(&world, body(&[user("When?")])).await;
        let history = [vec![user("When?")], api.bare(&first.text, &first), vec![user("Sure?")]].concat();
        let second = api.ask(&world, body(&history)).await;

        assert_eq!(
            (&*first.text, &*first.urls, first.calls.len()),
            ("At noon.", &[PAGE.0.to_owned()][..], 0),
            "{api:?}"
        );
        assert_eq!(second.urls, [PAGE.0], "{api:?}");
        assert!(world.sent().to_string().contains(TIDE));
    }
}

#[tokio::test]
async fn claude_codes_search_request_gets_results_from_an_ollama_model() {
    let (world, api) = (world("native, searxng").await, Api::Messages);
    world.fake.script([searching(), Reply::say("At noon [1].")]);
    let search = json!({
        "tools": [{"type": "web_search_20250305", "name": "web_search", "max_uses": 8}],
        "tool_choice": {"type": "tool", "name": "web_search"},
    });

    let read = api.ask(&world, with(api.body(OLLAMA, &[user("Perform a web search for: tides")], true), search)).await;

    let blocks = list(&read.entries[0]["content"]);
    assert_eq!(kinds(&blocks[..3]), ["server_tool_use", "web_search_tool_result", "text"]);
    assert_eq!((&blocks[0]["input"]["query"], &blocks[1]["content"][0]["url"]), (&json!("tides"), &json!(PAGE.0)));
    assert_eq!((&*read.reason, &read.usage["server_tool_use"]["web_search_requests"]), ("end_turn", &json!(1)));
}

#[tokio::test]
async fn a_search_beside_a_call_of_the_clients_is_served_before_the_answer_ends() {
    for api in APIS {
        let world = world("native, searxng").await;
        world.fake.script([searching().call("weather", json!({"city": "Oslo"})), Reply::say("At noon [1].")]);
        let body = |history: &[Value]| with(api.body(OLLAMA, history, true), api.tools(&["weather"], true));

        let first = api.ask(&world, body(&[user("When?")])).await;
        let history = [vec![user("When?")], first.entries.clone(), api.results(&first, "Sunny")].concat();
        let second = api.ask(&world, body(&history)).await;

        assert_eq!((first.calls.len(), &*second.urls), (1, &[PAGE.0.to_owned()][..]), "{api:?}");
        assert!(api != Api::Responses || kinds(&first.entries) == ["function_call", "web_search_call"]);
        assert!([TIDE, "Sunny"].iter().all(|result| world.sent().to_string().contains(result)));
        assert_eq!(world.fake.search_requests().len(), 1);
    }
}

#[tokio::test]
async fn the_clients_own_vendor_searches_only_if_native_comes_first() {
    for (ways, is_native) in [("native, searxng", true), ("searxng", false)] {
        let (world, api) = (world(ways).await, Api::Messages);
        world.fake.push(Reply::say("Hi."));
        api.ask(&world, with(api.question(CLAUDE, true), api.tools(&[], true))).await;
        assert_eq!(world.fake.requests()[0].declares_search(), is_native);
    }
}

#[tokio::test]
async fn a_borrowed_model_is_reached_as_the_host_says_and_is_in_the_ledger() {
    let (world, api) = (world("native, { model: anthropic/claude-opus-5 }").await, Api::Responses);
    let lent = Reply::new().search("tides", &[PAGE]).cited(TIDE, PAGE.0, PAGE.1);
    world.fake.script([searching(), lent, Reply::say("At noon [1].")]);

    let read = api.ask(&world, with(api.question(OLLAMA, true), api.tools(&[], true))).await;

    assert_eq!((kinds(&read.entries), &*read.urls), (vec!["web_search_call", "message"], &[PAGE.0.to_owned()][..]));
    let providers = Vec::from_iter(world.ledger().await.into_iter().map(|entry| entry.provider));
    assert_eq!(providers, ["ollama", "anthropic", "ollama"]);
}

#[tokio::test]
async fn with_no_way_the_client_is_told_what_to_add() {
    let (world, api) = (World::new(), Api::Messages);
    let got = world.post(api.path(), with(api.question(OLLAMA, true), api.tools(&[], true))).await;
    assert!(
        got.message()
            .ends_with("add `via: [native, tavily]` under `presets.web_search` in the gateway's configuration")
    );
}
