use std::pin::Pin;
use std::sync::{Arc, MutexGuard};
use std::{fmt, io};

use bytes::Bytes;
use http::Response;

use crate::background::Run;
use crate::body::Body;
use crate::file::{Download, File, Upload};
use crate::provider::{Provider, State, lock};
use crate::rejection::Rejection;
use crate::reply::Reply;
use crate::request::Request;
use crate::search::{SearchReply, SearchRequest, SearchService, WebPage};
use crate::server::Server;
use crate::usage::Usage;

/// A scripted model provider that speaks every [`Wire`](crate::Wire).
///
/// Clones share one script and one record. The server stops when the last clone is dropped.
#[derive(Clone, Default)]
pub struct Fake {
    pub(crate) provider: Arc<Provider>,
    server: Option<Arc<Server>>,
}

type Answer = Pin<Box<dyn Future<Output = io::Result<Response<Body>>> + Send>>;

impl Fake {
    /// A fake with no socket, reached through [`handle`](Self::handle).
    pub fn new() -> Self {
        Self::default()
    }

    /// A fake that also serves HTTP on a free loopback port.
    ///
    /// # Panics
    ///
    /// If no port can be bound, or outside a tokio runtime.
    pub async fn start() -> Self {
        let provider = Arc::<Provider>::default();
        let server = Server::start(provider.clone()).await.expect("the fake provider could not bind a loopback port");
        Self { provider, server: Some(Arc::new(server)) }
    }

    /// The root URL, with no trailing slash. Without a socket it is `http://fake.invalid`, which never resolves.
    pub fn url(&self) -> String {
        self.server.as_ref().map_or("http://fake.invalid", |server| &server.url).to_owned()
    }

    /// Queues replies. Each accepted model request takes one; a rejected request takes none.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) -> &Self {
        let replies = Vec::from_iter(replies);
        self.state().script.extend(replies);
        self
    }

    /// Queues one reply.
    pub fn push(&self, reply: Reply) -> &Self {
        self.script([reply])
    }

    /// Answers whenever the queue is empty. With neither, a request gets a 400 that says so.
    ///
    /// ```
    /// # use outboard_testkit::{Fake, Reply};
    /// # use serde_json::json;
    /// Fake::new().respond_with(|request| match request.ends_in_tool_results() {
    ///     false => Reply::new().call("lookup_order", json!({"id": 7})),
    ///     true => Reply::say("It has shipped."),
    /// });
    /// ```
    pub fn respond_with(&self, responder: impl FnMut(&Request) -> Reply + Send + 'static) -> &Self {
        *lock(&self.provider.responder) = Some(Box::new(responder));
        self
    }

    /// How many queued replies have not been used.
    pub fn remaining(&self) -> usize {
        self.state().script.len()
    }

    /// The model requests so far, rejected ones included.
    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// Why requests were refused. Scripted errors are not rejections.
    pub fn rejections(&self) -> Vec<Rejection> {
        self.state().rejections.clone()
    }

    /// The files uploaded so far.
    pub fn uploads(&self) -> Vec<Upload> {
        self.state().ledger.uploads.clone()
    }

    /// The sum of the usage reported by replies, leaving out those that a scripted fault kept from finishing.
    ///
    /// A background run counts whether or not anyone has read it.
    pub fn usage(&self) -> Usage {
        let state = self.state();
        let mut usage = state.usage;
        state.runs.iter().for_each(|run| usage += run.usage());
        usage
    }

    /// The background runs that requests have started.
    pub fn runs(&self) -> Vec<Run> {
        self.state().runs.clone()
    }

    /// Has the background runs so far end now. A stream that is already open keeps its old pace.
    pub fn finish_runs(&self) -> &Self {
        self.state().runs.iter_mut().for_each(Run::finish);
        self
    }

    /// Forgets the background runs so far, as a provider does in time. A request about one gets a 404.
    pub fn expire_runs(&self) -> &Self {
        self.state().runs.iter_mut().for_each(Run::expire);
        self
    }

    /// The base URL of a search service on this fake.
    pub fn search_url(&self, service: SearchService) -> String {
        format!("{}/{}", self.url(), service.name())
    }

    /// Adds pages for every search service to answer from whenever its script is empty. A search finds them all, in
    /// this order, as far as its count and domain lists allow. A fetch finds the one with its URL.
    ///
    /// ```
    /// # use outboard_testkit::{Fake, SearchReply, SearchService, WebPage};
    /// let fake = Fake::new();
    /// fake.add_pages([WebPage::new("https://example.com/oslo", "Oslo", "It is snowing.")]);
    /// fake.script_search(SearchService::Brave, [SearchReply::OutOfCredit]);
    /// ```
    pub fn add_pages(&self, pages: impl IntoIterator<Item = WebPage>) -> &Self {
        let pages = Vec::from_iter(pages);
        self.state().services.pages.extend(pages);
        self
    }

    /// Queues replies for one search service. Each search or fetch that it accepts takes one.
    pub fn script_search(&self, service: SearchService, replies: impl IntoIterator<Item = SearchReply>) -> &Self {
        let replies = Vec::from_iter(replies);
        self.state().services.scripts.entry(service).or_default().extend(replies);
        self
    }

    /// The searches and fetches that the search services have received, refused ones included.
    pub fn search_requests(&self) -> Vec<SearchRequest> {
        self.state().services.requests.clone()
    }

    /// What the search services have billed at list prices, in US dollars.
    pub fn search_cost(&self) -> f64 {
        SearchRequest::total_cost(&self.state().services.requests)
    }

    /// Puts a file in one of OpenAI's containers, as code does. No answer cites it, so only the container's list has it.
    pub fn write_file(&self, container: &str, name: &str, media_type: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let file =
            File { name: name.into(), media_type: media_type.into(), bytes: Bytes::copy_from_slice(bytes.as_ref()) };
        let ledger = &mut self.state().ledger;
        let id = ledger.id("cfile_", "");
        ledger.downloads.insert(id, Download { file, container: Some(container.into()) });
        self
    }

    /// Ends every container. Requests that name one get the wire's error from now on.
    pub fn expire_containers(&self) -> &Self {
        self.state().ledger.expire_containers();
        self
    }

    /// Refuses requests above this many tokens with the wire's overflow error. A token is four bytes of the body.
    pub fn context_limit(&self, tokens: u64) -> &Self {
        self.state().context_limit = Some(tokens);
        self
    }

    /// Gives the [`context_limit`](Self::context_limit) to a client that asks for a description of this model.
    pub fn describe_model(&self, model: impl Into<String>) -> &Self {
        self.state().described_model = Some(model.into());
        self
    }

    /// Whether to refuse what the real provider would. On by default.
    pub fn strict(&self, strict: bool) -> &Self {
        self.state().lenient = !strict;
        self
    }

    /// Whether to keep requests for [`requests`](Self::requests). On by default.
    pub fn record(&self, record: bool) -> &Self {
        self.state().unrecorded = !record;
        self
    }

    /// Accepts signatures, encrypted content, containers and files that this fake never served, as in a history
    /// from a real provider. Every other rule still applies. Off by default.
    pub fn trust_unknown_state(&self, trust: bool) -> &Self {
        self.state().ledger.trust_unknown = trust;
        self
    }

    /// Answers a request in process, exactly as the server would. It waits only on tokio's timers, so it works
    /// with paused time.
    pub async fn handle(&self, request: http::Request<Bytes>) -> Response<Body> {
        self.provider.handle(request).await
    }

    /// [`handle`](Self::handle) as a function of its own, in the form that Outboard's `Model::transport` takes.
    pub fn transport(&self) -> impl Fn(http::Request<Bytes>) -> Answer + Send + Sync + use<> {
        let provider = self.provider.clone();
        move |request| {
            let provider = provider.clone();
            Box::pin(async move { Ok(provider.handle(request).await) })
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.provider.state)
    }
}

impl fmt::Debug for Fake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fake").field("url", &self.url()).finish_non_exhaustive()
    }
}
