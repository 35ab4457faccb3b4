//! Has a service search or fetch, and prices what it did.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use super::{Task, attempt::Attempt};
use crate::{
    cost::{Cost, CostParts, Usd},
    error::{Error, ErrorKind},
    message::{Findings, Usage},
    tool::{
        Preset,
        search::{self, Fetch, Query, Service},
    },
};

pub(super) async fn call(service: &dyn Service, task: &Task, stop: &CancellationToken) -> Attempt {
    let (ways, argument) = (&task.serving.ways, &task.argument);
    let work = async {
        let (domains, country) = (ways.domains.clone(), ways.country.clone());
        match ways.preset {
            Preset::Search => search::search(service, &Query { domains, country, ..Query::new(argument) }).await,
            _ => search::fetch(service, &Fetch { domains, ..Fetch::new(argument) }).await,
        }
    };
    let price = service.price(ways.preset.name());
    let cut_off = |why| (Err(Error::new(ErrorKind::Unavailable, why)), price.filter(|price| *price == Usd::ZERO));
    let (result, usd) = match stop.run_until_cancelled(AssertUnwindSafe(work).catch_unwind()).await {
        Some(Ok(Ok(found))) => (Ok(Findings::of_pages(found.pages)), found.cost),
        Some(Ok(Err(error))) => {
            let usd = search::cost_of_failure(&error);
            (Err(error), usd)
        }
        Some(Err(_)) => cut_off("the service panicked"),
        None => cut_off("the call was stopped"),
    };
    let is_final = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Rejected);
    let mut attempt = Attempt { is_final, ..Attempt::new(result) };
    match usd {
        Some(usd) if usd == Usd::ZERO && attempt.result.is_err() => return attempt,
        Some(usd) => {
            let server_tools = [(ways.name.clone(), usd)].into();
            attempt.cost = Cost::estimated(CostParts { server_tools, ..CostParts::default() });
        }
        None => {
            attempt.cost = Cost::unknown(format!("{} requests via {}", ways.name, service.name()));
            attempt.unreported = price.unwrap_or_default();
        }
    }
    attempt.uses = 1;
    if attempt.result.is_ok() || usd.is_some() {
        let counter =
            if ways.preset == Preset::Search { Usage::WEB_SEARCH_REQUESTS } else { Usage::WEB_FETCH_REQUESTS };
        attempt.usage.server_tool_use.insert(counter.into(), 1);
        attempt.usage.server_tool_requests.insert(ways.name.clone(), 1);
    }
    attempt
}
