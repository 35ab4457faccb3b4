//! The gateway on the server's token and database.

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Replica, TOKEN, World, answer, on_each_store};

on_each_store!(
    a_conversation_survives_a_restart_and_goes_with_its_session,
    an_agent_answers_for_a_model_that_is_unknown_in_a_demonstration,
);

async fn chat(server: &Replica, model: &str, messages: Value) -> Value {
    let body = json!({"model": model, "messages": messages}).to_string();
    let request = server.http.post(format!("{}/v1/chat/completions", server.url)).header("x-api-key", TOKEN).body(body);
    let (status, mut completion) = answer(request).await;
    assert_eq!(status, 200, "{completion}");
    completion["choices"][0]["message"]["content"].take()
}

async fn sessions(server: &Replica) -> Vec<Value> {
    server.get("/v1/sessions").await.1["sessions"].as_array().unwrap().clone()
}

async fn a_conversation_survives_a_restart_and_goes_with_its_session(world: World) {
    world.fake.push(Reply::new().thinking("A private \0 thought.").text("Hi.")).respond_with(|_| Reply::say("Yes."));
    let (mut first, question) = (world.start().await, json!({"role": "user", "content": "Hello \0?"}));
    let said = chat(&first, "claude-opus-5", json!([question])).await;
    first.stop().await.unwrap();

    let (server, history) = (
        world.start().await,
        json!([question, {"role": "assistant", "content": said}, {"role": "user", "content": "Sure?"}]),
    );
    chat(&server, "claude-opus-5", history.clone()).await;
    assert!(world.last_request().contains("A private"));
    let [session] = &sessions(&server).await[..] else { panic!("it is one session") };
    let path = format!("/v1/sessions/{}", session["id"].as_str().unwrap());
    assert_eq!(server.texts(&path).await, ["Hello \0?", "Hi.", "Sure?", "Yes."]);

    assert_eq!(answer(server.request(Method::DELETE, &path)).await.0, 204);
    chat(&server, "claude-opus-5", history).await;
    assert!(!world.last_request().contains("A private"));
    let wrong = server.http.get(format!("{}/v1/models", server.url)).bearer_auth("wrong");
    assert_eq!(answer(wrong).await.1["error"]["code"], "invalid_api_key");
}

async fn an_agent_answers_for_a_model_that_is_unknown_in_a_demonstration(world: World) {
    world.fake.respond_with(|request| Reply::say(request.model()));
    let server = world.start_with(|server| server.stand_in("assistant")).await;
    assert_eq!(chat(&server, "anything", json!([{"role": "user", "content": "Hello?"}])).await, "claude-sonnet-4-5");
    assert_eq!(chat(&server, "gpt-5.6", json!([{"role": "user", "content": "Hello?"}])).await, "gpt-5.6");
}
