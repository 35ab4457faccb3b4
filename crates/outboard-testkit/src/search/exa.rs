//! Exa's search and contents, by the references in <https://github.com/exa-labs/agent-skills>.

use serde_json::{Value, json};

use super::api::{Answer, Api, Ask};
use super::parameters::{choice, number, only, sites, text, web_url};
use super::reply::{Fault, WebPage};
use super::request::SearchRequest;
use crate::json::Json;
use crate::rejection::{Failure, Rejection};

pub(super) const API: Api = Api { routes: &["POST /search", "POST /contents"], read, answer, error, fault };

const SEARCH_FIELDS: &str = "category contents endPublishedDate excludeDomains includeDomains numResults query \
    startPublishedDate type userLocation";
const CONTENT_FIELDS: &str = "highlights livecrawlTimeout maxAgeHours summary text";

fn read(request: &SearchRequest) -> Result<Ask, Rejection> {
    let sent = &request.parameters;
    if request.header("x-api-key").is_none() {
        return Err(Rejection::new("missing-key", "Invalid API key").with_status(401).with_code("INVALID_API_KEY"));
    }
    if request.path == "/contents" {
        only(sent, &format!("urls {CONTENT_FIELDS}"))?;
        return Ok(Ask::Fetch(web_url(sent["urls"][0].as_str())?));
    }
    only(sent, SEARCH_FIELDS)?;
    only(&sent["contents"], CONTENT_FIELDS)?;
    text(sent, "query", usize::MAX)?;
    choice(sent, "type", "auto fast instant deep-lite deep deep-reasoning")?;
    Ok(Ask::Search {
        count: number(sent, "numResults", 1..=100)?.unwrap_or(10),
        allowed: sites(sent, "includeDomains", 1_200)?,
        blocked: sites(sent, "excludeDomains", 1_200)?,
    })
}

/// A result has no text of any kind unless the request asks for it.
fn answer(request: &SearchRequest, pages: &[WebPage]) -> (Answer, u64) {
    let contents = if request.url().is_some() { &request.parameters } else { &request.parameters["contents"] };
    let asks_for = |key| contents.has(key) && contents[key] != false;
    let result = |page: &WebPage| {
        let mut result = json!({"id": page.url, "url": page.url, "title": page.title, "publishedDate": page.date});
        if asks_for("highlights") {
            result["highlights"] = json!([page.text]);
        }
        if asks_for("text") {
            let limit = contents["text"]["maxCharacters"].as_u64().map_or(usize::MAX, |limit| limit as usize);
            result["text"] = String::from_iter(page.text.chars().take(limit)).into();
        }
        result
    };
    let count = pages.len() as u64;
    let price = if request.url().is_some() { 1_000 * count } else { 7_000 + 1_000 * count.saturating_sub(10) };
    let mut body = json!({
        "requestId": "fake", "results": Value::from_iter(pages.iter().map(result)), "searchTime": 1.0,
        "costDollars": {"total": price as f64 / 1e6},
    });
    if let Some(url) = request.url() {
        body["statuses"] = match pages {
            [] => json!([{"id": url, "status": "error", "error": {"tag": "CRAWL_NOT_FOUND", "httpStatusCode": 404}}]),
            _ => json!([{"id": url, "status": "success"}]),
        };
    }
    ((200, body), price)
}

fn error(Failure { status, message, code }: Failure) -> Answer {
    (status, json!({"requestId": "fake", "error": message, "tag": code.unwrap_or("INVALID_REQUEST_BODY")}))
}

fn fault(fault: Fault) -> Answer {
    let (status, code, message) = match fault {
        Fault::BadKey => (401, "INVALID_API_KEY", "Invalid API key"),
        Fault::OutOfCredit => (402, "NO_MORE_CREDITS", "You have exceeded your credits limit."),
        Fault::Throttled => return (429, json!({"error": "You've exceeded your Exa rate limit."})),
        Fault::Down => (500, "INTERNAL_ERROR", "Internal server error"),
        Fault::Refused => (400, "INVALID_REQUEST", "The request is not valid."),
    };
    error(Failure { status, message, code: Some(code) })
}
