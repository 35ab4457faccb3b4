//! A key as this replica knows it, which is never more than a second out of date.

use std::sync::Arc;
use std::time::Duration;

use outboard::Usd;
use outboard::spending::{Payer, SharedBudget};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::budget::KeyBudget;
use super::key::KeyRecord;
use crate::database::Database;

const FRESH_TIME: Duration = Duration::from_secs(1);

pub(super) struct CachedKey {
    pub(super) database: Database,
    budget: Arc<KeyBudget>,
    /// With when it was read. However many requests and streams ask, one of them reads it again.
    record: Mutex<(Arc<KeyRecord>, Instant)>,
}

impl CachedKey {
    pub(super) fn new(database: &Database, record: KeyRecord, replica: &str) -> CachedKey {
        let budget = Arc::new(KeyBudget::new(database.clone(), record.row.id.clone(), replica.to_owned()));
        CachedKey { database: database.clone(), budget, record: Mutex::new((Arc::new(record), Instant::now())) }
    }

    pub(super) async fn record(&self) -> sqlx::Result<Arc<KeyRecord>> {
        let mut known = self.record.lock().await;
        if known.1.elapsed() >= FRESH_TIME {
            let record = KeyRecord::read(&self.database, &known.0.row.id).await?;
            *known = (Arc::new(record.ok_or(sqlx::Error::RowNotFound)?), Instant::now());
        }
        Ok(known.0.clone())
    }

    pub(super) async fn set(&self, record: KeyRecord) {
        *self.record.lock().await = (Arc::new(record), Instant::now());
    }

    pub(super) fn payer(self: &Arc<Self>, record: &KeyRecord) -> Payer {
        let (payer, key) = (Payer::new(&*record.row.id), self.clone());
        match record.settings.budget {
            Some(_) => payer.budget(self.budget.clone()),
            None => payer.on_spend(move |usd| drop(tokio::spawn(key.clone().count_for_new_budget(usd)))),
        }
    }

    /// The key may have been given a budget since a turn began without one.
    async fn count_for_new_budget(self: Arc<Self>, usd: Usd) {
        if self.record().await.is_ok_and(|record| record.settings.budget.is_some()) {
            self.budget.spend(usd).await;
        }
    }

    /// Completes once the key has been revoked or has expired. While the store is down, streams go on.
    pub(super) async fn revoked(self: &Arc<Self>) {
        loop {
            sleep(FRESH_TIME).await;
            // A stream whose client does not read is not polled, and must not keep the lock from the others.
            let key = self.clone();
            let is_invalid = tokio::spawn(async move { key.record().await.is_ok_and(|record| !record.is_valid()) });
            if is_invalid.await.unwrap_or(false) {
                return;
            }
        }
    }
}
