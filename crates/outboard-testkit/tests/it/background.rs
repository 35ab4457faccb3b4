//! Background runs on OpenAI Responses.

use std::time::Duration;

use futures_util::StreamExt;
use outboard_testkit::{Fake, Reply};
use serde_json::{Value, json};
use tokio::time::sleep;

const MINUTE: Duration = Duration::from_secs(60);

/// The status, and the body or each event's data.
async fn send(fake: &Fake, method: &str, path: &str, key: &str, body: Value) -> (u16, Vec<Value>) {
    let request = http::Request::builder().method(method).uri(format!("/v1/responses{path}"));
    let response = fake.handle(request.header("authorization", key).body(body.to_string().into()).unwrap()).await;
    let status = response.status().as_u16();
    let bytes = response.into_body().filter_map(async |chunk| chunk.ok().map(Vec::from)).concat().await;
    let text = String::from_utf8(bytes).unwrap();
    (status, text.lines().filter_map(|line| serde_json::from_str(line.trim_start_matches("data: ")).ok()).collect())
}

/// A fake with one run, the events that its first client got, and its path.
async fn start(reply: Reply, is_streamed: bool) -> (Fake, Vec<Value>, String) {
    let fake = Fake::new();
    fake.push(reply);
    let body = json!({"model": "gpt-5.6", "input": "Hello.", "background": true, "stream": is_streamed});
    let (_, events) = send(&fake, "POST", "", "Bearer one", body).await;
    let path = format!("/{}", fake.runs()[0].id());
    (fake, events, path)
}

async fn get(fake: &Fake, path: &str) -> (u16, Vec<Value>) {
    send(fake, "GET", path, "Bearer one", Value::Null).await
}

#[tokio::test(start_paused = true)]
async fn keep_alives_are_numbered_for_each_connection_and_other_events_for_the_run() {
    let (fake, _, path) = start(Reply::say("Hello there.").cut_after(1), true).await;
    let (_, events) = get(&fake, &format!("{path}?stream=true&starting_after=3")).await;
    let numbers = Vec::from_iter(events.iter().take(4).map(|event| event["sequence_number"].clone()));
    assert_eq!((&events[2]["type"], json!(numbers)), (&json!("keepalive"), json!([4, 5, 2, 6])));
    assert_eq!(get(&fake, &format!("{path}?stream=true&starting_after=999")).await.0, 400);
}

#[tokio::test(start_paused = true)]
async fn after_five_minutes_it_can_only_be_polled() {
    let (fake, _, path) = start(Reply::say("Hi.").runs_for(MINUTE * 10).cut_after(1), true).await;
    sleep(MINUTE * 6).await;
    let (status, error) = get(&fake, &format!("{path}?stream=true")).await;
    assert!(status == 400 && error[0].to_string().contains("more than 5 minutes old"));
    assert_eq!(get(&fake, &path).await.1[0]["status"], "in_progress");
    sleep(MINUTE * 5).await;
    assert_eq!(get(&fake, &path).await.1[0]["status"], "completed");
    assert_eq!(send(&fake, "POST", &format!("{path}/cancel"), "Bearer one", Value::Null).await.0, 400);
}

#[tokio::test(start_paused = true)]
async fn only_its_own_account_can_cancel_it_and_only_a_streamed_one_streams() {
    let (fake, first, path) = start(Reply::say("Hi.").runs_for(MINUTE), false).await;
    assert_eq!(first[0]["status"], "queued");
    assert_eq!((get(&fake, &format!("{path}?stream=true")).await.0, fake.rejections().len()), (400, 1));
    let cancel = async |key| send(&fake, "POST", &format!("{path}/cancel"), key, Value::Null).await;
    assert_eq!(cancel("Bearer two").await.0, 404);
    let cancelled = cancel("Bearer one").await;
    assert_eq!((&cancelled.1[0]["status"], &cancelled), (&json!("cancelled"), &cancel("Bearer one").await));
}
