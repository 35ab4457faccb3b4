//! Responses as the parts of a message: streamed, and stored.

use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use outboard::{
    Agent, Event, EventKind, FinishReason, Json, Message, Model, Part, Report, Source, Turn, event::MessageBuilder,
};
use outboard_testkit::{Reply, Stop, Wire};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{fixtures, harness::*};

/// A turn with part events, which have been checked against its report.
pub(crate) struct Streamed {
    events: Vec<Event>,
    report: Report,
    pub(crate) messages: Vec<Message>,
    /// The parts whose deltas or citations did not add up to their last end.
    pub(crate) corrected: Vec<Part>,
}

/// Runs `turn`, showing each event to `see`, and asserts that the part events fold to the report's messages.
pub(crate) async fn stream_parts(turn: Turn, mut see: impl FnMut(&Event)) -> Streamed {
    let (mut turn, mut builder) = (turn.with_part_events(), MessageBuilder::default());
    let (mut events, mut corrected) = (Vec::new(), Vec::new());
    // For each part: its deltas, its citations, and whether it has ended since it last changed.
    let mut sums: Vec<(String, Vec<Source>, bool)> = Vec::new();
    while let Some(event) = turn.try_next().await.unwrap() {
        see(&event);
        match &event.kind {
            EventKind::PartStarted(started) => {
                assert_eq!(started.index, sums.len());
                sums.push(Default::default());
            }
            EventKind::PartDelta(delta) => {
                assert!(!sums[delta.index].2, "a delta follows the end of its part");
                sums[delta.index].0 += &delta.text;
            }
            EventKind::PartCited(cited) => {
                sums[cited.index].1.push(cited.citation.clone());
                sums[cited.index].2 = false;
            }
            EventKind::PartCompleted(completed) => sums[completed.index].2 = true,
            EventKind::PartWithdrawn(withdrawn) => drop(sums.remove(withdrawn.index)),
            EventKind::RequestFailed(_) | EventKind::RequestCompleted(_) => assert!(sums.is_empty()),
            _ => {}
        }
        if let Some(message) = builder.push(&event) {
            for (part, (deltas, citations, has_ended)) in message.parts.iter().zip(sums.drain(..)) {
                assert!(has_ended, "{part:?}");
                corrected.extend((!adds_up(part, &deltas, &citations)).then(|| part.clone()));
            }
        }
        events.push(event);
    }
    let report = turn.await.unwrap_or_else(|error| error.report().unwrap().clone());
    let (messages, mut stored) = (builder.messages().to_vec(), report.messages());
    stored.retain(|message| message.origin.is_some());
    stored.iter_mut().for_each(|message| message.provider_data = None);
    assert_eq!(messages, stored);
    Streamed { events, report, messages, corrected }
}

fn adds_up(part: &Part, deltas: &str, citations: &[Source]) -> bool {
    match part {
        Part::Text(text) => text.text == deltas && text.citations == citations,
        Part::Reasoning(reasoning) => reasoning.text == deltas,
        Part::ToolCall(call) => {
            call.input.to_text() == deltas || deltas.parse::<Json>().is_ok_and(|it| it == call.input)
        }
        _ => deltas.is_empty(),
    }
}

/// A model whose every response is `body`, in chunks of these sizes, over and over.
fn playing(model: Model, mut body: Bytes, sizes: &[usize]) -> Model {
    let mut sizes = sizes.iter().cycle();
    let chunks = std::iter::from_fn(|| Some(body.split_to(body.len().min(*sizes.next()?))).filter(|it| !it.is_empty()));
    let chunks: Vec<_> = chunks.collect();
    let respond =
        move |_| std::future::ready(Ok(http::Response::new(stream::iter(chunks.clone().into_iter().map(Ok)))));
    model.max_retries(0).transport(respond)
}

impl Streamed {
    fn names(&self) -> Vec<&'static str> {
        self.messages[0].parts.iter().map(Part::name).collect()
    }

    fn kinds(&self) -> Vec<&'static str> {
        self.events.iter().map(|event| event.kind.name()).collect()
    }

    fn part(&self, index: usize) -> Value {
        json!(self.messages[0].parts[index])
    }
}

async fn answer(world: &World, wire: Wire, reply: Reply) -> Streamed {
    world.fake.push(reply);
    let agent = world.agent(wire).tool(search()).tool(lookup().0.silent(true)).build().unwrap();
    stream_parts(agent.stream("Go."), |_| {}).await
}

proptest! {
    #![proptest_config(Config { cases: 16, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn part_events_add_up_to_the_stored_message_however_a_response_is_split(
        steps in prop::collection::vec((0..5u8, "[a-z日é😀\"\\\\]{1,12}"), 0..6),
        calls in 0..3usize,
        sizes in prop::collection::vec(1..200usize, 1..6),
        delta in 1..9usize,
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        for wire in WIRES {
            let reply = steps.iter().fold(Reply::new(), |reply, (kind, text)| match kind {
                0 => reply.thinking(text),
                1 => reply.cited(text, PAGE.0, PAGE.1),
                2 if wire != Wire::Ollama => reply.search(text, &[PAGE]),
                3 if wire != Wire::Ollama => reply.code(text, text),
                _ => reply.text(text),
            });
            let reply = (0..calls).fold(reply.text("."), |reply, id| reply.call("lookup", json!({"id": id.to_string()})));
            let reply = reply.delta_size(delta);
            let play = |is_streamed: bool, sizes: &[usize]| {
                let model = World::new().model(wire).streaming(is_streamed);
                let agent = Agent::builder().model(playing(model, reply.render(wire, is_streamed), sizes));
                let agent = agent.tool(search()).tool(lookup().0.silent(true)).build().unwrap();
                runtime.block_on(stream_parts(agent.stream("Go."), |_| {}))
            };

            let (whole, split, plain) = (play(true, &[usize::MAX]), play(true, &sizes), play(false, &sizes));

            prop_assert_eq!(&whole.messages, &split.messages, "{:?}", wire);
            for run in [whole, split, plain] {
                prop_assert_eq!(&run.corrected, &[], "{:?}", wire);
                prop_assert_eq!(run.messages[0].text(), run.report.text());
                prop_assert_eq!(run.names().iter().filter(|name| **name == "toolCall").count(), calls);
            }
        }
    }
}

#[tokio::test]
async fn parts_are_in_order_with_typed_results_and_spans_in_every_unit() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let reply = Reply::new().thinking("Hm.").text("é").search("rust", &[PAGE]).cited("😀 out", PAGE.0, PAGE.1);
        let run = answer(&World::new(), wire, reply.call("lookup", json!({"id": "7"}))).await;

        assert_eq!(run.names(), ["reasoning", "text", "hostedCall", "hostedResult", "text", "toolCall"]);
        assert_eq!((&run.part(0)["text"], &run.part(3)["pages"][0]["url"]), (&json!("Hm."), &json!(PAGE.0)));
        let span = |source: &Value| {
            json!(["start", "end", "startChar", "endChar", "startUtf16", "endUtf16"].map(|key| source[key].clone()))
        };
        let events = json!(run.events);
        let find = |kind: &str| events.as_array().unwrap().iter().rfind(|event| event["type"] == kind).unwrap();
        assert_eq!(span(&run.part(4)["citations"][0]), json!([2, 10, 2, 7, 2, 8]), "{wire:?}");
        assert_eq!(span(&find("agent.message")["sources"][0]), json!([4, 12, 3, 8, 3, 9]));
        assert_eq!(span(&json!(run.report.sources()[0])), json!([4, 12, 3, 8, 3, 9]));

        let call = &find("part.started")["part"];
        assert_eq!((&call["name"], &call["id"]), (&json!("lookup"), &run.part(5)["id"]));
        let last = |kind| run.kinds().iter().rposition(|it| *it == kind).unwrap();
        assert!(last("part.cited") < last("part.started"), "the citation comes before the call starts");
        assert_eq!(
            serde_json::from_str::<Vec<Event>>(&serde_json::to_string(&run.events).unwrap()).unwrap(),
            run.events
        );
    }
}

#[tokio::test]
async fn a_code_run_is_typed_on_every_wire_that_has_one() {
    for wire in WIRES.into_iter().filter(|wire| *wire != Wire::Ollama) {
        let body = Reply::new().code("print(42)", "42").text("Done.").render(wire, true);
        let model = playing(World::new().model(wire), body, &[usize::MAX]);

        let run = stream_parts(Agent::builder().model(model).build().unwrap().stream("Go."), |_| {}).await;

        assert_eq!(run.part(1)["run"]["stdout"], "42", "{wire:?}");
    }
}

#[tokio::test]
async fn produced_files_are_parts_and_get_their_names_at_the_end_of_the_turn() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        world.fake.push(Reply::new().code("plot()", "").file("chart.png", "image/png", b"pixels").text("Here."));
        let agent = world.agent(wire).tool(outboard::ProviderTool::preset("code_execution")).build().unwrap();

        let run = stream_parts(agent.stream("Go."), |_| {}).await;

        assert_eq!(run.part(run.names().len() - 1)["name"], "chart.png", "{wire:?}");
    }
}

#[tokio::test]
async fn a_default_turn_has_no_part_events_and_stores_the_same_parts() {
    let reply = || Reply::new().thinking("Hm.").text("First.").search("rust", &[PAGE]).text("Then.");
    let world = World::new();
    world.fake.push(reply());
    let agent = world.agent(Wire::Anthropic).tool(search()).build().unwrap();

    let run = world.say(&agent, "Go.").await;

    assert!(run.events.iter().all(|event| !event["type"].as_str().unwrap().starts_with("part.")));
    let stored = world.session(&agent).export().await.unwrap().messages.pop().unwrap();
    assert_eq!(stored.parts, answer(&World::new(), Wire::Anthropic, reply()).await.messages[0].parts);
}

#[tokio::test]
async fn every_wire_gives_the_same_finish_reasons() {
    for wire in WIRES {
        let mut cases = vec![
            (Reply::say("Hi."), FinishReason::Stop),
            (Reply::new().call("lookup", json!({})), FinishReason::ToolCalls),
            (Reply::say("Hi").stop(Stop::MaxTokens), FinishReason::Length),
        ];
        cases.extend(
            (wire != Wire::Ollama).then(|| (Reply::say("No").stop(Stop::Refusal), FinishReason::ContentFilter)),
        );
        for (reply, reason) in cases {
            let run = answer(&World::new(), wire, reply).await;
            assert_eq!(
                (run.report.trips()[0].finish_reason, run.messages[0].finish_reason),
                (Some(reason), Some(reason))
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_attempt_withdraws_its_parts() {
    for wire in WIRES {
        let world = World::new();
        let lost = Reply::say("Lost. ".repeat(40)).delta_size(3);
        let half = lost.render(wire, true).len() / 2;
        world.fake.push(lost.cut_at(half));

        let run = answer(&world, wire, Reply::say("Kept.")).await;

        assert!(run.kinds().contains(&"part.withdrawn"), "{wire:?}");
        assert_eq!(Vec::from_iter(run.messages.iter().map(Message::text)), ["Kept."]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_keeps_the_text_and_withdraws_a_call_that_had_begun() {
    let world = World::new();
    let reply = Reply::say("So far.").call("lookup", json!({"id": "7".repeat(200)})).delta_size(2);
    let half = reply.render(Wire::Anthropic, true).len() / 2;
    world.fake.push(reply.stall_at(half));
    let turn = world.agent(Wire::Anthropic).tool(lookup().0).build().unwrap().stream("Go.");
    let canceller = turn.canceller();

    let run = stream_parts(turn, |event| {
        if matches!(event.kind, EventKind::CallDelta(_)) {
            canceller.cancel();
        }
    })
    .await;

    assert_eq!((run.names(), run.messages[0].finish_reason), (vec!["text"], Some(FinishReason::Cancelled)));
    assert!(run.kinds().contains(&"part.withdrawn"));
}

#[tokio::test]
async fn text_that_the_final_response_corrects_is_corrected_in_its_own_part() {
    let search = json!({"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}});
    let delta = |index, text| json!({"type": "response.output_text.delta", "output_index": index, "delta": text});
    let mut second = fixtures::message("Second.");
    second["id"] = json!("msg_2");
    let response = fixtures::response(json!([fixtures::message("The first."), search, second]));
    let reply = fixtures::events([
        delta(0, "first."),
        json!({"type": "response.output_item.done", "output_index": 1, "item": search}),
        delta(2, "Second."),
        json!({"type": "response.completed", "response": response}),
    ]);

    let run = answer(&World::new(), Wire::Responses, reply).await;

    assert_eq!(run.names(), ["text", "hostedCall", "hostedResult", "text"]);
    assert_eq!((&run.part(0)["text"], &run.part(3)["text"]), (&json!("The first."), &json!("\n\nSecond.")));
    assert_eq!(run.corrected, run.messages[0].parts[..1]);
}

#[tokio::test]
async fn calls_that_are_written_at_once_each_get_their_own_deltas() {
    let chunk = |call: Value| json!({"choices": [{"delta": {"tool_calls": [call]}}]});
    let start =
        |index, id| chunk(json!({"index": index, "id": id, "function": {"name": "lookup", "arguments": "{\"id\":"}}));
    let rest = |index, text| chunk(json!({"index": index, "function": {"arguments": text}}));
    let end = json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]});
    let reply = fixtures::events([start(0, "a"), start(1, "b"), rest(0, "\"1\"}"), rest(1, "\"2\"}"), end]);

    let run = answer(&World::new(), Wire::Chat, reply).await;

    assert_eq!((&run.part(0)["input"], &run.part(1)["input"]), (&json!({"id": "1"}), &json!({"id": "2"})));
    assert_eq!(run.corrected, []);
}
