//! To the client's own vendor, nothing is taken out.

use axum::http::Method;
use outboard::CostStatus;
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::{
    client::Api,
    harness::{CLAUDE, GPT, PAGE, PROVIDER_KEY, World, request, with},
};

#[tokio::test(start_paused = true)]
async fn a_request_arrives_as_it_was_written() {
    let world = World::new();
    world.fake.strict(false).push(Reply::say("Hi."));
    let rest = r#""max_tokens":9,"next_month":{"z":1.10,"key":{"$env":"PATH"}},"tools":[{"type":"teleport_20270101","to":{"$env":"PATH"}}],"messages":[{"role":"user","content":[{"type":"hologram","cache_control":{"type":"ephemeral"}}]}]}"#;
    let mut asked = request(Method::POST, "/v1/messages?beta=true", "a", format!(r#"{{"model":"{CLAUDE}",{rest}"#));
    for (name, value) in
        [("anthropic-beta", "one,two"), ("anthropic-beta", "three"), ("x-forwarded-host", "a"), ("x-api-key", "mine")]
    {
        asked.headers_mut().append(name, value.parse().unwrap());
    }
    assert_eq!(world.send(asked).await.status, 200);

    let sent = &world.fake.requests()[0];
    assert_eq!(sent.raw(), format!(r#"{{"model":"claude-opus-5",{rest}"#));
    let headers = ["anthropic-beta", "x-api-key", "authorization", "x-forwarded-host"].map(|name| sent.header(name));
    assert_eq!(headers, [Some("one,two,three"), Some(PROVIDER_KEY), None, None]);
}

#[tokio::test(start_paused = true)]
async fn unknown_and_unreadable_events_pass_and_only_the_cost_is_added() {
    let whole = String::from_utf8(Reply::say("Hi.").usage(1_000, 100).render(Wire::Anthropic, true).into()).unwrap();
    let odd = "event: sparkle\ndata: {\"type\":\"sparkle\"}\n\nevent: content_block_delta\ndata: {\"type\":\"content_block_delta\",\"index\":\"a\"}\n\n";
    let stream = whole.replace("event: message_delta", &format!("{odd}event: message_delta"));
    let world = World::new();
    world.fake.push(Reply::raw(200, "text/event-stream", &stream).chunked(7));

    let mut events = world.post("/v1/messages", Api::Messages.question(CLAUDE, true)).await.events();
    let usage =
        events.iter_mut().find(|event| event["type"] == "message_delta").unwrap()["usage"].as_object_mut().unwrap();
    assert_eq!([usage.remove("cost"), usage.remove("cost_status")], [Some(json!(0.0075)), Some(json!("partial"))]);
    assert_eq!(events, crate::harness::events(&stream));
    assert_eq!((world.fake.requests().len(), world.ledger().await[0].cost.status), (1, CostStatus::Partial));
}

#[tokio::test(start_paused = true)]
async fn an_error_keeps_its_status_and_body_but_not_the_key() {
    let world = World::new();
    let body = |key| format!(r#"{{"type":"error","error":{{"type":"odd_error","message":"Not with {key}"}}}}"#);
    world.fake.push(Reply::raw(422, "application/json", body(PROVIDER_KEY)).header("request-id", "req_7"));
    let got = world.post("/v1/messages", Api::Messages.question(CLAUDE, true)).await;
    assert_eq!((got.status, &got.text, got.header("request-id")), (422, &body("[redacted]"), "req_7"));
    assert_eq!(world.fake.requests().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_pause_is_the_clients_to_go_on_from() {
    let (world, api) = (World::new(), Api::Messages);
    world.fake.script([Reply::new().search("tides", &[PAGE]).pause().usage(1_000, 100), Reply::say("High.")]);
    let body = with(api.question(CLAUDE, false), api.tools(&[], true));
    let got = world.post(api.path(), &body).await;
    let paused = api.read(&got);
    assert_eq!((&*paused.reason, got.header("x-outboard-cost-usd")), ("pause_turn", "0.0175"));

    let history = json!({"messages": [body["messages"][0], paused.entries[0]]});
    assert_eq!(api.ask(&world, with(body, history.clone())).await.text, "High.");
    assert_eq!((&world.sent()["messages"], world.sessions().await.len()), (&history["messages"], 1));
}

#[tokio::test(start_paused = true)]
async fn chat_goes_to_openais_chat_api_only_when_responses_would_lose_something() {
    let (world, api) = (World::new(), Api::Chat);
    world.fake.respond_with(|_| Reply::say("Hi."));
    api.ask(&world, api.question(GPT, true)).await;
    let got = world.post(api.path(), with(api.question(GPT, true), json!({"seed": 7}))).await;
    let asked = api
        .ask(&world, with(api.question(GPT, true), json!({"seed": 7, "stream_options": {"include_usage": true}})))
        .await;

    assert_eq!(
        Vec::from_iter(world.fake.requests().iter().map(|it| it.wire())),
        [Wire::Responses, Wire::Chat, Wire::Chat]
    );
    assert!(
        got.events().iter().all(|chunk| chunk["choices"] != json!([])),
        "it did not ask for a chunk with no choices"
    );
    assert!(
        asked.usage["cost"].is_number() && world.ledger().await.iter().all(|entry| entry.usage.input_tokens.is_some())
    );
}

#[tokio::test(start_paused = true)]
async fn the_operators_output_cap_holds() {
    let world = World::new();
    world.fake.push(Reply::say("Hi."));
    Api::Messages.ask(&world, Api::Messages.question("capped", false)).await;
    assert_eq!(world.sent()["max_tokens"], 100);
}
