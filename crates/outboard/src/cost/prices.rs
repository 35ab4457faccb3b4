//! The prices that a user sets for a model.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Usd;

/// Your own prices for a model, which take the place of the built-in ones.
///
/// Tokens are priced per million and hosted tools per billed request. Each price replaces only its counterpart, at
/// every context size, on every service tier and in every region. Cached tokens that have no price of their own, here
/// or built in, cost the same as other input.
///
/// ```
/// use outboard::Prices;
///
/// let prices = Prices::new().input("1.25".parse()?).output("10".parse()?).server_tool("web_search", "0.01".parse()?);
///
/// let in_a_file = r#"{"input": 1.25, "output": 10, "serverTools": {"web_search": 0.01}}"#;
/// assert_eq!(prices, serde_json::from_str(in_a_file)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
#[must_use]
pub struct Prices {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) input: Option<Usd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) output: Option<Usd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cache_read: Option<Usd>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cache_write: Option<Usd>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) server_tools: BTreeMap<String, Usd>,
}

impl Prices {
    /// No prices of your own: the built-in ones apply.
    pub fn new() -> Prices {
        Prices::default()
    }

    /// Sets the price of a million input tokens.
    pub fn input(mut self, per_million: Usd) -> Prices {
        self.input = Some(per_million);
        self
    }

    /// Sets the price of a million output tokens, reasoning included.
    pub fn output(mut self, per_million: Usd) -> Prices {
        self.output = Some(per_million);
        self
    }

    /// Sets the price of a million tokens read from the prompt cache.
    pub fn cache_read(mut self, per_million: Usd) -> Prices {
        self.cache_read = Some(per_million);
        self
    }

    /// Sets the price of a million tokens written to the prompt cache, however long they are kept.
    pub fn cache_write(mut self, per_million: Usd) -> Prices {
        self.cache_write = Some(per_million);
        self
    }

    /// Sets the fee for each billed request of the provider tool called `name`.
    pub fn server_tool(mut self, name: impl Into<String>, per_request: Usd) -> Prices {
        self.server_tools.insert(name.into(), per_request);
        self
    }
}
