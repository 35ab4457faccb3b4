//! Kimi's search and fetch endpoints, by <https://platform.kimi.ai/docs>.

use serde_json::{Value, json};

use super::api::{Answer, Api, Ask};
use super::parameters::{number, only, sites, text, web_url};
use super::reply::{Fault, WebPage};
use super::request::SearchRequest;
use crate::rejection::{Failure, Rejection};

pub(super) const API: Api =
    Api { routes: &["POST /tools/search", "POST /tools/search_pro", "POST /tools/fetch"], read, answer, error, fault };

fn read(request: &SearchRequest) -> Result<Ask, Rejection> {
    let sent = &request.parameters;
    if !request.has_bearer_token() {
        return Err(Rejection::new("missing-key", "The request has no bearer token.").with_status(401));
    }
    if request.path == "/tools/fetch" {
        only(sent, "url")?;
        return Ok(Ask::Fetch(web_url(request.url())?));
    }
    let extras = if is_pro(request) { "sites time_window" } else { "include_content" };
    only(sent, &format!("text_query limit timeout_seconds {extras}"))?;
    text(sent, "text_query", usize::MAX)?;
    number(sent, "timeout_seconds", 1..=60)?;
    let count = number(sent, "limit", 1..=20)?.unwrap_or(5);
    Ok(Ask::Search { count, allowed: sites(sent, "sites", 5)?, blocked: Vec::new() })
}

fn is_pro(request: &SearchRequest) -> bool {
    request.path == "/tools/search_pro"
}

/// A call that returns nothing is not billed.
fn answer(request: &SearchRequest, pages: &[WebPage]) -> (Answer, u64) {
    if request.url().is_some() {
        let Some(page) = pages.first() else {
            return (error(Failure { status: 404, message: "no content", code: Some("markdown_not_found") }), 0);
        };
        let price = if page.text.trim().is_empty() { 0 } else { 2_000 };
        return ((200, json!({"url": page.url, "title": page.title, "markdown": page.text})), price);
    }
    let results = pages.iter().map(|page| {
        let date = page.date.as_deref().unwrap_or_default();
        let mut result = json!({"title": page.title, "url": page.url, "snippet": page.text, "date": date});
        if is_pro(request) {
            result["snippet"] = "".into();
            result["chunks"] = json!([{"text": page.text, "score": 0.9}]);
        }
        result
    });
    let price = if is_pro(request) { 3_000 } else { 2_000 };
    ((200, json!({"search_results": Value::from_iter(results)})), if pages.is_empty() { 0 } else { price })
}

fn error(Failure { status, message, code }: Failure) -> Answer {
    let body = json!({"error": {"type": code.unwrap_or("invalid_request"), "message": message}});
    (status, if status == 401 { Value::Null } else { body })
}

fn fault(fault: Fault) -> Answer {
    let (status, code, message) = match fault {
        Fault::BadKey => return (401, Value::Null),
        // A suspended account.
        Fault::OutOfCredit => return (403, Value::Null),
        Fault::Throttled => (429, "rate_limited", "project qps limit exceeded"),
        Fault::Down => (502, "upstream_failed", "upstream failed"),
        Fault::Refused => (400, "invalid_request", "invalid request"),
    };
    error(Failure { status, message, code: Some(code) })
}
