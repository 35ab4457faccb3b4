//! The vendors' search and fetch APIs. Each vendor is one file with its row of data and its requests.

mod brave;
mod client;
mod exa;
mod kimi;
mod searxng;
mod tavily;
mod vendor;

pub(super) use vendor::{Account, Vendor};

pub(super) const VENDORS: &[&Vendor] = &[&brave::BRAVE, &exa::EXA, &tavily::TAVILY, &kimi::KIMI, &searxng::SEARXNG];
