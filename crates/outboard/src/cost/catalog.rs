//! List prices, from the data of [genai-prices](https://github.com/pydantic/genai-prices).
//!
//! That crate prices in floats, and takes longer to load than a short run takes in all. So its data is kept here with
//! one model to a line, and only the lines of one seller are read. The tests hold our reading against the crate's.

mod rule;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::Deserialize;

use self::rule::Rule;
use super::Usd;

const CATALOG: &str = include_str!("../../prices/catalog.jsonl");

/// A kind of token that can have a rate of its own.
#[derive(Clone, Copy, Debug)]
pub(super) enum Token {
    Input,
    CacheRead,
    CacheWrite,
    CacheWrite1h,
    Output,
    Reasoning,
}

impl Token {
    /// The wider kind that this one is a share of, and whose rate it pays unless it has its own.
    pub(super) fn share_of(self) -> Option<Token> {
        match self {
            Token::Input | Token::Output => None,
            Token::CacheRead | Token::CacheWrite => Some(Token::Input),
            Token::CacheWrite1h => Some(Token::CacheWrite),
            Token::Reasoning => Some(Token::Output),
        }
    }

    fn key(self) -> &'static str {
        match self {
            Token::Input => "input_mtok",
            Token::CacheRead => "cache_read_mtok",
            Token::CacheWrite => "cache_write_mtok",
            Token::CacheWrite1h => "cache_write_1h_mtok",
            Token::Output => "output_mtok",
            Token::Reasoning => "output_reasoning_mtok",
        }
    }
}

/// One model's line.
#[derive(Debug, Deserialize)]
pub(super) struct Listing {
    pub(super) context_window: Option<u64>,
    /// The last that applies holds.
    periods: Vec<Period>,
}

/// A model's prices for some of the time.
#[derive(Debug, Deserialize)]
pub(super) struct Period {
    #[serde(default)]
    constraint: Constraint,
    prices: BTreeMap<String, Price>,
}

/// In UTC.
#[derive(Debug, Default, Deserialize)]
struct Constraint {
    start_date: Option<civil::Date>,
    start_time: Option<civil::Time>,
    end_time: Option<civil::Time>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Price {
    Flat(Usd),
    Tiered { base: Usd, tiers: Vec<Tier> },
}

/// The price once a prompt has more than `start` tokens.
#[derive(Debug, Deserialize)]
struct Tier {
    start: u64,
    price: Usd,
}

impl Listing {
    /// Looks a model up by our provider label.
    pub(super) fn find(provider: &str, model: &str) -> Option<Listing> {
        #[derive(Deserialize)]
        struct Line<'a> {
            #[serde(borrow)]
            r#match: Rule<'a>,
        }

        // A reseller's own lines come before those of the makers whose models it passes on.
        let sellers: &[&str] = match provider {
            "azure" => &["azure", "openai", "anthropic", "deepseek", "x-ai", "moonshotai"],
            "bedrock" => &["aws"],
            "google" | "vertex" => &["google", "anthropic"],
            "kimi" => &["moonshotai"],
            "xai" => &["x-ai"],
            _ => &[provider],
        };
        let line = |name: &str| {
            let mut lines = sellers.iter().flat_map(|seller| lines(seller));
            lines.find(|line| serde_json::from_str(line).is_ok_and(|line: Line| line.r#match.accepts(name)))
        };
        let name = model.to_lowercase();
        serde_json::from_str(line(&name).or_else(|| line(&with_dashed_date(&name)?))?).ok()
    }

    pub(super) fn at(&self, time: Timestamp) -> Option<&Period> {
        let time = TimeZone::UTC.to_datetime(time);
        self.periods.iter().rfind(|period| period.constraint.holds(time))
    }
}

impl Period {
    /// The price of a million tokens in a request whose prompt has `context` tokens.
    ///
    /// `None` for a kind that costs the same as the one it is a [share of](Token::share_of). Free models list no rates.
    pub(super) fn rate(&self, token: Token, context: u64) -> Option<Usd> {
        self.price(token.key(), context).or(token.share_of().is_none().then_some(Usd::ZERO))
    }

    /// The fee for one billed request of a [kind](super::fees::fee).
    pub(super) fn fee(&self, kind: &str) -> Option<Usd> {
        let key = match kind {
            "web_search" => "web_searches_kcount",
            "file_search" => "storage_searches_kcount",
            _ => return None,
        };
        self.price(key, 0).map(Usd::thousandth)
    }

    /// Whether every request carries a fee beside its tokens, as on Perplexity's Sonar models.
    pub(super) fn has_request_fee(&self) -> bool {
        self.prices.contains_key("requests_kcount")
    }

    fn price(&self, key: &str, context: u64) -> Option<Usd> {
        self.prices.get(key).map(|price| match price {
            Price::Flat(price) => *price,
            Price::Tiered { base, tiers } => {
                let reached = tiers.iter().filter(|tier| context > tier.start);
                reached.max_by_key(|tier| tier.start).map_or(*base, |tier| tier.price)
            }
        })
    }
}

impl Constraint {
    fn holds(&self, now: civil::DateTime) -> bool {
        let is_in_hours = |(start, end)| match start <= end {
            true => (start..end).contains(&now.time()),
            false => !(end..start).contains(&now.time()),
        };
        self.start_date.is_none_or(|start| start <= now.date())
            && self.start_time.zip(self.end_time).is_none_or(is_in_hours)
    }
}

fn lines(seller: &str) -> impl Iterator<Item = &'static str> + use<> {
    let start = format!(r#"{{"seller":"{seller}","#);
    let first = memchr::memmem::find(CATALOG.as_bytes(), start.as_bytes()).unwrap_or(CATALOG.len());
    CATALOG[first..].lines().take_while(move |line| line.starts_with(&start))
}

/// Gateways write `gpt-5.2-20251211` for the catalog's `gpt-5.2-2025-12-11`.
fn with_dashed_date(name: &str) -> Option<String> {
    let mut words = name.split(['-', ':']).skip(1).filter(|word| word.len() == 8);
    words.find_map(|word| Some(name.replace(word, &word.parse::<civil::Date>().ok()?.to_string())))
}
