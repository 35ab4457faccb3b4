//! The session behind a chat or a thread.

use std::sync::Arc;

use outboard::{Agent, SessionInfo};
use outboard_gateway::browser::Invalid;

use crate::app::App;
use crate::database::{Binding, Job};
use crate::log::{Log, is_mid_turn};
use crate::problem::{Problem, Result};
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
    /// `None` if the agent `slug` has no such session yet.
    pub(super) async fn read(app: &App, slug: &str, id: &str) -> Result<Option<Thread>> {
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
    let version = version.ok_or_else(|| Problem::not_found(format!("there is no agent {slug:?}")))?;
    version.agent.map_err(|reason| Problem::conflict(format!("the agent {slug:?} cannot run: {reason}")))
}

/// Cancels the turn that is running or waiting, and returns when it has ended. The next request then finds it so.
pub(super) async fn stop(app: &Arc<App>, slug: &str, id: &str) -> Result<()> {
    let Some(thread) = Thread::read(app, slug, id).await? else { return Ok(()) };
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
