//! A SearXNG instance, by <https://docs.searxng.org/dev/search_api.html> and its page on search syntax.

use serde_json::{Value, json};

use super::api::{Answer, Api, Ask};
use super::parameters::{choice, number, only, text};
use super::reply::{Fault, WebPage};
use super::request::SearchRequest;
use crate::rejection::{Failure, Rejection, refuse, require};

pub(super) const API: Api = Api { routes: &["GET /search", "POST /search"], read, answer, error, fault };

/// It has no count, and ignores `site:` as some engines do.
fn read(request: &SearchRequest) -> Result<Ask, Rejection> {
    let sent = &request.parameters;
    only(sent, "categories engines format language pageno q safesearch time_range")?;
    require!(sent["format"] == "json", "invalid-value", "Without format=json the answer is a web page.");
    choice(sent, "time_range", "day month year")?;
    number(sent, "safesearch", 0..=2)?;
    let command = text(sent, "q", usize::MAX)?.split_whitespace().find(|word| word.starts_with(['!', ':']));
    refuse!(word = command, "invalid-value", "{word} would choose an engine or a language, or redirect.");
    Ok(Ask::Search { count: usize::MAX, allowed: Vec::new(), blocked: Vec::new() })
}

fn answer(request: &SearchRequest, pages: &[WebPage]) -> (Answer, u64) {
    let result = |page: &WebPage| json!({"url": page.url, "title": page.title, "content": page.text, "publishedDate": page.date});
    ((200, body(request.query(), pages.iter().map(result).collect(), json!([]))), 0)
}

fn body(query: Option<&str>, results: Value, unresponsive_engines: Value) -> Value {
    json!({
        "query": query, "results": results, "answers": [], "corrections": [], "infoboxes": [], "suggestions": [],
        "unresponsive_engines": unresponsive_engines,
    })
}

fn error(Failure { status, message, .. }: Failure) -> Answer {
    (status, json!({"error": message}))
}

fn fault(fault: Fault) -> Answer {
    match fault {
        Fault::BadKey | Fault::OutOfCredit => (403, Value::Null),
        Fault::Throttled => (429, Value::Null),
        Fault::Down => (200, body(None, json!([]), json!([["duckduckgo", "timeout"], ["google", "CAPTCHA"]]))),
        Fault::Refused => error(Failure::new(400, "Invalid value for parameter q")),
    }
}
