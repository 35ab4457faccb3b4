//! Errors are the dialect's own.

use outboard_testkit::Reply;
use serde_json::json;

use crate::{
    client::{APIS, Api, user},
    harness::{GEMINI, GROQ, World},
};

#[tokio::test(start_paused = true)]
async fn each_cause_has_the_status_and_code_that_clients_act_on() {
    let said = |status, error| Reply::raw(status, "application/json", json!({"error": error}).to_string());
    for (reply, anthropic, openai, is_retried) in [
        (
            Reply::error(429, "Slow down").header("retry-after", "30.2"),
            (429, "rate_limit_error"),
            (429, "rate_limit_exceeded"),
            true,
        ),
        (Reply::error(503, "Down"), (529, "overloaded_error"), (503, "server_error"), true),
        (
            said(429, json!({"code": "insufficient_quota", "message": "No credit"})),
            (402, "billing_error"),
            (402, "insufficient_quota"),
            false,
        ),
        (
            said(404, json!({"code": "model_not_found", "message": "No model"})),
            (404, "not_found_error"),
            (404, "model_not_found"),
            false,
        ),
        (
            said(400, json!({"code": "content_policy_violation", "message": "No"})),
            (400, "invalid_request_error"),
            (400, "invalid_prompt"),
            false,
        ),
    ] {
        for api in APIS {
            let (world, reply) = (World::new(), reply.clone());
            world.fake.respond_with(move |_| reply.clone());
            let got = world.post(api.path(), api.question(GROQ, true)).await;
            let (wanted, key) = if api == Api::Messages { (anthropic, "type") } else { (openai, "code") };
            assert_eq!((got.status, got.json()["error"][key].as_str().unwrap()), wanted);
            assert_eq!(got.header("x-should-retry"), is_retried.to_string());
            assert_eq!(got.header("retry-after"), if got.status == 429 { "31" } else { "" });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_overflow_goes_back_to_the_client_untrimmed() {
    for api in APIS {
        let world = World::new();
        world.fake.context_limit(500).respond_with(|_| Reply::say("Hi."));
        let history = [user(&"Long. ".repeat(1_000)), json!({"role": "assistant", "content": "Yes."}), user("And?")];
        let got = world.post(api.path(), api.body(GEMINI, &history, true)).await;

        assert_eq!(got.status, 400);
        match api {
            Api::Messages => {
                assert!(got.message().starts_with("prompt is too long (capability_rejected: prompt_too_long "))
            }
            _ => assert_eq!(got.json()["error"]["code"], "context_length_exceeded"),
        }
        assert!(world.fake.requests().iter().all(|request| request.raw().contains("Long.")));
    }
}
