//! What the gateway needs of the server: its keys, agents, counters and database.

use std::pin::Pin;
use std::sync::Arc;

use outboard::spending::Payer;
use outboard::{Agent, Error, ErrorKind, Event, Model};
use outboard_gateway::{Denial, Host, HostFuture};

use crate::access::{Caller, Level};
use crate::app::App;
use crate::problem::Problem;
use crate::telemetry::note_key;

pub(crate) struct ServerHost {
    pub(crate) app: Arc<App>,
}

impl Host for ServerHost {
    /// A session's token opens nothing here.
    fn caller<'a>(&'a self, key: &'a str) -> HostFuture<'a, Option<Arc<dyn outboard_gateway::Caller>>> {
        Box::pin(async move {
            let caller = self.app.access.authenticate(key).await.map_err(failed)?;
            caller.iter().flat_map(Caller::key).for_each(|key| note_key(&key.row.id, &key.row.tenant));
            Ok(caller.filter(|caller| caller.level() > Level::Session).map(|caller| Arc::new(caller) as _))
        })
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

    fn observer<'a>(&'a self, agent: &'a str) -> Box<dyn FnMut(&Event) + Send + 'a> {
        Box::new(self.app.metrics.observer(agent))
    }
}

impl outboard_gateway::Caller for Caller {
    fn tenant(&self) -> &str {
        self.tenant()
    }

    fn payer(&self) -> Option<Payer> {
        self.payer()
    }

    fn may_use_agent(&self, slug: &str) -> bool {
        self.may_use_agent(Some(slug))
    }

    fn may_use_model(&self, model: &str, agent: Option<&str>) -> bool {
        self.may_use_model(model, agent)
    }

    fn admit(&self) -> HostFuture<'_, Option<Denial>> {
        Box::pin(async {
            match self.count_request().await.map_err(failed)? {
                Some(wait) => Ok(Some(Denial::RateLimit(wait))),
                None => Ok(self.spent_budget().await.map_err(failed)?.map(Denial::BudgetSpent)),
            }
        })
    }

    fn revoked(&self) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(self.revoked())
    }
}

fn failed(problem: impl Into<Problem>) -> Error {
    Error::new(ErrorKind::Store, problem.into().detail())
}
