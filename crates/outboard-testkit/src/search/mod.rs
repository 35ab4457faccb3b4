//! Fakes of five search services. Each has its own folder of paths, and one file here with its rules and shapes.

mod api;
mod brave;
mod exa;
mod kimi;
mod parameters;
mod reply;
mod request;
mod searxng;
mod tavily;

use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use http::Response;
use http::request::Parts;

use self::api::{Answer, Api, Ask};
use self::reply::Fault;
pub use self::reply::{SearchReply, WebPage};
pub use self::request::{SearchRequest, SearchService};
use crate::body::{Action, Body};
use crate::rejection::Rejection;

/// What the services know and what they were asked.
#[derive(Default)]
pub(crate) struct Services {
    /// Every service finds these whenever its script is empty.
    pub(crate) pages: Vec<WebPage>,
    pub(crate) scripts: HashMap<SearchService, VecDeque<SearchReply>>,
    pub(crate) requests: Vec<SearchRequest>,
}

impl Services {
    /// The response and, if a rule was broken, the rejection. It is `None` if the path is no service's.
    pub(crate) fn handle(&mut self, head: &Parts, body: &[u8]) -> Option<(Response<Body>, Option<Rejection>)> {
        let mut request = SearchRequest::read(head, body)?;
        let api = api_of(request.service);
        let ask = request.check(api.routes).and_then(|()| (api.read)(&request));
        let response = match &ask {
            Ok(ask) => self.respond(&mut request, ask),
            Err(rejection) => respond((api.error)(rejection.failure())),
        };
        self.requests.push(request);
        Some((response, ask.err()))
    }

    fn respond(&mut self, request: &mut SearchRequest, ask: &Ask) -> Response<Body> {
        let api = api_of(request.service);
        let pages = match self.scripts.get_mut(&request.service).and_then(VecDeque::pop_front) {
            None => self.pages.iter().filter(|page| ask.wants(page)).cloned().collect(),
            Some(SearchReply::Pages(pages)) => pages,
            Some(SearchReply::BadKey) => return respond((api.fault)(Fault::BadKey)),
            Some(SearchReply::OutOfCredit) => return respond((api.fault)(Fault::OutOfCredit)),
            Some(SearchReply::Throttled) => return respond((api.fault)(Fault::Throttled)),
            Some(SearchReply::Down) => return respond((api.fault)(Fault::Down)),
            Some(SearchReply::Refused) => return respond((api.fault)(Fault::Refused)),
            Some(SearchReply::Stall) => return Response::new(Body::new([Action::Stall])),
            Some(SearchReply::Raw { status, body }) => return with_status(status, body.into()),
        };
        let (body, microdollars) = (api.answer)(request, &pages[..pages.len().min(ask.count())]);
        request.microdollars = microdollars;
        respond(body)
    }
}

fn api_of(service: SearchService) -> &'static Api {
    match service {
        SearchService::Brave => &brave::API,
        SearchService::Exa => &exa::API,
        SearchService::Tavily => &tavily::API,
        SearchService::Searxng => &searxng::API,
        SearchService::Kimi => &kimi::API,
    }
}

fn respond((status, body): Answer) -> Response<Body> {
    with_status(status, if body.is_null() { Bytes::new() } else { body.to_string().into() })
}

fn with_status(status: u16, body: Bytes) -> Response<Body> {
    let response = Response::builder().status(status).header("content-type", "application/json");
    response.body(Body::whole(body)).expect("a scripted status must be from 100 to 999")
}
