//! The tier and the region that a request is served in, and what they do to the list price.
//!
//! The catalog has the tiers of most of OpenAI's and Anthropic's models. The multiples here are those of the vendors'
//! price lists, as LiteLLM's table (1.115) records them.

use serde_json::Value;

use super::catalog::Token;
use crate::{json::Json, text::clip};

/// The list price, in percent.
pub(super) const LIST_PRICE: u64 = 100;
const REGIONAL: u64 = 110;
/// A name that has no price goes into the cost's `missing`.
const MAX_NAME_BYTES: usize = 40;

/// How a request is served. What is `None` is not known.
#[derive(Clone, Debug, Default)]
pub(crate) struct Service {
    tier: Option<String>,
    /// Anthropic's `speed` and Bedrock's `latency`, which are priced like a tier but stated apart from it.
    speed: Option<String>,
    /// Anthropic's `inference_geo`.
    geo: Option<String>,
}

impl Service {
    /// Takes in a tier that a request or a response names, in any vendor's spelling.
    pub(crate) fn note_tier(&mut self, word: Option<&str>) {
        self.tier = word.map(tier_name).or(self.tier.take());
    }

    /// Takes in the fields for tier and region of a request, or of the part of a response that repeats them.
    pub(crate) fn note(&mut self, fields: &Value) {
        let tiers =
            [&fields["service_tier"], &fields["serviceTier"], &fields["serviceTier"]["type"], &fields["trafficType"]];
        let speeds = [&fields["speed"], &fields["performanceConfig"]["latency"]];
        // Vertex has two fields for the tier. The standard one, whose name is empty, yields to any other.
        let named = |words: &[&Value]| words.iter().filter_map(|word| word.as_str()).map(tier_name).max();
        let geo = fields["inference_geo"].as_str().map(|geo| clip(geo, MAX_NAME_BYTES).to_lowercase());
        *self = Self { tier: named(&tiers), speed: named(&speeds), geo }.or(self);
    }

    /// What a user's `body` asks for.
    pub(super) fn asked_in(body: Option<&Json>) -> Self {
        let mut service = Self::default();
        body.into_iter().for_each(|body| service.note(&body.to_value()));
        service
    }

    /// What a response states wins, since a provider may serve a request on a lower tier than it asked for.
    pub(super) fn or(&self, asked: &Self) -> Self {
        let or = |stated: &Option<String>, asked: &Option<String>| stated.as_ref().or(asked.as_ref()).cloned();
        Self { tier: or(&self.tier, &asked.tier), speed: or(&self.speed, &asked.speed), geo: or(&self.geo, &asked.geo) }
    }

    /// The same region, on the standard tier.
    pub(super) fn on_standard_tier(&self) -> Self {
        Self { geo: self.geo.clone(), ..Self::default() }
    }

    /// The tier, unless it is the standard one.
    pub(super) fn tier(&self) -> Option<&str> {
        [&self.speed, &self.tier].into_iter().flatten().map(String::as_str).find(|tier| !tier.is_empty())
    }

    /// The region that the request itself was held to.
    pub(super) fn geo(&self) -> Option<&str> {
        self.geo.as_deref().filter(|geo| !matches!(*geo, "" | "global" | "not_available"))
    }
}

/// A tier's name in one spelling for all vendors. The standard tier's is empty.
fn tier_name(word: &str) -> String {
    let word = clip(word, MAX_NAME_BYTES).to_lowercase();
    let prefixes = ["service_tier_", "traffic_type_", "on_demand_"];
    match prefixes.iter().find_map(|prefix| word.strip_prefix(prefix)).unwrap_or(&word) {
        "auto" | "default" | "standard" | "standard_only" | "on_demand" | "unspecified" => String::new(),
        tier => tier.into(),
    }
}

/// The region that an endpoint is in, unless it is a global one.
pub(super) fn region_of(provider: &str, base_url: &str) -> Option<String> {
    let host = base_url.split_once("://")?.1.split(['/', ':']).next()?.to_lowercase();
    let region = match provider {
        "openai" => host.strip_suffix(".api.openai.com"),
        "bedrock" => host.split('.').skip_while(|label| !label.starts_with("bedrock-runtime")).nth(1),
        "vertex" => match base_url.split_once("/locations/") {
            Some((_, rest)) => rest.split('/').next(),
            None => host
                .strip_suffix("-aiplatform.googleapis.com")
                .or_else(|| host.strip_prefix("aiplatform.")?.strip_suffix(".rep.googleapis.com")),
        },
        _ => None,
    };
    region.filter(|region| *region != "global").map(Into::into)
}

/// What a tier that the catalog does not list costs, in percent of the list price.
pub(super) fn tier_percent(vendor: &str, model: &str, tier: &str, token: Token) -> Option<u64> {
    let is_gemini = matches!(vendor, "google" | "vertex") && model.contains("gemini");
    match (vendor, tier) {
        (_, "priority") if is_gemini => Some(180),
        // Some Gemini models halve the price of cached tokens too, and some do not.
        (_, "flex") if is_gemini => (!token.is_cache_read()).then_some(50),
        ("bedrock", "priority") => Some(175),
        ("bedrock" | "openai" | "azure", "flex") | ("anthropic" | "openai", "batch") => Some(50),
        _ => None,
    }
}

/// What a region costs, in percent of the list price.
pub(super) fn region_percent(vendor: &str, model: &str, region: &str) -> Option<u64> {
    match vendor {
        "anthropic" => (region == "us").then_some(REGIONAL),
        "vertex" if model.contains("claude") => {
            let is_older = model.contains("claude-3") || version(model, "claude-").is_some_and(|it| it < (4, 5));
            Some(if is_older { LIST_PRICE } else { REGIONAL })
        }
        "vertex" if model.contains("gemini") => {
            let is_older = version(model, "gemini-").is_some_and(|it| it < (3, 0));
            Some(if is_older || model.contains("preview") { LIST_PRICE } else { REGIONAL })
        }
        "openai" if ["o1", "o3", "o4"].iter().any(|family| model.starts_with(family)) => Some(LIST_PRICE),
        "openai" if !model.contains("image") => match version(model, "gpt-")? < (5, 4) {
            true => Some(LIST_PRICE),
            false => matches!(region, "us" | "eu").then_some(REGIONAL),
        },
        // The catalog tells global ids from regional ones. It has the prices of the commercial regions in the US,
        // which only Anthropic's and OpenAI's models keep elsewhere.
        "bedrock" if region.starts_with("us-gov") => None,
        "bedrock" => {
            let is_uniform = model.contains("anthropic.") || model.contains("openai.") && !model.contains("gpt-oss");
            (is_uniform || region.starts_with("us-")).then_some(LIST_PRICE)
        }
        _ => None,
    }
}

/// A bound for a budget, in percent, where a tier's price is not known: the most that any vendor lists for its kind.
pub(super) fn tier_bound(tier: &str) -> u64 {
    match tier {
        "flex" | "batch" => LIST_PRICE,
        "priority" | "fast" => 250,
        _ => 600,
    }
}

/// The same for a region.
pub(super) const REGION_BOUND: u64 = 200;

/// The first number after `family` in a model's name, and the minor version after that. A date is neither.
fn version(model: &str, family: &str) -> Option<(u32, u32)> {
    let number = |word: &str| word.trim_end_matches('o').parse().ok().filter(|number| *number < 100);
    let mut words = model.split_once(family)?.1.split(['-', '.', '@']).skip_while(|word| number(word).is_none());
    Some((number(words.next()?)?, words.next().and_then(number).unwrap_or(0)))
}
