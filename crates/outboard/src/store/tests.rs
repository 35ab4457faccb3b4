//! The public suite on each kind of store, then what is particular to each.
//!
//! The PostgreSQL tests need a URL in `OUTBOARD_TEST_POSTGRES`. Each works in a schema of its own.

mod later;

use super::{Store, suite};
use crate::error::ErrorKind;

#[tokio::test]
async fn memory_passes_the_suite() {
    let open = async |_| {
        let store = Store::memory();
        Ok((store.clone(), store))
    };
    suite::check(open).await.unwrap();
}

#[tokio::test]
async fn a_title_is_one_short_line() {
    let store = Store::memory();
    store.create("s", "agent", Default::default()).await.unwrap();
    let longest = "é".repeat(256);
    for (given, kept) in [(longest.as_str(), longest.as_str()), (" \t", ""), (" A title\n", "A title")] {
        store.set_title("s", given).await.unwrap();
        assert_eq!(store.info("s").await.unwrap().unwrap().title, kept);
    }
    let too_long = longest + "x";
    let refused = [(&*too_long, "513 bytes"), ("a\nb", r"'\n'"), ("a\0", r"'\0'"), ("a\u{2028}b", "2028")];
    for (title, cause) in refused {
        let error = store.set_title("s", title).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(cause), "{error:?}");
    }
    assert_eq!(store.info("s").await.unwrap().unwrap().title, "A title");
    assert_eq!(store.set_title("\0", "A title").await.unwrap_err().kind(), ErrorKind::NotFound);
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

    #[tokio::test]
    async fn it_passes_the_suite() {
        let mut folders = Vec::new();
        let open = async |_| {
            let (store, other, folder) = stores().await;
            folders.push(folder);
            Ok((store, other))
        };
        suite::check(open).await.unwrap();
    }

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
    use crate::store::suite::samples::{entry, rows};

    async fn stores() -> (Store, Store, (PgPool, String)) {
        let server = std::env::var("OUTBOARD_TEST_POSTGRES").expect("OUTBOARD_TEST_POSTGRES gives a server's URL");
        let schema = format!("test_{}", uuid::Uuid::now_v7().simple());
        let url = format!("{server}{}options[search_path]={schema}", if server.contains('?') { '&' } else { '?' });
        let pool = PgPool::connect(&url).await.unwrap();
        pool.execute(AssertSqlSafe(format!("CREATE SCHEMA {schema}"))).await.unwrap();
        let (store, other) = tokio::join!(Store::open(&url), Store::open(&url));
        (store.unwrap(), other.unwrap(), (pool, url))
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn it_passes_the_suite() {
        let open = async |_| {
            let (store, other, _) = stores().await;
            Ok((store, other))
        };
        suite::check(open).await.unwrap();
    }

    #[tokio::test]
    #[ignore = "needs PostgreSQL"]
    async fn a_writer_that_lost_its_lease_stores_nothing() {
        let (store, other, (pool, _)) = stores().await;
        let mut stalled = store.writer("s", "agent").await.unwrap();
        pool.execute("UPDATE outboard_sessions SET leased_until = now() - interval '1s'").await.unwrap();
        let mut successor = other.writer("s", "agent").await.unwrap();

        let entries = vec![entry("s", 1, 0, "1")];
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
