//! The rules for creating, changing and listing sessions.

use std::collections::BTreeMap;

use super::samples::{ended, labels, rows, running};
use crate::{
    error::ErrorKind,
    event::Status,
    store::{Row, SessionInfo, SessionQuery, Store, Summary},
};

async fn ids(store: &Store, query: SessionQuery) -> Vec<String> {
    let mut ids: Vec<_> = store.sessions(query).await.unwrap().into_iter().map(|info| info.id).collect();
    ids.sort();
    ids
}

pub(super) async fn creating_twice_changes_nothing(store: Store, other: Store) {
    let first = store.create("s", "one", labels(&[("user", "ada")])).await.unwrap();
    assert_eq!(other.create("s", "two", BTreeMap::new()).await.unwrap(), first);
    assert_eq!(other.writer("s", "two").await.unwrap().metadata(), &first.metadata);
    assert_eq!(other.info("s").await.unwrap(), Some(first));
}

pub(super) async fn ids_are_only_text(store: Store, _: Store) {
    for id in ["../../escape", "a/b\\c", "'; DROP TABLE outboard_events; --", "007", "7", "É", "é", " "] {
        store.writer(id, "agent").await.unwrap().append(rows([1]), vec![], None).await.unwrap();
        assert_eq!(store.info(id).await.unwrap().unwrap().id, id);
    }
    for id in ["", "a\0b", "a\nb", &"x".repeat(257)] {
        assert_eq!(store.writer(id, "agent").await.unwrap_err().kind(), ErrorKind::Usage);
        assert_eq!(store.info(id).await.unwrap(), None);
    }
    assert_eq!(store.create("s", "agent", labels(&[("k", "\0")])).await.unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(store.sessions(SessionQuery::new().metadata("k", "\0")).await.unwrap(), []);
}

pub(super) async fn lists_are_filtered(store: Store, _: Store) {
    store.create("empty", "one", labels(&[("user", "ada"), ("plan", "1")])).await.unwrap();
    store.create("running", "one", labels(&[("user", "ada")])).await.unwrap();
    store.writer("running", "one").await.unwrap().append(rows([1]), vec![], running("")).await.unwrap();
    let mut undone = store.writer("undone", "three").await.unwrap();
    undone.append(rows([1]), vec![], running("")).await.unwrap();
    undone.append(rows([2]), vec![], Some(Summary::default())).await.unwrap();
    store.writer("done", "two").await.unwrap().append(rows([1]), vec![], ended(Status::Done)).await.unwrap();

    let all = SessionQuery::new;
    assert_eq!(ids(&store, all().agent("two")).await, ["done"]);
    assert_eq!(ids(&store, all().metadata("user", "ada")).await, ["empty", "running"]);
    assert_eq!(ids(&store, all().metadata("user", "ada").metadata("plan", "1")).await, ["empty"]);
    assert_eq!(ids(&store, all().metadata("user", "ad")).await, [""; 0]);
    assert_eq!(ids(&store, all().unfinished()).await, ["running"]);
}

pub(super) async fn lists_are_filtered_by_tenant_status_and_time(store: Store, _: Store) {
    let first = store.create("@acme:new", "agent", BTreeMap::new()).await.unwrap();
    for (id, status) in [("@acme:done", Status::Done), ("@acme2:failed", Status::Failed), ("own", Status::Done)] {
        store.writer(id, "agent").await.unwrap().append(rows([1]), vec![], ended(status)).await.unwrap();
    }
    let (all, later) = (SessionQuery::new, store.info("@acme:done").await.unwrap().unwrap().updated);
    assert_eq!(first.tenant, "acme");
    assert_eq!(ids(&store, all().tenant("acme")).await, ["@acme:done", "@acme:new"]);
    assert_eq!(ids(&store, all().tenant("")).await, ["own"]);
    assert_eq!(ids(&store, all().status(Status::Done)).await, ["@acme:done", "own"]);
    assert_eq!(ids(&store, all().without_turns()).await, ["@acme:new"]);
    assert_eq!(ids(&store, all().since(later).tenant("acme")).await, ["@acme:done"]);
    assert_eq!(ids(&store, all().before(later).after(jiff::Timestamp::MAX, "z")).await, ["@acme:new"]);
}

pub(super) async fn a_search_finds_words_in_titles_and_messages(store: Store, other: Store) {
    let say = async |id: &str, seq, kind: &str, text: &str| {
        let event = format!(r#"{{"type":"{kind}","text":{}}}"#, serde_json::Value::from(text));
        let mut writer = store.writer(id, "agent").await.unwrap();
        writer.append(vec![Row::new(seq, event, None)], vec![], None).await.unwrap();
        writer.release().await;
    };
    let find = async |text: &str| ids(&other, SessionQuery::new().text(text)).await;
    say("ticket-42", 1, "user.message", "Where is my PARCEL?\0 Größe: 東京都").await;
    say("b", 1, "user.message", "A parcel, or 'two' \"AND\" a:b").await;
    say("b", 2, "session.error", "unheard").await;
    assert_eq!(find("Parc").await, ["b", "ticket-42"]);

    say("ticket-42", 2, "agent.message", "It left Oslo.").await;
    other.set_title("b", "Refund").await.unwrap();
    for text in ["oslo parcel", "größe", "東京", "ticket-42"] {
        assert_eq!(find(text).await, ["ticket-42"], "{text}");
    }
    for text in ["refund", "'two' \"AND\" a:b*", "or"] {
        assert_eq!(find(text).await, ["b"], "{text}");
    }
    for number in 0..30 {
        say(&format!("later-{number:02}"), 1, "user.message", "Thanks.").await;
    }
    for (text, newest) in [("thanks", "later-29"), ("parcel", "ticket-42")] {
        assert_eq!(ids(&other, SessionQuery::new().text(text).limit(1)).await, [newest], "{text}");
    }
    other.set_title("b", "Other").await.unwrap();
    store.delete("ticket-42").await.unwrap();
    store.create("ticket-42", "agent", BTreeMap::new()).await.unwrap();
    for text in ["refund", "oslo", "unheard", "pa", "?\0"] {
        assert_eq!(find(text).await, [""; 0], "{text}");
    }
}

pub(super) async fn pages_cover_the_list_newest_first(store: Store, _: Store) {
    for id in ["a", "b", "c", "d", "e"] {
        store.create(id, "agent", BTreeMap::new()).await.unwrap();
    }
    let mut listed: Vec<SessionInfo> = store.sessions(SessionQuery::new().limit(2)).await.unwrap();
    for size in [2, 1, 0] {
        let last = listed.last().unwrap();
        let page = store.sessions(SessionQuery::new().after(last.updated, &last.id).limit(2)).await.unwrap();
        assert_eq!(page.len(), size);
        listed.extend(page);
    }
    assert_eq!(listed.iter().map(|info| info.id.as_str()).collect::<String>(), "edcba");
}

pub(super) async fn an_append_moves_a_session_to_the_top(store: Store, other: Store) {
    store.create("z", "agent", BTreeMap::new()).await.unwrap();
    store.create("a", "agent", BTreeMap::new()).await.unwrap();
    store.writer("z", "agent").await.unwrap().append(rows([1]), vec![], None).await.unwrap();
    assert_eq!(other.sessions(SessionQuery::new().limit(1)).await.unwrap()[0].id, "z");
}

pub(super) async fn a_title_and_metadata_last_through_appends(store: Store, other: Store) {
    let (title, metadata) = ("Ada's \"parcel\" é", labels(&[("user", "bob")]));
    store.create("s", "agent", labels(&[("user", "ada"), ("plan", "1")])).await.unwrap();
    let mut writer = store.writer("s", "agent").await.unwrap();
    writer.append(rows([1]), vec![], running("Automatic")).await.unwrap();
    let before = store.info("s").await.unwrap().unwrap();

    other.set_title("s", title).await.unwrap();
    other.set_metadata("s", metadata.clone()).await.unwrap();
    let changed = SessionInfo { title: title.into(), metadata: metadata.clone(), ..before };
    assert_eq!(store.sessions(SessionQuery::new()).await.unwrap(), [changed]);

    writer.append(rows([2]), vec![], running("Automatic")).await.unwrap();
    let info = other.create("s", "agent", BTreeMap::new()).await.unwrap();
    assert_eq!((info.title.as_str(), &info.metadata), (title, &metadata));

    other.set_title("s", "").await.unwrap();
    let info = store.info("s").await.unwrap().unwrap();
    assert_eq!((info.title.as_str(), &info.metadata), ("Automatic", &metadata));
}

pub(super) async fn an_update_creates_no_session(store: Store, _: Store) {
    assert_eq!(store.set_title("s", "A title").await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(store.set_metadata("s", BTreeMap::new()).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(store.info("s").await.unwrap(), None);
}
