//! The tools that we run.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use outboard::{AgentBuilder, Context, CostStatus, Handler, Json, Output, Prices, ProviderTool, Status, Tool, Usage};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::harness::*;

type Answer = Result<Output, String>;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Order {
    id: u32,
}

#[tokio::test]
async fn a_typed_handler_gets_its_schema_input_and_context() {
    let world = World::new();
    world.store.create("s", "agent", [("customer".into(), "c-7".into())].into()).await.unwrap();
    let handler = Handler::with_context(|order: Order, context: Context| async move {
        Ok::<_, String>(json!([order.id, context.session(), context.metadata()["customer"], context.call_id()]))
    });
    let tool = Tool::with_handler("order", "Finds.", handler).action("Finding").meta(json!({"team": 1})).version("2");
    let agent = world.agent(Wire::Anthropic).tool(tool).build().unwrap();
    world.fake.script([Reply::new().call("order", json!({"id": 7})), Reply::say("Done.")]);

    let run = world.say(&agent, "Go.").await;

    let completed = run.of("tool.call.completed")[0];
    assert_eq!(completed["output"], json!([7, "s", "c-7", completed["callId"]]));
    assert_eq!(
        [&completed["action"], &completed["meta"], &completed["version"]],
        [&json!("Finding"), &json!({"team": 1}), &json!("2")]
    );
    assert_eq!(world.request(0).body()["tools"][0]["input_schema"]["required"], json!(["id"]));
    assert!(!world.request(1).raw().contains("Finding"));
    let input: String = run.of("tool.call.delta").iter().map(|delta| delta["text"].as_str().unwrap()).collect();
    assert_eq!(input, r#"{"id":7}"#);
}

#[tokio::test(start_paused = true)]
async fn each_way_to_fail_is_an_error_that_the_model_sees() {
    let world = World::new();
    let agent = world
        .agent(Wire::Anthropic)
        .tool(Tool::new("fails", "", |_: Value| async { Answer::Err("out of stock".into()) }))
        .tool(Tool::new("panics", "", |order: Order| async move {
            Answer::Ok([Output::text("")][order.id as usize].clone())
        }))
        .tool(Tool::new("hangs", "", |_: Value| std::future::pending::<Answer>()).timeout(Duration::from_secs(5)))
        .tool(Tool::new("floods", "", |_: Value| async { Answer::Ok(Output::text("x".repeat(17 << 20))) }))
        .tool(ProviderTool::new(json!({"type": "bash_20250124", "name": "bash"})));
    let cases = [
        ("fails", json!({}), "failed", "out of stock"),
        ("panics", json!({"id": 1}), "failed", "panicked: index out of bounds"),
        ("panics", json!({"id": "one"}), "invalid", "at /id"),
        ("hangs", json!({}), "timeout", "timed out after 5s"),
        ("floods", json!({}), "failed", "limit of 16 MiB"),
        ("bash", json!({"command": "ls"}), "failed", "no command or handler"),
        ("absent", json!({}), "invalid", "no tool named `absent`"),
    ];
    let calls = cases.iter().fold(Reply::new(), |reply, (name, input, ..)| reply.call(*name, input.clone()));
    world.fake.script([calls, Reply::say("Sorry.")]);

    let run = world.say(&agent.build().unwrap(), "Go.").await;

    let request = world.last_request();
    for ((.., kind, words), result) in cases.iter().zip(request.body()["messages"][2]["content"].as_array().unwrap()) {
        assert!(result["is_error"] == true && result["content"].as_str().unwrap().contains(words), "{result}");
        let completed = run.of("tool.call.completed").into_iter().find(|end| end["callId"] == result["tool_use_id"]);
        assert_eq!(completed.unwrap()["errorKind"], *kind);
    }
    assert_eq!((run.report.status(), run.of("tool.call.started").len()), (Status::Done, cases.len()));
}

#[tokio::test(start_paused = true)]
async fn functions_of_one_step_run_together_and_a_provider_defined_tool_in_order() {
    let world = World::new();
    let (barrier, order) = (Arc::new(Barrier::new(2)), Arc::new(Mutex::new(Vec::new())));
    let meet = Tool::new("meet", "", move |_: Value| {
        let barrier = barrier.clone();
        async move { Ok::<_, String>(barrier.wait().await.is_leader()) }
    });
    let seen = order.clone();
    let bash = Handler::new(move |order: Order| {
        let seen = seen.clone();
        async move {
            tokio::time::sleep(Duration::from_secs(order.id.into())).await;
            seen.lock().unwrap().push(order.id);
            Ok::<_, String>("")
        }
    });
    let bash = ProviderTool::new(json!({"type": "bash_20250124", "name": "bash"})).handler(bash);
    let agent = world.agent(Wire::Anthropic).tool(meet).tool(bash).build().unwrap();
    let calls = Reply::new().call("meet", json!({})).call("bash", json!({"id": 9})).call("bash", json!({"id": 1}));
    world.fake.script([calls.call("meet", json!({})), Reply::say("Done.")]);

    let run = world.say(&agent, "Go.").await;

    assert_eq!(run.each("tool.call.completed", "isError"), json!([false, false, false, false]));
    assert_eq!(*order.lock().unwrap(), [9, 1]);
}

#[tokio::test]
async fn a_screenshot_reaches_the_next_request_as_an_image_also_after_a_reload() {
    let world = World::new();
    let handler = Handler::new(|_: Value| async { Answer::Ok(Output::text("").image("image/png", b"pixels")) });
    let computer =
        json!({"type": "computer_20251124", "name": "computer", "display_width_px": 8, "display_height_px": 8});
    let computer = ProviderTool::new(computer).beta("computer-use-2025-11-24").handler(handler);
    let agent = world.agent(Wire::Anthropic).tool(computer).build().unwrap();
    world.fake.script([
        Reply::new().call("computer", json!({"action": "screenshot"})),
        Reply::say("I see."),
        Reply::say("Yes."),
    ]);

    world.say(&agent, "Look.").await;
    world.say(&agent, "Sure?").await;

    let image = json!([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "cGl4ZWxz"}}]);
    for request in [world.request(1), world.request(2)] {
        assert_eq!(request.body()["messages"][2]["content"][0]["content"], image);
    }
}

#[tokio::test]
async fn silent_calls_end_the_turn_and_their_results_open_the_next() {
    for wire in WIRES {
        let world = World::new();
        let agent = world.agent(wire).tool(lookup().0.silent(true)).build().unwrap();
        world.fake.script([Reply::say("Noted.").call("lookup", json!({})), Reply::say("Yes.")]);

        assert_eq!(world.say(&agent, "Go.").await.report.status(), Status::Done);
        assert_eq!(world.fake.requests().len(), 1);
        assert_eq!(world.say(&agent, "Sure?").await.report.text(), "Yes.");
        assert!(world.last_request().raw().contains("shipped"), "{wire:?}");
    }
}

#[tokio::test]
async fn calls_of_a_response_that_was_cut_short_never_run() {
    for wire in WIRES {
        let world = World::new();
        let (tool, runs) = lookup();
        let agent = world.agent(wire).tool(tool).build().unwrap();
        let cut = Reply::say("Let me").call("lookup", json!({})).stop(outboard_testkit::Stop::MaxTokens);
        world.fake.script([cut, Reply::say("Yes.")]);

        assert_eq!(world.say(&agent, "Go.").await.report.status(), Status::Incomplete, "{wire:?}");
        assert_eq!(world.say(&agent, "Well?").await.report.status(), Status::Done);
        assert_eq!(runs.load(std::sync::atomic::Ordering::SeqCst), 0);
    }
}

#[tokio::test]
async fn what_a_tool_used_joins_the_bill() {
    let world = World::new();
    let tool = Tool::new("geocode", "", |input: Value| async move {
        Answer::Ok(Output::text("here").usage(serde_json::from_value::<Usage>(input).unwrap()))
    });
    let price = |text: &str| text.parse().unwrap();
    let prices = Prices::new().input(price("0")).output(price("0")).server_tool("geocode", price("0.004"));
    let agent =
        world.agent(Wire::Anthropic).model(world.model(Wire::Anthropic).prices(prices)).tool(tool).build().unwrap();
    for usage in [json!({"serverToolRequests": {"geocode": 2}}), json!({"inputTokens": 5})] {
        world.fake.script([Reply::new().call("geocode", usage), Reply::say("Done.")]);
    }

    let (priced, unpriced) = (world.say(&agent, "Go.").await.report, world.say(&agent, "Again.").await.report);

    assert_eq!((priced.cost().usd, priced.cost().status), (Some(price("0.008")), CostStatus::Estimated));
    assert_eq!(unpriced.cost().missing, ["tokens of geocode"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_reads_json_and_prints_text_or_parts() {
    let world = World::new();
    let script = |name: &str, script: &str, parts| {
        let command = outboard::Command::new(["sh", "-c", script]).env("SHOP", "north").returns_parts(parts);
        Tool::with_handler(name, "", Handler::command(command))
    };
    let agent = world
        .agent(Wire::Anthropic)
        .hide_variable("HOME")
        .tool(script("echo", r#"echo "$SHOP $OUTBOARD_SESSION [$HOME]"; cat"#, false))
        .tool(script("fail", "echo broken >&2; exit 3", false))
        .tool(script("parts", r#"echo '{"json":{"z":1},"images":[{"mediaType":"image/png","data":"AA=="}]}'"#, true))
        .tool(script("flood", "yes", false));
    let calls =
        ["echo", "fail", "parts", "flood"].iter().fold(Reply::new(), |it, name| it.call(*name, json!({"q": "$(id)"})));
    world.fake.script([calls, Reply::say("Done.")]);

    world.say(&agent.build().unwrap(), "Go.").await;

    let request = world.last_request();
    let result = |at: usize| &request.body()["messages"][2]["content"][at]["content"];
    assert_eq!(result(0), "north s []\n{\"q\":\"$(id)\"}");
    assert_eq!(result(1), "the command failed (exit status: 3)\nbroken");
    assert_eq!((&result(2)[0]["text"], &result(2)[1]["type"]), (&json!(r#"{"z":1}"#), &json!("image")));
    assert!(result(3).as_str().unwrap().contains("limit of 16 MiB"));
}

#[test]
fn a_name_that_some_provider_refuses_is_refused_at_once() {
    let build = |name: &str| {
        let tool = Tool::new(name, "Finds.", |_: Value| async { Ok::<_, String>("found") });
        World::new().agent(Wire::Anthropic).tool(tool.input(json!({"type": "object"}))).build()
    };
    for name in ["", " ", "look up", "orders.find", "2fa", "é", &"a".repeat(65)] {
        assert!(build(name).unwrap_err().to_string().contains("1 to 64 letters"), "{name}");
    }
    assert!(["_a", "find-order_2", &"a".repeat(64)].iter().all(|name| build(name).is_ok()));
}

/// Numbers that no float holds, under keys that are not in order.
pub(crate) const DIGITS: &str = r#"{"parcel":18446744073709563961,"grams":0.12345678901234567890123}"#;

/// An agent whose model calls `tool` with [`DIGITS`], and then answers.
pub(crate) fn call_with_digits(world: &World, wire: Wire, tool: &str) -> AgentBuilder {
    let call = Reply::new().call(tool, json!({"key-one": 1_111_111, "key-two": 2_222_222})).render(wire, false);
    let call = String::from_utf8_lossy(&call).replace("key-one", "parcel").replace("key-two", "grams");
    let call = call.replace("1111111", "18446744073709563961").replace("2222222", "0.12345678901234567890123");
    world.fake.trust_unknown_state(true).script([Reply::raw(200, "application/json", call), Reply::say("Done.")]);
    world.agent(wire).map_models(|model| model.streaming(false))
}

#[tokio::test]
async fn every_digit_reaches_each_kind_of_handler_and_comes_back_on_every_wire() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let echo = |body: String| async move {
        let call: std::collections::BTreeMap<String, Json> = serde_json::from_str(&body).unwrap();
        ([("content-type", "application/json")], format!("\u{feff}{}", call["input"]))
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(echo)).into_future());

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Parcel {
        parcel: u128,
        #[schemars(with = "f64")]
        grams: Json,
    }
    let mut handlers = vec![
        Handler::webhook(&url, "whsec_c3ludGhldGljLXNpZ25pbmctc2VjcmV0").unwrap(),
        Handler::new(|Parcel { parcel, grams }| async move {
            format!(r#"{{"parcel":{parcel},"grams":{grams}}}"#).parse::<Json>()
        }),
    ];
    #[cfg(unix)]
    handlers.extend([
        Handler::command(outboard::Command::new(["cat"])),
        Handler::command(outboard::Command::new(["sed", r#"s/.*/{"json":&}/"#]).returns_parts(true)),
    ]);
    for (wire, handler) in WIRES.into_iter().flat_map(|wire| handlers.iter().map(move |handler| (wire, handler))) {
        let world = World::new();
        let agent = call_with_digits(&world, wire, "weigh").tool(Tool::with_handler("weigh", "", handler.clone()));

        world.say(&agent.build().unwrap(), "Go.").await;

        // Once in the call, and once in its result.
        let sent = world.request(1).raw().replace('\\', "");
        assert_eq!(sent.matches(DIGITS).count(), 2, "{wire:?}: {sent}");
    }
}

#[tokio::test]
async fn half_a_surrogate_pair_in_a_functions_raw_json_becomes_a_replacement_character() {
    let world = World::new();
    let raw = |_: Order| async { serde_json::value::RawValue::from_string(r#""Cut \ud83d""#.into()) };
    world.fake.script([Reply::new().call("cut", json!({"id": 1})), Reply::say("Done.")]);

    world.say(&world.agent(Wire::Anthropic).tool(Tool::new("cut", "", raw)).build().unwrap(), "Go.").await;

    assert_eq!(world.last_request().body()["messages"][2]["content"][0]["content"], "Cut \u{fffd}");
}
