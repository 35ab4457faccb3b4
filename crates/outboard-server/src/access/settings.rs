//! What a key may do.

use std::num::NonZeroU32;

use jiff::{Timestamp, tz::TimeZone};
use outboard::Usd;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MAX_NAME_BYTES: usize = 256;
const MAX_LIST: usize = 1_000;

/// It is stored, so a field may be added but never renamed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = KeySettings)]
pub(crate) struct Settings {
    pub(crate) name: String,
    /// The slugs of the agents that it may use. Absent for all, and for agent files of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) agents: Option<Vec<String>>,
    /// The models that it may use, as names, aliases or patterns with `*`. Absent for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) models: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) budget: Option<Budget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u64>)]
    pub(crate) requests_per_minute: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = DateTime)]
    pub(crate) expires_at: Option<Timestamp>,
}

/// The most that a key may spend.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    #[schema(value_type = Amount)]
    pub(crate) usd: Usd,
    #[schema(inline)]
    pub(crate) per: Period,
}

/// US dollars, as a number or as a decimal string.
#[derive(Deserialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes JSON")]
enum Amount {
    Number(f64),
    Text(String),
}

/// Days and months are those of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Period {
    Day,
    Month,
    Total,
}

impl Period {
    pub(crate) fn start(self, now: Timestamp) -> Timestamp {
        let today = TimeZone::UTC.to_datetime(now).date();
        let first = match self {
            Period::Day => today,
            Period::Month => today.first_of_month(),
            Period::Total => return Timestamp::UNIX_EPOCH,
        };
        TimeZone::UTC.to_timestamp(first.into()).unwrap_or(now)
    }
}

impl Budget {
    pub(crate) fn spent_message(self) -> String {
        let per = match self.per {
            Period::Day => " for today",
            Period::Month => " for this month",
            Period::Total => "",
        };
        format!("the key's budget of ${}{per} is spent", self.usd)
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<(), String> {
        let is_line = |text: &String| (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.contains(char::is_control);
        if !is_line(&self.name) {
            return Err(format!("`name` must be one line of 1 to {MAX_NAME_BYTES} bytes"));
        }
        for (field, list) in [("agents", &self.agents), ("models", &self.models)] {
            if list.as_ref().is_some_and(|list| list.len() > MAX_LIST || !list.iter().all(is_line)) {
                return Err(format!(
                    "`{field}` takes up to {MAX_LIST} names, each one line of 1 to {MAX_NAME_BYTES} bytes"
                ));
            }
        }
        Ok(())
    }
}
