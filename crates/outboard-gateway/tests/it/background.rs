//! Responses that go on without their client, on any model.

use std::time::Duration;

use axum::http::Method;
use futures_util::StreamExt;
use outboard::{Agent, Model};
use outboard_testkit::Reply;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::harness::{CLAUDE, GPT, Got, MODELS, PAGE, World, events, request, text, with};

const ANSWER: &str = "High tide is at noon, and low tide follows six hours later.";
const SECOND: Duration = Duration::from_secs(1);

fn body(model: &str, is_streamed: bool) -> Value {
    json!({"model": model, "input": "When is high tide?", "background": true, "stream": is_streamed})
}

/// Each of its answers takes more than ten seconds.
fn slow_world() -> World {
    let world = World::new();
    world.fake.respond_with(|request| match request.is_streamed() || request.is_background() {
        true => Reply::say(ANSWER).delta_size(4).pace(SECOND),
        false => Reply::say(ANSWER).delay(SECOND * 15),
    });
    world
}

async fn call(world: &World, method: Method, id: &Value, rest: &str) -> Got {
    world.send(request(method, &format!("/v1/responses/{}{rest}", text(id)), "a", "")).await
}

async fn poll_to_end(world: &World, id: &Value) -> Value {
    loop {
        let response = call(world, Method::GET, id, "").await.json();
        if response["status"] != "in_progress" {
            return response;
        }
        sleep(SECOND).await;
    }
}

fn answer(response: &Value) -> &str {
    text(&response["output"].as_array().unwrap().last().unwrap()["content"][0]["text"])
}

/// The events that a client has when it hangs up after at least `count`.
async fn hang_up_after(world: &World, body: Value, count: usize) -> Vec<Value> {
    let mut chunks = world.open(request(Method::POST, "/v1/responses", "a", body)).await.into_body().into_data_stream();
    let mut read = Vec::new();
    while read.len() < count {
        read.extend(events(str::from_utf8(&chunks.next().await.unwrap().unwrap()).unwrap()));
    }
    read
}

#[tokio::test(start_paused = true)]
async fn a_client_gets_an_id_at_once_and_the_answer_from_any_replica() {
    for model in MODELS {
        let world = slow_world();
        let queued = world.post("/v1/responses", body(model, false)).await.json();
        let (id, other) = (&queued["id"], world.replica());
        assert_eq!((text(&queued["status"]), &queued["background"]), ("queued", &json!(true)), "{model}");
        assert_eq!(call(&other, Method::GET, id, "").await.json()["status"], "in_progress");
        assert_eq!(call(&other, Method::DELETE, id, "").await.status, 400);
        assert_eq!(call(&other, Method::GET, id, "?stream=true").await.status, 400);

        let response = poll_to_end(&other, id).await;
        assert_eq!((&response["id"], text(&response["status"]), answer(&response)), (id, "completed", ANSWER));
        assert_eq!((&response["background"], response["usage"]["cost_status"].is_string()), (&json!(true), true));
        assert_eq!(call(&other, Method::POST, id, "/cancel").await.json(), response);
        let ledger = world.ledger().await;
        assert_eq!((ledger.len(), ledger[0].usage.output_tokens), (1, Some(world.fake.usage().output())), "{model}");
        assert_eq!((world.fake.requests().len(), world.sent()["background"] == true), (1, model == GPT));
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_was_cut_goes_on_where_it_stopped() {
    for (model, count) in MODELS.into_iter().flat_map(|model| [(model, 1), (model, 7)]) {
        let world = slow_world();
        let mut all = hang_up_after(&world, body(model, true), count).await;
        let (id, rest) = (all[0]["response"]["id"].clone(), format!("?stream=true&starting_after={}", all.len() - 1));
        all.extend(call(&world.replica(), Method::GET, &id, &rest).await.events());

        assert!(all.iter().enumerate().all(|(index, event)| event["sequence_number"] == index), "{model}");
        assert!(
            all.iter().filter_map(|event| event.get("response")).all(|it| it["id"] == id && it["background"] == true)
        );
        let deltas = all.iter().filter(|event| event["type"] == "response.output_text.delta");
        assert_eq!(String::from_iter(deltas.map(|event| text(&event["delta"]))), ANSWER);
        assert_eq!(
            (text(&all[0]["type"]), text(&all[all.len() - 1]["type"])),
            ("response.created", "response.completed")
        );
        assert_eq!(call(&world, Method::GET, &id, "?stream=true").await.events(), all);
        assert_eq!((world.fake.requests().len(), world.ledger().await.len()), (1, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_on_any_replica_stops_the_model_and_what_it_used_is_billed() {
    for model in MODELS {
        let world = slow_world();
        let id = hang_up_after(&world, body(model, true), 6).await[0]["response"]["id"].take();
        let path = format!("/v1/responses/{}/cancel", text(&id));
        assert_eq!(world.send(request(Method::POST, &path, "b", "")).await.status, 404);

        let cancelled = call(&world.replica(), Method::POST, &id, "/cancel").await.json();
        assert_eq!((&cancelled["id"], text(&cancelled["status"])), (&id, "cancelled"), "{model}");
        assert_eq!(call(&world, Method::POST, &id, "/cancel").await.json(), cancelled);
        assert_eq!(call(&world, Method::GET, &id, "?stream=true").await.events().pop().unwrap()["response"], cancelled);
        let ledger = world.ledger().await;
        assert_eq!(
            (ledger.len(), ledger[0].usage.output_tokens.unwrap_or(0)),
            (1, cancelled["usage"]["output_tokens"].as_u64().unwrap())
        );
        if model == GPT {
            assert!(world.fake.runs()[0].is_cancelled());
            assert_eq!(cancelled["usage"]["output_tokens"], world.fake.usage().output());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_does_not_see_that_the_connection_to_openai_broke() {
    for (is_stored, minutes) in [(true, 0), (true, 9), (false, 0), (false, 9)] {
        let world = World::new();
        // A stall outlasts the time in which the run can be streamed again, so it is polled.
        let reply = Reply::say(ANSWER).delta_size(4).runs_for(SECOND * 60 * minutes);
        world.fake.push(if minutes == 0 { reply.cut_after(8) } else { reply.stall_after(8) });
        let all = world.post("/v1/responses", with(body(GPT, true), json!({"store": is_stored}))).await.events();
        let last = all.last().unwrap();
        assert_eq!((text(&last["type"]), answer(&last["response"])), ("response.completed", ANSWER));
        assert_eq!((world.fake.runs().len(), world.fake.runs()[0].polls() > 0), (1, minutes > 0));
        assert!(world.fake.rejections().is_empty(), "{:?}", world.fake.rejections());
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_a_poll_had_to_finish_lacks_nothing() {
    const QUERY: &str = r#"{"port":"Oslo","day":"Monday"}"#;
    let tools =
        json!([{"type": "function", "name": "tides", "parameters": {"type": "object"}}, {"type": "web_search"}]);
    let reply = || {
        let reply = Reply::new().thinking("I will look.").search("tides", &[PAGE]).cited(ANSWER, PAGE.0, PAGE.1);
        reply.call("tides", QUERY.parse::<Value>().unwrap()).delta_size(12)
    };
    let stream = async |model: &str, is_stored: bool, reply: Reply| {
        let world = World::new();
        let run = Model::new(GPT).background(true);
        world.add_agent(Agent::builder().slug("slow").model(run));
        world.fake.push(reply);
        let more = json!({"store": is_stored, "tools": tools, "reasoning": {"summary": "auto"}});
        let all = world.post("/v1/responses", with(body(model, true), more)).await.events();
        (Vec::from_iter(all.into_iter().filter(|event| event["type"] != "keepalive")), world.fake.runs()[0].polls())
    };
    let deltas = |all: &[Value], kind: &str| {
        String::from_iter(all.iter().filter(|event| event["type"] == kind).map(|event| text(&event["delta"])))
    };
    // Hosted calls have events of progress too, which say nothing once the call has ended.
    let outline = |all: &[Value]| {
        let kinds = all.iter().map(|event| text(&event["type"]));
        Vec::from_iter(kinds.filter(|kind| kind.ends_with(".added") || kind.ends_with(".done")).map(String::from))
    };

    let events = stream(GPT, false, reply()).await.0.len();
    for (model, is_stored) in [(GPT, true), (GPT, false), ("agent/slow", true)] {
        let (whole, _) = stream(model, is_stored, reply()).await;
        for after in 1..events - 1 {
            let (all, polls) = stream(model, is_stored, reply().runs_for(SECOND * 540).stall_after(after)).await;
            assert!(polls > 0);
            for kind in ["output_text", "reasoning_summary_text", "function_call_arguments"] {
                let kind = format!("response.{kind}.delta");
                assert!(!deltas(&whole, &kind).is_empty(), "{model} {kind}");
                assert_eq!(deltas(&all, &kind), deltas(&whole, &kind), "{model} {after}");
            }
            assert_eq!(outline(&all), outline(&whole), "{model} {after}");
            assert!(all.is_sorted_by(|a, b| a["sequence_number"].as_u64() < b["sequence_number"].as_u64()));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_response_that_was_not_streamed_has_what_it_used() {
    let world = slow_world();
    let id = world.post("/v1/responses", body(CLAUDE, false)).await.json()["id"].take();
    sleep(SECOND * 5).await;

    let cancelled = call(&world, Method::POST, &id, "/cancel").await.json();

    assert_eq!(cancelled["usage"]["input_tokens"], world.fake.usage().total_input());
    assert_eq!(world.ledger().await[0].usage.input_tokens, Some(world.fake.usage().total_input()));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_response_is_deleted_at_openai_too_but_not_continued_there() {
    let world = slow_world();
    let id = hang_up_after(&world, body(GPT, true), 6).await[0]["response"]["id"].take();
    call(&world, Method::POST, &id, "/cancel").await;

    world.post("/v1/responses", json!({"model": GPT, "input": "Never mind.", "previous_response_id": id})).await;
    assert!(world.sent()["previous_response_id"].is_null() && world.sent().to_string().contains("When is high tide?"));

    assert_eq!(call(&world, Method::DELETE, &id, "").await.json()["deleted"], true);
    assert!(world.fake.runs()[0].is_deleted());
}

#[tokio::test(start_paused = true)]
async fn a_client_that_does_not_read_holds_nothing_up() {
    let world = slow_world();
    let mut chunks = world
        .open(request(Method::POST, "/v1/responses", "a", body(CLAUDE, true)))
        .await
        .into_body()
        .into_data_stream();
    let id = events(str::from_utf8(&chunks.next().await.unwrap().unwrap()).unwrap())[0]["response"]["id"].take();
    assert_eq!(answer(&poll_to_end(&world, &id).await), ANSWER);
}

#[tokio::test(start_paused = true)]
async fn a_later_request_goes_on_from_it_and_a_delete_takes_its_events_too() {
    let world = slow_world();
    world.fake.strict(false);
    let id = world.post("/v1/responses", body(GPT, true)).await.events()[0]["response"]["id"].take();
    let next = json!({"model": GPT, "input": "And tomorrow?", "previous_response_id": id});
    assert_eq!(world.post("/v1/responses", &next).await.json()["previous_response_id"], id);
    assert_eq!(world.sent()["previous_response_id"], world.fake.runs()[0].id());
    let streamed = world.post("/v1/responses", with(next, json!({"stream": true}))).await.events();
    assert!(streamed.iter().filter_map(|event| event.get("response")).all(|it| it["previous_response_id"] == id));
    world.post("/v1/responses", json!({"model": CLAUDE, "input": "And tomorrow?", "previous_response_id": id})).await;
    assert!(world.sent().to_string().contains(ANSWER));

    let has_events = || world.records.0.lock().unwrap().values().any(|record| record.contains("output_text.delta"));
    assert!(has_events());
    assert_eq!(call(&world, Method::DELETE, &id, "").await.json()["deleted"], true);
    assert_eq!(call(&world, Method::GET, &id, "?stream=true").await.status, 404);
    assert!(!has_events());
}

#[tokio::test(start_paused = true)]
async fn a_failure_is_an_error_before_the_id_and_a_failed_response_after_it() {
    let world = World::new();
    for (more, cause) in
        [(json!({"store": false}), "`background` needs `stream`"), (json!({"prompt": {"id": "p"}}), "`prompt`")]
    {
        let got = world.post("/v1/responses", with(body(CLAUDE, false), more)).await;
        assert!(got.status == 400 && got.message().contains(cause), "{}", got.text);
    }
    assert!(world.records.0.lock().unwrap().is_empty());

    world.fake.respond_with(|_| Reply::error(400, "The prompt is odd."));
    for model in [CLAUDE, GPT] {
        let failed = poll_to_end(&world, &world.post("/v1/responses", body(model, false)).await.json()["id"]).await;
        assert!(
            failed["status"] == "failed" && text(&failed["error"]["message"]).contains("The prompt is odd."),
            "{failed}"
        );
    }
    world.fake.respond_with(|_| Reply::say("Hi."));
    let plain = world.post("/v1/responses", json!({"model": CLAUDE, "input": "Hi."})).await.json();
    assert_eq!(call(&world, Method::POST, &plain["id"], "/cancel").await.status, 400);
}

#[tokio::test(start_paused = true)]
async fn a_response_whose_gateway_stopped_or_died_has_failed() {
    let world = slow_world();
    let id = world.post("/v1/responses", body(GPT, false)).await.json()["id"].take();
    let (key, running) =
        world.records.0.lock().unwrap().first_key_value().map(|(key, it)| (key.clone(), it.clone())).unwrap();
    sleep(SECOND).await;
    world.gateway.stop();
    world.gateway.drain().await;
    let other = world.replica();
    assert_eq!(call(&other, Method::GET, &id, "").await.json()["error"]["message"], "the gateway is stopping");
    assert!(world.fake.runs()[0].is_cancelled());

    // All that a gateway leaves which died long ago.
    let stale = with(serde_json::from_str(&running).unwrap(), json!({"renewed": 0}));
    *world.records.0.lock().unwrap() = [(key, stale.to_string())].into();
    assert_eq!(call(&other, Method::GET, &id, "").await.json()["status"], "failed");
    assert_eq!(call(&other, Method::GET, &id, "?stream=true").await.events()[0]["type"], "response.failed");
    assert_eq!((call(&other, Method::DELETE, &id, "").await.status, world.records.0.lock().unwrap().len()), (200, 0));
}
