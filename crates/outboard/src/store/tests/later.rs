//! Logs that a later release wrote to.

use serde_json::{Value, json};

use crate::{
    error::ErrorKind,
    event::{EventKind, Status, UserMessage},
    message::{BlockRole, Stop},
    session::{Journal, Snapshot},
    store::{Row, Store},
};

/// Stores the session `id`. A `record` among an event's fields becomes its record.
async fn write(store: &Store, id: &str, events: impl IntoIterator<Item = Value>) {
    let row = |(mut event, seq): (Value, u64)| {
        let record = event.as_object_mut().unwrap().remove("record").map(|record| record.to_string());
        (event["session"], event["turn"], event["seq"]) = (json!(id), json!(1), json!(seq));
        event["at"] = json!("2026-01-01T00:00:00Z");
        Row { seq, event: event.to_string(), record }
    };
    let mut writer = store.writer(id, "agent").await.unwrap();
    writer.append(events.into_iter().zip(1..).map(row).collect(), vec![], None).await.unwrap();
    writer.release().await;
}

fn message() -> Value {
    json!({"type": "user.message", "text": "hi"})
}

fn unknown() -> Value {
    json!({"type": "memory.saved", "text": 7, "request": "of another shape", "record": {"reply": "likewise"}})
}

async fn seqs(store: &Store, after: u64, limit: usize) -> Vec<u64> {
    store.events_page("s", after, limit).await.unwrap().iter().map(|event| event.seq.unwrap()).collect()
}

#[tokio::test]
async fn events_of_unknown_types_are_left_out_of_full_pages() {
    let store = Store::memory();
    write(&store, "s", [message(), unknown(), unknown(), unknown(), message(), message(), unknown()]).await;
    assert_eq!(seqs(&store, 0, usize::MAX).await, [1, 5, 6]);
    assert_eq!(seqs(&store, 0, 2).await, [1, 5]);
    assert_eq!(seqs(&store, 1, 1).await, [5]);
    assert_eq!(seqs(&store, 5, 2).await, [6]);
    assert_eq!(seqs(&store, 0, 0).await, [0; 0]);
}

#[tokio::test]
async fn a_log_goes_on_after_an_event_of_an_unknown_type() {
    let store = Store::memory();
    write(&store, "s", [message(), unknown()]).await;
    let known = Snapshot::default().refresh(&store, "s").await.unwrap();
    let writer = store.writer("s", "agent").await.unwrap();
    let mut journal = Journal::open(&store, "s".into(), writer, known, Default::default()).await.unwrap();
    let message: UserMessage = serde_json::from_value(message()).unwrap();
    journal.add(EventKind::UserMessage(message), None, None);
    assert_eq!(journal.close().await.unwrap().state.history.turns.len(), 2);
    assert_eq!(seqs(&store, 0, usize::MAX).await, [1, 3]);
}

#[tokio::test]
async fn unknown_words_and_records_leave_a_session_readable() {
    let store = Store::memory();
    let cost = json!({"usd": "1", "status": "invoiced"});
    let reply = json!({
        "origin": {"provider": "p", "wire": "w", "model": "m", "realm": "r"}, "stop": "handoff",
        "blocks": [{"raw": {}, "role": "text"}, {"raw": {}, "role": {"summary": 1}}], "calls": [], "work": [],
        "withholdsWork": false, "files": [], "finalText": 0, "metered": 0, "asked": {},
    });
    let events = [
        json!({"type": "user.message", "text": "hi", "record": {"voice": []}}),
        json!({"type": "model.request.failed", "status": 500, "message": "No.", "next": "queue"}),
        json!({
            "type": "model.request.completed", "provider": "p", "model": "m", "stopReason": "handoff", "usage": {},
            "cost": cost, "providerMetadata": {"status": "kept"}, "record": {"reply": reply},
        }),
        json!({"type": "tool.call.decided", "callId": "c", "decision": "defer"}),
        json!({
            "type": "tool.call.completed", "callId": "c", "name": "f", "tool": "f", "executedBy": "browser",
            "output": "", "isError": true, "errorKind": "quota",
        }),
        json!({
            "type": "session.error", "kind": "new_kind", "message": "Said.", "tools": [], "fatal": false,
            "record": {"repair": {"summarize": {"through": 3}}},
        }),
        json!({"type": "turn.completed", "status": "handed_off", "usage": {}, "cost": cost, "files": []}),
    ];
    write(&store, "s", events).await;

    let read = json!(store.events("s", 0).await.unwrap());
    for (path, word) in [
        ("/1/next", "stop"),
        ("/2/cost/status", "partial"),
        ("/2/providerMetadata/status", "kept"),
        ("/3/decision", "deny"),
        ("/4/executedBy", "provider"),
        ("/4/errorKind", "failed"),
        ("/5/message", "Said."),
        ("/6/status", "incomplete"),
    ] {
        assert_eq!(read.pointer(path).unwrap(), word);
    }
    let state = Snapshot::default().refresh(&store, "s").await.unwrap().state;
    let (turn, step) = (&state.history.turns[0], &state.history.turns[0].steps[0]);
    assert_eq!((turn.status, step.reply.stop), (Some(Status::Incomplete), Stop::Incomplete));
    assert_eq!(Vec::from_iter(step.roles()), [&BlockRole::Text, &BlockRole::Other]);
}

#[tokio::test]
async fn a_known_type_with_a_bad_body_is_an_error() {
    let store = Store::memory();
    let bad = [
        json!({"type": "user.message", "text": 7}),
        json!({"type": "session.error", "kind": "new_kind"}),
        json!({"type": "tool.call.decided", "callId": "c", "decision": 7}),
        json!({"text": "no type"}),
    ];
    for (event, id) in bad.into_iter().zip(["a", "b", "c", "d"]) {
        write(&store, id, [event]).await;
        assert_eq!(store.events(id, 0).await.unwrap_err().kind(), ErrorKind::Store);
        assert!(Snapshot::default().refresh(&store, id).await.is_err());
    }
    write(&store, "record", [json!({"type": "user.message", "text": "hi", "record": {"attachments": 7}})]).await;
    assert!(Snapshot::default().refresh(&store, "record").await.is_err());
}
