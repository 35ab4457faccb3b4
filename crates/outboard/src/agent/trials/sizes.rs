//! Reads the token counts in a refusal. Vendors word it in many ways, but the numbers relate in only a few.

use super::Refused;
use crate::wire::Cause;

/// Smaller numbers are indexes, versions and HTTP statuses.
const MIN_SIZE: u64 = 600;
/// With less room than this for the answer, it is the prompt that has to shrink.
const MIN_ROOM: u64 = 256;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Sizes {
    /// The share of the prompt that would have fitted.
    pub(super) fitting_share: Option<f64>,
    /// The output cap that would have fitted beside the prompt.
    pub(super) room: Option<u64>,
    /// The most that the model can write.
    pub(super) maximum: Option<u64>,
    /// The message speaks of the output cap.
    pub(super) is_about_cap: bool,
}

impl Sizes {
    pub(super) fn read(refused: &Refused<'_>) -> Self {
        let failure = refused.failure;
        let message = format!("{} {}", failure.param.as_deref().unwrap_or_default(), failure.message);
        Self::parse(&message, refused.output_cap, failure.cause == Cause::Overflow)
    }

    fn parse(message: &str, cap: Option<u64>, is_overflow: bool) -> Self {
        let message = message.replace(',', "").to_lowercase();
        let mut numbers = sizes_in(&message);

        let place_of_cap = numbers.iter().position(|number| Some(*number) == cap);
        let names_cap = words(&message).any(|word| word.contains("max") && word.contains("tokens"));
        let share = |smaller: u64, larger: u64| Some(smaller as f64 / larger as f64).filter(|_| is_overflow);
        // In "9000 tokens > 8000 maximum" the limit can equal the cap by chance.
        let is_about_cap = names_cap || place_of_cap.is_some() && !(is_overflow && numbers.len() == 2);
        let Some(cap) = cap.filter(|_| is_about_cap) else {
            // In "the limit is 8192, but you asked for 9000 (8900 in the messages, …)" the parts are no limit.
            let outside = sizes_in(&Vec::from_iter(message.split(['(', ')']).step_by(2)).join(" "));
            let mut numbers = if outside.len() > 1 { outside } else { numbers };
            numbers.dedup();
            return Self { fitting_share: numbers.get(1).and_then(|it| share(*it, numbers[0])), ..Self::default() };
        };
        numbers.retain(|number| *number != cap);
        numbers.dedup();
        let (prompt, context) = match numbers[..] {
            // "max_tokens: 128000 > 64000". Where the context is at fault, the number is its size or the prompt's.
            [most] if most < cap && !is_overflow => {
                return Self { maximum: Some(most), is_about_cap, ..Self::default() };
            }
            // "190604 + 16000 > 200000", or a prompt that is too long by itself
            [larger, smaller] if is_total(larger, smaller, cap, &message) => (larger - cap, smaller),
            [larger, smaller] => (smaller, larger),
            // "the limit is 8192, but you asked for 9000 (5000 in the messages, 4000 in the completion)"
            [total, first, second, ..] if total > cap => {
                (total - cap, if total - cap == first { second } else { first })
            }
            _ => return Self { is_about_cap, ..Self::default() },
        };
        match context.checked_sub(prompt).filter(|room| (MIN_ROOM..cap).contains(room)) {
            Some(room) => Self { room: Some(room), is_about_cap, ..Self::default() },
            None => Self { fitting_share: share(prompt.min(context), prompt.max(context)), ..Self::default() },
        }
    }
}

/// Whether a rate limit's message says that this one request is over it, as in "Limit 6000, Requested 9100".
pub(in crate::agent) fn is_over_whole_rate_limit(message: &str) -> bool {
    let message = message.replace(',', "").to_lowercase();
    let words = Vec::from_iter(words(&message));
    let after =
        |name| words.array_windows().find_map(|[word, next]| next.parse::<u64>().ok().filter(|_| *word == name));
    after("limit").zip(after("requested")).is_some_and(|(limit, requested)| (MIN_SIZE..requested).contains(&limit))
}

fn words(message: &str) -> impl Iterator<Item = &str> {
    let words = message.split(|letter: char| letter.is_whitespace() || "()[]<>=+:".contains(letter));
    words.map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric()))
}

/// The numbers that may be counts of tokens, largest first.
fn sizes_in(message: &str) -> Vec<u64> {
    let mut numbers =
        Vec::from_iter(words(message).filter_map(|word| word.parse::<u64>().ok()).filter(|it| *it >= MIN_SIZE));
    numbers.sort_unstable_by(|one, other| other.cmp(one));
    numbers
}

/// Whether the larger of two sizes is what was asked for in all, as in "the limit is 8192, but you requested 9000".
fn is_total(larger: u64, smaller: u64, cap: u64, message: &str) -> bool {
    larger > cap && larger - cap < smaller && message.contains(&format!("requested {larger}"))
}

#[cfg(test)]
mod tests {
    use super::Sizes;

    #[test]
    fn the_numbers_say_whether_the_cap_or_the_prompt_has_to_shrink() {
        let room = |room| Sizes { room: Some(room), is_about_cap: true, ..Sizes::default() };
        let maximum = |most| Sizes { maximum: Some(most), is_about_cap: true, ..Sizes::default() };
        let about_cap = || Sizes { is_about_cap: true, ..Sizes::default() };
        let share = |share| Sizes { fitting_share: Some(share), ..Sizes::default() };
        for (message, expected) in [
            ("input and `max_tokens` exceed the limit: 190604 + 16000 > 200000", room(9_396)),
            ("The limit is 32,768. You asked for 36000 (20000 in messages, 16000 in the completion).", room(12_768)),
            ("The limit is 32768 tokens, but you requested 36000, of which 16000 for output", room(12_768)),
            ("max_tokens is too large: 16000. The context is 16000 and you sent 700 tokens", about_cap()),
            ("max_tokens is too large: 16000. The context is 8192 and you sent 37 tokens", about_cap()),
            ("too long: 8000 tokens > 4000 maximum", share(0.5)),
            ("too long: 32000 tokens > 16000 maximum", share(0.5)),
            ("The limit is 20000. You asked for 56000 (40000 in messages, 16000 in the completion).", share(0.5)),
            ("input and max_tokens exceed the limit: 400000 + 16000 > 200000", share(0.5)),
            ("Error 400 for request 7", Sizes::default()),
        ] {
            assert_eq!(Sizes::parse(message, Some(16_000), true), expected, "{message}");
        }
        for message in ["max_tokens: 16000 > 8192, the most for model-3-5-20241022", "max_tokens must be in [1, 8192]"]
        {
            assert_eq!(Sizes::parse(message, Some(16_000), false), maximum(8_192), "{message}");
        }
        for message in [
            "The limit is 4000. You asked for 8000 tokens (8000 in the messages, 0 in the completion).",
            "The limit is 4000. You asked for about 8000 tokens (6000 of text, 1000 of tools, 1000 of output).",
            "The input's count (8000) is over the most that is allowed (4000).",
        ] {
            assert_eq!(Sizes::parse(message, None, true), share(0.5), "{message}");
        }
    }
}
