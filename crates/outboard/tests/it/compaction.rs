//! Conversations that outgrow the model, and are summarised.

use std::time::Duration;

use futures_util::TryStreamExt;
use outboard::{Agent, AgentBuilder, Compaction, Conversation, EventKind, Message, Model, Output, Status, Tool, Usd};
use outboard_testkit::{Reply, Request, Stop, Wire};
use serde_json::{Value, json};

use crate::harness::*;

const WINDOW: u64 = 4_000;
const FACT: &str = "the locker's code is 4417";

fn is_for_summary(request: &Request) -> bool {
    request.is_compaction() || request.last_user_text().is_some_and(|text| text.contains("Summarise the conversation"))
}

/// A summary has the fact only if the model was shown it.
fn summary(request: &Request) -> Reply {
    Reply::say(if request.raw().contains(FACT) { format!("In short, {FACT}.") } else { "In short, nothing.".into() })
}

fn chatty(world: &World, summarise: impl Fn(&Request) -> Reply + Send + 'static) {
    world.fake.respond_with(move |request| match request.last_user_text() {
        _ if is_for_summary(request) => summarise(request),
        Some("What is the code?") => Reply::say(format!("I found that {FACT}.")),
        _ => Reply::new().thinking("So.").text("An answer. ".repeat(90)),
    });
}

fn small(world: &World, wire: Wire) -> AgentBuilder {
    Agent::builder().model(world.model(wire).context_window(WINDOW).max_retries(0))
}

/// Asks for the fact, and then chats until a turn has an event of this type.
async fn until(kind: &str, world: &World, agent: &Agent) -> Run {
    world.say(agent, "What is the code?").await;
    for turn in 2..60 {
        let run = world.say(agent, &format!("Question {turn}.")).await;
        assert_eq!(run.report.status(), Status::Done);
        if !run.of(kind).is_empty() {
            return run;
        }
    }
    panic!("there was no {kind}");
}

#[tokio::test]
async fn two_thousand_turns_on_a_small_context_keep_a_fact_from_the_first() {
    for &wire in Wire::ALL {
        let world = World::new();
        let session = world.session(&world.agent(wire).model(world.model(wire).context_window(1_500)).build().unwrap());
        world.fake.context_limit(1_500).record(false).respond_with(|request| match request.last_user_text() {
            _ if is_for_summary(request) => summary(request),
            Some("What is the code?") => Reply::say(format!("I found that {FACT}.")),
            _ => Reply::say("An answer. ".repeat(40)).delta_size(1_000),
        });

        session.send("What is the code?").await.unwrap();
        for turn in 2..=2_000 {
            world.fake.record(turn == 2_000);
            assert_eq!(session.send(format!("Question {turn}.")).await.unwrap().errors(), [], "{wire:?} {turn}");
        }

        let last = world.last_request();
        assert!(last.raw().contains(FACT) && last.raw().contains("Question 1999."), "{wire:?}");
    }
}

#[tokio::test]
async fn a_summary_is_an_event_and_is_billed_but_is_no_part_of_the_answer() {
    for &wire in Wire::ALL {
        let world = World::new();
        chatty(&world, summary);

        let run = until("history.compacted", &world, &small(&world, wire).build().unwrap()).await;

        let event = run.of("history.compacted")[0];
        assert_eq!(event["byProvider"], matches!(wire, Wire::Anthropic | Wire::Responses), "{wire:?}");
        let text = Some(format!("In short, {FACT}.")).filter(|_| wire != Wire::Responses);
        assert_eq!(event["summary"], json!(text), "{wire:?}");
        let for_summary = run.of("history.compacted").into_iter().map(|_| json!(true)).chain([Value::Null]);
        assert_eq!(run.each("model.request.started", "forSummary"), Value::from_iter(for_summary), "{wire:?}");
        assert_eq!((run.of("agent.message").len(), run.problems()), (1, json!([])), "{wire:?}");
        assert!(
            !run.report.text().contains("In short")
                && !run.each("agent.message.delta", "text").to_string().contains("short")
        );
        let usage = world.store.info("s").await.unwrap().unwrap().usage;
        assert_eq!(usage.input_tokens, Some(world.fake.usage().total_input()), "{wire:?}");
        let costs = run.each("model.request.completed", "cost");
        assert!(
            wire == Wire::Ollama || costs[0]["usd"].as_str().unwrap().parse::<Usd>().unwrap() > Usd::ZERO,
            "{wire:?} {costs}"
        );
    }
}

#[tokio::test]
async fn the_setting_summary_never_uses_the_providers_compaction() {
    for wire in [Wire::Anthropic, Wire::Responses] {
        let world = World::new();
        chatty(&world, summary);

        let agent = small(&world, wire).compaction(Compaction::Summary).build().unwrap();
        let run = until("history.compacted", &world, &agent).await;

        assert_eq!(run.each("history.compacted", "byProvider"), json!([false]));
        assert!(!world.fake.requests().iter().any(Request::is_compaction) && world.last_request().raw().contains(FACT));
    }
}

#[tokio::test]
async fn sources_files_and_the_first_message_survive_a_summary_that_omits_them() {
    for (wire, compaction) in
        [Wire::Anthropic, Wire::Responses].into_iter().zip([Compaction::Auto, Compaction::Summary])
    {
        let world = World::new();
        let code = outboard::ProviderTool::preset("code_execution");
        let agent = small(&world, wire).compaction(compaction).tool(search()).tool(code).build().unwrap();
        let first = Reply::new().search("a", &[PAGE]).code("plot()", "").file("chart.png", "image/png", b"png");
        world.fake.push(first.cited("It is out.", PAGE.0, PAGE.1));
        chatty(&world, |_| Reply::say("They talked."));

        let first = world.say(&agent, "Always answer in French.").await;
        for _ in 0..2 {
            until("history.compacted", &world, &agent).await;
        }

        let (sent, file) = (world.last_request(), &first.report.files()[0]);
        for kept in [PAGE.0, &file.id, "chart.png", "Always answer in French."] {
            assert!(sent.raw().contains(kept), "{wire:?} lacks {kept}");
        }
        assert!(!sent.raw().contains("It is out."));
    }
}

#[tokio::test]
async fn a_first_message_that_is_cut_to_fit_beside_a_summary_shows_the_cut() {
    let world = World::new();
    chatty(&world, summary);
    let agent = small(&world, Wire::Chat).build().unwrap();

    world.say(&agent, &"z".repeat(1_000)).await;
    for _ in 0..2 {
        until("history.compacted", &world, &agent).await;
        assert!(world.last_request().raw().contains(&format!(r"first message:\n{}…", "z".repeat(320))));
    }
}

#[tokio::test]
async fn a_long_turn_is_summarised_between_its_steps() {
    for &wire in Wire::ALL {
        let world = World::new();
        let read = Tool::new("read", "Reads a page.", |input: Value| async move {
            let ending = if input["page"] == 1 { FACT } else { "no more" };
            Ok::<_, String>(Output::text(format!("{} and {ending}.", "Words ".repeat(250))))
        });
        let agent = small(&world, wire).tool(read.input(json!({"type": "object"}))).max_steps(40).build().unwrap();
        let mut page = 0;
        world.fake.context_limit(WINDOW).respond_with(move |request| {
            page += u64::from(!is_for_summary(request));
            match page {
                _ if is_for_summary(request) => summary(request),
                ..30 => Reply::new().thinking("More.").call("read", json!({"page": page})),
                _ => Reply::say("Done."),
            }
        });

        let run = world.say(&agent, "Read the whole book.").await;

        assert_eq!((run.report.status(), run.report.text()), (Status::Done, "Done."), "{wire:?}");
        let summaries = run.of("history.compacted");
        assert!(summaries.len() > 1 && summaries.iter().all(|it| it["turns"] == 0 && it["steps"] != 0), "{wire:?}");
        let last = world.last_request();
        assert!(last.raw().contains(FACT) && last.ends_in_tool_results(), "{wire:?}");
    }
}

#[tokio::test]
async fn another_provider_gets_the_whole_history_or_a_summary_that_it_can_read() {
    for (from, &to) in
        [Wire::Anthropic, Wire::Responses].into_iter().flat_map(|it| Wire::ALL.iter().map(move |to| (it, to)))
    {
        let world = World::new();
        chatty(&world, summary);
        for _ in 0..2 {
            until("history.compacted", &world, &small(&world, from).build().unwrap()).await;
        }
        if to == from {
            continue;
        }

        let roomy = world.agent(to).model(world.model(to).context_window(100_000)).build().unwrap();
        let whole = world.say(&roomy, "Go on.").await;
        assert!(whole.of("history.compacted").is_empty() && world.last_request().raw().contains("Question 2."));

        world.fake.context_limit(WINDOW);
        let run = world.say(&small(&world, to).build().unwrap(), "Go on.").await;
        assert!(
            !run.of("history.compacted").is_empty() && world.last_request().raw().contains(FACT),
            "{from:?} {to:?}"
        );
    }
}

#[tokio::test]
async fn a_providers_compaction_that_fails_gives_way_to_a_summary_for_good() {
    for failure in [Reply::error(404, "Not found."), Reply::new(), Reply::say("In").stop(Stop::MaxTokens)] {
        let world = World::new();
        let agent = small(&world, Wire::Anthropic).build().unwrap();
        chatty(&world, move |request| if request.is_compaction() { failure.clone() } else { summary(request) });

        let first = until("history.compacted", &world, &agent).await;
        assert!(world.last_request().raw().contains(FACT) && first.each("history.compacted", "byProvider")[0] == false);

        until("history.compacted", &world, &agent).await;
        assert!(world.fake.requests().iter().filter(|it| it.is_compaction()).count() <= 2);
    }
}

#[tokio::test]
async fn if_summarising_fails_old_turns_are_left_out_with_a_notice_and_tried_once_more() {
    for failure in [Reply::error(400, "No."), Reply::say("In").stop(Stop::Refusal), Reply::say("Long. ".repeat(2_000))]
    {
        let world = World::new();
        let agent = small(&world, Wire::Google).build().unwrap();
        chatty(&world, move |_| failure.clone());
        world.fake.context_limit(WINDOW + 400);

        let run = until("session.error", &world, &agent).await;
        let (second, third) = (world.say(&agent, "And?").await, world.say(&agent, "And?").await);

        assert_eq!(run.problems(), json!(["summary_failed", "history_repaired"]));
        assert_eq!((second.problems(), third.problems()), (json!(["summary_failed"]), json!([])));
        assert_eq!(world.fake.requests().iter().filter(|it| is_for_summary(it)).count(), 2);
    }
}

#[tokio::test]
async fn turns_that_were_left_out_in_an_outage_are_summarised_after_it() {
    let world = World::new();
    let agent = small(&world, Wire::Chat).build().unwrap();
    chatty(&world, |_| Reply::error(503, "Later."));
    until("session.error", &world, &agent).await;
    world.say(&agent, "And?").await;
    assert!(!world.last_request().raw().contains(FACT));

    chatty(&world, summary);
    world.say(&agent, "And?").await;

    assert!(world.last_request().raw().contains(FACT));
}

#[tokio::test]
async fn a_context_that_only_a_refusal_tells_of_is_summarised_for_too() {
    for &wire in Wire::ALL.iter().filter(|wire| **wire != Wire::Ollama) {
        let mut world = World::new();
        world.expected_rejections = 1;
        chatty(&world, summary);
        world.fake.context_limit(WINDOW);

        let run = until("history.compacted", &world, &world.agent(wire).build().unwrap()).await;

        assert!(world.last_request().raw().contains(FACT), "{wire:?}");
        assert_eq!(run.problems(), json!([]), "{wire:?}");
    }
}

#[tokio::test]
async fn a_message_that_cannot_fit_has_nothing_summarised_for_it() {
    let mut world = World::new();
    world.expected_rejections = 1;
    let agent = small(&world, Wire::Anthropic).build().unwrap();
    chatty(&world, summary);
    world.fake.context_limit(WINDOW);
    world.say(&agent, "What is the code?").await;

    let (long, next) = (world.say(&agent, &"Word ".repeat(5_000)).await, world.say(&agent, "And?").await);

    assert_eq!((long.report.status(), next.report.status()), (Status::Failed, Status::Done));
    assert!(!world.fake.requests().iter().any(is_for_summary) && world.last_request().raw().contains(FACT));
}

#[tokio::test]
async fn the_provider_is_asked_for_the_size_of_a_context_that_is_not_known() {
    for (id, path) in [("anthropic/unlisted", ""), ("google/unlisted", ""), ("openrouter/acme/unlisted", "/api/v1")] {
        let world = World::new();
        let model = world.connect(Model::new(id), path);
        world.fake.context_limit(12_000).describe_model(model.name());
        chatty(&world, summary);

        until("history.compacted", &world, &Agent::builder().model(model).build().unwrap()).await;

        assert!(world.last_request().raw().contains(FACT), "{id}");
    }
}

#[tokio::test]
async fn a_summary_travels_with_the_conversation_and_an_edit_ends_it() {
    for &wire in Wire::ALL {
        let world = World::new();
        let agent = small(&world, wire).build().unwrap();
        chatty(&world, summary);
        until("history.compacted", &world, &agent).await;
        let json = serde_json::to_string(&world.session(&agent).export().await.unwrap()).unwrap();
        let mut conversation: Conversation = serde_json::from_str(&json).unwrap();
        conversation.push(Message::user("And?"));

        world.say(&agent, "And?").await;
        let (stored, before) = (world.last_request(), world.fake.requests().len());
        agent.run(&conversation).await.unwrap();
        assert_eq!((world.last_request().raw(), world.fake.requests().len()), (stored.raw(), before + 1), "{wire:?}");

        conversation.messages[1] = Message::assistant("I cannot say.");
        agent.run(&conversation).await.unwrap();
        assert!(!world.last_request().raw().contains(FACT), "{wire:?}");
    }
}

#[tokio::test]
async fn an_import_of_many_contexts_is_read_in_rounds_up_to_a_limit() {
    for (turns, is_whole) in [(80, true), (600, false)] {
        let world = World::new();
        chatty(&world, summary);
        world.fake.context_limit(WINDOW);
        let answer = |turn| if turn == 0 { FACT.into() } else { "An answer. ".repeat(90) };
        let turns =
            (0..turns).flat_map(|turn| [Message::user(format!("Well, {turn}?")), Message::assistant(answer(turn))]);
        let conversation = Conversation::from_iter(turns.chain([Message::user("And?")]));

        let run = watch(small(&world, Wire::Chat).build().unwrap().stream(&conversation)).await;

        assert_eq!(world.last_request().raw().contains(FACT), is_whole);
        assert!(world.last_request().raw().contains(r"first message:\nWell, 0?"));
        assert_eq!(run.problems(), if is_whole { json!([]) } else { json!(["summary_failed"]) });
        assert!((5..30).contains(&run.of("history.compacted").len()));
    }
}

#[tokio::test]
async fn a_summary_leaves_half_of_the_budget_for_the_answer() {
    for (dollars, is_summarised) in [(0.2, true), (0.03, false)] {
        let world = World::new();
        chatty(&world, summary);
        let limit = Usd::from_f64(dollars).unwrap();
        for _ in 0..20 {
            world.say(&world.agent(Wire::Anthropic).build().unwrap(), "More.").await;
        }

        let run = world.say(&small(&world, Wire::Anthropic).max_cost(limit).build().unwrap(), "And?").await;

        assert_eq!((run.report.status(), !run.of("history.compacted").is_empty()), (Status::Done, is_summarised));
        assert!(run.report.cost().usd <= Some(limit));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_stops_a_summary_and_a_resume_asks_for_it_again() {
    let world = World::new();
    chatty(&world, |request| summary(request).delay(Duration::from_secs(60)));
    for _ in 0..20 {
        world.say(&world.agent(Wire::Google).build().unwrap(), "More.").await;
    }
    let session = world.session(&small(&world, Wire::Google).build().unwrap());

    let mut turn = session.send("And?");
    while !matches!(turn.try_next().await.unwrap().unwrap().kind, EventKind::RequestStarted(_)) {}
    assert!(tokio::time::timeout(Duration::from_secs(1), turn.try_next()).await.is_err());
    turn.canceller().cancel();
    let (cancelled, resumed) = (watch(turn).await, watch(session.resume()).await);

    assert_eq!(cancelled.report.status(), Status::Cancelled);
    assert_eq!(cancelled.each("model.request.failed", "cost")[0]["status"], "partial");
    assert!(resumed.report.status() == Status::Done && !resumed.of("history.compacted").is_empty());
}

#[tokio::test]
async fn a_model_that_runs_in_the_background_is_asked_for_its_summary_directly() {
    for wire in [Wire::Responses, Wire::Interactions] {
        let world = World::new();
        chatty(&world, summary);

        let agent = Agent::builder().model(world.model(wire).context_window(WINDOW).background(true));
        until("history.compacted", &world, &agent.compaction(Compaction::Summary).build().unwrap()).await;

        for request in world.fake.requests() {
            assert_eq!(request.raw().contains(r#""background":true"#), !is_for_summary(&request), "{wire:?}");
        }
    }
}

#[tokio::test]
async fn a_message_longer_than_one_round_is_summarised_to_its_end() {
    let world = World::new();
    chatty(&world, summary);
    let long = format!("{}\nBy the way, {FACT}.", "A line of a report.\n".repeat(1_200));
    let history = [Message::user(long), Message::assistant("Noted."), Message::user("What now?")];

    let agent = small(&world, Wire::Chat).build().unwrap();
    let report = agent.stream(Conversation::from(history.to_vec())).await.unwrap();

    assert_eq!(report.status(), Status::Done);
    assert!(world.fake.requests().iter().filter(|request| is_for_summary(request)).count() > 1);
    assert!(world.last_request().raw().contains(&format!("In short, {FACT}.")));
}
