//! Brave's Web Search API, by `web-search` in <https://github.com/brave/brave-search-skills>.

use serde_json::{Value, json};

use super::api::{Answer, Api, Ask};
use super::parameters::{choice, number, only, text};
use super::reply::{Fault, WebPage};
use super::request::SearchRequest;
use crate::json::Json;
use crate::rejection::{Failure, Rejection, reject, require};

pub(super) const API: Api =
    Api { routes: &["GET /res/v1/web/search", "POST /res/v1/web/search"], read, answer, error, fault };

const FIELDS: &str = "count country extra_snippets freshness goggles offset operators q result_filter safesearch \
    search_lang spellcheck text_decorations ui_lang units";

const COUNTRIES: &str = "ALL AR AU AT BE BR CA CL DK FI FR DE GR HK IN ID IT JP KR MY MX NL NZ NO CN PL PT PH RU SA \
    ZA ES SE CH TW TR GB US";

fn read(request: &SearchRequest) -> Result<Ask, Rejection> {
    read_search(request).map_err(|rejection| rejection.with_status(422))
}

fn read_search(request: &SearchRequest) -> Result<Ask, Rejection> {
    let sent = &request.parameters;
    require!(request.header("x-subscription-token").is_some(), "missing-key", "x-subscription-token: Field required");
    require!(request.header("accept") == Some("application/json"), "invalid-value", "accept: application/json");
    only(sent, FIELDS)?;
    require!(text(sent, "q", 400)?.split_whitespace().count() <= 50, "invalid-value", "q: The most is 50 words");
    choice(sent, "country", COUNTRIES)?;
    number(sent, "offset", 0..=9)?;
    let (mut allowed, mut blocked, mut discards_others) = (Vec::new(), Vec::new(), false);
    for rule in sent.str("goggles").lines() {
        match (rule.strip_prefix("$discard,site="), rule.split_once("$site=")) {
            _ if rule == "$discard" => discards_others = true,
            (Some(host), _) => blocked.push(host.to_owned()),
            (_, Some((path, host))) => allowed.push(format!("{host}{path}")),
            _ => reject!("invalid-value", "goggles: The fake does not know the rule {rule:?}"),
        }
    }
    // Without the bare `$discard`, a site is only ranked higher.
    allowed.retain(|_| discards_others);
    Ok(Ask::Search { count: number(sent, "count", 1..=20)?.unwrap_or(20), allowed, blocked })
}

fn answer(request: &SearchRequest, pages: &[WebPage]) -> (Answer, u64) {
    let is_decorated = !request.parameters.has("text_decorations") || request.is_on("text_decorations");
    let result = |page: &WebPage| {
        let description = if is_decorated { format!("<strong>{}</strong>", page.text) } else { page.text.clone() };
        json!({"title": page.title, "url": page.url, "description": description, "page_age": page.date})
    };
    let mut body = json!({"type": "search", "query": {"original": request.query()}});
    if !pages.is_empty() {
        body["web"] = json!({"type": "search", "results": Value::from_iter(pages.iter().map(result))});
    }
    ((200, body), 5_000)
}

fn error(Failure { status, message, code }: Failure) -> Answer {
    let error = json!({"status": status, "code": code.unwrap_or("VALIDATION"), "detail": message});
    (status, json!({"type": "ErrorResponse", "error": error}))
}

fn fault(fault: Fault) -> Answer {
    let (status, code, message) = match fault {
        Fault::BadKey => (422, "SUBSCRIPTION_TOKEN_INVALID", "The provided subscription token is invalid."),
        Fault::OutOfCredit => (402, "USAGE_LIMIT_EXCEEDED", "Usage limit exceeded."),
        Fault::Throttled => (429, "RATE_LIMITED", "Request rate limit exceeded for plan."),
        Fault::Down => (500, "INTERNAL", "Internal server error."),
        Fault::Refused => (422, "VALIDATION", "Unable to validate request parameter(s)."),
    };
    error(Failure { status, message, code: Some(code) })
}
