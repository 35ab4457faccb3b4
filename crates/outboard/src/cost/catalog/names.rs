//! The names of the chat models in the price table.

use super::{Catalog, Listing, Token, lines};
use crate::variables::Variables;

/// The table does not say what a model is for, but the name of one that cannot chat has one of these words.
const OTHER_KINDS: &[&str] = &[
    "audio",
    "banana",
    "embed",
    "embedding",
    "guard",
    "image",
    "live",
    "moderation",
    "ocr",
    "realtime",
    "robotics",
    "transcribe",
    "tts",
    "voice",
    "whisper",
];

/// The chat models that the table lists for the provider with this label, in its order. A name may be repeated.
pub(crate) fn chat_models(provider: &str) -> Vec<String> {
    let seller = match provider {
        // Azure's models have the names of the user's deployments, and Bedrock's rows hold only parts of ids.
        "azure" | "bedrock" => return Vec::new(),
        "kimi" => "moonshotai",
        "vertex" => "google",
        "xai" => "x-ai",
        label => label,
    };
    // A newer table that cannot be read is reported when a model is used.
    let catalog = Catalog::load(&Variables::default()).unwrap_or_default();
    let newer = catalog.newer.iter().flat_map(|table| table.listings(seller).cloned());
    let bundled = lines(seller).filter_map(|line| serde_json::from_str::<Listing>(line).ok());
    let priced = bundled.chain(newer).filter(|listing| listing.has_rate(Token::Output));
    priced.flat_map(|listing| names(&listing)).filter(|name| is_for_chat(name)).collect()
}

/// A row's first name, and its short forms, as `gpt-5.6` is of `gpt-5.6-sol`. Its other names are resellers' spellings.
fn names(listing: &Listing) -> Vec<String> {
    let mut names = listing.r#match.names();
    names.retain(|name| is_whole(name));
    let Some(first) = names.first() else { return Vec::new() };
    let is_form = |name: &&&str| first.strip_prefix(**name).is_some_and(|it| it.is_empty() || it.starts_with('-'));
    names.iter().filter(is_form).map(|name| (*name).to_owned()).collect()
}

/// A rule may hold only a piece of a name, such as `gpt-4o-` or, with the start of a date, `claude-sonnet-4-2025`.
fn is_whole(name: &str) -> bool {
    let is_year = |word: &str| word.parse().is_ok_and(|year: u16| (2020..2100).contains(&year));
    name.starts_with(char::is_alphanumeric)
        && name.ends_with(char::is_alphanumeric)
        && !name.rsplit('-').take(1).any(is_year)
}

fn is_for_chat(name: &str) -> bool {
    !name.split(['-', '/', ':']).any(|word| OTHER_KINDS.contains(&word))
}
