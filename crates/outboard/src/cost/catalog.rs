//! List prices, from the data of [genai-prices](https://github.com/pydantic/genai-prices).
//!
//! Loading all of that data takes longer than a short run takes in all. So it is bundled with one model to a line, and
//! only the lines of one seller are read. The tests hold our reading against that package's own.

mod file;
mod listing;
mod names;
mod rule;
#[cfg(test)]
mod tests;
mod token;

use std::sync::Arc;

use jiff::civil;
use serde::Deserialize;

pub(crate) use self::names::chat_models;
use self::{file::Table, rule::Rule};
pub(super) use self::{
    listing::{Listing, Period},
    token::Token,
};
use crate::{error::Result, variables::Variables};

const BUNDLED: &str = include_str!("../../prices/catalog.jsonl");

/// The bundled table, under the user's if there is one.
#[derive(Clone, Debug, Default)]
pub(super) struct Catalog {
    newer: Option<Arc<Table>>,
}

impl Catalog {
    /// Fails if the user names a table that cannot be read.
    pub(super) fn load(variables: &Variables) -> Result<Self> {
        Ok(Self { newer: variables.get(file::VARIABLE).map(|path| Table::load(&path)).transpose()? })
    }

    /// Looks a model up by our provider label.
    pub(super) fn find(&self, provider: &str, model: &str) -> Option<Listing> {
        let (sellers, makers): (&[&str], &[&str]) = match provider {
            "azure" => (&["azure"], &["openai", "anthropic", "deepseek", "x-ai", "moonshotai"]),
            "bedrock" => (&["aws"], &[]),
            "google" => (&["google"], &["anthropic"]),
            // The data has one seller for both of Google's APIs. We list the models that Vertex prices differently.
            "vertex" => (&["vertex", "google"], &["anthropic"]),
            "kimi" => (&["moonshotai"], &[]),
            "xai" => (&["x-ai"], &[]),
            _ => (&[provider], &[]),
        };
        let sold = |sellers: &[&str], name: &str| sellers.iter().find_map(|seller| self.sold_by(seller, name));
        // A reseller passes on a maker's list prices, but has tiers of its own.
        let listing = |name: &str| sold(sellers, name).or_else(|| sold(makers, name).map(Listing::without_tiers));
        let name = model.to_lowercase();
        listing(&name).or_else(|| listing(&with_dashed_date(&name)?))
    }

    fn sold_by(&self, seller: &str, name: &str) -> Option<Listing> {
        #[derive(Deserialize)]
        struct Line {
            r#match: Rule,
        }

        self.newer.as_ref().and_then(|table| table.find(seller, name).cloned()).or_else(|| {
            let matches = |line: &&str| serde_json::from_str(line).is_ok_and(|line: Line| line.r#match.accepts(name));
            serde_json::from_str(lines(seller).find(matches)?).ok()
        })
    }
}

fn lines(seller: &str) -> impl Iterator<Item = &'static str> + use<> {
    let start = format!(r#"{{"seller":"{seller}","#);
    let first = memchr::memmem::find(BUNDLED.as_bytes(), start.as_bytes()).unwrap_or(BUNDLED.len());
    BUNDLED[first..].lines().take_while(move |line| line.starts_with(&start))
}

/// Gateways write `gpt-5.2-20251211` for the catalog's `gpt-5.2-2025-12-11`.
fn with_dashed_date(name: &str) -> Option<String> {
    let mut words = name.split(['-', ':']).skip(1).filter(|word| word.len() == 8);
    words.find_map(|word| Some(name.replace(word, &word.parse::<civil::Date>().ok()?.to_string())))
}
