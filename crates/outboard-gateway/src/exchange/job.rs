//! What a request has that runs in the background: it goes on without its client, until it ends or is cancelled.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{answer::Answer, memory::RunningRecords, responses::background::EventLog};

const CHECK_EVERY: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(10);

pub(super) struct Job {
    /// The response's, as the client knows it.
    pub(super) id: String,
    /// The client has been given the id. Until then the request fails, or is cut off, like any other.
    pub(super) is_accepted: bool,
    pub(super) cancellation: CancellationToken,
    pub(super) log: EventLog,
    pub(super) run: Option<ProviderRun>,
}

/// The background run that a job was forwarded as. Its provider keeps it, however it ends.
pub(super) struct ProviderRun {
    pub(super) model: String,
    pub(super) id: String,
}

/// Until the request is `done`, renews its `records` and cancels it if any replica has been asked to.
pub(super) async fn watch(
    records: &RunningRecords<'_>,
    (answer, is_streamed): (&Answer, bool),
    cancellation: &CancellationToken,
    done: &CancellationToken,
) {
    let mut renewed = Instant::now();
    while done.run_until_cancelled(sleep(CHECK_EVERY)).await.is_some() {
        // A store that fails has been logged, and is tried again.
        if records.is_asked_to_cancel().await.unwrap_or(false) {
            cancellation.cancel();
        }
        if renewed.elapsed() >= RENEW_EVERY && records.renew(answer, is_streamed).await.is_ok() {
            renewed = Instant::now();
        }
    }
}
