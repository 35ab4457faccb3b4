//! What a replica does now and then: it deletes what has expired, and keeps searches and usage quick.

use std::time::Duration;

use outboard_gateway::Gateway;
use tokio::time::sleep;

use crate::app::App;
use crate::problem::Result;
use crate::retention;

const GATEWAY_KEEP: Duration = Duration::from_hours(30 * 24);
const EXPIRY_INTERVAL: Duration = Duration::from_hours(1);
const INDEX_INTERVAL: Duration = Duration::from_mins(1);
const USAGE_INTERVAL: Duration = Duration::from_mins(5);

/// With no `keep`, only the gateway's conversations expire.
pub(crate) async fn run_forever(app: &App, gateway: &Gateway, keep: Option<Duration>) {
    let expire = || async {
        gateway.expire(keep.unwrap_or(GATEWAY_KEEP)).await?;
        if let Some(keep) = keep {
            retention::expire(app, keep).await?;
        }
        Ok(app.database.forget_expired_tokens().await?)
    };
    tokio::join!(
        repeat("delete what has expired", EXPIRY_INTERVAL.min(keep.unwrap_or(GATEWAY_KEEP)), expire),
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
