//! Which names mean a listed model.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Rule {
    And(Vec<Rule>),
    Or(Vec<Rule>),
    Equals(String),
    StartsWith(String),
    EndsWith(String),
    Contains(String),
    Regex(String),
}

impl Rule {
    /// Fails if a pattern does not compile.
    pub(super) fn check(&self) -> Result<(), String> {
        match self {
            Self::And(rules) | Self::Or(rules) => rules.iter().try_for_each(Self::check),
            Self::Regex(pattern) => fancy_regex::Expr::parse_tree(pattern)
                .map(drop)
                .map_err(|error| format!("the pattern {pattern:?} is not valid: {error}")),
            _ => Ok(()),
        }
    }

    /// The names that it spells out, in order.
    pub(super) fn names(&self) -> Vec<&str> {
        match self {
            Self::Or(rules) | Self::And(rules) => rules.iter().flat_map(Self::names).collect(),
            Self::Equals(name) | Self::StartsWith(name) | Self::EndsWith(name) | Self::Contains(name) => vec![name],
            Self::Regex(_) => Vec::new(),
        }
    }

    /// `name` is in lower case.
    pub(super) fn accepts(&self, name: &str) -> bool {
        match self {
            Self::And(rules) => rules.iter().all(|rule| rule.accepts(name)),
            Self::Or(rules) => rules.iter().any(|rule| rule.accepts(name)),
            Self::Equals(text) => name.eq_ignore_ascii_case(text),
            Self::StartsWith(text) => name.starts_with(&text.to_lowercase()),
            Self::EndsWith(text) => name.ends_with(&text.to_lowercase()),
            Self::Contains(text) => name.contains(&text.to_lowercase()),
            Self::Regex(pattern) => {
                let matches = |regex: fancy_regex::Regex| regex.is_match(name).unwrap_or(false);
                name.starts_with(&literal_start(pattern)) && fancy_regex::Regex::new(pattern).is_ok_and(matches)
            }
        }
    }
}

/// How every match of `pattern` begins. Compiling one costs more than the rest of a look-up, and this spares most.
fn literal_start(pattern: &str) -> String {
    let anchored = pattern.strip_prefix('^').filter(|rest| !rest.contains(['|', '?', '*'])).unwrap_or_default();
    let end = anchored.replace(r"\.", "--").find(|letter: char| !letter.is_alphanumeric() && !"-/".contains(letter));
    anchored[..end.unwrap_or(anchored.len())].replace('\\', "")
}
