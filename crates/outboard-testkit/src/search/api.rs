//! What the fake needs to know about one search service.

use serde_json::Value;

use super::reply::{Fault, WebPage};
use super::request::SearchRequest;
use crate::rejection::{Failure, Rejection};

/// A status and a body, which is null if there is none.
pub(super) type Answer = (u16, Value);

pub(super) struct Api {
    /// Each is a method and a path, as in `POST /search`.
    pub(super) routes: &'static [&'static str],
    /// Checks a request and says what it asks for.
    pub(super) read: fn(&SearchRequest) -> Result<Ask, Rejection>,
    /// The answer that gives these pages, and its price in millionths of a dollar.
    pub(super) answer: fn(&SearchRequest, &[WebPage]) -> (Answer, u64),
    pub(super) error: fn(Failure) -> Answer,
    pub(super) fault: fn(Fault) -> Answer,
}

pub(super) enum Ask {
    Search { count: usize, allowed: Vec<String>, blocked: Vec<String> },
    Fetch(String),
}

impl Ask {
    pub(super) fn count(&self) -> usize {
        if let Self::Search { count, .. } = self { *count } else { 1 }
    }

    pub(super) fn wants(&self, page: &WebPage) -> bool {
        match self {
            Self::Fetch(url) => page.url.trim_end_matches('/') == url.trim_end_matches('/'),
            Self::Search { allowed, blocked, .. } => {
                let is_on = |sites: &[String]| sites.iter().any(|site| is_on_site(&page.url, site));
                (allowed.is_empty() || is_on(allowed)) && !is_on(blocked)
            }
        }
    }
}

fn is_on_site(url: &str, site: &str) -> bool {
    let Ok(url) = url.parse::<http::Uri>() else { return false };
    let (domain, path) = site.split_at(site.find('/').unwrap_or(site.len()));
    let host = format!(".{}", url.host().unwrap_or_default().to_lowercase());
    host.ends_with(&format!(".{}", domain.trim_start_matches("*."))) && url.path().starts_with(path)
}
