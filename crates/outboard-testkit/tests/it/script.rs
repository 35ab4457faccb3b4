//! Scripting, delivery and the record, which are alike on every wire.

use std::io;
use std::time::Duration;

use futures_util::StreamExt;
use outboard_testkit::{Body, Fake, Reply, Wire};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use crate::client::{Client, post};

const PATH: &str = "/v1/chat/completions";

fn hello(stream: bool) -> Value {
    json!({"model": "m", "stream": stream, "messages": [{"role": "user", "content": "Hello"}]})
}

async fn stream(reply: Reply) -> Body {
    let request = http::Request::post(PATH).body(hello(true).to_string().into()).unwrap();
    Fake::new().push(reply).handle(request).await.into_body()
}

#[test]
fn a_rejected_request_is_recorded_and_takes_no_reply() {
    let fake = Fake::new();
    fake.push(Reply::say("Hi").usage(3, 4));
    assert_eq!(post(&fake, PATH, &[], &json!({})).0, 400);
    assert_eq!(fake.remaining(), 1);
    assert_eq!(post(&fake, PATH, &[], &hello(false)).0, 200);
    let rejected: Vec<bool> = fake.requests().iter().map(|request| request.rejection().is_some()).collect();
    assert_eq!(rejected, [true, false]);
    assert_eq!((fake.usage().input(), fake.usage().output()), (3, 4));
}

#[test]
fn an_empty_script_says_so() {
    let (status, body) = post(&Fake::new(), PATH, &[], &hello(false));
    assert_eq!(status, 400);
    assert!(String::from_utf8_lossy(&body).contains("no reply left"));
}

#[test]
fn a_lenient_fake_takes_a_broken_history() {
    let mut client = Client::new(PATH, hello(false));
    client.set("/messages/0/role", "tool").assert_refused("orphan-result", "tool");
    client.fake.strict(false);
    client.assert_accepted();
}

#[test]
fn a_request_above_the_context_limit_overflows() {
    let client = Client::new(PATH, hello(false));
    client.fake.context_limit(5);
    client.assert_refused("context-overflow", "context_length_exceeded");
}

#[test]
fn every_wire_renders_the_text_plain_and_streamed() {
    for (wire, streamed) in Wire::ALL.iter().flat_map(|wire| [(*wire, false), (*wire, true)]) {
        let body = Reply::new().thinking("Hm.").search("a", &[]).text("Snow 雪").render(wire, streamed);
        assert!(String::from_utf8_lossy(&body).contains("Snow 雪"), "{wire:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_cut_a_reset_and_a_stall_each_send_the_same_bytes_first() {
    let reply = || Reply::say("Hi").chunked(10);
    let sizes = |body: Body| body.map(|chunk| chunk.map(|bytes| bytes.len()).map_err(|error| error.kind()));
    assert_eq!(sizes(stream(reply().cut_at(15)).await).collect::<Vec<_>>().await, [Ok(10), Ok(5)]);
    let reset = sizes(stream(reply().reset_at(15)).await).collect::<Vec<_>>().await;
    assert_eq!(reset, [Ok(10), Ok(5), Err(io::ErrorKind::ConnectionReset)]);
    let mut stalled = sizes(stream(reply().stall_at(15)).await);
    assert_eq!([stalled.next().await, stalled.next().await], [Some(Ok(10)), Some(Ok(5))]);
    assert!(timeout(Duration::from_secs(3600), stalled.next()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn pings_and_delays_run_on_the_virtual_clock() {
    let (start, second) = (Instant::now(), Duration::from_secs(1));
    let body = stream(Reply::say("Hi").delay(2 * second).pings(second, 5 * second)).await;
    let chunks: Vec<_> = body.map(Result::unwrap).collect().await;
    assert_eq!(chunks.iter().filter(|chunk| chunk.starts_with(b": keep-alive")).count(), 5);
    assert_eq!(start.elapsed(), 7 * second);
}
