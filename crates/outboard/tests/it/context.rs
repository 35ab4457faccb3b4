//! Histories that outgrow the model, and are cut with no summary.

use outboard::{Compaction, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

fn busy(world: &World) {
    world.fake.respond_with(|request| match (request.ends_in_tool_results(), request.wire()) {
        (true, _) => Reply::new().thinking("So.").text("An answer. ".repeat(40)),
        (false, Wire::Anthropic) => Reply::new().thinking("Hm.").open_search("rust").call("lookup", json!({})),
        (false, _) => Reply::new().thinking("Hm.").call("lookup", json!({})),
    });
}

#[tokio::test]
async fn every_budget_gives_a_legal_request_that_ends_in_the_current_turn() {
    for (wire, window) in WIRES.into_iter().flat_map(|wire| [1, 200, 400, 700].map(|window| (wire, window))) {
        let world = World::new();
        let model = world.model(wire).context_window(window);
        let agent = world
            .agent(wire)
            .model(model)
            .compaction(Compaction::Drop)
            .tool(search())
            .tool(lookup().0)
            .build()
            .unwrap();
        busy(&world);

        for turn in 1..=8 {
            assert_eq!(world.say(&agent, &format!("Question {turn}.")).await.report.status(), Status::Done);
        }

        let sent = world.last_request();
        assert!(sent.raw().contains("Question 8.") && !sent.raw().contains("Question 1."), "{wire:?} at {window}");
        let events = world.store.events("s", 0).await.unwrap();
        assert_eq!(events.iter().filter(|event| event.kind.name() == "user.message").count(), 8);
    }
}

#[tokio::test]
async fn turns_are_left_out_in_large_steps() {
    let world = World::new();
    let agent = world
        .agent(Wire::Anthropic)
        .model(world.model(Wire::Anthropic).context_window(5_000))
        .compaction(Compaction::Drop)
        .build()
        .unwrap();
    world.fake.context_limit(5_000).respond_with(|_| Reply::say("word ".repeat(100)));
    let (session, mut trims) = (world.session(&agent), 0);

    for _ in 0..60 {
        trims += session.send("More.").await.unwrap().errors().len();
    }

    assert!((2..=4).contains(&trims), "{trims}");
}

#[tokio::test]
async fn an_overflow_is_retried_once_with_fewer_turns_and_remembered() {
    for wire in WIRES.into_iter().filter(|wire| *wire != Wire::Ollama) {
        let mut world = World::new();
        let agent = world.agent(wire).compaction(Compaction::Drop).build().unwrap();
        world.fake.respond_with(|_| Reply::say("word ".repeat(200)));
        for _ in 0..8 {
            world.say(&agent, "More.").await;
        }
        world.fake.context_limit(2_000);
        world.expected_rejections = 1;

        let (repaired, later) = (world.say(&agent, "More.").await, world.say(&agent, "More.").await);

        assert_eq!((repaired.problems(), later.problems()), (json!(["history_repaired"]), json!([])), "{wire:?}");
    }
}

#[tokio::test]
async fn billed_tokens_are_not_taken_for_the_size_of_the_context() {
    for wire in [Wire::Anthropic, Wire::Responses, Wire::Google] {
        let world = World::new();
        let agent = world.agent(wire).model(world.model(wire).context_window(150_000)).tool(search()).build().unwrap();
        let billed = if wire == Wire::Google { 100_000 } else { 200_000 };
        world.fake.script([
            Reply::say("One.").usage(100_000, 1),
            Reply::new().search("a", &[PAGE]).text("Two.").usage(billed, 1),
        ]);
        world.fake.push(Reply::say("Three."));

        for text in ["First.", "Second.", "Third."] {
            assert_eq!(world.say(&agent, text).await.problems(), json!([]), "{wire:?}");
        }
        assert!(world.last_request().raw().contains("First."));
    }
}
