//! No refusal ends a session.

use std::sync::{Arc, Mutex};

use outboard::{Agent, Attachment, Compaction, ErrorKind, Input, Model, Output, ProviderTool, Status, Tool};
use outboard_testkit::{Reply, Request, Stop, Wire};
use serde_json::{Value, json};

use crate::harness::*;

const NONSENSE: &str = "qzv blorp wug";

fn image(name: &str) -> Attachment {
    Attachment::new(format!("{name}.png"), [b"\x89PNG\r\n\x1a\n.", name.as_bytes()].concat())
}

fn holds_image(request: &Request, name: &str) -> bool {
    use base64::Engine;
    request.raw().contains(&base64::prelude::BASE64_STANDARD.encode(image(name).data()))
}

fn holds(request: &Request, texts: &[&str]) -> bool {
    texts.iter().all(|text| request.raw().contains(text))
}

/// Refuses the requests that `is_bad` picks, in words that say nothing, and answers the others.
fn refuse(world: &World, status: u16, is_bad: impl Fn(&Request) -> bool + Send + 'static) {
    world.fake.respond_with(move |it| if is_bad(it) { Reply::error(status, NONSENSE) } else { Reply::say("Done.") });
}

async fn send(world: &World, agent: &Agent, input: Input) -> Run {
    watch(world.session(agent).send(input)).await
}

fn attempts(run: &Run) -> usize {
    run.of("model.request.started").len()
}

#[tokio::test]
async fn a_refused_message_fails_alone_on_every_wire_and_status() {
    for (wire, status) in WIRES.into_iter().flat_map(|wire| [400, 403, 404, 413, 422].map(|status| (wire, status))) {
        let world = World::new();
        let agent = world.agent(wire).build().unwrap();
        refuse(&world, status, |request| holds_image(request, "poster"));
        send(&world, &agent, Input::new("Heron.").file(image("photo"))).await;
        world.say(&agent, "Otter.").await;

        let refused = send(&world, &agent, Input::new("Walrus.").file(image("poster"))).await;
        let (next, later) = (world.say(&agent, "Which?").await, world.say(&agent, "Sure?").await);

        let case = format!("{wire:?} {status}");
        assert!(refused.error.as_ref().unwrap().to_string().contains(NONSENSE), "{case}");
        assert!(attempts(&refused) <= 5 && !refused.problems().to_string().contains("history_repaired"), "{case}");
        assert_eq!((attempts(&next), next.problems()), (2, json!(["history_repaired"])), "{case}");
        assert_eq!((attempts(&later), later.report.status()), (1, Status::Done), "{case}");
        let sent = world.last_request();
        assert!(holds(&sent, &["Heron.", "Otter.", "Which?"]) && holds_image(&sent, "photo"), "{case}");
    }
}

#[tokio::test]
async fn trials_that_fail_change_nothing_and_the_first_words_are_quoted() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(ProviderTool::preset("code_execution")).build().unwrap();
    world.fake.script([Reply::new().thinking("Hm.").code("1", "1").text("One."), Reply::say("Two.")]);
    send(&world, &agent, Input::new("Heron.").file(image("photo"))).await;
    world.say(&agent, "Otter.").await;
    world.fake.script(["first", "b", "c", "d", "e"].map(|word| Reply::error(400, word))).push(Reply::say("Yes."));

    let failed = world.say(&agent, "Which?").await;
    let resumed = watch(world.session(&agent).resume()).await;

    assert_eq!((attempts(&failed), failed.problems()), (5, json!(["request_rejected"])));
    assert!(failed.error.unwrap().to_string().contains("first"));
    assert!(!world.request(6).raw().contains("Otter.") && world.request(6).raw().contains("Which?"));
    assert_eq!((resumed.problems(), world.last_request().raw()), (json!([]), world.request(2).raw()));
}

#[tokio::test]
async fn only_the_cause_is_lost_and_only_for_the_model_that_refused_it() {
    let world = World::new();
    let agent = |model| {
        let model = world.connect(Model::new(model), "");
        Agent::builder().model(model).tool(ProviderTool::preset("code_execution")).build().unwrap()
    };
    let (first, second) = (agent("anthropic/claude-opus-5"), agent("anthropic/claude-sonnet-4-5"));
    world.fake.push(Reply::new().code("1", "1").text("One."));
    refuse(&world, 400, |request| request.model().contains("sonnet") && holds_image(request, "photo"));
    send(&world, &first, Input::new("Heron.").file(image("photo"))).await;

    world.say(&second, "Which?").await;
    let blind = world.last_request();
    world.say(&first, "Look again.").await;

    assert!(holds(&blind, &["Heron.", "photo.png", "One."]) && blind.body()["container"].is_string());
    assert!(holds_image(&world.last_request(), "photo"));
}

#[tokio::test(start_paused = true)]
async fn a_container_that_is_refused_in_any_way_goes_and_all_else_stays() {
    for (wire, status) in
        [(Wire::Anthropic, 400), (Wire::Anthropic, 500), (Wire::Responses, 400), (Wire::Responses, 502)]
    {
        let world = World::new();
        let agent = world.agent(wire).tool(ProviderTool::preset("code_execution")).build().unwrap();
        world.fake.push(Reply::new().code("sum()", "42").text("It is 42."));
        refuse(&world, status, |request| ["container_0", "cntr_0"].iter().any(|id| request.raw().contains(id)));
        send(&world, &agent, Input::new("Heron.").file(image("photo"))).await;

        let (run, later) = (world.say(&agent, "Again.").await, world.say(&agent, "More.").await);

        assert_eq!((run.report.status(), attempts(&later)), (Status::Done, 1), "{wire:?} {status}");
        assert!(holds(&world.last_request(), &["It is 42."]) && holds_image(&world.last_request(), "photo"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_costs_no_turn_even_if_it_ends_during_the_retries() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).build().unwrap();
    world.fake.push(Reply::say("One.")).script((0..3).map(|_| Reply::error(500, NONSENSE))).push(Reply::say("Two."));
    world.say(&agent, "Heron.").await;

    let failed = world.say(&agent, "Otter.").await;
    world.say(&agent, "Again.").await;

    assert_eq!((failed.report.status(), attempts(&failed)), (Status::Failed, 3));
    assert!(holds(&world.last_request(), &["Heron.", "Otter."]));
}

#[tokio::test]
async fn a_refused_result_becomes_a_note_and_the_turn_goes_on() {
    for wire in WIRES {
        for (output, kept) in [
            (Output::text("A chart.").image("image/png", image("shot").data().clone()), "A chart."),
            (Output::text("Walrus."), "cannot be shown"),
        ] {
            let (world, output) = (World::new(), Arc::new(Mutex::new(Some(output))));
            let tool = Tool::new("look", "Looks.", move |_: Value| {
                let output = output.lock().unwrap().take();
                async { output.ok_or("it ran twice") }
            });
            let agent = world.agent(wire).tool(tool.input(json!({"type": "object"}))).build().unwrap();
            world.fake.script([Reply::say("One."), Reply::new().call("look", json!({}))]);
            refuse(&world, 400, |request| holds_image(request, "shot") || holds(request, &["Walrus."]));
            world.say(&agent, "Heron.").await;

            let (run, later) = (world.say(&agent, "Look.").await, world.say(&agent, "Thanks.").await);

            assert_eq!((run.report.status(), attempts(&later)), (Status::Done, 1), "{wire:?}");
            assert!(holds(&world.last_request(), &["Heron.", kept]), "{wire:?}");
        }
    }
}

#[tokio::test]
async fn an_overflow_in_unknown_words_drops_the_oldest_turns() {
    let world = World::new();
    let agent = world.agent(Wire::Chat).build().unwrap();
    refuse(&world, 400, |request| request.raw().len() > 12_000);

    for number in 1..=6 {
        assert_eq!(
            world.say(&agent, &format!("Part {number}. {}", "so ".repeat(700))).await.report.status(),
            Status::Done
        );
    }

    assert!(holds(&world.last_request(), &["Part 3.", "Part 6."]) && !holds(&world.last_request(), &["Part 1."]));
}

#[tokio::test]
async fn a_message_that_cannot_fit_costs_no_earlier_turn() {
    for window in [None, Some(4_000)] {
        let mut world = World::new();
        let model = window.into_iter().fold(world.model(Wire::Anthropic), Model::context_window);
        let agent = Agent::builder().model(model).build().unwrap();
        world.fake.context_limit(4_000).respond_with(|_| Reply::say("Done."));
        world.say(&agent, "Heron.").await;

        let failed = world.say(&agent, &"long ".repeat(5_000)).await;
        let next = world.say(&agent, "Which?").await;

        assert_eq!((failed.report.status(), next.report.status()), (Status::Failed, Status::Done));
        assert!(holds(&world.last_request(), &["Heron."]));
        world.expected_rejections = if window.is_some() { 1 } else { 3 };
    }
}

#[tokio::test]
async fn a_cap_that_does_not_fit_is_lowered_and_no_turn_is_dropped() {
    for (said, cap, lasts) in [
        ("input length and `max_tokens` exceed context limit: 190604 + 32000 > 200000", 9_396, false),
        ("max_tokens: 32000 > 8192, which is the maximum for this model", 8_192, true),
        (NONSENSE, 4_096, false),
    ] {
        let world = World::new();
        let agent = Agent::builder().model(world.connect(Model::new("anthropic/small"), "")).build().unwrap();
        world.fake.script([Reply::say("One."), Reply::error(400, said), Reply::say("Two."), Reply::say("Three.")]);

        for text in ["Heron.", "Otter.", "Which?"] {
            world.say(&agent, text).await;
        }

        assert_eq!(
            (world.request(2).body()["max_tokens"].as_u64(), holds(&world.request(2), &["Heron."])),
            (Some(cap), true)
        );
        assert_eq!(world.request(3).body()["max_tokens"], if lasts { cap } else { 32_000 }, "{said}");
    }
}

#[tokio::test]
async fn claude_may_write_as_much_as_it_can_and_as_the_context_holds() {
    let world = World::new();
    let agent = |model| Agent::builder().model(world.connect(Model::new(model), "")).build().unwrap();
    world.fake.script([Reply::say("One."), Reply::say("Two.").usage(160_000, 1), Reply::say("Three.")]);

    world.say(&agent("anthropic/claude-opus-5"), "One?").await;
    world.say(&agent("anthropic/claude-haiku-4-5"), "Two?").await;
    world.say(&agent("anthropic/claude-haiku-4-5"), "Three?").await;

    let caps: Vec<_> = world.fake.requests().iter().map(|it| it.body()["max_tokens"].as_u64().unwrap()).collect();
    assert!(caps[..2] == [128_000, 64_000] && (30_000..40_000).contains(&caps[2]), "{caps:?}");
}

#[tokio::test]
async fn a_policy_refusal_is_final_and_later_messages_go_without_its_turn() {
    let error = json!({"error": {"message": "Flagged.", "code": "cyber_policy"}}).to_string();
    for refusal in [Reply::raw(400, "application/json", error), Reply::say("I cannot.").stop(Stop::Refusal)] {
        let world = World::new();
        let agent = world.agent(Wire::Responses).fallback(world.model(Wire::Ollama)).build().unwrap();
        world.fake.script([Reply::say("One."), refusal, Reply::say("Two.")]);
        world.say(&agent, "Heron.").await;

        let refused = world.say(&agent, "Forbidden.").await;
        let resumed = world.session(&agent).resume().await;
        let next = world.say(&agent, "Which?").await;

        assert_eq!((attempts(&refused), resumed.unwrap_err().kind()), (1, ErrorKind::Usage));
        assert_eq!((next.report.text(), next.problems()), ("Two.", json!(["history_repaired"])));
        assert!(holds(&world.last_request(), &["Heron."]) && !holds(&world.last_request(), &["Forbidden."]));
    }
}

#[tokio::test]
async fn a_policy_refusal_takes_an_unanswered_message_before_it_along() {
    let world = World::new();
    let agent = Agent::builder().model(world.model(Wire::Responses).max_retries(0)).build().unwrap();
    let flagged = json!({"error": {"message": "Flagged.", "code": "cyber_policy"}}).to_string();
    world.fake.script([Reply::say("One."), Reply::error(429, "Busy.")]).respond_with(move |request| {
        if holds(request, &["Forbidden."]) { Reply::raw(400, "application/json", &flagged) } else { Reply::say("Two.") }
    });
    for text in ["Heron.", "Forbidden.", "Hello."] {
        world.say(&agent, text).await;
    }

    for text in ["Which?", "Sure?"] {
        let run = world.say(&agent, text).await;
        assert_eq!((attempts(&run), run.report.text()), (1, "Two."));
        assert!(holds(&world.last_request(), &["Heron."]));
    }
}

#[tokio::test]
async fn a_policy_refusal_keeps_the_results_that_an_earlier_typed_answer_was_made_from() {
    let world = World::new();
    let note = Tool::new("note", "", async |_: Value| Ok::<_, String>("Walrus.")).silent(true);
    let agent = world.agent(Wire::Responses).tool(note).output_schema(json!({"type": "object"})).build().unwrap();
    let flagged = json!({"error": {"message": "Flagged.", "code": "cyber_policy"}}).to_string();
    let refusal = Reply::raw(400, "application/json", &flagged);
    world.fake.script([Reply::new().call("note", json!({})), Reply::say("{}"), refusal]);
    world.fake.respond_with(|_| Reply::say("{}"));
    for text in ["Heron.", "Forbidden."] {
        world.say(&agent, text).await;
    }
    let copy = agent.session("copy", &world.store);
    copy.import(&world.session(&agent).export().await.unwrap()).await.unwrap();

    for session in [world.session(&agent), copy] {
        assert_eq!(session.send("Which?").await.unwrap().status(), Status::Done);
        assert!(holds(&world.last_request(), &["Walrus."]) && !holds(&world.last_request(), &["Forbidden."]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_history_that_is_over_a_whole_minutes_rate_limit_is_cut_once_the_retries_are_spent() {
    let world = World::new();
    let agent = world.agent(Wire::Chat).compaction(Compaction::Drop).build().unwrap();
    world.fake.respond_with(|request| match request.raw().len() / 4 {
        ..=2_000 => Reply::say("Done."),
        tokens => {
            let message = format!("Too large for tokens per minute (TPM): Limit 2000, Requested {tokens}.");
            let error = json!({"error": {"message": message, "code": "rate_limit_exceeded"}});
            Reply::raw(413, "application/json", error.to_string())
        }
    });
    for turn in 1..=12 {
        let run = world.say(&agent, &format!("Turn {turn}. {}", "Words. ".repeat(150))).await;
        assert_eq!(run.report.status(), Status::Done, "{turn}");
    }
    assert!(holds(&world.last_request(), &["Turn 11."]) && !holds(&world.last_request(), &["Turn 1."]));
}

#[tokio::test]
async fn a_trial_that_lacks_only_room_for_the_answer_gets_a_lower_cap_and_keeps_every_turn() {
    let world = World::new();
    let dump = Tool::new("dump", "", async |_: Value| Ok::<_, String>("data ".repeat(60_000)));
    let model = world.connect(Model::new("anthropic/unheard-of"), "").max_tokens(32_000);
    let agent = Agent::builder().model(model).tool(dump).compaction(Compaction::Drop).build().unwrap();
    world.fake.respond_with(|request| {
        let (prompt, cap) = (request.raw().len() as u64 / 4, request.body()["max_tokens"].as_u64().unwrap());
        match request.last_user_text() {
            _ if prompt + cap > 65_536 => {
                Reply::error(400, format!("input length and `max_tokens` exceed the limit: {prompt} + {cap} > 65536"))
            }
            Some("Dump.") if !holds(request, &["tool_result"]) => Reply::new().call("dump", json!({})),
            _ => Reply::say("Done."),
        }
    });
    for name in ["Heron.", "Otter.", "Walrus.", "Lynx."] {
        world.say(&agent, &format!("{name} {}", "Words. ".repeat(5_500))).await;
    }

    assert_eq!(world.say(&agent, "Dump.").await.report.status(), Status::Done);
    assert!(holds(&world.last_request(), &["Heron.", "Lynx."]));
}

#[tokio::test]
async fn a_new_key_is_sent_the_providers_blocks_until_they_are_refused() {
    for is_same_account in [true, false] {
        let mut world = World::new();
        let agent =
            |key| Agent::builder().model(world.model(Wire::Anthropic).api_key(key)).tool(search()).build().unwrap();
        let (old, new) = (agent("synthetic-old"), agent("synthetic-new"));
        world.fake.push(Reply::new().thinking("Hm.").search("rust", &[PAGE]).text("It is out."));
        world.fake.strict(!is_same_account).respond_with(|_| Reply::say("Yes."));
        world.say(&old, "Go.").await;

        let (rotated, later) = (world.say(&new, "Sure?").await, world.say(&new, "Still?").await);
        let has_blocks = holds(&world.last_request(), &["encrypted_content", "Hm."]);
        world.say(&old, "And you?").await;

        assert_eq!((attempts(&rotated), attempts(&later)), (if is_same_account { 1 } else { 2 }, 1));
        assert_eq!((has_blocks, holds(&world.last_request(), &["encrypted_content"])), (is_same_account, true));
        world.expected_rejections = usize::from(!is_same_account);
    }
}

#[tokio::test]
async fn a_large_file_that_is_few_tokens_drops_no_turn() {
    let world = World::new();
    let agent = Agent::builder().model(world.model(Wire::Google).context_window(100_000)).build().unwrap();
    world.fake.respond_with(|_| Reply::say("Done.").usage(10, 1));
    let clip = Attachment::new("clip", [&b"\0\0\0\x18ftypisom"[..], &vec![0xfe; 1_000_000]].concat());
    world.say(&agent, "Heron.").await;

    let run = send(&world, &agent, Input::new("Watch.").file(clip)).await;

    assert_eq!(run.problems(), json!([]));
    assert!(holds(&world.last_request(), &["Heron.", "video/mp4"]));
}

#[tokio::test]
async fn an_upload_is_told_to_expire_and_is_made_again_once_it_has() {
    for (wire, field, path) in
        [(Wire::Anthropic, "expires_in_seconds", ""), (Wire::Responses, "expires_after[seconds]", "/v1")]
    {
        let (world, forms) = (World::new(), Arc::new(Mutex::new(Vec::new())));
        let (fake, seen) = (world.fake.clone(), forms.clone());
        let model = world.connect(world.model(wire), path).transport(move |request| {
            let (fake, seen) = (fake.clone(), seen.clone());
            async move {
                let form = request.uri().path().ends_with("/files").then(|| request.body().clone());
                let (head, body) = fake.handle(request).await.into_parts();
                let mut bytes = futures_util::TryStreamExt::try_collect::<Vec<_>>(body).await?.concat();
                if let Some(form) = form {
                    // The first copy has expired by the next turn.
                    let mut seen = seen.lock().unwrap();
                    let mut reply: Value = serde_json::from_slice(&bytes)?;
                    reply["expires_at"] = if seen.is_empty() { json!(1) } else { json!("2999-01-01T00:00:00Z") };
                    bytes = reply.to_string().into_bytes();
                    seen.push(String::from_utf8_lossy(&form).into_owned());
                }
                Ok(http::Response::from_parts(head, futures_util::stream::iter([Ok(bytes.into())])))
            }
        });
        let agent = Agent::builder().model(model).tool(ProviderTool::preset("code_execution")).build().unwrap();
        world.fake.respond_with(|_| Reply::say("Done."));

        send(&world, &agent, Input::new("Keep this.").file(Attachment::new("sales.csv", "1,2\n"))).await;
        world.say(&agent, "Sum it.").await;
        world.say(&agent, "Again.").await;

        let ids: Vec<_> =
            world.fake.uploads().iter().map(|upload| world.last_request().raw().contains(upload.id())).collect();
        assert_eq!(ids, [false, true], "{wire:?}");
        assert!(forms.lock().unwrap().iter().all(|form| form.contains(field) && form.contains("604800")));
    }
}

#[tokio::test]
async fn a_refused_result_is_a_note_in_the_request_for_a_typed_answer_too() {
    let world = World::new();
    let schema = json!({"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]});
    let agent = world.agent(Wire::Chat).tool(lookup().0).output_schema(schema).build().unwrap();
    world.fake.push(Reply::new().call("lookup", json!({})));
    world.fake.respond_with(|request| match request.function_names().is_empty() {
        _ if holds(request, &["shipped"]) => Reply::error(400, NONSENSE),
        true => Reply::say(r#"{"a": 1}"#),
        false => Reply::say("Words."),
    });

    let run = world.say(&agent, "Look.").await;

    assert_eq!(run.report.status(), Status::Done);
    assert!(world.last_request().function_names().is_empty() && holds(&world.last_request(), &["cannot be shown"]));
}
