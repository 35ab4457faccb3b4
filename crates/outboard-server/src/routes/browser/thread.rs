//! The session behind a chat or a thread.

use std::sync::Arc;

use axum::http::StatusCode;
use outboard::{Agent, SessionInfo};
use outboard_gateway::browser::Invalid;

use crate::access::{Caller, Level};
use crate::app::App;
use crate::database::{Binding, Job};
use crate::log::{Log, is_mid_turn};
use crate::problem::{Problem, Result};
use crate::routes::guard::stored_id;
use crate::routes::queue::wait_while;
use crate::work;

/// A session as it was at one moment.
pub(super) struct Thread {
    pub(super) info: SessionInfo,
    pub(super) log: Log,
    /// Read after the log. A job that it lacks is either in the log, or has a key that a repeat will find.
    pub(super) open: Vec<Job>,
}

impl Thread {
    /// The session that `caller` calls `id`. `None` if the agent `slug` has no such session yet.
    pub(super) async fn read(app: &App, caller: &Caller, slug: &str, id: &str) -> Result<Option<Thread>> {
        if !caller.may_use_agent(Some(slug)) {
            return Err(no_agent(slug));
        }
        let id = &match stored_id(app, caller, id).await {
            Ok(id) => id,
            // No session has an id that is not valid, and creating one says why.
            Err(problem) if problem.status() == StatusCode::UNPROCESSABLE_ENTITY && caller.level() > Level::Session => {
                return latest_agent(app, slug).await.map(|_| None);
            }
            Err(problem) => return Err(problem),
        };
        let binding = match app.store.info(id).await? {
            Some(_) => app.database.binding(id).await?,
            None => return latest_agent(app, slug).await.map(|_| None),
        };
        match binding {
            Some(Binding { slug: own, definition: None, is_ready, .. }) if own == slug => match is_ready {
                true => Thread::load(app, id).await.map(Some),
                false => Ok(None),
            },
            _ => {
                latest_agent(app, slug).await?;
                Err(Problem::conflict(format!("the id {id:?} belongs to a session of another agent: choose another")))
            }
        }
    }

    pub(super) async fn load(app: &App, id: &str) -> Result<Thread> {
        let info = app.info(id).await?;
        let log = Log::read(&app.store, &info).await?;
        Ok(Thread { info, log, open: app.database.open_jobs(id).await? })
    }

    /// Whether a turn is running or about to.
    pub(super) fn is_busy(&self) -> bool {
        is_mid_turn(&self.info) || Job::next(&self.open).is_some()
    }
}

pub(super) async fn latest_agent(app: &App, slug: &str) -> Result<Agent> {
    let version = app.agents.latest(slug).await?;
    let version = version.ok_or_else(|| no_agent(slug))?;
    version.agent.map_err(|reason| Problem::conflict(format!("the agent {slug:?} cannot run: {reason}")))
}

fn no_agent(slug: &str) -> Problem {
    Problem::not_found(format!("there is no agent {slug:?}"))
}

/// Cancels the turn that is running or waiting, and returns when it has ended. The next request then finds it so.
pub(super) async fn stop(app: &Arc<App>, caller: &Caller, slug: &str, id: &str) -> Result<()> {
    let Some(thread) = Thread::read(app, caller, slug, id).await? else { return Ok(()) };
    let id = &thread.info.id;
    if work::cancel(app, id, None).await? {
        let running = Job::next(&thread.open).map(|job| job.place);
        wait_while(app, id, |job| job.is_decision || Some(job.place) == running).await?;
    }
    Ok(())
}

pub(super) fn refusal(invalid: Invalid) -> Problem {
    if invalid.is_too_large() {
        Problem::too_large(invalid.to_string())
    } else {
        Problem::bad_request(invalid.to_string())
    }
}
