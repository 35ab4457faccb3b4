//! Readers of a request's parameters that refuse what is outside the API's schema.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::json::{Json, is_one_of};
use crate::rejection::{Rejection, Verdict, refuse, reject, require};

/// Some services ignore an unknown parameter. The fake does not, since it is most often a misspelt one.
pub(super) fn only(parameters: &Value, known: &str) -> Verdict {
    refuse!(key = parameters.unknown_key(known), "unknown-field", "{key}: Extra inputs are not permitted");
    Ok(())
}

/// A text that is required.
pub(super) fn text<'a>(parameters: &'a Value, key: &str, max_chars: usize) -> Result<&'a str, Rejection> {
    let text = parameters.str(key);
    require!(!text.trim().is_empty(), "missing-field", "{key}: Field required");
    require!(text.chars().count() <= max_chars, "invalid-value", "{key}: The most is {max_chars} characters");
    Ok(text)
}

pub(super) fn number(parameters: &Value, key: &str, range: RangeInclusive<u64>) -> Result<Option<usize>, Rejection> {
    match parameters[key].as_u64().or_else(|| parameters.str(key).parse().ok()) {
        Some(number) if range.contains(&number) => Ok(Some(number as usize)),
        None if !parameters.has(key) => Ok(None),
        _ => reject!("invalid-value", "{key}: Input should be from {} to {}", range.start(), range.end()),
    }
}

pub(super) fn choice(parameters: &Value, key: &str, choices: &str) -> Verdict {
    let is_known = !parameters.has(key) || is_one_of(parameters.str(key), choices);
    require!(is_known, "invalid-value", "{key}: Input should be one of: {choices}");
    Ok(())
}

pub(super) fn sites(parameters: &Value, key: &str, limit: usize) -> Result<Vec<String>, Rejection> {
    let sites = Vec::from_iter(parameters.list(key).iter().map(|site| site.as_str().unwrap_or_default().to_owned()));
    let is_site = |site: &String| !site.is_empty() && !site.contains([' ', '(', ')']);
    require!(
        !parameters.has(key) || (parameters[key].is_array() && sites.len() <= limit && sites.iter().all(is_site)),
        "invalid-value",
        "{key}: Input should be a list of at most {limit} domains"
    );
    Ok(sites)
}

pub(super) fn web_url(url: Option<&str>) -> Result<String, Rejection> {
    match url {
        Some(url) if url.starts_with("http://") || url.starts_with("https://") => Ok(url.into()),
        _ => reject!("invalid-value", "An http or https URL is required"),
    }
}
