//! The rules for a session's log.

use super::samples::{ended, rows};
use crate::{
    cost::Cost,
    error::ErrorKind,
    event::Status,
    message::Usage,
    store::{Row, Store, Summary},
};

pub(super) async fn a_log_reads_back_in_order(store: Store, other: Store) {
    let mut writer = store.writer("s", "agent").await.unwrap();
    writer.append(rows(1..=3), vec![], None).await.unwrap();
    writer.append(rows(4..=5), vec![], None).await.unwrap();

    assert_eq!(other.rows("s", 0).await.unwrap(), rows(1..=5));
    assert_eq!(other.rows("s", 3).await.unwrap(), rows(4..=5));
    assert_eq!(other.rows("s", u64::MAX).await.unwrap(), []);
    assert_eq!(other.info("s").await.unwrap().unwrap().last_seq, 5);
    let page = other.events_page("s", 1, 2).await.unwrap();
    assert_eq!(page.iter().map(|event| event.seq).collect::<Vec<_>>(), [Some(2), Some(3)]);
    assert_eq!(other.events("unknown", 0).await.unwrap_err().kind(), ErrorKind::NotFound);
}

pub(super) async fn key_order_nul_surrogates_and_long_numbers_survive(store: Store, other: Store) {
    let json = r#"{"z":"\u0000 \ud83d é","a":123456789012345678901234567890,"f":1.10}"#;
    let row = Row { seq: 1, event: json.into(), record: Some(json.into()) };
    let summary = Summary { status: Some(Status::Done), title: "a\0b".into(), turns: 1, ..Summary::default() };
    store.writer("s", "agent").await.unwrap().append(vec![row.clone()], vec![], Some(summary)).await.unwrap();

    assert_eq!(other.rows("s", 0).await.unwrap(), [row]);
    assert_eq!(other.info("s").await.unwrap().unwrap().title, "a\0b");
}

pub(super) async fn a_gap_or_a_repeat_stores_nothing(store: Store, _: Store) {
    let mut writer = store.writer("s", "agent").await.unwrap();
    writer.append(rows(1..=2), vec![], None).await.unwrap();
    for batch in [rows([4]), rows([2, 3]), rows([3, 5]), rows([0])] {
        assert_eq!(writer.append(batch, vec![], ended(Status::Done)).await.unwrap_err().kind(), ErrorKind::Store);
    }
    let info = store.info("s").await.unwrap().unwrap();
    assert_eq!((info.last_seq, info.status), (2, None));
    writer.append(rows([3]), vec![], None).await.unwrap();
    assert_eq!(store.rows("s", 0).await.unwrap(), rows(1..=3));
}

pub(super) async fn a_deleted_session_starts_afresh(store: Store, _: Store) {
    store.writer("s", "agent").await.unwrap().append(rows(1..=2), vec![], None).await.unwrap();
    store.set_title("s", "Gone").await.unwrap();
    assert!(store.delete("s").await.unwrap());
    assert_eq!(store.events("s", 0).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(!store.delete("s").await.unwrap());
    store.writer("s", "agent").await.unwrap().append(rows([1]), vec![], None).await.unwrap();
    assert_eq!(store.rows("s", 0).await.unwrap(), rows([1]));
    assert_eq!(store.info("s").await.unwrap().unwrap().title, "");
}

pub(super) async fn a_large_batch_is_stored_whole(store: Store, other: Store) {
    let mut batch = rows(1..=300);
    batch[150].record = Some(format!("\"{}\"", "é".repeat(600_000)));
    store.writer("s", "agent").await.unwrap().append(batch.clone(), vec![], None).await.unwrap();
    assert!(other.rows("s", 0).await.unwrap() == batch, "300 rows, one of them over a megabyte, came back changed");
}

pub(super) async fn a_summary_stays_until_the_next(store: Store, other: Store) {
    let mut writer = store.writer("s", "agent").await.unwrap();
    assert_eq!(other.rows("s", 0).await.unwrap(), []);
    let (usage, cost) = (Usage { input_tokens: Some(7), ..Usage::default() }, Cost::reported("0.1".parse().unwrap()));
    let summary = ended(Status::Waiting).map(|it| Summary { usage: usage.clone(), cost: cost.clone(), ..it });
    writer.append(rows([1]), vec![], summary).await.unwrap();
    writer.append(rows([2]), vec![], None).await.unwrap();

    let info = other.info("s").await.unwrap().unwrap();
    assert_eq!((info.status, info.turns, info.usage, info.cost), (Some(Status::Waiting), 1, usage, cost));
}
