//! What the gateway needs of the server: its token, agents, counters and database.

use std::sync::Arc;
use std::time::Duration;

use outboard::{Agent, Error, ErrorKind, Event, Model};
use outboard_gateway::{Gateway, Host, HostFuture};

use crate::app::App;
use crate::problem::Problem;
use crate::token::Token;

const EXPIRY_INTERVAL: Duration = Duration::from_secs(3600);

pub(crate) struct ServerHost {
    pub(crate) app: Arc<App>,
    pub(crate) token: Token,
}

impl Host for ServerHost {
    /// The server's own token is the one tenant, which has no name.
    fn tenant<'a>(&'a self, key: &'a str) -> HostFuture<'a, Option<String>> {
        Box::pin(async move { Ok((Token::new(key) == self.token).then(String::new)) })
    }

    fn agent<'a>(&'a self, slug: &'a str) -> HostFuture<'a, Option<Agent>> {
        Box::pin(async move {
            let cannot_run = |reason| Error::new(ErrorKind::Usage, format!("the agent {slug:?} cannot run: {reason}"));
            self.app.agents.latest(slug).await.map_err(failed)?.map(|it| it.agent.map_err(cannot_run)).transpose()
        })
    }

    fn agents(&self) -> HostFuture<'_, Vec<String>> {
        Box::pin(async { self.app.agents.slugs().await.map(Vec::from_iter).map_err(failed) })
    }

    fn prepare(&self, model: Model) -> Model {
        self.app.agents.prepare(model)
    }

    fn observe(&self, agent: &str, event: &Event) {
        self.app.metrics.observe(agent, event);
    }
}

fn failed(problem: Problem) -> Error {
    Error::new(ErrorKind::Store, problem.detail())
}

/// Deletes the gateway's conversations once they have been left for `keep`.
pub(crate) async fn expire_forever(gateway: &Gateway, keep: Duration) {
    loop {
        if let Err(error) = gateway.expire(keep).await {
            tracing::warn!("old conversations of the gateway were not deleted: {error:#}");
        }
        tokio::time::sleep(EXPIRY_INTERVAL.min(keep)).await;
    }
}
