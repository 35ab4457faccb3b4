//! What one model charges, applied to what one response used.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::catalog::{Listing, Period, Token};
use super::{Cost, CostParts, Prices, Usd, fees};
use crate::conversation::Usage;

/// What one response used, as its wire counted it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bill<'a> {
    pub usage: &'a Usage,
    /// The provider's own figure. It is used as it is, and nothing is added.
    pub stated: Option<Usd>,
    /// The [fee kind](fees::fee) of each entry in [`Usage::server_tool_requests`]. An absent entry's kind is its name.
    pub kinds: &'a BTreeMap<String, String>,
    /// The size of the last round's prompt, which selects long-context rates. The input tokens stand in for it.
    pub context_tokens: Option<u64>,
    /// What was used but not counted, such as "container time".
    pub missing: &'a [String],
}

/// The prices of one model at one time.
#[derive(Clone, Debug)]
pub(crate) struct Tariff {
    provider: String,
    model: String,
    overrides: Prices,
    at: Timestamp,
    listing: Option<Arc<Listing>>,
}

impl Tariff {
    /// The tariff of `model` at the provider that we label `provider`.
    pub(crate) fn new(provider: &str, model: &str, overrides: &Prices, at: Timestamp) -> Tariff {
        let (vendor, name) = vendor_and_model(provider, model);
        let listing = Listing::find(vendor, name).map(Arc::new);
        Tariff { provider: provider.to_owned(), model: model.to_owned(), overrides: overrides.clone(), at, listing }
    }

    /// The same model's tariff at another time, without another look-up.
    pub(crate) fn at(&self, at: Timestamp) -> Tariff {
        Tariff { at, ..self.clone() }
    }

    /// What a response cost.
    pub(crate) fn price(&self, bill: &Bill<'_>) -> Cost {
        if let Some(stated) = bill.stated {
            return Cost::reported(stated);
        }
        let tools = bill.usage.server_tool_requests.iter().map(|(entry, &requests)| {
            let kind = bill.kinds.get(entry).unwrap_or(entry);
            self.price_tool(entry, kind, requests)
        });
        let mut cost = self.price_tokens(bill.usage, bill.context_tokens.or(bill.usage.input_tokens).unwrap_or(0));
        cost += &tools.chain(bill.missing.iter().map(Cost::unknown)).sum();
        if cost == Cost::default() { Cost::estimated(CostParts::default()) } else { cost }
    }

    /// What some billed requests of one tool entry cost, without the tokens around them.
    pub(crate) fn price_tool(&self, entry: &str, kind: &str, requests: u64) -> Cost {
        if requests == 0 {
            return Cost::default();
        }
        let Some(fee) = self.fee(entry, kind) else {
            return Cost::unknown(format!("{entry} requests"));
        };
        let server_tools = [(entry.to_owned(), fee.times(requests))].into();
        Cost::estimated(CostParts { server_tools, ..CostParts::default() })
    }

    /// The fee for one billed request of a tool entry: zero if it is known to be free, `None` if it is not known.
    pub(crate) fn fee(&self, entry: &str, kind: &str) -> Option<Usd> {
        if let Some(fee) = self.overrides.server_tools.get(entry) {
            return Some(*fee);
        }
        // The catalog answers for Azure with OpenAI's fees, which do not apply there.
        let listed = self.listed().filter(|_| self.provider != "azure");
        let (vendor, model) = vendor_and_model(&self.provider, &self.model);
        listed
            .and_then(|listed| listed.fee(kind))
            .or_else(|| fees::fee(&self.provider, &self.model, kind, self.at))
            .or_else(|| fees::fee(vendor, model, kind, self.at))
    }

    /// How many output tokens `budget` buys after a short prompt. `None` if they are free or have no price.
    pub(crate) fn output_tokens_for(&self, budget: Usd) -> Option<u64> {
        budget.tokens_at(self.rate(Token::Output, 0)?)
    }

    /// Whether both input and output tokens have a price.
    pub(crate) fn is_priced(&self) -> bool {
        self.rate(Token::Input, 0).is_some() && self.rate(Token::Output, 0).is_some()
    }

    /// The model's context window in tokens, if the catalog has it.
    pub(crate) fn context_window(&self) -> Option<u64> {
        self.listing.as_ref()?.context_window
    }

    fn price_tokens(&self, usage: &Usage, context: u64) -> Cost {
        let mut cost = Cost::default();
        for (token, count) in token_shares(usage) {
            cost += &match count {
                Some(0) => continue,
                Some(count) => match self.rate(token, context) {
                    Some(rate) => Cost::estimated(part(token, rate.for_tokens(count))),
                    None => Cost::unknown(format!("tokens of {}/{}", self.provider, self.model)),
                },
                None if matches!(token, Token::Input) => Cost::unknown("unreported input tokens"),
                None => Cost::unknown("unreported output tokens"),
            };
        }
        // Its size depends on settings that a response does not show. Whoever sets prices is taken to have set all.
        if self.overrides.input.is_none() && self.listed().is_some_and(Period::has_request_fee) {
            cost += &Cost::unknown("request fee");
        }
        cost
    }

    /// The price of a million tokens in a request whose prompt has `context` tokens.
    fn rate(&self, token: Token, context: u64) -> Option<Usd> {
        let own = match token {
            Token::Input => self.overrides.input,
            Token::CacheRead => self.overrides.cache_read,
            Token::CacheWrite | Token::CacheWrite1h => self.overrides.cache_write,
            Token::Output | Token::Reasoning => self.overrides.output,
        };
        own.or_else(|| self.listed()?.rate(token, context)).or_else(|| match token.share_of() {
            Some(wider) => self.rate(wider, context),
            None => self.is_local().then_some(Usd::ZERO),
        })
    }

    fn listed(&self) -> Option<&Period> {
        self.listing.as_ref()?.at(self.at)
    }

    /// Ollama runs a model on the user's machine, unless its tag sends it to Ollama's paid cloud.
    fn is_local(&self) -> bool {
        self.provider == "ollama" && !self.model.ends_with(":cloud") && !self.model.ends_with("-cloud")
    }
}

/// Whose list prices apply. The gateway passes on those of the vendor that a model's name begins with.
fn vendor_and_model<'a>(provider: &'a str, model: &'a str) -> (&'a str, &'a str) {
    match (provider, model.split_once('/')) {
        ("gateway", Some(vendor_and_model)) => vendor_and_model,
        ("google", Some(("models", model))) => ("google", model),
        _ => (provider, model),
    }
}

/// Splits the token counts into shares that do not overlap. Only plain input and plain output can be unknown.
///
/// A share that claims more than its total is cut down to it, so no token is charged twice.
fn token_shares(usage: &Usage) -> [(Token, Option<u64>); 6] {
    fn take(total: &mut Option<u64>, share: Option<u64>) -> Option<u64> {
        let share = share.unwrap_or(0).min(total.unwrap_or(u64::MAX));
        *total = total.map(|total| total - share);
        Some(share)
    }

    let (mut input, mut output) = (usage.input_tokens, usage.output_tokens);
    let cache_read = take(&mut input, usage.cache_read_tokens);
    let mut cache_write = take(&mut input, usage.cache_write_tokens.or(usage.cache_write_1h_tokens));
    let cache_write_1h = take(&mut cache_write, usage.cache_write_1h_tokens);
    let reasoning = take(&mut output, usage.reasoning_tokens);
    [
        (Token::Input, input),
        (Token::CacheRead, cache_read),
        (Token::CacheWrite, cache_write),
        (Token::CacheWrite1h, cache_write_1h),
        (Token::Output, output),
        (Token::Reasoning, reasoning),
    ]
}

fn part(token: Token, amount: Usd) -> CostParts {
    let mut parts = CostParts::default();
    let channel = match token {
        Token::Input => &mut parts.input,
        Token::CacheRead => &mut parts.cache_read,
        Token::CacheWrite | Token::CacheWrite1h => &mut parts.cache_write,
        Token::Output => &mut parts.output,
        Token::Reasoning => &mut parts.reasoning,
    };
    *channel = Some(amount);
    parts
}

#[cfg(test)]
mod tests;
