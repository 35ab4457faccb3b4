//! One contract for every kind of store, then what is particular to each.
//!
//! The PostgreSQL tests need a URL in `OUTBOARD_TEST_POSTGRES`. Each works in a schema of its own.

mod later;
mod ledger;

use std::collections::BTreeMap;

use super::{Row, SessionInfo, SessionQuery, Store, Summary};
use crate::{error::ErrorKind, event::Status};

fn rows(seqs: impl IntoIterator<Item = u64>) -> Vec<Row> {
    let row = |seq| {
        let event = format!(
            r#"{{"type":"user.message","session":"s","turn":1,"at":"2026-01-01T00:00:00Z","seq":{seq},"text":"hi"}}"#
        );
        Row { seq, event, record: (seq % 2 == 0).then(|| format!(r#"{{"record":{seq}}}"#)) }
    };
    seqs.into_iter().map(row).collect()
}

fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn ended(status: Status) -> Option<Summary> {
    Some(Summary { status: Some(status), ..Summary::default() })
}

async fn ids(store: &Store, query: SessionQuery) -> Vec<String> {
    let mut ids: Vec<_> = store.sessions(query).await.unwrap().into_iter().map(|info| info.id).collect();
    ids.sort();
    ids
}

/// Each case gets two handles on one empty store, as two processes would have.
mod contract {
    pub(super) use super::later::*;
    pub(super) use super::ledger::*;
    use super::*;

    pub(super) async fn a_log_reads_back_in_order(store: Store, other: Store) {
        let mut writer = store.writer("s", "agent").await.unwrap();
        writer.append(rows(1..=3), vec![], None).await.unwrap();
        writer.append(rows(4..=5), vec![], None).await.unwrap();

        assert_eq!(other.rows("s", 0).await.unwrap(), rows(1..=5));
        assert_eq!(other.rows("s", 3).await.unwrap(), rows(4..=5));
        assert_eq!(other.rows("s", u64::MAX).await.unwrap(), []);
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

    pub(super) async fn a_summary_stays_until_the_next(store: Store, _: Store) {
        let mut writer = store.writer("s", "agent").await.unwrap();
        writer.append(Vec::new(), vec![], ended(Status::Waiting)).await.unwrap();
        writer.append(rows([1]), vec![], None).await.unwrap();
        assert_eq!(store.info("s").await.unwrap().unwrap().status, Some(Status::Waiting));
    }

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
            tokio::spawn(async move {
                let mut writer = store.writer(&number.to_string(), "agent").await.unwrap();
                for seq in 1..=3 {
                    writer.append(rows([seq]), vec![], None).await.unwrap();
                    writer.append(rows([seq]), vec![], None).await.unwrap_err();
                }
            })
        });
        futures_util::future::try_join_all(tasks).await.unwrap();
        for number in 0..20 {
            assert_eq!(store.rows(&number.to_string(), 0).await.unwrap(), rows(1..=3));
        }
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
        store.writer("running", "one").await.unwrap().append(rows([1]), vec![], None).await.unwrap();
        store.writer("done", "two").await.unwrap().append(rows([1]), vec![], ended(Status::Done)).await.unwrap();

        let all = SessionQuery::new;
        assert_eq!(ids(&store, all().agent("two")).await, ["done"]);
        assert_eq!(ids(&store, all().metadata("user", "ada")).await, ["empty", "running"]);
        assert_eq!(ids(&store, all().metadata("user", "ada").metadata("plan", "1")).await, ["empty"]);
        assert_eq!(ids(&store, all().metadata("user", "ad")).await, [""; 0]);
        assert_eq!(ids(&store, all().unfinished()).await, ["running"]);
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

    pub(super) async fn a_deleted_session_starts_afresh(store: Store, _: Store) {
        store.writer("s", "agent").await.unwrap().append(rows(1..=2), vec![], None).await.unwrap();
        assert!(store.delete("s").await.unwrap());
        assert!(!store.delete("s").await.unwrap());
        store.writer("s", "agent").await.unwrap().append(rows([1]), vec![], None).await.unwrap();
        assert_eq!(store.rows("s", 0).await.unwrap(), rows([1]));
    }
}

/// Makes a test of each case. The enclosing module's `stores` gives the two handles and whatever must outlive them.
macro_rules! contract {
    ($(#[$attribute:meta])?) => {
        contract!(
            [$(#[$attribute])?]
            a_log_reads_back_in_order key_order_nul_surrogates_and_long_numbers_survive a_gap_or_a_repeat_stores_nothing
            a_summary_stays_until_the_next a_session_has_one_writer many_sessions_append_at_once
            creating_twice_changes_nothing ids_are_only_text lists_are_filtered pages_cover_the_list_newest_first
            a_deleted_session_starts_afresh a_session_is_busy_while_it_has_a_writer
            the_ledger_outlives_its_sessions an_entry_is_stored_with_its_events_or_not_at_all
            the_ledger_is_read_by_time_and_in_pages events_of_unknown_types_are_left_out_of_full_pages
            a_log_goes_on_after_an_event_of_an_unknown_type unknown_words_and_records_leave_a_session_readable
            a_known_type_with_a_bad_body_is_an_error
        );
    };
    (@test [$($attribute:tt)*] $case:ident) => {
        #[tokio::test]
        $($attribute)*
        async fn $case() {
            let (store, other, _keep) = stores().await;
            contract::$case(store, other).await;
        }
    };
    ($attributes:tt $($case:ident)+) => {$(contract!(@test $attributes $case);)+};
}

mod memory {
    use super::*;

    async fn stores() -> (Store, Store, ()) {
        let store = Store::memory();
        (store.clone(), store, ())
    }

    contract!();

    #[tokio::test]
    async fn appends_fail_as_scripted() {
        let store = Store::memory();
        let mut writer = store.writer("s", "agent").await.unwrap();
        store.fail_appends(1, 1);
        writer.append(rows([1]), vec![], None).await.unwrap();
        assert_eq!(writer.append(rows([2]), vec![], None).await.unwrap_err().kind(), ErrorKind::Store);
        writer.append(rows([2]), vec![], None).await.unwrap();
    }
}

#[cfg(feature = "sqlite")]
mod sqlite {
    use sqlx::sqlite::{SqliteConnectOptions, SqliteConnection};
    use sqlx::{Connection, Executor};

    use super::*;

    async fn stores() -> (Store, Store, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/folder/sessions.db");
        let (store, other) = tokio::join!(tokio::spawn(Store::open(path.clone())), Store::open(&path));
        (store.unwrap().unwrap(), other.unwrap(), folder)
    }

    contract!();

    #[cfg(unix)]
    #[tokio::test]
    async fn the_file_and_its_folder_are_private() {
        use std::os::unix::fs::PermissionsExt;

        let (_store, _, folder) = stores().await;
        let mode = |path| std::fs::metadata(folder.path().join(path)).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode("new/folder"), mode("new/folder/sessions.db")), (0o700, 0o600));
    }

    #[tokio::test]
    async fn other_files_and_newer_formats_are_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("text"), "These are notes, and no kind of database.").unwrap();
        let newer = "PRAGMA application_id = 0x4f757462; PRAGMA user_version = 3";
        for (name, script) in [("foreign", "CREATE TABLE orders (id)"), ("newer", newer)] {
            let options = SqliteConnectOptions::new().filename(folder.path().join(name)).create_if_missing(true);
            SqliteConnection::connect_with(&options).await.unwrap().execute(script).await.unwrap();
        }
        for (name, reason) in [("text", "not an Outboard"), ("foreign", "not an Outboard"), ("newer", "format 3")] {
            let path = folder.path().join(name);
            let before = std::fs::read(&path).unwrap();
            let error = Store::open(&path).await.unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
            assert_eq!(std::fs::read(&path).unwrap(), before);
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 3);
    }
}

#[cfg(feature = "postgres")]
mod postgres {
    use sqlx::{AssertSqlSafe, Executor, PgPool};

    use super::*;

    async fn stores() -> (Store, Store, (PgPool, String)) {
        let server = std::env::var("OUTBOARD_TEST_POSTGRES").expect("OUTBOARD_TEST_POSTGRES gives a server's URL");
        let schema = format!("test_{}", uuid::Uuid::now_v7().simple());
        let url = format!("{server}{}options[search_path]={schema}", if server.contains('?') { '&' } else { '?' });
        let pool = PgPool::connect(&url).await.unwrap();
        pool.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
        let (store, other) = tokio::join!(Store::open(&url), Store::open(&url));
        (store.unwrap(), other.unwrap(), (pool, url))
    }

    contract!(#[ignore = "needs PostgreSQL"]);

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_writer_that_lost_its_lease_stores_nothing() {
        let (store, other, (pool, _)) = stores().await;
        let mut stalled = store.writer("s", "agent").await.unwrap();
        pool.execute("UPDATE outboard_sessions SET leased_until = now() - interval '1s'").await.unwrap();
        let mut successor = other.writer("s", "agent").await.unwrap();

        let entries = vec![ledger::entry("s", 1, 0, "1")];
        assert_eq!(stalled.append(rows([1]), entries, None).await.unwrap_err().kind(), ErrorKind::Busy);
        assert_eq!(store.ledger(Default::default()).await.unwrap(), []);
        stalled.release().await;
        assert_eq!(store.writer("s", "agent").await.unwrap_err().kind(), ErrorKind::Busy);
        successor.append(rows([1]), vec![], None).await.unwrap();
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_newer_format_is_refused() {
        let (_, _, (pool, url)) = stores().await;
        pool.execute("UPDATE outboard_format SET version = 3").await.unwrap();
        assert!(Store::open(url).await.unwrap_err().to_string().contains("format 3"));
    }

    #[tokio::test]
    async fn a_password_never_prints() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let hangs_up = format!("postgres://ada:hunter2@{}/db", listener.local_addr().unwrap());
        tokio::spawn(async move { while listener.accept().await.is_ok() {} });
        for url in [&hangs_up, "postgres://ada:hunter2@127.0.0.1:port/db", "mysql://ada:hunter2@127.0.0.1/db"] {
            let error = Store::open(url).await.unwrap_err();
            assert!(!format!("{error} {error:?}").contains("hunter2"));
        }
    }
}
