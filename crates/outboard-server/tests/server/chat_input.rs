//! What both browser dialects refuse, before a session is made or anything is sent.

use outboard_testkit::Reply;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::browser::{CHAT, Chunks, SESSION, assert_requests, chat, register_other, submit, text, user};
use crate::harness::{TOKEN, World, answer, on_each_store};

on_each_store!(
    a_malformed_body_is_refused_by_its_field,
    a_body_may_have_64_mib_and_no_more,
    a_chat_belongs_to_one_agent,
    half_of_a_surrogate_pair_is_mended,
);

const AG_UI: &str = "/v1/agents/assistant/ag-ui";

async fn a_malformed_body_is_refused_by_its_field(world: World) {
    let server = world.start().await;
    let parts = |parts: Value| submit(&[json!({"id": "u", "role": "user", "parts": parts})]);
    let file = |url: &str| json!({"type": "file", "mediaType": "image/png", "url": url});
    let tool = |part: Value| submit(&[json!({"id": "assistant-1", "role": "assistant", "parts": [part]})]);
    let huge =
        json!({"type": "tool-a", "toolCallId": "a", "state": "output-available", "output": "x".repeat(17 << 20)});
    let content =
        |it: Value| json!({"threadId": "c", "runId": "r", "messages": [{"id": "u", "role": "user", "content": it}]});
    let image = |kind: &str| content(json!([{"type": "image", "source": {"type": kind, "value": world.fake.url()}}]));
    let with = |key: &str, value: Value| {
        let mut body = content(json!("Hi"));
        body[key] = value;
        body
    };
    let cases = [
        (CHAT, json!([]), 400, "the body must be an object"),
        (CHAT, json!({"messages": []}), 400, "`id` is missing"),
        (CHAT, json!({"id": "a\nb", "messages": []}), 400, "`id` must be"),
        (CHAT, submit(&[]), 400, "`messages` is empty"),
        (CHAT, json!({"id": "c", "messages": [user("u", "Hi")], "trigger": "x"}), 400, "`trigger` must be one of"),
        (CHAT, submit(&[json!({"id": "s", "role": "system", "parts": []})]), 400, "`messages[0].role`"),
        (CHAT, submit(&[json!({"id": "a", "role": "assistant", "parts": []})]), 400, "`messages[0].id`"),
        (CHAT, submit(&[user("u", " ")]), 400, "`messages[0].parts` has no text"),
        (CHAT, parts(json!([{"type": "text", "text": 1}])), 400, "`messages[0].parts[0].text` must be a string"),
        (CHAT, parts(json!([{"type": "tool-a"}])), 400, "`messages[0].parts[0].type`"),
        (CHAT, parts(json!([file(&world.fake.url())])), 400, "`messages[0].parts[0].url` must be a base64 `data:` URL"),
        (CHAT, parts(json!([file("data:image/png;base64,*")])), 400, "`messages[0].parts[0].url` is not valid base64"),
        (CHAT, parts(json!(vec![file("data:;base64,AA=="); 33])), 413, "`messages[0].parts` has more than 32 files"),
        (CHAT, submit(&vec![json!(0); 100_001]), 413, "`messages` has more than 100000 items"),
        (CHAT, tool(json!({"type": "tool-a", "toolCallId": "a", "state": "x"})), 400, "`messages[0].parts[0].state`"),
        (CHAT, tool(huge), 413, "`messages[0].parts[0].output` is larger"),
        (CHAT, tool(json!({"type": "step-start"})), 409, "`messages` ends with an answer"),
        (AG_UI, json!({"threadId": "c", "messages": []}), 400, "`runId` is missing"),
        (AG_UI, content(json!(7)), 400, "`messages[0].content`"),
        (AG_UI, image("url"), 400, "`messages[0].content[0].source.value` must be a base64 `data:` URL"),
        (AG_UI, image("file"), 400, "`messages[0].content[0].source.type`"),
        (AG_UI, with("tools", json!([{"name": "a", "parameters": 1}])), 400, "`tools[0].parameters`"),
        (AG_UI, with("tools", json!([{"name": "refund"}])), 400, "already has a tool named `refund`"),
        (AG_UI, with("context", json!([{"description": "a"}])), 400, "`context[0].value` is missing"),
        (AG_UI, with("resume", json!([{"interruptId": "a", "status": "resolved"}])), 400, "`resume[0].payload`"),
        ("/v1/agents/nobody/chat", submit(&[user("u", "Hi")]), 404, "no agent"),
    ];
    for (path, body, status, cause) in cases {
        let (given, problem) = server.post(path, body).await;
        assert!(given == status && problem["detail"].as_str().unwrap().contains(cause), "{cause}: {problem}");
    }
    assert_eq!(answer(server.request(Method::POST, CHAT).body("{")).await.0, 400);
    assert_eq!(server.get(SESSION).await.0, 404);
    assert_requests(&world, 0);
}

async fn a_body_may_have_64_mib_and_no_more(world: World) {
    let server = world.start().await;
    world.fake.push(Reply::say("Hello."));
    let body = submit(&[user("old", "PAD"), user("old", ""), user("u1", "Hi")]).to_string();
    let body = body.replace("PAD", &"x".repeat((64 << 20) - body.len() + 3));
    assert_eq!(text(&Chunks::open(server.request(Method::POST, CHAT).body(body)).await.rest().await), "Hello.");

    for path in [CHAT, AG_UI] {
        let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
        let length = (64 << 20) + 1;
        let head = format!("POST {path} HTTP/1.1\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {length}\r\n\r\n");
        socket.write_all(head.as_bytes()).await.unwrap();
        let mut status = [0; 12];
        socket.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
}

async fn a_chat_belongs_to_one_agent(world: World) {
    let server = world.start().await;
    register_other(&server).await;
    world.fake.push(Reply::say("Hello."));
    chat(&server, &submit(&[user("u1", "Hi")])).await;
    assert_eq!(server.post("/v1/agents/other/chat", submit(&[user("u2", "Hi")])).await.0, 409);
    assert_eq!(server.post("/v1/agents/other/chat/c/stop", Value::Null).await.0, 409);
    for path in ["/v1/agents/other/chat/c", "/v1/agents/other/chat/c/stream?replay=true"] {
        assert_eq!(server.get(path).await.0, 409);
    }
    assert_requests(&world, 1);
}

async fn half_of_a_surrogate_pair_is_mended(world: World) {
    let server = world.start().await;
    world.fake.push(Reply::say("Hello."));
    let body = submit(&[user("u1", "Hi CUT")]).to_string().replace("CUT", r"\ud83d");
    Chunks::open(server.request(Method::POST, CHAT).body(body)).await.rest().await;
    assert_eq!(server.texts(SESSION).await, ["Hi \u{fffd}", "Hello."]);
}
