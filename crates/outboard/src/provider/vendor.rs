//! Which provider a model's name means when it is written with none.

/// How the names of each vendor's own models begin. `#` stands for a version number.
///
/// A family is listed, and not its models, so that a new model needs no change here. Resellers are never meant.
const FAMILIES: &[(&str, &[&str])] = &[
    ("anthropic", &["claude-"]),
    ("openai", &["gpt-", "o#", "chatgpt-", "codex-"]),
    ("google", &["gemini-", "deep-research-"]),
    ("xai", &["grok-"]),
    ("deepseek", &["deepseek-"]),
    ("mistral", &["mistral-", "codestral-", "devstral-", "magistral-", "ministral-", "pixtral-"]),
    ("kimi", &["kimi-", "moonshot-"]),
    ("qwen", &["qwen-", "qwen#-"]),
    ("perplexity", &["sonar"]),
];

/// Open models that look like a vendor's family, but that people run elsewhere.
const HOSTED_ELSEWHERE: &[&str] = &["gpt-oss", "deepseek-r1-distill"];

/// The label of the provider that makes and serves the model `name`, if the name tells.
pub(crate) fn vendor_of(name: &str) -> Option<&'static str> {
    // A slash or a colon marks another host's spelling, such as Ollama's `deepseek-r1:8b`.
    if name.contains(['/', ':']) || HOSTED_ELSEWHERE.iter().any(|start| name.starts_with(start)) {
        return None;
    }
    let found = FAMILIES.iter().find(|(_, families)| families.iter().any(|family| is_of_family(name, family)));
    found.map(|(label, _)| *label)
}

/// Whether to offer a model that the price table lists under the provider `label`.
///
/// A vendor's rows also hold models that its own API does not serve, such as Claude among Google's.
pub(crate) fn may_serve(label: &str, name: &str) -> bool {
    let vendor = if label == "vertex" { "google" } else { label };
    FAMILIES.iter().all(|(known, _)| *known != vendor) || vendor_of(name) == Some(vendor)
}

fn is_of_family(name: &str, family: &str) -> bool {
    let Some((before, after)) = family.split_once('#') else { return name.starts_with(family) };
    let version = name.strip_prefix(before).filter(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
    version.is_some_and(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').starts_with(after))
}
