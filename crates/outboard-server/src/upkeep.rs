//! What a replica does now and then: it deletes what has expired, and keeps searches and usage quick.

use std::time::Duration;

use outboard::SessionQuery;
use outboard_gateway::Gateway;
use tokio::time::sleep;

use crate::app::App;
use crate::problem::Result;
use crate::retention;

const GATEWAY_KEEP: Duration = Duration::from_hours(30 * 24);
const EXPIRY_INTERVAL: Duration = Duration::from_hours(1);
const INDEX_INTERVAL: Duration = Duration::from_mins(1);
const USAGE_INTERVAL: Duration = Duration::from_mins(5);

/// How long sessions are kept after their last event. By default, only the gateway's conversations expire.
#[derive(Clone, Copy, Default)]
pub(crate) struct Keep {
    pub(crate) all: Option<Duration>,
    pub(crate) runs: Option<Duration>,
}

pub(crate) async fn run_forever(app: &App, gateway: &Gateway, keep: Keep) {
    let expire = || async {
        gateway.expire(keep.all.unwrap_or(GATEWAY_KEEP)).await?;
        if let Some(time) = keep.all {
            retention::expire(app, SessionQuery::new(), time).await?;
        }
        if let Some(time) = keep.runs {
            retention::expire(app, SessionQuery::new().metadata("source", "run"), time).await?;
        }
        app.database.forget_all_deleted().await?;
        Ok(app.database.forget_expired_tokens().await?)
    };
    tokio::join!(
        repeat(
            "delete what has expired",
            keep.all.into_iter().chain(keep.runs).fold(EXPIRY_INTERVAL, Duration::min),
            expire
        ),
        repeat("update the search index", INDEX_INTERVAL, || async { Ok(app.store.update_index().await?) }),
        repeat("sum the ledger", USAGE_INTERVAL, || app.usage.update()),
    );
}

async fn repeat<F: Future<Output = Result<()>>>(what: &str, interval: Duration, task: impl Fn() -> F) {
    loop {
        if let Err(problem) = task().await {
            tracing::warn!("cannot {what}: {}", problem.detail());
        }
        sleep(interval).await;
    }
}
