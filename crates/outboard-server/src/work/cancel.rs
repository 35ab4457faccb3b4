//! Cancelling a turn.
//!
//! One turn can span several jobs of the inbox: its message and each decision. So a cancel names the turn, and is
//! a job itself. While it is open, every job of that turn only ends the turn, on whichever replica it runs.

use std::sync::Arc;

use axum::http::StatusCode;
use outboard::{Session, SessionInfo, Status};

use super::wake;
use crate::app::App;
use crate::database::{Command, Job, Sender};
use crate::live::Signal;
use crate::log::{Log, is_mid_turn};
use crate::problem::Result;

/// Cancels the session's current turn, unless another is `named`. Says whether there was one to cancel.
pub(crate) async fn cancel(app: &Arc<App>, id: &str, named: Option<u64>) -> Result<bool> {
    let info = app.info(id).await?;
    let next = match Job::next(&app.database.open_jobs(id).await?) {
        Some(job) => app.database.command(id, job.place).await?.map(|command| (job, command)),
        None => None,
    };
    let log = Log::read(&app.store, &info).await?;
    let turn = match (named, &next, log.last_turn()) {
        (Some(_), _, last) if named != last => return Ok(false),
        (None, Some((job, command)), _) if begins_next_turn(&info, &log, job, command) => log.next_turn(),
        (_, Some((_, Command::Resume)), Some(last))
            if matches!(info.status, Some(Status::Failed | Status::Cancelled)) =>
        {
            last
        }
        (_, _, Some(last)) if is_cancellable(app, &info, next.is_some()).await? => last,
        _ => return Ok(false),
    };
    let key = format!("cancel {turn} at {}", info.last_seq);
    app.database.enqueue(id, &key, (&Command::Cancel { turn }, &Sender::default()), info.last_seq).await?;
    app.workers.cancel(id, turn);
    app.live.broadcast(id, &Signal::Cancel { turn });
    wake(app, id);
    Ok(true)
}

/// Whether the last turn is running, or could go on after a decision.
pub(super) async fn is_unfinished(session: &Session, info: &SessionInfo) -> outboard::Result<bool> {
    Ok(match info.status {
        None => info.turns > 0,
        Some(Status::Waiting) => true,
        Some(Status::Failed) => !session.pending().await?.is_empty(),
        Some(_) => false,
    })
}

async fn is_cancellable(app: &App, info: &SessionInfo, has_work: bool) -> Result<bool> {
    match app.session(&info.id).await {
        Ok((session, _)) => Ok(is_unfinished(&session, info).await?),
        // This replica cannot run the agent. Another may be running it, but a cancel that none takes up stays for ever.
        Err(problem) if problem.status() == StatusCode::CONFLICT => Ok(has_work && info.status.is_none()),
        Err(problem) => Err(problem),
    }
}

/// Whether the next job is a message or a retry whose turn had not begun when `info` was read.
fn begins_next_turn(info: &SessionInfo, log: &Log, job: &Job, command: &Command) -> bool {
    // A job stays in the inbox for a moment after its turn, while the turn's files are copied.
    let has_not_begun = match command {
        Command::Message { .. } | Command::Chat { .. } => log.turn_of(job.place).is_none(),
        Command::Retry { .. } => job.began.is_none_or(|began| began >= info.last_seq),
        _ => false,
    };
    has_not_begun && !is_mid_turn(info)
}
