//! A back end that wraps the memory store and adds one fault, and the proof that the public suite finds such faults.

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use outboard::{
    LedgerEntry, Store,
    store::{
        Backend, Batch, Lease, LedgerFilter, Page, Row, SessionFilter, SessionUpdate, StoreFuture, StoredSession, suite,
    },
};

type Leased = (StoredSession, Box<dyn Lease>);

/// The calls that a fault can change. By default each is passed on.
pub(crate) trait Fault: Clone + Debug + Send + Sync + 'static {
    fn lease<'a>(&self, inner: &'a dyn Backend, session: StoredSession) -> StoreFuture<'a, Leased> {
        inner.lease(session)
    }

    fn ledger<'a>(&self, inner: &'a dyn Backend, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        inner.ledger(filter)
    }

    fn append<'a>(&self, lease: &'a mut dyn Lease, batch: Batch) -> StoreFuture<'a, ()> {
        lease.append(batch)
    }
}

pub(crate) fn store_with(fault: impl Fault) -> Store {
    Store::new(Faulty(Store::memory(), fault))
}

/// A store or a lease, with a fault.
#[derive(Debug)]
struct Faulty<T, F>(T, F);

impl<F: Fault> Backend for Faulty<Store, F> {
    fn create(&self, session: StoredSession) -> StoreFuture<'_, StoredSession> {
        self.0.backend().create(session)
    }

    fn lease(&self, session: StoredSession) -> StoreFuture<'_, Leased> {
        Box::pin(async move {
            let (session, lease) = self.1.lease(self.0.backend(), session).await?;
            Ok((session, Box::new(Faulty(lease, self.1.clone())) as Box<dyn Lease>))
        })
    }

    fn update<'a>(&'a self, id: &'a str, update: SessionUpdate) -> StoreFuture<'a, bool> {
        self.0.backend().update(id, update)
    }

    fn session<'a>(&'a self, id: &'a str) -> StoreFuture<'a, Option<StoredSession>> {
        self.0.backend().session(id)
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> StoreFuture<'a, Vec<StoredSession>> {
        self.0.backend().sessions(filter)
    }

    fn busy<'a>(&'a self, ids: &'a [&'a str]) -> StoreFuture<'a, Vec<String>> {
        self.0.backend().busy(ids)
    }

    fn rows<'a>(&'a self, id: &'a str, page: Page) -> StoreFuture<'a, Option<Vec<Row>>> {
        self.0.backend().rows(id, page)
    }

    fn ledger<'a>(&'a self, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
        self.1.ledger(self.0.backend(), filter)
    }

    fn delete<'a>(&'a self, id: &'a str) -> StoreFuture<'a, bool> {
        self.0.backend().delete(id)
    }
}

impl<F: Fault> Lease for Faulty<Box<dyn Lease>, F> {
    fn append(&mut self, batch: Batch) -> StoreFuture<'_, ()> {
        self.1.append(&mut *self.0, batch)
    }
}

async fn check(fault: impl Fault) -> outboard::Result<()> {
    let open = async |_| {
        let store = store_with(fault.clone());
        Ok((store.clone(), store))
    };
    suite::check(open).await
}

async fn assert_breaks(fault: impl Fault, rule: &str) {
    let error = check(fault).await.unwrap_err().to_string();
    assert!(error.contains(&format!("- {rule}: ")), "{error}");
}

#[tokio::test]
async fn the_suite_passes_a_wrapper_with_no_fault() {
    #[derive(Clone, Debug)]
    struct Sound;
    impl Fault for Sound {}

    check(Sound).await.unwrap();
}

#[tokio::test]
async fn the_suite_finds_two_writers() {
    #[derive(Clone, Debug)]
    struct TwoWriters;
    impl Fault for TwoWriters {
        fn lease<'a>(&self, inner: &'a dyn Backend, session: StoredSession) -> StoreFuture<'a, Leased> {
            Box::pin(async move {
                match inner.lease(session.clone()).await {
                    Err(_) => Store::memory().backend().lease(session).await,
                    leased => leased,
                }
            })
        }
    }

    assert_breaks(TwoWriters, "a_session_has_one_writer").await;
    assert_breaks(TwoWriters, "of_writers_that_race_one_wins").await;
}

#[tokio::test]
async fn the_suite_finds_a_gap_that_is_accepted() {
    /// Holds the `seq` of the last row that it was given.
    #[derive(Clone, Debug, Default)]
    struct AcceptsGaps(Arc<AtomicU64>);
    impl Fault for AcceptsGaps {
        fn append<'a>(&self, lease: &'a mut dyn Lease, mut batch: Batch) -> StoreFuture<'a, ()> {
            batch.after = batch.after.min(self.0.swap(batch.after + batch.rows.len() as u64, SeqCst));
            lease.append(batch)
        }
    }

    assert_breaks(AcceptsGaps::default(), "a_gap_or_a_repeat_stores_nothing").await;
}

#[tokio::test]
async fn the_suite_finds_a_ledger_that_goes_with_its_session() {
    #[derive(Clone, Debug)]
    struct LosesLedger;
    impl Fault for LosesLedger {
        fn ledger<'a>(&self, inner: &'a dyn Backend, filter: &'a LedgerFilter) -> StoreFuture<'a, Vec<LedgerEntry>> {
            Box::pin(async move {
                let sessions = inner.sessions(&SessionFilter::default()).await?;
                let mut entries = inner.ledger(filter).await?;
                entries.retain(|entry| sessions.iter().any(|session| session.id == entry.session));
                Ok(entries)
            })
        }
    }

    assert_breaks(LosesLedger, "the_ledger_outlives_its_sessions").await;
}

#[tokio::test]
async fn the_suite_finds_half_a_batch() {
    #[derive(Clone, Debug)]
    struct Cuts(fn(&mut Batch));
    impl Fault for Cuts {
        fn append<'a>(&self, lease: &'a mut dyn Lease, mut batch: Batch) -> StoreFuture<'a, ()> {
            self.0(&mut batch);
            lease.append(batch)
        }
    }

    assert_breaks(Cuts(|batch| batch.rows.truncate(batch.rows.len().div_ceil(2))), "a_log_reads_back_in_order").await;
    assert_breaks(Cuts(|batch| batch.rows.truncate(100)), "a_large_batch_is_stored_whole").await;
    assert_breaks(Cuts(|batch| batch.entries.clear()), "an_entry_is_stored_with_its_events_or_not_at_all").await;
    assert_breaks(Cuts(|batch| batch.summary = None), "a_summary_stays_until_the_next").await;
}

#[tokio::test]
async fn the_suite_finds_a_refused_batch_that_is_kept_in_part() {
    #[derive(Clone, Debug)]
    struct NoTransaction;
    impl Fault for NoTransaction {
        fn append<'a>(&self, lease: &'a mut dyn Lease, mut batch: Batch) -> StoreFuture<'a, ()> {
            Box::pin(async move {
                let Err(refusal) = lease.append(batch.clone()).await else { return Ok(()) };
                // Stores all but the rows, wherever the log ends.
                batch.rows.clear();
                batch.after = 0;
                while lease.append(batch.clone()).await.is_err() {
                    batch.after += 1;
                }
                Err(refusal)
            })
        }
    }

    assert_breaks(NoTransaction, "a_gap_or_a_repeat_stores_nothing").await;
    assert_breaks(NoTransaction, "an_entry_is_stored_with_its_events_or_not_at_all").await;
}
