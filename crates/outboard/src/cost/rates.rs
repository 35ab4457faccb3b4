//! What one model charges, applied to what one response used.

mod token_rate;

use std::{borrow::Cow, sync::Arc};

use jiff::{Timestamp, civil};

pub(crate) use self::token_rate::WorstRates;
use super::{
    Bill, Cost, CostParts, ModelCall, Prices, Service, Usd,
    bill::token_shares,
    catalog::{Catalog, Listing, Period, Token},
    fees,
    service::region_of,
};
use crate::{error::Result, json::Json, variables::Variables};

/// The prices of one model at one time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rates {
    provider: String,
    model: String,
    overrides: Prices,
    at: Timestamp,
    catalog: Catalog,
    listing: Option<Arc<Listing>>,
    /// The endpoint's, unless it is a global one.
    region: Option<String>,
    /// What the model's `body` asks for, which counts where a response does not say how it was served.
    asked: Service,
}

/// The settings of a model that bear on its prices.
pub(crate) struct Deployment<'a> {
    pub(crate) provider: &'a str,
    pub(crate) model: &'a str,
    pub(crate) overrides: &'a Prices,
    pub(crate) base_url: Option<&'a str>,
    pub(crate) body: Option<&'a Json>,
    pub(crate) variables: &'a Variables,
}

impl Rates {
    /// The bundled rates of `model` at the global endpoint of the provider that we label `provider`.
    pub(crate) fn new(provider: &str, model: &str, overrides: &Prices, at: Timestamp) -> Rates {
        Rates { provider: provider.into(), overrides: overrides.clone(), at, ..Rates::default() }.for_model(model)
    }

    /// The rates of a model as the user has set it up. Fails if the user's price table cannot be read.
    pub(crate) fn of(deployment: &Deployment<'_>, at: Timestamp) -> Result<Rates> {
        let Deployment { provider, model, overrides, base_url, body, variables } = *deployment;
        let rates = Rates {
            provider: provider.into(),
            overrides: overrides.clone(),
            at,
            catalog: Catalog::load(variables)?,
            region: base_url.and_then(|url| region_of(provider, url)),
            asked: Service::asked_in(body),
            ..Rates::default()
        };
        Ok(rates.for_model(model))
    }

    /// The rates of the same deployment under another name, such as the version that an alias stands for.
    pub(crate) fn for_model(&self, model: &str) -> Rates {
        let (vendor, name) = vendor_and_model(&self.provider, model);
        Rates { model: model.into(), listing: self.catalog.find(vendor, name).map(Arc::new), ..self.clone() }
    }

    /// The same model's rates at another time, without another look-up.
    pub(crate) fn at(&self, at: Timestamp) -> Rates {
        Rates { at, ..self.clone() }
    }

    /// What a response cost.
    pub(crate) fn price(&self, bill: &Bill<'_>) -> Cost {
        if let Some(stated) = bill.stated {
            return Cost::reported(stated);
        }
        let Bill { usage, details, context_tokens, .. } = *bill;
        let service = details.service.or(&self.asked);
        let mut cost = if details.calls.is_empty() {
            let whole = ModelCall { usage: usage.clone(), media: details.media, context_tokens, ..Default::default() };
            self.price_call(&whole, &service)
        } else {
            details.calls.iter().map(|call| self.price_call(call, &service)).sum()
        };

        // A user's fee for a tool stands for its tokens.
        let is_by_tokens = |provider_tool: &str| {
            details.tools.contains_key(provider_tool) && !self.overrides.server_tools.contains_key(provider_tool)
        };
        for (provider_tool, call) in details.tools.iter().filter(|(provider_tool, _)| is_by_tokens(provider_tool)) {
            let tokens = self.price_call(call, &service);
            let server_tools = tokens.usd.map(|usd| (provider_tool.clone(), usd)).into_iter().collect();
            cost += &Cost { parts: CostParts { server_tools, ..CostParts::default() }, ..tokens };
        }
        for (provider_tool, &requests) in
            usage.server_tool_requests.iter().filter(|(provider_tool, _)| !is_by_tokens(provider_tool))
        {
            cost += &self.price_tool(provider_tool, bill.kinds.get(provider_tool).unwrap_or(provider_tool), requests);
        }
        cost += &bill.missing.iter().map(Cost::unknown).sum();
        if cost == Cost::default() { Cost::estimated(CostParts::default()) } else { cost }
    }

    /// What some billed requests of one provider tool cost, without the tokens around them.
    pub(crate) fn price_tool(&self, provider_tool: &str, kind: &str, requests: u64) -> Cost {
        if requests == 0 {
            return Cost::default();
        }
        let Some(fee) = self.fee(provider_tool, kind) else {
            return Cost::unknown(format!("{provider_tool} requests"));
        };
        let server_tools = [(provider_tool.to_owned(), fee.times(requests))].into();
        Cost::estimated(CostParts { server_tools, ..CostParts::default() })
    }

    /// The fee for one billed request of a provider tool: zero if it is known to be free, `None` if it is not known.
    pub(crate) fn fee(&self, provider_tool: &str, kind: &str) -> Option<Usd> {
        if let Some(fee) = self.overrides.server_tools.get(provider_tool) {
            return Some(*fee);
        }
        // The catalog answers for Azure with OpenAI's fees, which do not apply there.
        let listed = self.listed().filter(|_| self.provider != "azure");
        let (vendor, model) = self.vendor_and_model();
        listed
            .and_then(|listed| listed.fee(kind))
            .or_else(|| fees::fee(&self.provider, &self.model, kind, self.at))
            .or_else(|| fees::fee(vendor, model, kind, self.at))
    }

    /// Whether both input and output tokens have a price.
    pub(crate) fn is_priced(&self) -> bool {
        [Token::Input, Token::Output].into_iter().all(|token| self.rate(token, 0, &self.asked).is_some())
    }

    /// The model's context window in tokens, if the catalog has it.
    pub(crate) fn context_window(&self) -> Option<u64> {
        self.listing.as_ref()?.context_window
    }

    fn price_call(&self, call: &ModelCall, service: &Service) -> Cost {
        let rates = call.model.as_deref().map_or(Cow::Borrowed(self), |model| self.of_other(model));
        if call.is_for_tool {
            rates.price_tokens(call, &service.on_standard_tier())
        } else {
            rates.price_tokens(call, service)
        }
    }

    /// The rates of a model that ran inside a request. The user's prices are only for the one that was asked.
    fn of_other(&self, model: &str) -> Cow<'_, Rates> {
        let (vendor, asked) = self.vendor_and_model();
        let is_date = |suffix: &str| suffix.trim_start_matches(['-', '@']).parse::<civil::Date>().is_ok();
        if model.strip_prefix(asked).is_some_and(|suffix| suffix.is_empty() || is_date(suffix)) {
            return Cow::Borrowed(self);
        }
        let listed = Rates { provider: vendor.into(), overrides: Prices::default(), ..self.clone() };
        Cow::Owned(listed.for_model(model))
    }

    fn price_tokens(&self, call: &ModelCall, service: &Service) -> Cost {
        let context = call.context_tokens.or(call.usage.input_tokens).unwrap_or(0);
        let mut cost = Cost::default();
        for (token, count) in token_shares(&call.usage, &call.media) {
            cost += &match count {
                Some(0) => continue,
                Some(count) => self.price_share(token, count, context, service),
                None if token == Token::Input => Cost::unknown("unreported input tokens"),
                None => Cost::unknown("unreported output tokens"),
            };
        }
        // Its size depends on settings that a response does not show. Whoever sets prices is taken to have set all.
        if self.overrides.input.is_none() && self.listed().is_some_and(Period::has_request_fee) {
            cost += &Cost::unknown("request fee");
        }
        cost
    }

    fn price_share(&self, token: Token, count: u64, context: u64, service: &Service) -> Cost {
        let Some(rate) = self.rate(token, context, service) else {
            return Cost::unknown(format!("tokens of {}/{}", self.provider, self.model));
        };
        let tier = rate.unpriced_tier.map(|tier| format!("the rates of the {tier} tier"));
        let region = rate.unpriced_region.map(|region| format!("the rates of the region {region}"));
        let missing = tier.into_iter().chain(region).map(Cost::unknown);
        missing.chain([Cost::estimated(part(token, rate.usd.for_tokens(count)))]).sum()
    }

    fn listed(&self) -> Option<&Period> {
        self.listing.as_ref()?.at(self.at)
    }

    fn vendor_and_model(&self) -> (&str, &str) {
        vendor_and_model(&self.provider, &self.model)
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

fn part(token: Token, amount: Usd) -> CostParts {
    let mut parts = CostParts::default();
    let channel = match token {
        Token::Input | Token::AudioInput | Token::ImageInput | Token::VideoInput => &mut parts.input,
        Token::CacheRead | Token::AudioCacheRead | Token::ImageCacheRead => &mut parts.cache_read,
        Token::CacheWrite | Token::CacheWrite1h => &mut parts.cache_write,
        Token::Output | Token::AudioOutput | Token::ImageOutput | Token::VideoOutput => &mut parts.output,
        Token::Reasoning => &mut parts.reasoning,
    };
    *channel = Some(amount);
    parts
}

#[cfg(test)]
mod tests;
