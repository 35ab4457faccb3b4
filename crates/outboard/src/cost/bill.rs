//! What one response used, as its wire counted it.

use std::collections::BTreeMap;

use super::{Service, Usd, catalog::Token};
use crate::message::Usage;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bill<'a> {
    pub usage: &'a Usage,
    /// The provider's own figure. It is used as it is, and nothing is added.
    pub stated: Option<Usd>,
    /// The [fee kind](super::fees::fee) of each provider tool in [`Usage::server_tool_requests`]. For a tool that is
    /// not here, the kind is its name.
    pub kinds: &'a BTreeMap<String, String>,
    /// The size of the last round's prompt, which selects long-context rates. The input tokens stand in for it.
    pub context_tokens: Option<u64>,
    /// What was used but not counted, such as "container time".
    pub missing: &'a [String],
    pub details: &'a BillDetails,
}

/// What bears on the price of a response's tokens, beside their number.
#[derive(Clone, Debug, Default)]
pub(crate) struct BillDetails {
    pub service: Service,
    pub media: MediaTokens,
    /// Where more ran than the model that was asked, the tokens of each. Together they are those of [`Bill::usage`].
    pub calls: Vec<ModelCall>,
    /// The provider tools that are billed by the tokens of a model of their own, which [`Bill::usage`] leaves out.
    pub tools: BTreeMap<String, ModelCall>,
}

/// The tokens of one model inside a request.
#[derive(Clone, Debug, Default)]
pub(crate) struct ModelCall {
    /// `None` for the model that was asked.
    pub model: Option<String>,
    pub usage: Usage,
    pub media: MediaTokens,
    /// As [`Bill::context_tokens`].
    pub context_tokens: Option<u64>,
    /// It ran for a tool, so the request's tier does not apply to it.
    pub is_for_tool: bool,
}

/// The shares of a response's tokens that are not text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct MediaTokens {
    /// Cached ones included.
    pub input: ByMedium,
    pub cache_read: ByMedium,
    pub output: ByMedium,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ByMedium {
    pub audio: u64,
    pub image: u64,
    pub video: u64,
}

/// Splits the token counts into shares that do not overlap. Only plain input and plain output can be unknown.
///
/// A share that claims more than its total is cut down to it, so no token is charged twice.
pub(super) fn token_shares(usage: &Usage, media: &MediaTokens) -> Vec<(Token, Option<u64>)> {
    fn take(total: &mut Option<u64>, share: Option<u64>) -> Option<u64> {
        let share = share.unwrap_or(0).min(total.unwrap_or(u64::MAX));
        *total = total.map(|total| total - share);
        Some(share)
    }

    let (mut input, mut output) = (usage.input_tokens, usage.output_tokens);
    let mut cache_read = take(&mut input, usage.cache_read_tokens);
    let mut cache_write = take(&mut input, usage.cache_write_tokens.or(usage.cache_write_1h_tokens));
    let MediaTokens { input: read, cache_read: cached, output: written } = media;
    vec![
        (Token::CacheWrite1h, take(&mut cache_write, usage.cache_write_1h_tokens)),
        (Token::Reasoning, take(&mut output, usage.reasoning_tokens)),
        (Token::AudioCacheRead, take(&mut cache_read, Some(cached.audio))),
        (Token::ImageCacheRead, take(&mut cache_read, Some(cached.image))),
        (Token::AudioInput, take(&mut input, Some(read.audio.saturating_sub(cached.audio)))),
        (Token::ImageInput, take(&mut input, Some(read.image.saturating_sub(cached.image)))),
        (Token::VideoInput, take(&mut input, Some(read.video.saturating_sub(cached.video)))),
        (Token::AudioOutput, take(&mut output, Some(written.audio))),
        (Token::ImageOutput, take(&mut output, Some(written.image))),
        (Token::VideoOutput, take(&mut output, Some(written.video))),
        (Token::Input, input),
        (Token::CacheRead, cache_read),
        (Token::CacheWrite, cache_write),
        (Token::Output, output),
    ]
}
