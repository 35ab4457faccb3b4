//! Typed answers.

use outboard::{ErrorKind, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::json;

use crate::harness::*;

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Release {
    version: String,
    #[schemars(range(min = 2015))]
    year: u32,
}

const GOOD: &str = r#"{"version":"1.95","year":2026}"#;
const BAD: &str = r#"{"version":"1.95","year":1999}"#;

#[tokio::test]
async fn the_providers_own_structured_output_needs_no_extra_request() {
    for wire in [Wire::Anthropic, Wire::Responses, Wire::Google] {
        let world = World::new();
        world.fake.push(Reply::say(GOOD));

        let run = world.say(&world.agent(wire).output::<Release>().build().unwrap(), "Which?").await;

        assert_eq!(run.report.parse::<Release>().unwrap(), Release { version: "1.95".into(), year: 2026 });
        assert_eq!(run.each("turn.completed", "output"), json!([{"version": "1.95", "year": 2026}]));
        assert!(world.last_request().raw().contains(r#""year":{"#), "{wire:?}");
    }
}

#[tokio::test]
async fn beside_citations_the_value_is_asked_for_in_a_last_request_that_leaves_no_trace() {
    let world = World::new();
    let agent = world.agent(Wire::Anthropic).tool(search()).tool(lookup().0).output::<Release>().build().unwrap();
    let cited = || Reply::new().thinking("Hm.").search("rust", &[PAGE]).cited("It is 1.95.", PAGE.0, PAGE.1);
    world.fake.script([Reply::new().call("lookup", json!({})), cited(), Reply::say(GOOD), cited(), Reply::say(GOOD)]);

    let run = world.say(&agent, "Which?").await;
    let later = world.say(&agent, "Sure?").await;

    assert_eq!((run.report.text(), run.report.sources().len()), ("It is 1.95.", 1));
    assert_eq!(run.report.output().unwrap().get(), GOOD);
    let output_request = world.request(2);
    assert!(output_request.body()["tools"].is_null() && output_request.body()["output_config"].is_object());
    assert!(output_request.raw().contains(PAGE.0) && output_request.raw().contains("shipped"));
    assert!(!world.request(3).raw().contains("2026"));
    assert_eq!((run.problems(), later.problems()), (json!([]), json!([])));
}

#[tokio::test]
async fn an_invalid_value_is_retried_once_with_the_reason() {
    for wire in WIRES {
        for (second, status) in [(format!("```json\n{GOOD}\n```"), Status::Done), (BAD.into(), Status::Failed)] {
            let world = World::new();
            let agent = world.agent(wire).output::<Release>().build().unwrap();
            world.fake.respond_with(move |request| {
                Reply::say(if request.raw().contains("at /year") { &second } else { BAD })
            });

            let run = world.say(&agent, "Which?").await;

            assert_eq!((run.report.status(), &run.problems()[0]), (status, &json!("output_invalid")), "{wire:?}");
            assert_eq!(world.fake.requests().iter().filter(|request| request.raw().contains("at /year")).count(), 1);
            assert!(run.error.is_none_or(|error| error.kind() == ErrorKind::Output));
        }
    }
}
