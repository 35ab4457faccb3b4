//! Searching and filtering sessions.

use outboard_testkit::Reply;
use serde_json::json;

use crate::harness::{World, call, on_each_store};

on_each_store!(sessions_are_found_by_their_words_status_tenant_and_date);

async fn sessions_are_found_by_their_words_status_tenant_and_date(world: World) {
    let server = world.start().await;
    let (holder, _) = server.key(json!({"tenant": "acme"})).await;
    world.fake.script([Reply::say("The harbour is in Göteborg."), call("refund")]);
    for (holder, id, text) in [(&server, "a", "Where is it?"), (&holder, "b", "Refund the harbour fee, 100%.")] {
        let session = holder.create(json!({"agent": "assistant", "id": id})).await;
        holder.ask(&session, json!({"text": text})).await;
    }
    server.create(json!({"agent": "assistant", "id": "c", "title": "Empty"})).await;

    for (query, found) in [
        ("q=HARB", &["@acme:b", "a"][..]),
        ("q=harbour+göteborg", &["a"]),
        ("q=harbour&status=waiting", &["@acme:b"]),
        ("q=%22+OR+*+:%26!", &[]),
        ("q=empty", &["c"]),
        ("status=new", &["c"]),
        ("status=running", &[]),
        ("tenant=acme", &["@acme:b"]),
        ("tenant=&since=2020-01-01", &["c", "a"]),
        ("until=2020-01-01", &[]),
    ] {
        assert_eq!(server.find(query).await, found, "{query}");
    }
    assert_eq!(holder.find("q=harbour").await, ["b"]);
    assert_eq!(server.get("/v1/sessions?status=sleeping").await.0, 400);

    server.patch("/v1/sessions/c", json!({"title": "Renamed"})).await;
    assert_eq!((server.find("q=empty").await.len(), server.find("q=renamed").await.len()), (0, 1));
}
