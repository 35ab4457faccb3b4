//! Runs turns in the background: one task for each session that has something in its inbox.

mod cancel;
mod chat;
mod job;

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::Notify;
use tokio::time::sleep;

pub(crate) use self::cancel::cancel;
use self::job::Progress;
use crate::app::App;
use crate::limits;
use crate::problem::Result;
use crate::workers::Slot;

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// How long a session is left alone after its job failed.
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// Has a session's inbox looked at soon. If this replica is full, a sweep finds it later.
pub(crate) fn wake(app: &Arc<App>, id: &str) {
    if !app.draining.is_cancelled()
        && let Some(slot) = app.workers.enter(id)
    {
        tokio::spawn(app.stopped.clone().run_until_cancelled_owned(work(app.clone(), slot)));
    }
}

async fn work(app: Arc<App>, slot: Slot) {
    while !app.draining.is_cancelled() {
        match in_order(&app, &slot).await {
            Ok(Progress::Made) => {}
            Ok(Progress::None) if slot.leave_unless_woken() => return,
            Ok(Progress::None) => {}
            Err(problem) if problem.status() == StatusCode::NOT_FOUND => return,
            Err(problem) => {
                tracing::warn!("a turn of session {} is put off: {}", slot.session(), problem.detail());
                app.draining.run_until_cancelled(sleep(RETRY_DELAY)).await;
                return;
            }
        }
    }
}

/// Runs the session's next job once few enough others are starting.
async fn in_order(app: &App, slot: &Slot) -> Result<Progress> {
    let permit = app.starts.acquire().await;
    if app.draining.is_cancelled() {
        return Ok(Progress::Made);
    }
    let started = Notify::new();
    // Boxed, so that a job which waits above takes little memory.
    let mut job = Box::pin(job::run_next(app, slot, &started));
    tokio::select! {
        progress = &mut job => return progress,
        () = started.notified() => drop(permit),
    }
    job.await
}

/// Lets the turns that are running go first. It takes next to no time unless they keep the processor busy.
///
/// Starting a turn takes the scheduler a few steps, and reading an answer takes it one for each delta. Without this, a
/// busy replica would start turns faster than it reads their answers, and every delta would wait behind the others.
async fn yield_to_running_turns(app: &App) {
    for _ in 1..app.workers.count().min(limits::START_YIELDS) {
        tokio::task::yield_now().await;
    }
}

/// Takes up work that no replica is doing, as after a crash, and cancels that were not heard.
pub(crate) async fn sweep_forever(app: &Arc<App>) {
    loop {
        // The failure has been logged, and the next round is the retry.
        let _ = sweep(app).await;
        sleep(SWEEP_INTERVAL).await;
    }
}

async fn sweep(app: &Arc<App>) -> Result<()> {
    let mut elsewhere = Vec::new();
    for (id, has_cancel) in app.database.sessions_with_work().await? {
        if !app.workers.has(&id) {
            elsewhere.push(id);
        } else if has_cancel {
            app.database.cancelled_turns(&id).await?.into_iter().for_each(|turn| app.workers.cancel(&id, turn));
        }
    }
    if !elsewhere.is_empty() {
        let busy = app.store.busy(&elsewhere).await?;
        elsewhere.iter().filter(|id| !busy.contains(*id)).for_each(|id| wake(app, id));
    }
    Ok(())
}
