//! Putting a command in a session's inbox, and waiting for it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use outboard::Json;
use uuid::Uuid;

use crate::access::Caller;
use crate::app::App;
use crate::database::{Command, Job, Receipt, Sender};
use crate::live::Watch;
use crate::log::Log;
use crate::permissions::{self, Wanted};
use crate::problem::{Problem, Result};
use crate::telemetry::current_traceparent;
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
    pub(super) async fn submit(self, app: &Arc<App>, caller: &Caller) -> Result<Receipt> {
        let Submission { session, key, command, seen, refusal } = self;
        let binding = app.binding(session).await?;
        let agent = app.agent(&binding).await?;
        let forbidden = match command {
            Command::Undo => None,
            _ => {
                let options = options_of(app, caller, session, &command).await?;
                let wanted =
                    Wanted { agent: &agent, is_listed: binding.definition.is_none(), options: options.as_ref() };
                permissions::check_turn(app, caller, wanted).await.err()
            }
        };
        if let Some(refusal) = refusal.or(forbidden).or_else(|| app.require_room(session).err()) {
            return app.database.earlier(session, &key, &command).await?.ok_or(refusal);
        }
        let sender = Sender { key: caller.key().map(|key| key.row.id.clone()), traceparent: current_traceparent() };
        let receipt = app.database.enqueue(session, &key, (&command, &sender), seen).await?;
        work::wake(app, session);
        Ok(receipt)
    }
}

/// The options that choose the models for `command`. Those of a turn that goes on may be another key's.
async fn options_of(app: &App, caller: &Caller, session: &str, command: &Command) -> Result<Option<Json>> {
    match command {
        Command::Message { options, .. } | Command::Chat { options, .. } => Ok(options.clone()),
        Command::Retry { options: Some(options) } if !options.to_value()["model"].is_null() => {
            Ok(Some(options.clone()))
        }
        _ if caller.key().is_none_or(|key| key.settings.models.is_none()) => Ok(None),
        _ => Ok(Log::read(&app.store, &app.info(session).await?).await?.last_options().cloned()),
    }
}

/// Refuses now the options that the caller may not give, or that a turn of this session would fail to start with.
pub(super) async fn check_options(app: &App, caller: &Caller, session: &str, options: Option<&Json>) -> Result<()> {
    let Some(options) = options else { return Ok(()) };
    let binding = app.binding(session).await?;
    let agent = app.agent(&binding).await?;
    permissions::check_options(app, caller, options).await?;
    app.agents.options(&agent, options).map(drop).map_err(Problem::refused)?;
    permissions::check_models(
        app,
        caller,
        Wanted { agent: &agent, is_listed: binding.definition.is_none(), options: Some(options) },
    )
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
