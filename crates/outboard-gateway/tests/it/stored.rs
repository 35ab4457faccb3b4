//! Responses that a later request names.

use axum::http::Method;
use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{
    client::{Api, user},
    harness::{CLAUDE, GEMINI, GPT, World, request},
};

async fn respond(world: &World, body: Value) -> Value {
    let got = world.post("/v1/responses", body).await;
    assert_eq!(got.status, 200, "{}", got.text);
    got.events().last().map_or_else(|| got.json(), |last| last["response"].clone())
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_responses_goes_on_across_models_and_replicas() {
    let (world, mut previous, mut answers) = (World::new(), Value::Null, 0..);
    world.fake.respond_with(move |_| Reply::say(format!("Answer {}.", answers.next().unwrap())));
    for (turn, model) in [CLAUDE, GEMINI, GPT, CLAUDE].into_iter().enumerate() {
        let body = json!({"model": model, "input": format!("Question {turn}."), "previous_response_id": previous, "stream": turn % 2 == 0});
        previous = respond(&world.replica(), body).await["id"].take();
        let sent = world.sent().to_string();
        assert_eq!((sent.matches("Question").count(), sent.matches("Answer").count()), (turn + 1, turn), "{sent}");
        assert!(!sent.contains("resp_"));
    }
    assert_eq!(world.sessions().await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn openai_is_given_its_own_id_and_no_other_tenant_may_name_it() {
    let world = World::new();
    world.fake.strict(false).respond_with(|_| Reply::say("Hi."));
    let id = respond(&world, json!({"model": GPT, "input": "One."})).await["id"].take();
    let next = json!({"model": GPT, "input": "Two.", "previous_response_id": id});
    respond(&world, next.clone()).await;
    assert_eq!((&world.sent()["previous_response_id"], &world.sent()["input"]), (&id, &json!("Two.")));
    assert_eq!(
        (world.send(request(Method::POST, "/v1/responses", "b", next)).await.status, world.fake.requests().len()),
        (400, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn a_response_can_be_read_and_deleted_by_its_own_tenant() {
    let world = World::new();
    world.fake.respond_with(|_| Reply::say("Hi."));
    let response = respond(&world, json!({"model": CLAUDE, "input": "One.", "instructions": "Be brief."})).await;
    let unstored = respond(&world, json!({"model": CLAUDE, "input": "One.", "store": false})).await;
    let call = async |method, tenant, response: &Value| {
        world.send(request(method, &format!("/v1/responses/{}", response["id"].as_str().unwrap()), tenant, "")).await
    };

    assert_eq!(call(Method::GET, "a", &response).await.json(), response);
    for (method, tenant, response) in
        [(Method::GET, "b", &response), (Method::DELETE, "b", &response), (Method::GET, "a", &unstored)]
    {
        assert_eq!(call(method, tenant, response).await.status, 404);
    }
    assert_eq!(call(Method::DELETE, "a", &response).await.json()["deleted"], true);
    let got = world
        .post("/v1/responses", json!({"model": CLAUDE, "input": "Two.", "previous_response_id": response["id"]}))
        .await;
    assert_eq!((got.status, &got.json()["error"]["code"]), (400, &json!("previous_response_not_found")));
}

#[tokio::test(start_paused = true)]
async fn a_reference_stands_for_an_item_of_a_stored_response() {
    let (world, api) = (World::new(), Api::Responses);
    world.fake.respond_with(|_| Reply::say("The word is heron."));
    let item = respond(&world, json!({"model": CLAUDE, "input": "One."})).await["output"][0]["id"].take();
    api.ask(
        &world,
        api.body(GEMINI, &[user("One."), json!({"type": "item_reference", "id": item}), user("Two.")], false),
    )
    .await;
    assert!(world.sent().to_string().contains("heron"));
}
