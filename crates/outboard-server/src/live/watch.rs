//! Waiting for a session to change, on whichever replica that happens.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::{Backlog, Live, Signal};

/// A signal may be lost, so the watcher looks at the tables at least this often.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Watch {
    live: Arc<Live>,
    session: String,
    backlog: Arc<Backlog>,
}

impl Watch {
    pub(crate) fn new(live: &Arc<Live>, session: &str) -> Watch {
        Watch { live: live.clone(), session: session.to_owned(), backlog: live.subscribe(session) }
    }

    /// Returns when the session may have changed since the last call.
    pub(crate) async fn changed(&self) {
        let signalled = async {
            loop {
                match self.backlog.pop().await {
                    Some(Signal::Stored { .. } | Signal::Resync) => return,
                    Some(_) => {}
                    None => pending().await,
                }
            }
        };
        let _ = timeout(POLL_INTERVAL, signalled).await;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.live.unsubscribe(&self.session, &self.backlog);
    }
}
