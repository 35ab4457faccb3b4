//! What all requests share.

use std::sync::Arc;

use outboard::{Cooldown, SessionLog, Store};
use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    cache::Cache,
    host::{Host, Records},
    models::Models,
};

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) records: Box<dyn Records>,
    pub(crate) host: Box<dyn Host>,
    pub(crate) models: Models,
    pub(crate) cooldown: Cooldown,
    /// Sessions as far as they have been read, so that a request need not read its whole transcript to add to it.
    pub(crate) logs: Cache<SessionLog>,
    /// The messages of earlier answers, which a client's next request will need again.
    pub(crate) answers: Cache<Arc<[outboard::Message]>>,
    /// One for each request that may run.
    pub(crate) permits: Arc<Semaphore>,
    pub(crate) requests: TaskTracker,
    /// The requests that still run are cancelled.
    pub(crate) stopped: CancellationToken,
}
