//! Deleting sessions: one, all of a tenant's or an end user's, and those that have been left for too long.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use outboard::{ErrorKind, SessionQuery};
use tokio::time::sleep;

use crate::app::App;
use crate::live::Signal;
use crate::problem::{Problem, Result};
use crate::work;

const PAGE: usize = 500;
/// A client that has just cancelled a turn, or seen it end, may be a little ahead of the session's release.
const ATTEMPTS: u32 = 20;
const INTERVAL: Duration = Duration::from_millis(50);
/// How often an erasure tries the sessions whose turns it has cancelled.
const ERASURE_ROUNDS: u32 = 100;

pub(crate) async fn delete(app: &App, id: &str) -> Result<()> {
    for _ in 0..ATTEMPTS {
        if delete_if_idle(app, id).await? {
            return Ok(());
        }
        sleep(INTERVAL).await;
    }
    Err(Problem::conflict("a turn is running in this session: cancel it, or wait for it to end"))
}

/// Deletes every session that `query` finds, after cancelling its turns, and says how many.
pub(crate) async fn erase(app: &Arc<App>, query: SessionQuery) -> Result<usize> {
    let (mut deleted, mut running) = (0, 0);
    for _ in 0..ERASURE_ROUNDS {
        running = 0;
        let deleted_before = deleted;
        let mut pages = Pages(Some(query.clone()));
        while let Some(ids) = pages.next(app).await? {
            for id in ids {
                if delete_if_idle(app, &id).await? {
                    deleted += 1;
                } else {
                    running += 1;
                    stop_work(app, &id).await?;
                }
            }
        }
        // A session that gets an event moves to a page that has been read, so only a round that finds none is the last.
        if running == 0 && deleted == deleted_before {
            app.database.forget_all_deleted().await?;
            return Ok(deleted);
        }
        sleep(INTERVAL).await;
    }
    Err(Problem::conflict(format!("{deleted} sessions were deleted, and {running} are still in use: try again")))
}

/// Deletes the sessions that `query` finds, if they were created through the server and have had no event for `keep`.
pub(crate) async fn expire(app: &App, query: SessionQuery, keep: Duration) -> Result<()> {
    let mut pages = Pages(Timestamp::now().checked_sub(keep).ok().map(|time| query.before(time)));
    while let Some(ids) = pages.next(app).await? {
        for id in ids {
            if app.database.binding(&id).await?.is_some() {
                delete_if_idle(app, &id).await?;
            }
        }
    }
    Ok(())
}

async fn delete_if_idle(app: &App, id: &str) -> Result<bool> {
    if is_busy(app, id).await? || !app.database.unbind(id).await? {
        return Ok(false);
    }
    match app.store.delete(id).await {
        Err(error) if error.kind() == ErrorKind::Busy => return Ok(false),
        deleted => deleted?,
    };
    app.live.broadcast(id, &Signal::Resync);
    Ok(true)
}

/// Drops what is queued, and cancels the turn that is running. The gateway's requests are left to end.
async fn stop_work(app: &Arc<App>, id: &str) -> Result<()> {
    let is_running = is_busy(app, id).await?;
    app.database.drop_jobs(id, is_running).await?;
    if is_running && app.database.binding(id).await?.is_some() {
        work::cancel(app, id, None).await?;
    }
    Ok(())
}

async fn is_busy(app: &App, id: &str) -> Result<bool> {
    Ok(!app.store.busy(&[id.to_owned()]).await?.is_empty())
}

/// The query for the next page of ids, if there is one.
struct Pages(Option<SessionQuery>);

impl Pages {
    async fn next(&mut self, app: &App) -> Result<Option<Vec<String>>> {
        let Some(query) = self.0.take() else { return Ok(None) };
        let page = app.store.sessions(query.clone().limit(PAGE)).await?;
        self.0 = page.get(PAGE - 1).map(|last| query.after(last.updated, &last.id));
        Ok(Some(page.into_iter().map(|session| session.id).collect()))
    }
}
