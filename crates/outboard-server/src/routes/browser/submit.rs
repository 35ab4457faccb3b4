//! Compares a browser's request with its session, and queues whatever is new in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use outboard::EventKind;
use outboard::event::CallPending;
use outboard_gateway::browser::{CallAnswer, Intent, Request, UserMessage};
use sha2::{Digest, Sha256};

use super::follow::Target;
use super::thread::{Thread, latest_agent};
use crate::access::{Caller, Level};
use crate::app::App;
use crate::database::{Command, Receipt, StoredFile, digest_of};
use crate::log::is_mid_turn;
use crate::permissions;
use crate::problem::{Problem, Result};
use crate::routes::create::{Creation, NewSession, new_id};
use crate::routes::queue::{Submission, place};
use crate::work;

/// As a job's `seen`. A browser shows one answer at a time, so its message is never held for a call that waits.
const SEEN_ALL: u64 = i64::MAX as u64;

/// Gives the session, and the turn whose answer the request is to get.
pub(super) async fn submit(
    app: &Arc<App>,
    caller: &Caller,
    slug: &str,
    mut request: Request,
) -> Result<(Thread, Target)> {
    let thread = Thread::read(app, caller, slug, &request.session).await?;
    let Some(message) = request.message.take() else {
        let turns = thread.as_ref().map(|thread| thread.log.turns()).unwrap_or_default();
        let turn = request.turn.or(turns.last().copied()).filter(|turn| turns.contains(turn));
        let gone =
            || Problem::conflict("`messages` ends with an answer that the session does not have: end with a user's");
        let (thread, turn) = thread.zip(turn).ok_or_else(gone)?;
        answer_calls(app, caller, &thread, turn, request.answers).await?;
        return Ok((thread, Target::Turn(turn)));
    };
    check_tools(app, slug, thread.as_ref(), &request).await?;
    let thread = match thread {
        Some(thread) => thread,
        None => create(app, caller, slug, &request.session).await?,
    };
    let target = match thread.log.chat_message(&message.id) {
        Some((turn, stored)) if message.is_same_as(stored) => {
            let is_continued = answer_calls(app, caller, &thread, turn, request.answers.clone()).await?;
            (is_continued || is_repeat(request.intent, &thread, turn)).then_some(Target::Turn(turn))
        }
        Some(_) if request.intent == Intent::Send => return Err(taken(&message)),
        _ => None,
    };
    let target = match target {
        Some(target) => target,
        None => Target::Message(send(app, caller, &thread, message, request).await?),
    };
    Ok((thread, target))
}

/// Whether a request whose message began `turn` only wants that turn's answer.
fn is_repeat(intent: Intent, thread: &Thread, turn: u64) -> bool {
    let is_last = thread.log.last_turn() == Some(turn);
    match intent {
        Intent::Send => true,
        Intent::Edit => is_last,
        Intent::Regenerate { turn: unwanted } => unwanted.is_some_and(|unwanted| unwanted != turn),
        Intent::Run => is_last && thread.is_busy(),
    }
}

async fn check_tools(app: &App, slug: &str, thread: Option<&Thread>, request: &Request) -> Result<()> {
    let Some(options) = &request.options else { return Ok(()) };
    let agent = match thread {
        Some(thread) => app.session(&thread.info.id).await?.1,
        None => latest_agent(app, slug).await?,
    };
    let refused = |why| Problem::bad_request(format!("`tools` cannot be used: {why}"));
    app.agents.options(&agent, options).map(drop).map_err(refused)
}

async fn create(app: &Arc<App>, caller: &Caller, slug: &str, id: &str) -> Result<Thread> {
    if caller.level() == Level::Session {
        return Err(Problem::no_session(id));
    }
    let (stored, agent) = (new_id(app, caller, Some(id)).await?, serde_json::Value::from(slug).into());
    app.require_room(&stored)?;
    let session = NewSession { agent, id: Some(id.to_owned()), title: None, metadata: BTreeMap::new(), history: None };
    let (creation, agent) = Creation::of_request(app, caller, stored.clone(), session).await?;
    permissions::check_turn(app, caller, creation.wanted(&agent, None)).await?;
    creation.create(app).await?;
    Thread::load(app, &stored).await
}

/// Queues the answers that are new. Says whether any, new or not, is for a call that has waited in `turn`.
async fn answer_calls(
    app: &Arc<App>,
    caller: &Caller,
    thread: &Thread,
    turn: u64,
    mut answers: Vec<CallAnswer>,
) -> Result<bool> {
    let waited = thread.log.events().iter().filter(|event| event.turn == turn).filter_map(|event| match &event.kind {
        EventKind::CallPending(pending) => Some(&**pending),
        _ => None,
    });
    let waited: Vec<&CallPending> = waited.collect();
    answers.retain(|answer| waited.iter().any(|call| answer.fits(call)));
    if answers.is_empty() {
        return Ok(false);
    }
    let session = &*thread.info.id;
    let pending = app.session(session).await?.0.pending().await?;
    answers.retain(|answer| pending.iter().any(|call| answer.fits(call)));
    if !answers.is_empty() {
        let (key, seen) = (format!("answers {}", digest_of(&answers)), thread.info.last_seq);
        place(
            Submission { session, key, command: Command::Answers(answers), seen, refusal: None }
                .submit(app, caller)
                .await?,
        )?;
    }
    Ok(true)
}

/// Queues a message, unless it is queued or running already, and gives its place.
async fn send(app: &Arc<App>, caller: &Caller, thread: &Thread, message: UserMessage, request: Request) -> Result<i64> {
    let session = &*thread.info.id;
    let files: Vec<_> = message.files.iter().map(|file| StoredFile::new(file_id(file), file)).collect();
    let ids: Vec<_> = files.iter().map(|file| file.id.clone()).collect();
    let regenerates = matches!(request.intent, Intent::Regenerate { .. });
    if let Some(job) = thread.open.iter().rfind(|job| !job.is_decision)
        && let Some(Command::Chat { id, text, files, regenerates: is_again, .. }) =
            app.database.command(session, job.place).await?
        && (id, text, files, is_again) == (message.id.clone(), message.text.clone(), ids.clone(), regenerates)
    {
        return Ok(job.place);
    }
    for (file, attachment) in files.iter().zip(&message.files) {
        app.database.add_file(session, file, attachment.data()).await?;
    }

    let mut results = request.answers;
    results.retain(|answer| matches!(answer, CallAnswer::Result { .. }));
    let (id, text, options) = (message.id.clone(), message.text.clone(), request.options);
    let command = Command::Chat { id, text, files: ids, options, regenerates, results };
    let key = match &request.key {
        Some(key) => format!("chat request {key}"),
        None if request.intent == Intent::Send => format!("chat message {}", message.id),
        // The same edit or regeneration may be meant again later, but not twice before one turn.
        None => format!("chat turn {} {}", thread.log.next_turn(), digest_of(&command)),
    };
    let receipt = Submission { session, key, command, seen: SEEN_ALL, refusal: None }.submit(app, caller).await?;
    match receipt {
        Receipt::Clash if request.key.is_some() => {
            return Err(Problem::conflict("the `runId` or Idempotency-Key was used for a different request"));
        }
        Receipt::Clash => return Err(taken(&message)),
        // The user has moved on from the answer that is being written.
        Receipt::Added(_) if is_mid_turn(&thread.info) => {
            _ = work::cancel(app, session, thread.log.last_turn()).await?
        }
        _ => {}
    }
    place(receipt)
}

/// The same file has the same id, so a repeated or regenerated message stores it once.
fn file_id(file: &outboard::Attachment) -> String {
    let about = digest_of(&(file.name(), file.media_type()));
    format!("upload_{:x}", Sha256::new().chain_update(about).chain_update(file.data()).finalize())
}

fn taken(message: &UserMessage) -> Problem {
    let id = &message.id;
    Problem::conflict(format!("a different message has had the id {id:?}: to edit it, give that id as `messageId`"))
}
