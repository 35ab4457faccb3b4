//! One model's prices, in the shape that genai-prices gives them.

use std::{collections::BTreeMap, fmt};

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{
    Deserialize, Deserializer,
    de::{
        self,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use super::{Token, rule::Rule};
use crate::cost::Usd;

#[derive(Clone, Debug, Deserialize)]
pub(in crate::cost) struct Listing {
    pub(super) r#match: Rule,
    pub(in crate::cost) context_window: Option<u64>,
    /// The last that applies holds.
    #[serde(rename = "prices", deserialize_with = "one_or_many")]
    periods: Vec<Period>,
    /// The prices of service tiers. The first that applies holds.
    price_variants: Option<Vec<Period>>,
}

/// A model's prices for some of the time.
#[derive(Clone, Debug, Default, Deserialize)]
pub(in crate::cost) struct Period {
    constraint: Option<Constraint>,
    /// The request fields that select a variant.
    #[serde(default)]
    when: BTreeMap<String, String>,
    prices: BTreeMap<String, Price>,
}

/// In UTC. A kind that we do not know is refused, since its prices would apply at all times.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Constraint {
    start_date: Option<civil::Date>,
    start_time: Option<TimeOfDay>,
    end_time: Option<TimeOfDay>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
struct TimeOfDay(civil::Time);

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a price must be an amount of US dollars, or an object with `base` and `tiers`")]
enum Price {
    Flat(Usd),
    Tiered { base: Usd, tiers: Vec<LongContext> },
}

/// The price once a prompt has more than `start` tokens.
#[derive(Clone, Debug, Deserialize)]
struct LongContext {
    start: u64,
    price: Usd,
}

impl Listing {
    pub(in crate::cost) fn at(&self, time: Timestamp) -> Option<&Period> {
        self.periods.iter().rfind(|period| period.holds(time)).or(self.periods.first())
    }

    pub(super) fn has_rate(&self, token: Token) -> bool {
        self.periods.iter().any(|period| period.rate(token, 0).is_some())
    }

    pub(super) fn without_tiers(self) -> Self {
        Self { price_variants: None, ..self }
    }

    /// The prices that a service tier changes, if the tier is listed.
    pub(in crate::cost) fn on_tier(&self, tier: &str, time: Timestamp) -> Option<&Period> {
        let is_tier = |(key, value): (&String, &String)| matches!(&**key, "service_tier" | "speed") && value == tier;
        let is_selected = |variant: &Period| !variant.when.is_empty() && variant.when.iter().all(is_tier);
        self.price_variants.iter().flatten().find(|variant| is_selected(variant) && variant.holds(time))
    }
}

impl Period {
    /// The price of a million tokens of just this kind, in a request whose prompt has `context` tokens.
    pub(in crate::cost) fn rate(&self, token: Token, context: u64) -> Option<Usd> {
        self.price(token.key(), context)
    }

    /// Free models list no prices.
    pub(in crate::cost) fn is_free(&self) -> bool {
        self.prices.is_empty()
    }

    /// The fee for one billed request of a [kind](crate::cost::fees::fee).
    pub(in crate::cost) fn fee(&self, kind: &str) -> Option<Usd> {
        let key = match kind {
            "web_search" => "web_searches_kcount",
            "file_search" => "storage_searches_kcount",
            _ => return None,
        };
        self.price(key, 0).map(Usd::thousandth)
    }

    /// Whether every request has a fee beside its tokens, as on Perplexity's Sonar models.
    pub(in crate::cost) fn has_request_fee(&self) -> bool {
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

    fn holds(&self, time: Timestamp) -> bool {
        let Some(Constraint { start_date, start_time, end_time }) = self.constraint else { return true };
        let now = TimeZone::UTC.to_datetime(time);
        let is_in_hours = |(TimeOfDay(start), TimeOfDay(end))| match start <= end {
            true => (start..end).contains(&now.time()),
            false => !(end..start).contains(&now.time()),
        };
        start_date.is_none_or(|start| start <= now.date()) && start_time.zip(end_time).is_none_or(is_in_hours)
    }
}

impl TryFrom<String> for TimeOfDay {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = format!("2000-01-01T{text}").parse().map_err(|_| "expected a time such as 16:30:00Z")?;
        Ok(Self(TimeZone::UTC.to_datetime(time).time()))
    }
}

/// Prices that never change are written bare. An untagged enum would hide what is wrong inside them, and where.
fn one_or_many<'de, D: Deserializer<'de>>(prices: D) -> Result<Vec<Period>, D::Error> {
    struct Visitor;

    impl<'de> de::Visitor<'de> for Visitor {
        type Value = Vec<Period>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object of prices, or a list of them with their constraints")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            Ok(vec![Period { prices: BTreeMap::deserialize(MapAccessDeserializer::new(map))?, ..Period::default() }])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(list))
        }
    }

    prices.deserialize_any(Visitor)
}
