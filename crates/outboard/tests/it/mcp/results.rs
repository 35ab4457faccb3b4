//! Arguments and results arrive whole, on each transport.

use outboard::McpServer;
use outboard_testkit::Wire;
use serde_json::{Value, json};

use super::{
    agent, call,
    server::{Server, response},
};
use crate::{
    functions::{DIGITS, call_with_digits},
    harness::*,
};

const TOOLS: &str = r#"{"tools":[{"name":"show","description":"Half \ud83d","inputSchema":{"type":"object"}}]}"#;

/// The text and the images that the model gets for a result, which must be the same on every transport.
async fn seen(result: &str) -> (String, Vec<Value>) {
    let (plain, streamed, folder) = (Server::start().await, Server::start().await, tempfile::tempdir().unwrap());
    for (method, result) in [("tools/list", TOOLS), ("tools/call", result)] {
        plain.script_result(method, result);
        streamed.script(method, 200, "text/event-stream", &format!("id: 1\ndata:\n\ndata: {}\n\n", response(result)));
    }
    let mut servers = vec![McpServer::http(plain.url()), McpServer::http(streamed.url())];
    #[cfg(unix)]
    servers.push(super::stdio::scripted(folder.path(), TOOLS, result));

    let mut seen = Vec::new();
    for server in servers {
        let world = World::new();
        call(&world, &agent(&world, server).build().unwrap(), "show", json!({})).await;
        let request = world.last_request();
        assert_eq!(request.body()["tools"][0]["description"], "Half \u{fffd}");
        let content = &request.body()["messages"][2]["content"][0]["content"];
        let blocks = content.as_array().cloned().unwrap_or_else(|| vec![json!({"text": content})]);
        let text: String = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
        seen.push((text, blocks.iter().filter_map(|block| block.get("source").cloned()).collect::<Vec<_>>()));
    }
    seen.dedup();
    assert_eq!(seen.len(), 1, "{seen:?}");
    seen.remove(0)
}

async fn text_beside(texts: &[&str], structured: &str) -> String {
    let content: Value = texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
    seen(&format!(r#"{{"content":{content},"structuredContent":{structured}}}"#)).await.0
}

#[tokio::test]
async fn structured_content_keeps_every_digit_beside_text_that_does_not_hold_it() {
    assert_eq!(text_beside(&[], DIGITS).await, DIGITS);
    assert_eq!(text_beside(&[" \n", ""], DIGITS).await, DIGITS);
    for text in ["Found one.", &DIGITS.replace("3961", "4000")] {
        assert_eq!(text_beside(&[text], DIGITS).await, format!("{text}\n{DIGITS}"));
    }
}

#[tokio::test]
async fn structured_content_that_the_text_holds_is_not_sent_twice() {
    let spaced = r#"{ "grams": 0.12345678901234567890123, "parcel": 18446744073709563961 }"#;
    assert_eq!(text_beside(&[spaced], DIGITS).await, spaced);
    assert_eq!(text_beside(&["Shipped."], r#"{"result":"Shipped."}"#).await, "Shipped.");
    assert_eq!(text_beside(&["a", "2"], r#"{"result":["a",2]}"#).await, "a\n2");
}

#[tokio::test]
async fn half_a_surrogate_pair_becomes_a_replacement_character() {
    let result = r#"{"content":[{"type":"text","text":"Cut \ud83d"}],"structuredContent":{"\ude00":"\ud83d\ude00"}}"#;
    assert_eq!(seen(result).await.0, "Cut \u{fffd}\n{\"\\ufffd\":\"\\ud83d\\ude00\"}");
}

#[tokio::test]
async fn embedded_images_and_resources_reach_the_model() {
    let resource = |uri, media_type, blob| json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": blob}});
    let content = json!([
        resource("shop://label", "application/octet-stream", "iVBORw0KGgo="),
        {"type": "image", "mimeType": "image/jpg", "data": "/9j/\n4A=="},
        resource("shop://rows", "text/csv", "YSxiCjEsMg=="),
        {"type": "resource", "resource": {"uri": "shop://note", "text": "Fragile."}},
        {"type": "resource_link", "uri": "shop://all", "name": "all", "description": "Every order."},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAEC"},
        {"type": "table", "rows": [7]},
    ]);

    let (text, images) = seen(&json!({"content": content}).to_string()).await;

    let expected = "[Resource shop://label]\n[Resource shop://rows]\na,b\n1,2\n[Resource shop://note]\nFragile.\n\
        [Resource all: shop://all] Every order.\n[3 bytes of type \"audio/wav\", which cannot be shown to the model]\n";
    assert!(text.strip_prefix(expected).is_some_and(|unknown| unknown.contains(r#""rows":[7]"#)), "{text}");
    let image = |media_type, data| json!({"type": "base64", "media_type": media_type, "data": data});
    assert_eq!(images, [image("image/png", "iVBORw0KGgo="), image("image/jpeg", "/9j/4A==")]);
}

#[tokio::test]
async fn arguments_keep_their_order_and_every_digit() {
    let (server, folder) = (Server::start().await, tempfile::tempdir().unwrap());
    server.script_result("tools/list", TOOLS);
    let mut servers = vec![McpServer::http(server.url())];
    #[cfg(unix)]
    servers.push(super::stdio::scripted(folder.path(), TOOLS, r#"{"content":[]}"#));
    for server in servers {
        let world = World::new();
        let agent = call_with_digits(&world, Wire::Anthropic, "show").tool(server).build().unwrap();
        world.say(&agent, "Go").await;
    }

    let wanted = format!(r#""arguments":{DIGITS}"#);
    assert!(server.seen().iter().any(|request| request.body.contains(&wanted)));
    #[cfg(unix)]
    assert!(std::fs::read_to_string(folder.path().join("calls")).unwrap().contains(&wanted));
}
