//! The rules for the ledger.

use jiff::Timestamp;

use super::samples::{entry, labels, rows, time};
use crate::{
    cost::Cost,
    store::{LedgerEntry, LedgerQuery, Store},
};

pub(super) async fn the_ledger_outlives_its_sessions(store: Store, other: Store) {
    let entries = [entry("s", 1, 0, "0.1234567890123456789"), entry("s", 1, 1, "2")];
    for entry in &entries {
        let mut writer = store.writer("s", "agent").await.unwrap();
        writer.append(rows([1]), vec![entry.clone()], None).await.unwrap();
        writer.release().await;
        assert!(store.delete("s").await.unwrap());
    }
    assert_eq!(other.ledger(LedgerQuery::new()).await.unwrap(), entries);
}

pub(super) async fn an_entry_is_stored_with_its_events_or_not_at_all(store: Store, other: Store) {
    store.create("s", "agent", Default::default()).await.unwrap();
    let mut writer = store.writer("s", "a later agent").await.unwrap();
    let open = LedgerEntry { cost: Cost::unknown("its end"), ..entry("s", 1, 0, "0") };
    writer.append(rows([1]), vec![entry("s", 1, 0, "9"), open.clone()], None).await.unwrap();
    writer.append(rows([3]), vec![entry("s", 1, 0, "1"), entry("s", 3, 0, "1")], None).await.unwrap_err();
    assert_eq!(other.ledger(LedgerQuery::new()).await.unwrap(), [open]);

    writer.append(rows([2]), vec![entry("s", 1, 0, "2")], None).await.unwrap();
    assert_eq!(other.ledger(LedgerQuery::new()).await.unwrap(), [entry("s", 1, 0, "2")]);
}

pub(super) async fn an_entry_says_whose_it_is(store: Store, other: Store) {
    let mut writer = store.writer_with("@acme:s", "agent", labels(&[("user", "ada")])).await.unwrap();
    writer.payer = "key_1".into();
    writer.append(rows([1]), vec![entry("@acme:s", 1, 0, "1")], None).await.unwrap();
    let (tenant, payer, user) = ("acme".into(), "key_1".into(), "ada".into());
    let labelled = LedgerEntry { tenant, payer, user, ..entry("@acme:s", 1, 0, "1") };
    assert_eq!(other.ledger(LedgerQuery::new()).await.unwrap(), [labelled]);
}

pub(super) async fn the_ledger_is_read_by_time_and_in_pages(store: Store, _: Store) {
    let all = [("a", 1, 0), ("B", 1, 1), ("a", 2, 1), ("a", 10, 1), ("B", 2, 2)];
    let all = all.map(|(session, seq, second)| entry(session, seq, second, "1"));
    for id in ["a", "B"] {
        let own = all.iter().filter(|entry| entry.session == id).cloned().collect();
        store.writer(id, "agent").await.unwrap().append(rows([1]), own, None).await.unwrap();
    }
    let read = async |query: LedgerQuery| store.ledger(query).await.unwrap();
    let just_after = |second| time(second) + std::time::Duration::from_nanos(1);
    assert_eq!(read(LedgerQuery::new().since(Timestamp::MIN).before(Timestamp::MAX)).await, all);
    assert_eq!(read(LedgerQuery::new().since(time(1)).before(time(2))).await, all[1..4]);
    assert_eq!(read(LedgerQuery::new().since(just_after(1)).before(just_after(2))).await, all[4..]);
    assert_eq!(read(LedgerQuery::new().after(&all[1]).since(time(1)).limit(2)).await, all[2..4]);
}
