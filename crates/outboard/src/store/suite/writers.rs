//! The rules for leases.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::samples::{labels, rows};
use crate::{error::ErrorKind, store::Store};

pub(super) async fn a_session_has_one_writer(store: Store, other: Store) {
    let first = store.writer("s", "agent").await.unwrap();
    assert_eq!(other.writer("s", "agent").await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(store.writer("s", "agent").await.unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(other.delete("s").await.unwrap_err().kind(), ErrorKind::Busy);
    other.writer("another", "agent").await.unwrap();

    first.release().await;
    drop(other.writer("s", "agent").await.unwrap());
    other.writer("s", "agent").await.unwrap().append(rows([1]), vec![], None).await.unwrap();
}

pub(super) async fn a_lease_creates_a_session_or_gives_it_as_it_is(store: Store, other: Store) {
    let mut first = store.writer_with("s", "agent", labels(&[("team", "a")])).await.unwrap();
    first.append(rows([1]), vec![], None).await.unwrap();
    assert!(first.began_empty);
    first.release().await;

    let second = other.writer_with("s", "agent", labels(&[("team", "b")])).await.unwrap();
    assert_eq!((second.metadata(), second.began_empty), (&labels(&[("team", "a")]), false));
}

pub(super) async fn a_session_is_busy_while_it_has_a_writer(store: Store, other: Store) {
    let ids = ["s", "idle", "unknown", "\0"].map(String::from);
    store.create("idle", "agent", BTreeMap::new()).await.unwrap();
    let writer = store.writer("s", "agent").await.unwrap();
    assert_eq!(Vec::from_iter(other.busy(&ids).await.unwrap()), ["s"]);

    writer.release().await;
    assert!(other.busy(&ids).await.unwrap().is_empty());
    drop(store.writer("s", "agent").await.unwrap());
    assert!(store.busy(&ids).await.unwrap().is_empty());
}

pub(super) async fn many_sessions_append_at_once(store: Store, other: Store) {
    let tasks = (0..20).map(|number| {
        let store = if number % 2 == 0 { store.clone() } else { other.clone() };
        async move {
            let mut writer = store.writer(&number.to_string(), "agent").await.unwrap();
            for seq in 1..=3 {
                writer.append(rows([seq]), vec![], None).await.unwrap();
                writer.append(rows([seq]), vec![], None).await.unwrap_err();
            }
        }
    });
    join_all(tasks).await;
    for number in 0..20 {
        assert_eq!(store.rows(&number.to_string(), 0).await.unwrap(), rows(1..=3));
    }
}

pub(super) async fn of_writers_that_race_one_wins(store: Store, other: Store) {
    let attempts = join_all([&store, &other, &store, &other].map(|store| store.writer("s", "agent"))).await;
    let refusals: Vec<_> = attempts.iter().filter_map(|attempt| Some(attempt.as_ref().err()?.kind())).collect();
    assert_eq!(refusals, [ErrorKind::Busy; 3]);
}
