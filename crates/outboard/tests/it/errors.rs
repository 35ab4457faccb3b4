//! What each kind of error leads to.

use std::time::Duration;

use outboard::{Agent, ErrorKind, Status};
use outboard_testkit::{Reply, Wire};
use serde_json::json;
use tokio::time::Instant;

use crate::{
    fixtures::{events, failure},
    harness::*,
};

const SECOND: Duration = Duration::from_secs(1);

fn with_fallback(world: &World, wire: Wire) -> Agent {
    let other = if wire == Wire::Ollama { Wire::Google } else { Wire::Ollama };
    world.agent(wire).fallback(world.model(other)).build().unwrap()
}

fn failed_stream(code: &str, message: &str) -> Reply {
    let response = json!({"status": "failed", "output": [], "error": {"code": code, "message": message}});
    events([json!({"type": "response.failed", "response": response})])
}

#[tokio::test(start_paused = true)]
async fn a_model_that_cannot_serve_is_left_at_once_and_the_reason_is_given() {
    let reasons = [(401, "Bad key."), (402, "No credit."), (403, "Not for you."), (404, "The model is retired.")];
    for (wire, (status, reason)) in WIRES.into_iter().flat_map(|wire| reasons.map(|reason| (wire, reason))) {
        let (world, began) = (World::new(), Instant::now());
        world.fake.script([Reply::error(status, reason), Reply::say("Hello.")]);

        let run = world.say(&with_fallback(&world, wire), "Hi.").await;

        assert_eq!(run.each("model.request.failed", "next"), json!(["fallback"]), "{wire:?} {status}");
        assert_eq!(run.each("model.request.failed", "message"), json!([reason]));
        assert_eq!((run.report.text(), began.elapsed()), ("Hello.", Duration::ZERO));
    }
}

#[tokio::test]
async fn a_refused_key_is_an_error_of_credentials() {
    for wire in WIRES {
        let world = World::new();
        world.fake.push(Reply::error(401, "Bad key."));

        let error = world.model(wire).complete("Hi.", []).await.unwrap_err();

        assert_eq!((error.kind(), error.status()), (ErrorKind::Credentials, Some(401)), "{wire:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_that_comes_as_a_413_costs_no_history() {
    let world = World::new();
    let agent = with_fallback(&world, Wire::Chat);
    let limit = json!({"error": {"type": "tokens", "code": "rate_limit_exceeded", "message": "Request too large."}});
    world.fake.script([Reply::say("Noted."), failure(413, limit), Reply::say("Heron.")]);

    world.say(&agent, "The word is heron.").await;
    let run = world.say(&agent, "Which word?").await;

    assert_eq!((run.report.text(), run.problems()), ("Heron.", json!([])));
    assert_eq!(world.request(2).raw(), world.request(1).raw());
}

#[tokio::test(start_paused = true)]
async fn the_wait_that_a_stream_states_is_kept_unless_it_is_too_long() {
    for (stated, waited, next) in [("11.2s", 11_200, "retry"), ("350ms", 350, "retry"), ("6m0s", 0, "fallback")] {
        let (world, began) = (World::new(), Instant::now());
        let limit = failed_stream("rate_limit_exceeded", &format!("Too fast. Please try again in {stated}."));
        world.fake.script([limit, Reply::say("Hello.")]);

        let run = world.say(&with_fallback(&world, Wire::Responses), "Hi.").await;

        assert_eq!(run.each("model.request.failed", "next"), json!([next]));
        assert_eq!(began.elapsed(), Duration::from_millis(waited));
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_error_in_a_stream_is_not_retried_or_taken_to_another_model() {
    let world = World::new();
    world.fake.push(failed_stream("cyber_policy", "No."));

    let run = world.say(&with_fallback(&world, Wire::Responses), "Hi.").await;

    assert_eq!((run.report.status(), world.fake.requests().len()), (Status::Failed, 1));
    assert_eq!(run.error.unwrap().kind(), ErrorKind::Rejected);
}

#[tokio::test(start_paused = true)]
async fn a_response_that_is_not_streamed_may_be_silent_until_it_begins() {
    for wire in WIRES {
        let world = World::new();
        let model = world.model(wire).streaming(false).idle_timeout(SECOND).timeout(60 * SECOND).max_retries(0);
        let after = |seconds| Reply::say("Done.").delay(seconds * SECOND);
        world.fake.script([after(59), after(61), after(30).stall_at(10)]);

        assert_eq!(model.complete("Go.", []).await.unwrap().text(), "Done.", "{wire:?}");
        for (cause, seconds) in [("took more than 60s", 60), ("idle time-out", 31)] {
            let began = Instant::now();
            let error = model.complete("Go.", []).await.unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            assert_eq!(began.elapsed(), seconds * SECOND);
        }
    }
}
