use std::sync::Arc;

use outboard::Store;
use serde_json::{Value, json};

use super::{Delta, Frame, Live, Reader, Signal};
use crate::limits;

async fn reader(live: &Arc<Live>) -> Reader {
    let store = Store::memory();
    store.create("s", "agent", Default::default()).await.unwrap();
    Reader::new(live.clone(), store, "s".into(), 0)
}

fn event(kind: &str, offset: usize, text: &str) -> Value {
    let mut event = json!({
        "type": kind, "session": "s", "turn": 1, "request": 1, "at": "2026-01-01T00:00:00Z",
        "offset": offset, "text": text,
    });
    if kind == "tool.call.delta" {
        event["callId"] = "c".into();
    }
    event
}

fn delta(event: &Value) -> Delta {
    Delta::from_event(serde_json::from_str(&event.to_string()).unwrap(), 0).unwrap()
}

fn text(offset: usize, text: &str) -> Value {
    event("agent.message.delta", offset, text)
}

async fn next(reader: &mut Reader) -> Value {
    let Some(Frame::Delta(delta)) = reader.next().await else { panic!("there is no delta") };
    serde_json::from_str(&delta.to_event("s")).unwrap()
}

#[tokio::test]
async fn a_late_reader_gets_each_text_whole_and_in_the_shape_of_its_event() {
    let live = Arc::<Live>::default();
    let kinds = ["agent.reasoning.delta", "agent.message.delta", "tool.call.delta"];
    for (offset, piece) in [(0, "é"), (2, "b")] {
        kinds.iter().for_each(|kind| live.delta("s", delta(&event(kind, offset, piece))));
    }
    let mut reader = reader(&live).await;
    for kind in kinds {
        assert_eq!(next(&mut reader).await, event(kind, 0, "éb"));
    }
}

#[tokio::test]
async fn text_after_a_lost_delta_waits_for_the_replay() {
    let live = Arc::<Live>::default();
    let mut reader = reader(&live).await;
    for arrived in [text(0, "ab"), text(4, "ef"), text(0, "abcdef")] {
        live.receive("s", &Signal::Delta(delta(&arrived)));
    }
    assert_eq!([next(&mut reader).await, next(&mut reader).await], [text(0, "ab"), text(2, "cdef")]);
}

#[tokio::test]
async fn a_reader_who_falls_behind_is_dropped_and_the_others_go_on() {
    let live = Arc::<Live>::default();
    let (mut slow, mut quick) = (reader(&live).await, reader(&live).await);
    let piece = "x".repeat(limits::BACKLOG_BYTES / 4);
    for number in 0..6 {
        live.delta("s", delta(&text(number * piece.len(), &piece)));
        assert_eq!(next(&mut quick).await["offset"], number * piece.len());
    }
    assert_eq!(slow.next().await, None);

    drop((slow, quick));
    live.abandon("s");
    assert!(live.sessions().is_empty());
}
