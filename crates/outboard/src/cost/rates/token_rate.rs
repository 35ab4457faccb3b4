//! What a million tokens of one kind cost, on a tier and in a region.

use super::Rates;
use crate::{
    cost::{
        Service, Usd,
        catalog::Token,
        service::{LIST_PRICE, REGION_BOUND, region_percent, tier_bound, tier_percent},
    },
    json::Json,
};

/// The price of a million tokens, as far as it is known.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rate<'a> {
    pub(super) usd: Usd,
    /// A tier whose price is not known, and that `usd` leaves out.
    pub(super) unpriced_tier: Option<&'a str>,
    /// The same for a region.
    pub(super) unpriced_region: Option<&'a str>,
}

/// The most that a million tokens of a request can cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WorstRates {
    /// Of text. Some models charge more for audio.
    pub(crate) input: Usd,
    pub(crate) cache_write: Usd,
    pub(crate) cache_read: Usd,
    /// Of any kind that the model can write.
    pub(crate) output: Usd,
}

impl Rates {
    /// The rates that a budget has to allow for, with a prompt of this size. `None` if the model has no price.
    ///
    /// A tier or region whose price is not known counts at a bound, and a cheaper tier at the standard price.
    /// `request_body` holds the user's extra fields. The model's own apply where it names no tier or region.
    pub(crate) fn worst_rates(&self, prompt_tokens: u64, request_body: Option<&Json>) -> Option<WorstRates> {
        let asked = Service::asked_in(request_body).or(&self.asked);
        let standard = asked.on_standard_tier();
        let bound = |token, service| {
            let Rate { usd, unpriced_tier, unpriced_region } = self.rate(token, prompt_tokens, service)?;
            let usd = usd.percent(unpriced_tier.map_or(LIST_PRICE, tier_bound));
            Some(usd.percent(unpriced_region.map_or(LIST_PRICE, |_| REGION_BOUND)))
        };
        let worst = |token| bound(token, &asked).max(bound(token, &standard));
        let may_keep_an_hour = request_body.is_some_and(|body| body.get().contains(r#""1h""#));
        let outputs = [Token::Reasoning, Token::AudioOutput, Token::ImageOutput, Token::VideoOutput];
        Some(WorstRates {
            input: worst(Token::Input)?,
            cache_write: worst(if may_keep_an_hour { Token::CacheWrite1h } else { Token::CacheWrite })?,
            cache_read: worst(Token::CacheRead)?,
            output: outputs.into_iter().filter_map(worst).fold(worst(Token::Output)?, Usd::max),
        })
    }

    /// The rate in a request whose prompt has `context` tokens. A user's price holds on every tier and in every region.
    pub(super) fn rate<'a>(&'a self, token: Token, context: u64, service: &'a Service) -> Option<Rate<'a>> {
        let rate_of = |kind| match self.own_rate(kind) {
            Some(usd) => Some(Rate { usd, ..Rate::default() }),
            None => Some(self.in_region(self.on_tier(kind, token, context, service)?, service)),
        };
        let is_free = || self.is_local() || self.listed().is_some_and(|listed| listed.is_free());
        token.and_wider().find_map(rate_of).or_else(|| is_free().then(Rate::default))
    }

    fn own_rate(&self, token: Token) -> Option<Usd> {
        match token {
            Token::Input => self.overrides.input,
            Token::CacheRead => self.overrides.cache_read,
            Token::CacheWrite | Token::CacheWrite1h => self.overrides.cache_write,
            Token::Output | Token::Reasoning => self.overrides.output,
            _ => None,
        }
    }

    /// The rate that is listed for `kind`, for a `token` that is a share of it.
    fn on_tier<'a>(&self, kind: Token, token: Token, context: u64, service: &'a Service) -> Option<Rate<'a>> {
        let standard = self.listed()?.rate(kind, context);
        let Some(tier) = service.tier() else { return Some(Rate { usd: standard?, ..Rate::default() }) };
        if let Some(variant) = self.listing.as_ref()?.on_tier(tier, self.at) {
            return Some(Rate { usd: variant.rate(kind, context).or(standard)?, ..Rate::default() });
        }
        let (vendor, model) = self.vendor_and_model();
        let percent = tier_percent(vendor, model, tier, token);
        let usd = standard?.percent(percent.unwrap_or(LIST_PRICE));
        Some(Rate { usd, unpriced_tier: percent.is_none().then_some(tier), unpriced_region: None })
    }

    fn in_region<'a>(&'a self, rate: Rate<'a>, service: &'a Service) -> Rate<'a> {
        let Some(region) = self.region.as_deref().or(service.geo()) else { return rate };
        let (vendor, model) = self.vendor_and_model();
        match region_percent(vendor, model, region) {
            Some(percent) => Rate { usd: rate.usd.percent(percent), ..rate },
            None => Rate { unpriced_region: Some(region), ..rate },
        }
    }

    /// Ollama runs a model on the user's machine, unless its tag sends it to Ollama's paid cloud.
    fn is_local(&self) -> bool {
        self.provider == "ollama" && !self.model.ends_with(":cloud") && !self.model.ends_with("-cloud")
    }
}
