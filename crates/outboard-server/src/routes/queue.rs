//! Putting a command in a session's inbox, and waiting for it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use uuid::Uuid;

use crate::app::App;
use crate::database::{Command, Job, Receipt};
use crate::live::Watch;
use crate::problem::{Problem, Result};
use crate::{limits, work};

const MAX_KEY_BYTES: usize = 255;

/// The `Idempotency-Key` header, as a key of the inbox.
pub(super) struct IdempotencyKey(pub(super) Option<String>);

impl IdempotencyKey {
    pub(super) fn or_unique(self) -> String {
        self.0.unwrap_or_else(|| format!("unkeyed {}", Uuid::now_v7()))
    }
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let key = request.headers.get("idempotency-key");
        if key.is_some_and(|key| !(1..=MAX_KEY_BYTES).contains(&key.len())) {
            return Err(Problem::bad_request(format!("an Idempotency-Key must be 1 to {MAX_KEY_BYTES} bytes long")));
        }
        Ok(IdempotencyKey(key.map(|key| format!("key {}", key.as_bytes().escape_ascii()))))
    }
}

/// The same header, for the OpenAPI description.
#[derive(utoipa::IntoParams)]
#[into_params(parameter_in = Header)]
#[expect(dead_code, reason = "it only describes the header")]
pub(super) struct KeyHeader {
    /// A repeat of the request with the same key adds nothing.
    #[param(rename = "Idempotency-Key", nullable = false, min_length = 1, max_length = 255)]
    key: Option<String>,
}

/// A command on its way to a session's inbox.
pub(super) struct Submission<'a> {
    pub(super) session: &'a str,
    pub(super) key: String,
    pub(super) command: Command,
    /// The `seq` at which the session's log ends.
    pub(super) seen: u64,
    /// Why the session cannot take the command now. A repeat of one that it took is answered all the same.
    pub(super) refusal: Option<Problem>,
}

impl Submission<'_> {
    pub(super) async fn submit(self, app: &Arc<App>) -> Result<Receipt> {
        let Submission { session, key, command, seen, refusal } = self;
        app.session(session).await?;
        if let Some(refusal) = refusal.or_else(|| app.require_room(session).err()) {
            return app.database.earlier(session, &key, &command).await?.ok_or(refusal);
        }
        let receipt = app.database.enqueue(session, &key, &command, seen).await?;
        work::wake(app, session);
        Ok(receipt)
    }
}

/// A command's place in the inbox, or why it has none.
pub(super) fn place(receipt: Receipt) -> Result<i64> {
    match receipt {
        Receipt::Added(place) | Receipt::Repeated(place) => Ok(place),
        Receipt::Clash => Err(Problem::refused("this Idempotency-Key was used for a different message or command")),
        Receipt::Full => {
            Err(Problem::too_many(format!("the session already has {} unanswered messages", limits::QUEUED)))
        }
    }
}

/// Waits for as long as the job that is running, or is to run next, `is_awaited`.
pub(super) async fn wait_while(app: &App, session: &str, is_awaited: impl Fn(Job) -> bool) -> Result<()> {
    let watch = Watch::new(&app.live, session);
    while Job::next(&app.database.open_jobs(session).await?).is_some_and(&is_awaited) {
        changed(app, &watch).await?;
    }
    Ok(())
}

/// Waits until the job at `place` has added to a log that ended at `seen`. False if it had nothing to do.
pub(super) async fn takes_effect(app: &App, session: &str, place: i64, seen: u64) -> Result<bool> {
    let watch = Watch::new(&app.live, session);
    loop {
        // The log is read after the inbox, so that a closed job's events are there.
        let is_open = app.database.open_jobs(session).await?.iter().any(|job| job.place == place);
        let has_grown = app.info(session).await?.last_seq > seen;
        if has_grown || !is_open {
            return Ok(has_grown);
        }
        changed(app, &watch).await?;
    }
}

async fn changed(app: &App, watch: &Watch) -> Result<()> {
    if app.stopped.is_cancelled() {
        return Err(Problem::stopping());
    }
    // The caller looks once more after a stop, since the drain may just have finished its turn.
    app.stopped.run_until_cancelled(watch.changed()).await;
    Ok(())
}
