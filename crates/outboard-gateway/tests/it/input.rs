//! Keys, models, and bodies that are wrong.

use axum::{
    body::Body,
    http::{Method, Request},
};
use outboard_testkit::Reply;
use serde_json::{Value, json};

use crate::{
    client::{APIS, Api},
    harness::{CLAUDE, GPT, World, list, request, with},
};

#[tokio::test(start_paused = true)]
async fn every_route_needs_a_key_in_either_header() {
    let world = World::new();
    let posts = ["messages", "messages/count_tokens", "responses", "responses/compact", "chat/completions"]
        .map(|it| (Method::POST, it));
    for (method, path) in posts.into_iter().chain([
        (Method::GET, "models"),
        (Method::GET, "responses/a"),
        (Method::DELETE, "responses/a"),
    ]) {
        for (name, key, is_let_in) in
            [("accept", "key-a", false), ("x-api-key", "wrong", false), ("x-api-key", "key-a", true)]
        {
            let asked =
                Request::builder().method(&method).uri(format!("/v1/{path}")).header(name, key).body(Body::empty());
            let got = world.send(asked.unwrap()).await;
            assert_eq!(got.status != 401, is_let_in, "{path}");
            assert!(is_let_in || got.message().contains("key"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_is_an_id_an_alias_or_a_vendors_bare_name() {
    let (world, api) = (World::new(), Api::Chat);
    world.fake.respond_with(|_| Reply::say("Hi."));
    for (name, model) in [("claude-opus-5", CLAUDE), ("gpt-first", GPT)] {
        let got = world.post(api.path(), api.question(name, false)).await;
        assert_eq!((got.header("x-outboard-model"), &got.json()["model"]), (model, &json!(name)));
    }
    for name in ["nonsense", "opnai/gpt-5.6", "agent/nobody"] {
        let got = world.post(api.path(), api.question(name, false)).await;
        assert_eq!((got.status, &got.json()["error"]["code"]), (404, &json!("model_not_found")), "{}", got.text);
    }
    let listed = world.send(request(Method::GET, "/v1/models?limit=1000", "a", "")).await.json();
    assert!(
        list(&listed["data"])
            .iter()
            .any(|model| model["id"] == "claude-first" && model["display_name"] == "claude-first")
    );
}

#[tokio::test(start_paused = true)]
async fn a_malformed_body_is_named_before_anything_is_sent() {
    let world = World::new();
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "%%%"}});
    for (api, fields, start) in [
        (Api::Messages, json!({"max_tokens": null}), "`max_tokens` is required"),
        (Api::Messages, json!({"max_tokens": -1}), "`max_tokens` must be a whole number"),
        (Api::Messages, json!({"messages": []}), "`messages` must have at least one"),
        (
            Api::Messages,
            json!({"messages": [{"role": "user", "content": [{"type": "text"}]}]}),
            "`messages[0].content[0].text` is required",
        ),
        (
            Api::Messages,
            json!({"messages": [{"role": "user", "content": [image]}]}),
            "`messages[0].content[0].source.data` is not base64",
        ),
        (Api::Responses, json!({"input": 7}), "`input` must be a string or a list"),
        (Api::Responses, json!({"model": null}), "`model` is required"),
        (Api::Responses, json!({"tools": [{"type": "function"}]}), "`tools[0].name` is required"),
        (Api::Chat, json!({"messages": [{"role": "wizard", "content": "Hi"}]}), "`messages[0].role` must be"),
        (Api::Chat, json!({"stream": "yes"}), "`stream` must be true or false"),
        (Api::Chat, json!({"model": "a\nb"}), "`model` must be one line"),
    ] {
        for model in [CLAUDE, GPT] {
            let got = world.post(api.path(), with(api.question(model, false), fields.clone())).await;
            assert!(got.status == 400 && got.message().starts_with(start), "{}", got.text);
        }
    }
    let (deep, twice) = (
        format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000)),
        r#"{"model":"a","model":"b","max_tokens":1}"#,
    );
    for (body, why) in [
        ("", "not valid JSON"),
        ("{\"a\"", "not valid JSON"),
        ("[]", "must be an object"),
        (&deep, "nested"),
        (twice, "given twice"),
    ] {
        for api in APIS {
            let got = world.post(api.path(), body).await;
            assert!(got.status == 400 && got.message().contains(why), "{}", got.text);
        }
    }
    assert!(world.fake.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn no_wrong_value_anywhere_in_a_body_gives_a_server_error() {
    fn pointers(value: &Value, at: &str, all: &mut Vec<String>) {
        let keys =
            value.as_object().into_iter().flat_map(|fields| fields.iter().map(|(key, value)| (key.clone(), value)));
        for (key, inner) in keys.chain(list(value).iter().enumerate().map(|(index, item)| (index.to_string(), item))) {
            all.push(format!("{at}/{key}"));
            pointers(inner, &format!("{at}/{key}"), all);
        }
    }
    let world = World::new();
    world.fake.strict(false).record(false).respond_with(|_| Reply::say("Hi.").call("weather", json!({})));
    for api in APIS {
        let first = api.ask(&world, with(api.question(CLAUDE, false), api.tools(&["weather"], true))).await;
        let history =
            [vec![crate::client::user("Hello?")], first.entries.clone(), api.results(&first, "Sunny")].concat();
        let (body, mut all) = (with(api.body(CLAUDE, &history, false), api.tools(&["weather"], true)), Vec::new());
        pointers(&body, "", &mut all);
        for (pointer, wrong) in all.iter().flat_map(|at| {
            [json!(null), json!(-1), json!(""), json!("\u{0}😀"), json!([{}]), json!({})].map(|it| (at, it))
        }) {
            let mut body = body.clone();
            *body.pointer_mut(pointer).unwrap() = wrong;
            let got = world.post(api.path(), &body).await;
            assert!([200, 400, 404].contains(&got.status), "{body}: {}", got.text);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_may_have_a_byte_order_mark_and_64_mib() {
    let (world, api) = (World::new(), Api::Messages);
    world.fake.record(false).respond_with(|_| Reply::say("Hi."));
    let body = format!("\u{feff}{}\r\n", api.question(CLAUDE, false));
    let padded = |size: usize| body.clone() + &" ".repeat(size - body.len());
    assert_eq!(world.post(api.path(), padded(64 << 20)).await.status, 200);
    let got = world.post(api.path(), padded((64 << 20) + 1)).await;
    assert_eq!((got.status, &got.json()["error"]["type"]), (413, &json!("request_too_large")));
}
