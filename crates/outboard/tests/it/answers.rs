//! How answers end, and how their text is laid out.

use outboard::{Agent, ProviderTool, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::{Value, json};

use crate::{fixtures::*, harness::*};

/// A plain response with this text, 9 tokens of input and this word for its end.
fn ending(wire: Wire, text: &str, reason: &str) -> Reply {
    plain(match wire {
        Wire::Anthropic => {
            json!({"content": [{"type": "text", "text": text}], "stop_reason": reason, "usage": {"input_tokens": 9}})
        }
        Wire::Responses => json!({
            "status": if reason == "completed" { reason } else { "incomplete" }, "output": [message(text)],
            "incomplete_details": {"reason": reason}, "usage": {"input_tokens": 9},
        }),
        Wire::Chat => {
            json!({"choices": [{"message": {"content": text}, "finish_reason": reason}], "usage": {"prompt_tokens": 9}})
        }
        Wire::Google => json!({
            "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": reason}],
            "usageMetadata": {"promptTokenCount": 9},
        }),
        Wire::Interactions => json!({
            "status": reason, "steps": [{"type": "model_output", "content": [{"type": "text", "text": text}]}],
            "usage": {"total_input_tokens": 9},
        }),
        Wire::Bedrock => json!({
            "output": {"message": {"content": [{"text": text}]}}, "stopReason": reason, "usage": {"inputTokens": 9},
        }),
        _ => json!({"message": {"content": text}, "done": true, "done_reason": reason, "prompt_eval_count": 9}),
    })
}

/// A turn whose first response is `reply`. A second one would say "Again."
async fn turn(wire: Wire, streaming: bool, reply: Reply) -> Run {
    let world = World::new();
    world.fake.script([reply, Reply::say("Again.")]);
    let agent = Agent::builder().model(world.model(wire).streaming(streaming)).tool(search()).build().unwrap();
    world.say(&agent, "Go.").await
}

#[tokio::test]
async fn only_a_word_for_finished_is_a_finished_answer() {
    let finished = ["stop", "STOP", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls", "COMPLETE"];
    let cases = (finished.iter().map(|reason| (Wire::Chat, *reason, Status::Done)))
        .chain(WIRES.map(|wire| (wire, "never_heard_of", Status::Incomplete)))
        .chain(WIRES.map(|wire| (wire, "model_context_window_exceeded", Status::Incomplete)))
        .chain([(Wire::Responses, "completed", Status::Done), (Wire::Google, "OTHER", Status::Incomplete)]);
    for (wire, reason, status) in cases {
        let run = turn(wire, false, ending(wire, "First,", reason)).await;
        assert_eq!((run.report.status(), run.report.text()), (status, "First,"), "{wire:?} {reason}");
    }
}

#[tokio::test]
async fn a_cut_is_not_hidden_by_a_later_word_for_finished() {
    let chunk = |reason| json!({"choices": [{"delta": {"content": "a"}, "finish_reason": reason}]});
    let mut cut = message("First,");
    cut["status"] = "incomplete".into();
    for (wire, reply, status) in [
        (Wire::Chat, events(["length", "stop"].map(chunk)), Status::Incomplete),
        (Wire::Chat, events(["null", "stop"].map(chunk)), Status::Done),
        (Wire::Responses, plain(response(json!([cut]))), Status::Incomplete),
    ] {
        assert_eq!(turn(wire, true, reply).await.report.status(), status, "{wire:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_malformed_or_empty_generation_is_asked_for_again_and_its_usage_kept() {
    let malformed = [
        (Wire::Google, "", "MALFORMED_FUNCTION_CALL"),
        (Wire::Google, "Let me", "UNEXPECTED_TOOL_CALL"),
        (Wire::Google, "", "OTHER"),
        (Wire::Bedrock, "Let me", "malformed_tool_use"),
        (Wire::Bedrock, "", "malformed_model_output"),
        (Wire::Anthropic, "{", "schema_enforcement_failed"),
        (Wire::Chat, "Let me", "network_error"),
        (Wire::Chat, "Let me", "insufficient_system_resource"),
    ];
    let empty = WIRES.map(|wire| (wire, "\n", if wire == Wire::Responses { "completed" } else { "stop" }));
    for (wire, text, reason) in malformed.into_iter().chain(empty) {
        let run = turn(wire, false, ending(wire, text, reason)).await;

        assert_eq!(run.report.text(), "Again.", "{wire:?} {reason}");
        assert_eq!(run.of("model.request.failed")[0]["usage"]["inputTokens"], 9, "{wire:?} {reason}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_with_no_answer_is_asked_for_again() {
    let failed = json!({"choices": [{"delta": {}, "finish_reason": "error"}]});
    let late_usage = events([failed, json!({"choices": [], "usage": {"prompt_tokens": 9}})]);
    let thoughts = WIRES.map(|wire| (wire, Reply::new().thinking("Hm.").usage(9, 1)));
    for (wire, reply) in thoughts.into_iter().chain([(Wire::Chat, late_usage)]) {
        let run = turn(wire, true, reply).await;

        assert_eq!(run.report.text(), "Again.", "{wire:?}");
        assert_eq!(run.of("model.request.failed")[0]["usage"]["inputTokens"], 9, "{wire:?}");
    }
}

#[tokio::test]
async fn a_model_may_have_nothing_to_add_to_a_tools_result() {
    for wire in WIRES {
        let world = World::new();
        let agent = world.agent(wire).tool(lookup().0).build().unwrap();
        world.fake.script([Reply::say("Looking.").call("lookup", json!({})), Reply::new(), Reply::say("Yes.")]);

        let run = world.say(&agent, "Go.").await;

        assert_eq!((run.report.status(), run.report.text()), (Status::Done, "Looking."), "{wire:?}");
        assert_eq!(world.say(&agent, "Done?").await.report.text(), "Yes.", "{wire:?}");
    }
}

#[tokio::test]
async fn a_refusal_or_a_cut_with_no_text_is_not_asked_for_again() {
    let blocked = plain(json!({"promptFeedback": {"blockReason": "OTHER"}}));
    let reasons =
        WIRES.into_iter().flat_map(|wire| ["content_filter", "length"].map(|it| (wire, ending(wire, "", it))));
    for (wire, reply) in reasons.chain([(Wire::Google, blocked)]) {
        let run = turn(wire, false, reply).await;
        assert_eq!(run.of("model.request.started").len(), 1, "{wire:?}");
        assert_ne!(run.report.status(), Status::Done, "{wire:?}");
    }
}

fn cited(run: &Run) -> Vec<&str> {
    run.report.sources().iter().filter_map(|source| run.report.text().get(source.start?..source.end?)).collect()
}

fn deltas(run: &Run) -> String {
    run.of("agent.message.delta").iter().fold(String::new(), |text, delta| {
        assert_eq!(delta["offset"], text.len());
        text + delta["text"].as_str().unwrap()
    })
}

#[tokio::test]
async fn text_around_a_hosted_call_is_separate_paragraphs_and_goes_back_as_it_was_written() {
    for wire in [Wire::Anthropic, Wire::Responses, Wire::Google, Wire::Bedrock] {
        for streaming in [true, false] {
            let world = World::new();
            let code = ProviderTool::preset("code_execution");
            let model = world.model(wire).streaming(streaming);
            let agent = Agent::builder().model(model).tool(search()).tool(code).build().unwrap();
            let reply = Reply::say("Je cherche, voilà.").search("rust", &[PAGE]).code("1", "1").text("Not enough. ");
            let reply = reply.code("2", "2").text("## Findings\n\n").code("3", "3").cited("It is out.", PAGE.0, PAGE.1);
            world.fake.script([reply.delta_size(3), Reply::say("Yes.")]);

            let run = world.say(&agent, "News?").await;
            world.say(&agent, "Sure?").await;

            let expected = "Je cherche, voilà.\n\nNot enough. \n\n## Findings\n\nIt is out.";
            assert_eq!((run.report.text(), &*deltas(&run)), (expected, expected), "{wire:?} {streaming}");
            assert_eq!(cited(&run), ["It is out."], "{wire:?} {streaming}");
            assert!(world.last_request().raw().contains(r#""Not enough. ""#), "{wire:?} {streaming}");
        }
    }
}

#[tokio::test]
async fn a_hosted_call_inside_one_message_splits_it_and_moves_its_spans() {
    let note = json!({"type": "url_citation", "url": PAGE.0, "start_index": 6, "end_index": 10});
    let chat = [
        json!({"content": "Voilà."}),
        json!({"executed_tools": [{"index": 0, "type": "search", "output": "Found."}]}),
        json!({"content": "Out.", "annotations": [note]}),
    ];
    let chat = chat.map(|delta| json!({"choices": [{"delta": delta, "finish_reason": "stop"}]}));

    let (mut whole, call) = (message("Voilà.Out."), json!({"type": "web_search_call", "id": "ws_1"}));
    whole["content"][0]["annotations"] = json!([note]);
    let item = |end, index: u64, item: &Value| json!({"type": format!("response.output_item.{end}"), "output_index": index, "item": item});
    let delta = |text| json!({"type": "response.output_text.delta", "output_index": 0, "delta": text});
    let responses = [
        item("added", 0, &message("")),
        delta("Voilà."),
        item("added", 1, &call),
        delta("Ou"),
        item("done", 1, &call),
        delta("t."),
        json!({"type": "response.completed", "response": response(json!([whole, call]))}),
    ];

    for (wire, reply) in [(Wire::Chat, events(chat)), (Wire::Responses, events(responses))] {
        let run = turn(wire, true, reply).await;
        assert_eq!((run.report.text(), &*deltas(&run)), ("Voilà.\n\nOut.", "Voilà.\n\nOut."), "{wire:?}");
        assert_eq!(cited(&run), ["Out."], "{wire:?}");
    }
}

#[tokio::test]
async fn a_pause_starts_a_paragraph_only_beside_a_hosted_call() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).build().unwrap();
    world.fake.script([
        Reply::say("Sear").pause(),
        Reply::say("ching.").pause(),
        Reply::new().search("rust", &[PAGE]).pause(),
        Reply::new().cited("It is out.", PAGE.0, PAGE.1),
    ]);

    let run = world.say(&agent, "News?").await;

    assert_eq!((run.report.text(), cited(&run)), ("Searching.\n\nIt is out.", vec!["It is out."]));
}

#[tokio::test]
async fn a_typed_answer_parses_after_a_hosted_call_or_around_one() {
    let schema = json!({"type": "object", "properties": {"sum": {"type": "string"}}, "required": ["sum"]});
    for wire in [Wire::Anthropic, Wire::Responses, Wire::Google] {
        for (before, after) in [("Let me add.", r#"{"sum":"forty two"}"#), (r#"{"sum":"forty "#, r#"two"}"#)] {
            let world = World::new();
            let code = ProviderTool::preset("code_execution");
            let agent = world.agent(wire).tool(code).output_schema(schema.clone()).build().unwrap();
            world.fake.push(Reply::say(before).code("40 + 2", "42").text(after));

            let run = world.say(&agent, "Add.").await;

            assert_eq!(run.report.parse::<Value>().unwrap(), json!({"sum": "forty two"}), "{wire:?} {before}");
        }
    }
}
