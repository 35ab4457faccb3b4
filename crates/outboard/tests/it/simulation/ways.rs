//! Draws the ways that serve presets, and plays the search service and the model that they borrow.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use outboard::{
    Error, ErrorKind, Model, ProviderTool, Usd, Via,
    message::Page,
    search::{Fetch, Found, Query, Service, ServiceFuture},
};
use outboard_testkit::{Fake, Reply, Request};

use super::{
    agents::{Facts, INPUT_PRICE, OUTPUT_PRICE, SEARCH_FEE, prices, usd},
    chance::Chance,
    provider::{Provider, URL, input_tokens, output_cap},
};

const SERVICE_FEE: f64 = 0.007;

#[derive(Clone, Copy, Debug)]
pub(super) enum Way {
    Native,
    Service,
    Borrowed,
}

/// What a service or a borrowed model truly did for one call.
pub(super) struct Use {
    pub(super) session: String,
    /// The last event that was stored when it began.
    pub(super) seq: u64,
    pub(super) agent: Facts,
    /// Its searches and fetches.
    pub(super) count: u64,
    pub(super) dollars: f64,
    /// The results of its search added to its input.
    pub(super) has_results: bool,
}

/// All that is outside the provider of the model that answers.
#[derive(Clone, Default)]
pub(super) struct Outside {
    pub(super) lender: Fake,
    pub(super) uses: Arc<Mutex<Vec<Use>>>,
}

struct Searcher {
    chance: Chance,
    provider: Provider,
    agent: Facts,
}

pub(super) fn draw(chance: &Chance) -> &'static [Way] {
    use Way::*;

    let lists: [&[Way]; 6] =
        [&[Service], &[Borrowed], &[Native, Service], &[Native, Borrowed], &[Service, Borrowed], &[Service, Native]];
    if chance.percent(60) { &[] } else { chance.pick(&lists) }
}

pub(super) fn preset(name: &str, ways: &[Way], chance: &Chance, provider: &Provider, agent: Facts) -> ProviderTool {
    let ways = ways.iter().map(|way| match way {
        Way::Native => Via::native(),
        Way::Service => Via::service(Searcher { chance: chance.clone(), provider: provider.clone(), agent }),
        Way::Borrowed => Via::model(lender(chance, provider, agent)),
    });
    ways.fold(ProviderTool::preset(name).required(false), ProviderTool::via)
}

fn lender(chance: &Chance, provider: &Provider, agent: Facts) -> Model {
    let (chance, provider) = (chance.clone(), provider.clone());
    let model = Model::new("anthropic/claude-opus-5").base_url("http://127.0.0.1:1").api_key("synthetic-lender");
    model.prices(prices()).max_retries(0).transport(move |request| {
        let (chance, provider) = (chance.clone(), provider.clone());
        async move {
            let (place, Outside { lender, uses }) = (provider.place().await, provider.outside);
            lender.respond_with(move |request| {
                let (reply, count, dollars) = lend(request, &chance);
                let (session, seq, has_results) = (place.0.clone(), place.1, count > 0 && request.declares_search());
                uses.lock().unwrap().push(Use { session, seq, agent, count, dollars, has_results });
                reply
            });
            Ok(lender.handle(request).await)
        }
    })
}

/// The reply, with its searches and fetches and its cost.
fn lend(request: &Request, chance: &Chance) -> (Reply, u64, f64) {
    if chance.draws("fault: borrowed models down", 10) {
        return (Reply::error(529, "Overloaded."), 0, 0.0);
    }
    chance.count("requests to a borrowed model");
    let searches = request.search_cap().unwrap_or(0).min(chance.pick(&[0, 1, 1, 5]));
    let fetches = u64::from(request.raw().contains(r#""name":"web_fetch""#) && !request.tools_disabled());
    let (input, output) = (input_tokens(request, searches), output_cap(request).min(chance.pick(&[1, 20, 400])));
    let reply = Reply::new().search_as_allowed(searches).fetch(URL, "The page's text.").code("print(1)", "1\n");
    let reply = reply.text("It is so.").usage(input, output).pace(Duration::from_millis(chance.pick(&[0, 30])));
    let dollars = (input as f64 * INPUT_PRICE + output as f64 * OUTPUT_PRICE) / 1e6 + searches as f64 * SEARCH_FEE;
    (reply, searches + fetches, dollars)
}

impl Searcher {
    async fn find(&self) -> outboard::Result<Found> {
        if self.chance.draws("fault: services down", 15) {
            let kind = self.chance.pick(&[ErrorKind::Credentials, ErrorKind::Unavailable, ErrorKind::Rejected]);
            return Err(Error::new(kind, "Not now."));
        }
        self.chance.count("uses of a service");
        let ((session, seq), agent) = (self.provider.place().await, self.agent);
        let used = Use { session, seq, agent, count: 1, dollars: SERVICE_FEE, has_results: false };
        self.provider.outside.uses.lock().unwrap().push(used);
        tokio::time::sleep(Duration::from_millis(self.chance.pick(&[0, 0, 70, 900, 100_000]))).await;
        let mut page = Page::default();
        (page.url, page.text) = (Some(URL.into()), Some("The page's text.".into()));
        Ok(Found::new(self.chance.percent(90).then_some(page)))
    }
}

impl Service for Searcher {
    fn name(&self) -> &str {
        "searcher"
    }

    fn serves(&self, preset: &str) -> bool {
        preset != "code_execution"
    }

    fn price(&self, _: &str) -> Option<Usd> {
        Some(usd(SERVICE_FEE))
    }

    fn search<'a>(&'a self, _: &'a Query) -> ServiceFuture<'a> {
        Box::pin(self.find())
    }

    fn fetch<'a>(&'a self, _: &'a Fetch) -> ServiceFuture<'a> {
        Box::pin(self.find())
    }
}

impl std::fmt::Debug for Searcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Searcher")
    }
}
