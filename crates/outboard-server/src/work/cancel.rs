//! Cancelling a turn.
//!
//! One turn can span several entries of the inbox: its message and each decision. So a cancel names the turn, and is
//! an entry itself. While it is open, every entry of that turn only ends the turn, on whichever replica it runs.

use std::sync::Arc;

use axum::http::StatusCode;
use outboard::{EventKind, Session, SessionInfo, Status};

use super::wake;
use crate::app::App;
use crate::database::{Command, Entry, message_key};
use crate::live::Signal;
use crate::problem::Result;

/// Cancels the session's current turn, unless another is `named`. Says whether there was one to cancel.
pub(crate) async fn cancel(app: &Arc<App>, id: &str, named: Option<u64>) -> Result<bool> {
    let info = app.info(id).await?;
    let next = Entry::next(&app.database.open_entries(id).await?);
    let turn = match (named, next) {
        (Some(turn), _) if turn != info.turns => return Ok(false),
        (None, Some(entry)) if begins_next_turn(app, &info, entry).await? => info.turns + 1,
        _ if is_cancellable(app, &info, next).await? => info.turns,
        _ => return Ok(false),
    };
    let key = format!("cancel {turn} at {}", info.last_seq);
    app.database.enqueue(id, &key, &Command::Cancel { turn }, info.last_seq).await?;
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

async fn is_cancellable(app: &App, info: &SessionInfo, next: Option<Entry>) -> Result<bool> {
    match app.session(&info.id).await {
        Ok((session, _)) => Ok(is_unfinished(&session, info).await?),
        // This replica cannot run the agent. Another may be running it, but a cancel that none takes up stays for ever.
        Err(problem) if problem.status() == StatusCode::CONFLICT => Ok(next.is_some() && info.status.is_none()),
        Err(problem) => Err(problem),
    }
}

/// Whether `next` is a message whose turn had not begun when `info` was read.
async fn begins_next_turn(app: &App, info: &SessionInfo, next: Entry) -> Result<bool> {
    if next.is_decision || (info.status.is_none() && info.turns > 0) {
        return Ok(false);
    }
    // A message stays in the inbox for a moment after its turn, while the turn's files are copied.
    let (key, events) = (Some(message_key(next.place)), app.store.events(&info.id, 0).await?);
    let mut earlier = events.iter().filter(|event| event.turn <= info.turns);
    Ok(!earlier.any(|event| matches!(&event.kind, EventKind::UserMessage(message) if message.key == key)))
}
