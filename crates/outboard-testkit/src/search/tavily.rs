//! Tavily's search and extract, by <https://github.com/tavily-ai/tavily-python> and <https://docs.tavily.com>.

use serde_json::{Value, json};

use super::api::{Answer, Api, Ask};
use super::parameters::{choice, number, only, sites, text, web_url};
use super::reply::{Fault, WebPage};
use super::request::SearchRequest;
use crate::rejection::{Failure, Rejection};

pub(super) const API: Api = Api { routes: &["POST /search", "POST /extract"], read, answer, error, fault };

const SEARCH_FIELDS: &str = "auto_parameters country end_date exclude_domains include_answer include_domains \
    include_domains_mode include_published_date include_raw_content include_usage max_results query search_depth \
    start_date time_range topic";

const MICRODOLLARS_PER_CREDIT: u64 = 8_000;

fn read(request: &SearchRequest) -> Result<Ask, Rejection> {
    let sent = &request.parameters;
    if !request.has_bearer_token() {
        return Err(Rejection::new("missing-key", "Unauthorized: missing or invalid API key.").with_status(401));
    }
    if request.path == "/extract" {
        only(sent, "extract_depth format include_images include_usage timeout urls")?;
        choice(sent, "extract_depth", "basic advanced")?;
        choice(sent, "format", "markdown text")?;
        return Ok(Ask::Fetch(web_url(request.url())?));
    }
    only(sent, SEARCH_FIELDS)?;
    text(sent, "query", 400)?;
    choice(sent, "search_depth", "basic advanced fast ultra-fast")?;
    choice(sent, "topic", "general news finance")?;
    choice(sent, "include_domains_mode", "restrict prefer")?;
    let mut allowed = sites(sent, "include_domains", 300)?;
    // Tavily's default is not documented, so the fake takes the one that lets other sites through.
    allowed.retain(|_| sent["include_domains_mode"] == "restrict");
    let count = number(sent, "max_results", 0..=20)?.unwrap_or(5);
    Ok(Ask::Search { count, allowed, blocked: sites(sent, "exclude_domains", 150)? })
}

fn answer(request: &SearchRequest, pages: &[WebPage]) -> (Answer, u64) {
    let is_advanced = ["search_depth", "extract_depth"].iter().any(|key| request.parameters[key] == "advanced");
    let credits = if is_advanced { 2 } else { 1 };
    if let Some(url) = request.url() {
        let results = pages.iter().map(|page| json!({"url": page.url, "title": page.title, "raw_content": page.text}));
        let failed = Vec::from_iter(pages.is_empty().then(|| json!({"url": url, "error": "Failed to fetch url"})));
        let body = json!({"results": Value::from_iter(results), "failed_results": failed, "request_id": "fake"});
        // Five pages cost as much as one search.
        return ((200, body), pages.len() as u64 * credits * MICRODOLLARS_PER_CREDIT / 5);
    }
    let results = pages.iter().map(|page| {
        let mut result = json!({"title": page.title, "url": page.url, "content": page.text, "score": 0.9});
        if request.is_on("include_published_date") {
            result["published_date"] = json!(page.date);
        }
        result
    });
    let mut body = json!({"query": request.query(), "results": Value::from_iter(results), "request_id": "fake"});
    if request.is_on("include_usage") {
        body["usage"] = json!({"credits": credits});
    }
    ((200, body), credits * MICRODOLLARS_PER_CREDIT)
}

fn error(Failure { status, message, .. }: Failure) -> Answer {
    (status, json!({"detail": {"error": message}}))
}

fn fault(fault: Fault) -> Answer {
    error(match fault {
        Fault::BadKey => Failure::new(401, "Unauthorized: missing or invalid API key."),
        Fault::OutOfCredit => Failure::new(432, "This request exceeds your plan's set usage limit."),
        Fault::Throttled => Failure::new(429, "Your request has been blocked due to excessive requests."),
        Fault::Down => Failure::new(500, "Internal Server Error"),
        Fault::Refused => Failure::new(400, "Query is invalid."),
    })
}
