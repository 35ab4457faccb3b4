//! List prices from the data that [genai-prices](https://github.com/pydantic/genai-prices) bundles.
//!
//! That crate prices usage in floats and keeps its rates private. So we ask it what one kind of token costs, round
//! the answer back to the published rate, and leave the arithmetic to [`Usd`].

use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};
use jiff::Timestamp;

use super::Usd;

/// The catalog's sellers whose models others resell under the same ids.
const MAKERS: [&str; 5] = ["anthropic", "openai", "deepseek", "x-ai", "moonshotai"];

/// Beyond the start of every long-context tier, and small enough for floats to stay accurate.
const LARGEST_CONTEXT: u64 = 100_000_000;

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

    fn key(self) -> UsageKey {
        match self {
            Token::Input => UsageKey::INPUT_TOKENS,
            Token::CacheRead => UsageKey::CACHE_READ_TOKENS,
            Token::CacheWrite => UsageKey::CACHE_WRITE_TOKENS,
            Token::CacheWrite1h => UsageKey::CACHE_WRITE_1H_TOKENS,
            Token::Output => UsageKey::OUTPUT_TOKENS,
            Token::Reasoning => UsageKey::OUTPUT_REASONING_TOKENS,
        }
    }
}

/// One model's entry in the catalog, as it stood at one time.
#[derive(Clone, Debug)]
pub(super) struct Listing {
    seller: String,
    model: String,
    at: SystemTime,
}

impl Listing {
    /// Looks a model up by our provider label. The first call in a process decodes the whole catalog, which is slow.
    pub(super) fn find(provider: &str, model: &str, at: Timestamp) -> Option<Listing> {
        let seller = match provider {
            "bedrock" => "aws",
            "kimi" => "moonshotai",
            "vertex" => "google",
            "xai" => "x-ai",
            same => same,
        };
        let at = SystemTime::UNIX_EPOCH + Duration::from_secs(at.as_second().try_into().unwrap_or(0));
        let listing = Listing { seller: seller.to_owned(), model: model.to_owned(), at };
        // The catalog also matches sellers by substring, which would give `my-openai-proxy` OpenAI's prices.
        (listing.quote([])?.provider_id == seller).then_some(listing)
    }

    /// The price of a million tokens in a request whose prompt has `context` tokens.
    ///
    /// `None` for a kind that costs the same as the one it is a [share of](Token::share_of).
    pub(super) fn rate(&self, token: Token, context: u64) -> Option<Usd> {
        let rate = self.probe(token, context);
        rate.filter(|_| token.share_of().is_none_or(|wider| self.probe(wider, context) != rate))
    }

    /// The fee for one billed request of a [kind](super::fees::fee).
    pub(super) fn fee(&self, kind: &str) -> Option<Usd> {
        let fee = self.quote([(fee_key(kind)?, 1.0)])?.total_price - self.quote([])?.total_price;
        // The catalog charges nothing for what it has no price for.
        published(fee).filter(|fee| *fee > Usd::ZERO)
    }

    /// Whether every request carries a fee beside its tokens, as on Perplexity's Sonar models.
    pub(super) fn has_request_fee(&self) -> bool {
        self.quote([]).is_some_and(|quote| quote.total_price > 0.0)
    }

    pub(super) fn context_window(&self) -> Option<u64> {
        let id = self.quote([])?.model_id;
        let sellers = std::iter::once(self.seller.as_str()).chain(MAKERS);
        let sellers = sellers.filter_map(|seller| Calculator::bundled().providers().find(|found| found.id() == seller));
        sellers.flat_map(|seller| seller.models()).find(|model| model.id() == id)?.context_window()
    }

    /// Prices a request in which all of the input, or all of the output, is of one kind.
    fn probe(&self, token: Token, context: u64) -> Option<Usd> {
        let count = context.clamp(1, LARGEST_CONTEXT) as f64;
        let kinds = std::iter::successors(Some(token), |token| token.share_of()).chain([Token::Input]);
        let quote = self.quote(kinds.map(|token| (token.key(), count)))?;
        let price = match token {
            Token::Output | Token::Reasoning => quote.output_price,
            _ => quote.input_price,
        };
        published(price / count * 1e6)
    }

    fn quote(&self, counts: impl IntoIterator<Item = (UsageKey, f64)>) -> Option<PriceCalculation> {
        let usage = counts.into_iter().collect();
        let request = PriceRequest::new(&self.model, &usage).with_provider_id(&self.seller).with_timestamp(self.at);
        Calculator::bundled().calculate(&request).ok()
    }
}

/// Whether the catalog has fees of this kind for any model. Asking does not load it.
pub(super) fn lists_fee(kind: &str) -> bool {
    fee_key(kind).is_some()
}

fn fee_key(kind: &str) -> Option<UsageKey> {
    match kind {
        "web_search" => Some(UsageKey::WEB_SEARCHES),
        "file_search" => Some(UsageKey::STORAGE_SEARCHES),
        _ => None,
    }
}

/// Rounds away the error of float arithmetic. Vendors publish far fewer than nine decimal places.
fn published(price: f64) -> Option<Usd> {
    Usd::from_f64((price * 1e9).round() / 1e9)
}
