//! Lets pages on other origins call the server.

use std::time::Duration;

use axum::http::HeaderValue;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, Any, CorsLayer};
use url::Url;

/// Chromium keeps the answer to a preflight request no longer.
const MAX_AGE: Duration = Duration::from_hours(2);

/// `None` if there are no `origins`. No cookie is involved, so a page can do nothing without a token.
pub(crate) fn layer(origins: &[String]) -> Result<Option<CorsLayer>, String> {
    let allowed = match origins {
        [] => return Ok(None),
        _ if origins.iter().any(|origin| origin == "*") => AllowOrigin::any(),
        _ => AllowOrigin::list(origins.iter().map(|origin| parse(origin)).collect::<Result<Vec<_>, _>>()?),
    };
    let layer = CorsLayer::new().allow_origin(allowed).expose_headers(Any).max_age(MAX_AGE);
    Ok(Some(layer.allow_methods(AllowMethods::mirror_request()).allow_headers(AllowHeaders::mirror_request())))
}

fn parse(given: &str) -> Result<HeaderValue, String> {
    let is_origin = |url: &Url| url.origin().is_tuple() && url.path() == "/" && !given.contains(['*', '@', '?', '#']);
    let origin =
        Url::parse(given).ok().filter(is_origin).and_then(|url| url.origin().ascii_serialization().parse().ok());
    origin.ok_or_else(|| format!("an allowed origin must be like https://app.example.com, or `*`, not {given:?}"))
}
