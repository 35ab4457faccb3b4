//! Reads the wait that an error asks for in its body, which is all that an error inside a stream has.

use std::time::Duration;

use jiff::SignedDuration;

use super::ApiError;

/// What comes before the time, as in "Please try again in 6m0s" and "Please retry after 20 seconds".
const CUES: &[&str] = &["again in ", "again after ", "retry in ", "retry after ", "wait "];

/// Enough for "1 hour 2 minutes 3 seconds".
const MAX_WORDS: usize = 6;

impl ApiError {
    /// How long it asks us to wait.
    pub(crate) fn wait(&self) -> Option<Duration> {
        let after_cues = CUES.iter().flat_map(|cue| self.prose.split(cue).skip(1));
        // Google gives its hint in a `google.rpc.RetryInfo` detail.
        let details = self.body["error"]["details"].as_array().into_iter().flatten();
        let mut hints = details.filter_map(|detail| detail["retryDelay"].as_str()).chain(after_cues);
        hints.find_map(leading_duration).or_else(|| self.upstream.as_ref()?.wait())
    }
}

/// The longest run of words at the start of `text` that is a length of time.
fn leading_duration(text: &str) -> Option<Duration> {
    let words: Vec<_> = text.split_whitespace().take(MAX_WORDS).collect();
    (1..=words.len()).rev().find_map(|count| {
        let run = words[..count].join(" ");
        let duration: SignedDuration = run.trim_end_matches(|letter: char| !letter.is_alphanumeric()).parse().ok()?;
        duration.try_into().ok()
    })
}
