//! Reading responses, however they arrive.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream;
use outboard::{Model, ProviderTool, Status};
use outboard_testkit::{Reply, Wire};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::harness::*;

const SECOND: Duration = Duration::from_secs(1);

/// A model whose every response is these chunks.
fn playing(model: Model, chunks: impl Iterator<Item = Bytes> + Clone + Send + Sync + 'static) -> Model {
    model
        .max_retries(0)
        .transport(move |_| std::future::ready(Ok(http::Response::new(stream::iter(chunks.clone().map(Ok))))))
}

/// All that a reply leaves behind: its stored events, and the history that is sent after it.
async fn record(wire: Wire, reply: &Reply, cuts: Option<&[usize]>) -> (Vec<Value>, Value) {
    let world = World::new();
    let mut bytes = reply.render(wire, cuts.is_some());
    let mut sizes = cuts.unwrap_or(&[usize::MAX]).iter().cycle();
    let chunks =
        std::iter::from_fn(|| Some(bytes.split_to(bytes.len().min(*sizes.next()?))).filter(|it| !it.is_empty()));
    let player = playing(world.model(wire).streaming(cuts.is_some()), chunks.collect::<Vec<_>>().into_iter());
    let agent = |model| world.agent(wire).model(model).tool(search()).tool(lookup().0.silent(true)).build().unwrap();
    world.fake.strict(false).push(Reply::say("Yes."));

    let mut events = world.say(&agent(player), "Go.").await.events;
    world.say(&agent(world.model(wire)), "Sure?").await;

    events.retain(|event| event["seq"].is_u64());
    for event in events.iter_mut().filter_map(Value::as_object_mut) {
        event.retain(|key, _| !matches!(&**key, "at" | "seq" | "providerMetadata"));
    }
    events.sort_by_key(|event| event["type"].to_string());
    (events, world.last_request().body().clone())
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_split_of_a_stream_gives_the_record_of_the_plain_response(
        text in "[a-z日本語😀\"\\\\]{1,30}",
        cuts in prop::collection::vec(1..40usize, 1..6),
        delta in 1..9usize,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        for wire in WIRES {
            let reply = Reply::new().thinking(&text);
            let reply = if wire == Wire::Ollama { reply } else { reply.search(&text, &[PAGE]) };
            let reply = reply.text(&text).cited(&text, PAGE.0, PAGE.1).call("lookup", json!({"id": text}));
            let reply = reply.usage(11, 7).delta_size(delta);

            let (plain, streamed) = runtime.block_on(async {
                (record(wire, &reply, None).await, record(wire, &reply, Some(&cuts)).await)
            });

            prop_assert_eq!(&plain.0.iter().find(|it| it["type"] == "turn.completed").unwrap()["status"], "done");
            prop_assert_eq!(plain, streamed, "{:?}", wire);
        }
    }
}

#[tokio::test]
async fn citations_survive_streaming_a_byte_at_a_time() {
    for wire in WIRES.into_iter().filter(|wire| *wire != Wire::Ollama) {
        let world = World::new();
        world.fake.push(
            Reply::new().search("rust", &[PAGE]).text("日本語😀 ").cited("It is out.", PAGE.0, PAGE.1).chunked(1),
        );

        let run = watch(world.model(wire).stream("Go.", [search()])).await;

        let urls: Vec<_> = run.report.sources().iter().map(|source| source.url.as_deref()).collect();
        assert_eq!((run.report.text(), urls), ("日本語😀 It is out.", vec![Some(PAGE.0)]), "{wire:?}");
        let mut text = String::new();
        for delta in run.of("agent.message.delta") {
            assert_eq!(delta["offset"], text.len());
            text += delta["text"].as_str().unwrap();
        }
        assert_eq!(text, run.report.text());
    }
}

#[tokio::test]
async fn a_huge_event_is_read_and_an_endless_one_has_its_own_error() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        world.fake.push(Reply::say("x".repeat(8 << 20)).delta_size(8 << 20).chunked(16 << 10));
        assert_eq!(world.model(wire).complete("Go.", []).await.unwrap().text().len(), 8 << 20);

        let endless = std::iter::once(Bytes::from("data: ")).chain(std::iter::repeat(Bytes::from(vec![b'x'; 1 << 20])));
        let error = playing(world.model(wire), endless).max_retries(2).complete("Go.", []).await.unwrap_err();
        assert!(error.to_string().contains("larger than the limit of 64 MiB"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn pings_feed_the_idle_timer_but_not_the_deadline() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        let model = world.model(wire).idle_timeout(SECOND).timeout(60 * SECOND).max_retries(0);
        let pinging = |seconds| Reply::say("Done.").pings(SECOND / 2, seconds * SECOND);
        world.fake.script([
            pinging(5),
            Reply::say("Done.").stall_at(40),
            Reply::say("Done.").delay(2 * SECOND),
            pinging(999),
        ]);

        assert_eq!(model.complete("Go.", []).await.unwrap().text(), "Done.");
        for cause in ["idle time-out", "idle time-out", "took more than 60s"] {
            let error = model.complete("Go.", []).await.unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_anywhere_is_never_a_partial_success() {
    for wire in WIRES {
        let reply = if wire == Wire::Ollama { Reply::new() } else { Reply::new().search("rust", &[PAGE]) };
        let bytes = reply.text("The whole answer.").render(wire, true);
        for cut in (0..bytes.len()).step_by(37) {
            let model = playing(World::new().model(wire), std::iter::once(bytes.slice(..cut)));

            let run = watch(model.stream("Go.", [search()])).await;

            assert_eq!(run.of("tool.call.started").len(), run.of("tool.call.completed").len());
            match run.report.status() {
                Status::Done => assert_eq!(run.report.text(), "The whole answer.", "{wire:?} at {cut}"),
                status => assert_eq!((status, run.report.text()), (Status::Failed, ""), "{wire:?} at {cut}"),
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_in_the_stream_is_retried_like_its_status() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        world.fake.script([Reply::say("Lost.").error_after(0, 503, "Overloaded"), Reply::say("Done.")]);

        let run = watch(world.model(wire).stream("Go.", [])).await;

        assert_eq!((run.report.text(), run.each("model.request.failed", "next")), ("Done.", json!(["retry"])));
    }
}

#[tokio::test]
async fn later_usage_replaces_earlier_usage_and_unknown_events_pass() {
    let world = World::new();
    let events = [
        json!({"type": "message_start", "message": {"id": "msg_1", "content": [], "usage": {"input_tokens": 10, "output_tokens": 1}}}),
        json!({"type": "keepalive"}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Done."}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {}, "usage": {"input_tokens": 40, "output_tokens": 2}}),
        json!({"type": "message_delta", "delta": {}, "usage": {"input_tokens": 60}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 5}}),
        json!({"type": "message_stop"}),
    ];
    let frames = events.map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
    world.fake.push(Reply::raw(200, "text/event-stream", frames.concat()));

    let report = world.model(Wire::Anthropic).complete("Go.", [ProviderTool::preset("web_search")]).await.unwrap();

    assert_eq!(
        (report.text(), report.usage().input_tokens, report.usage().output_tokens),
        ("Done.", Some(60), Some(5))
    );
    assert!(report.usage().server_tool_use.is_empty());
}

#[tokio::test]
async fn a_long_history_crosses_the_network_whole_and_with_its_length() {
    let (fake, store) = (outboard_testkit::Fake::start().await, outboard::Store::memory());
    let model = outboard::Model::new("anthropic/claude-opus-5").base_url(fake.url()).api_key(KEY);
    let session = outboard::Agent::builder().model(model).build().unwrap().session("s", &store);
    let (question, answer) = ("Why \"é\"? ".repeat(20_000), "Because.\n".repeat(1_000));
    fake.script([Reply::say(&answer), Reply::say("Yes.")]);

    session.send(question.clone()).await.unwrap();
    session.send("Sure?").await.unwrap();

    let request = fake.requests().pop().unwrap();
    let texts = [0, 1, 2].map(|index| request.body()["messages"][index]["content"][0]["text"].as_str().unwrap());
    assert_eq!(texts, [&*question, &*answer, "Sure?"]);
    assert_eq!(request.header("content-length"), Some(&*request.raw().len().to_string()));
}
