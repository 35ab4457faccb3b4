//! An exact amount of money.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::str::FromStr;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

// Twelve digits before the point and fifteen after it fit the 28 of a `Decimal`, so a sum never rounds.
const MAX_DOLLARS: u64 = 1_000_000_000_000;
const DECIMAL_PLACES: u32 = 15;

const MILLION: u64 = 1_000_000;

/// An amount of US dollars, as an exact decimal.
///
/// It holds from zero to a trillion dollars, to 15 decimal places. Arithmetic stops at those bounds and never panics.
/// It is serialised as a decimal string, and read from a string or a number.
///
/// ```
/// use outboard::Usd;
///
/// let total = "0.1".parse::<Usd>()? + "0.20".parse()?;
/// assert_eq!(total.to_string(), "0.3");
/// assert_eq!(format!("${total:.2}"), "$0.30");
/// assert!("-1".parse::<Usd>().is_err());
/// # Ok::<(), outboard::ParseUsdError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Usd(Decimal);

impl Usd {
    /// No money.
    pub const ZERO: Usd = Usd(Decimal::ZERO);

    /// The amount that `dollars` prints as, so `0.05` is exactly five cents.
    ///
    /// Returns `None` if it is negative, not a number, or more than a trillion.
    pub fn from_f64(dollars: f64) -> Option<Usd> {
        Usd::checked(dollars.to_string().parse().ok()?)
    }

    /// The nearest float, for charts and metrics.
    pub fn to_f64(self) -> f64 {
        // Parsing the digits rounds correctly, which `Decimal`'s own conversion does not promise.
        self.to_string().parse().unwrap_or_default()
    }

    /// What is left after taking `other` away, or zero if `other` is more.
    #[must_use]
    pub fn saturating_sub(self, other: Usd) -> Usd {
        Usd::clamped(self.0.saturating_sub(other.0))
    }

    /// `units` × 10<sup>−`places`</sup> dollars: cents have 2 places, and xAI's ticks have 10.
    pub(crate) fn scaled(units: u64, places: u32) -> Usd {
        Decimal::try_from_i128_with_scale(units.into(), places).map_or(Usd::ZERO, Usd::clamped)
    }

    /// The price of `count` units at this price each.
    pub(crate) fn times(self, count: u64) -> Usd {
        Usd::clamped(self.0.saturating_mul(count.into()))
    }

    /// One of `parts` equal shares, which must not be zero.
    pub(crate) fn share(self, parts: u64) -> Usd {
        Usd::clamped(self.0 / Decimal::from(parts))
    }

    /// How many whole units this amount buys. `None` if they are free.
    pub(crate) fn fits(self, unit: Usd) -> Option<u64> {
        whole_units(self.0, unit.0)
    }

    /// The price of `tokens` at this price per million.
    pub(crate) fn for_tokens(self, tokens: u64) -> Usd {
        Usd::clamped(self.0.saturating_mul(tokens.into()) / Decimal::from(MILLION))
    }

    /// How many tokens this amount buys at a price per million. `None` if they are free.
    pub(crate) fn tokens_at(self, per_million: Usd) -> Option<u64> {
        whole_units(self.0.saturating_mul(MILLION.into()), per_million.0)
    }

    pub(super) fn percent(self, percent: u64) -> Usd {
        Usd::clamped(self.0.saturating_mul(percent.into()) / Decimal::ONE_HUNDRED)
    }

    /// The price of one, where this is the price of a thousand.
    pub(super) fn thousandth(self) -> Usd {
        Usd::clamped(self.0 / Decimal::ONE_THOUSAND)
    }

    fn checked(dollars: Decimal) -> Option<Usd> {
        (Decimal::ZERO..=MAX_DOLLARS.into()).contains(&dollars).then(|| Usd::clamped(dollars))
    }

    fn clamped(dollars: Decimal) -> Usd {
        Usd(dollars.clamp(Decimal::ZERO, MAX_DOLLARS.into()).round_dp(DECIMAL_PLACES).normalize())
    }
}

fn whole_units(amount: Decimal, unit: Decimal) -> Option<u64> {
    (!unit.is_zero()).then(|| amount.checked_div(unit).and_then(|units| units.floor().to_u64()).unwrap_or(u64::MAX))
}

impl Add for Usd {
    type Output = Usd;

    fn add(self, other: Usd) -> Usd {
        Usd::clamped(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, other: Usd) {
        *self = *self + other;
    }
}

impl Sum for Usd {
    fn sum<I: Iterator<Item = Usd>>(amounts: I) -> Usd {
        amounts.fold(Usd::ZERO, Add::add)
    }
}

impl<'a> Sum<&'a Usd> for Usd {
    fn sum<I: Iterator<Item = &'a Usd>>(amounts: I) -> Usd {
        amounts.copied().sum()
    }
}

/// Plain digits, with no exponent, trailing zeros or currency sign. A precision, as in `{:.2}`, rounds or pads them.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = match f.precision() {
            None => self.0.to_string(),
            Some(0) => self.0.round().to_string(),
            Some(places) => {
                let rounded = self.0.round_dp(places.try_into().unwrap_or(DECIMAL_PLACES)).to_string();
                let (whole, fraction) = rounded.split_once('.').unwrap_or((&rounded, ""));
                format!("{whole}.{fraction:0<places$}")
            }
        };
        f.pad_integral(true, "", &digits)
    }
}

impl fmt::Debug for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Usd({self})")
    }
}

/// Reads a decimal such as `0.05` or `1.13e-05`.
impl FromStr for Usd {
    type Err = ParseUsdError;

    fn from_str(text: &str) -> Result<Usd, ParseUsdError> {
        let amount = if text.contains(['e', 'E']) {
            text.parse().ok().and_then(Usd::from_f64)
        } else {
            text.parse().ok().and_then(Usd::checked)
        };
        amount.ok_or_else(|| ParseUsdError { text: text.chars().take(40).collect() })
    }
}

/// The error for text that is not an amount of [`Usd`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseUsdError {
    text: String,
}

const EXPECTED: &str = "an amount of US dollars from 0 to a trillion, such as 0.05";

impl fmt::Display for ParseUsdError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected {EXPECTED}, found {:?}", self.text)
    }
}

impl std::error::Error for ParseUsdError {}

impl From<ParseUsdError> for crate::error::Error {
    fn from(error: ParseUsdError) -> Self {
        Self::usage(error.to_string())
    }
}

impl schemars::JsonSchema for Usd {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Usd".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "A decimal number of US dollars.", "type": "string"})
    }
}

impl Serialize for Usd {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Usd, D::Error> {
        deserializer.deserialize_any(UsdVisitor)
    }
}

struct UsdVisitor;

impl<'de> de::Visitor<'de> for UsdVisitor {
    type Value = Usd;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Usd, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, dollars: u64) -> Result<Usd, E> {
        self.visit_str(&dollars.to_string())
    }

    fn visit_i64<E: de::Error>(self, dollars: i64) -> Result<Usd, E> {
        self.visit_str(&dollars.to_string())
    }

    fn visit_f64<E: de::Error>(self, dollars: f64) -> Result<Usd, E> {
        self.visit_str(&format!("{dollars:?}"))
    }

    // Numbers arrive as maps when any crate in the build turns on serde_json's `arbitrary_precision`.
    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Usd, A::Error> {
        match serde_json::Number::deserialize(de::value::MapAccessDeserializer::new(map)) {
            Ok(number) => self.visit_str(&number.to_string()),
            Err(_) => Err(de::Error::invalid_type(de::Unexpected::Map, &self)),
        }
    }
}

#[cfg(test)]
mod tests;
