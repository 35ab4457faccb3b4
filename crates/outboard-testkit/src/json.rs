//! Forgiving readers for request bodies, which may have any shape.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

/// Field access in which a missing or mistyped field reads as empty.
pub(crate) trait Json {
    fn str(&self, key: &str) -> &str;
    fn list(&self, key: &str) -> &[Value];
    /// Whether the field is present and not null.
    fn has(&self, key: &str) -> bool;
    fn keys(&self) -> impl Iterator<Item = &str>;

    fn kind(&self) -> &str {
        self.str("type")
    }

    fn role(&self) -> &str {
        self.str("role")
    }

    /// The first key that is not among the space-separated `known` ones.
    fn unknown_key(&self, known: &str) -> Option<&str> {
        self.keys().find(|key| !is_one_of(key, known))
    }
}

impl Json for Value {
    fn str(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn has(&self, key: &str) -> bool {
        !self[key].is_null()
    }

    fn keys(&self) -> impl Iterator<Item = &str> {
        self.as_object().into_iter().flat_map(|object| object.keys()).map(String::as_str)
    }
}

/// Whether `word` is among the space-separated `words`.
pub(crate) fn is_one_of(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}

/// Whether `name` has 1 to `max` characters, each an ASCII letter, a digit or one of `extra`.
pub(crate) fn is_identifier(name: &str, extra: &str, max: usize) -> bool {
    (1..=max).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
}

/// The text of a content that is either a string or a list of parts with a `text` field.
pub(crate) fn text_of(content: &Value) -> Option<String> {
    match content {
        Value::String(text) => Some(text.clone()),
        Value::Array(parts) => {
            let texts: Vec<&str> = parts.iter().filter_map(|part| part["text"].as_str()).collect();
            (!texts.is_empty()).then(|| texts.join("\n"))
        }
        _ => None,
    }
}

/// Whether `value`, or anything nested in it, passes the test.
pub(crate) fn contains(value: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    test(value)
        || match value {
            Value::Array(items) => items.iter().any(|item| contains(item, test)),
            Value::Object(fields) => fields.values().any(|field| contains(field, test)),
            _ => false,
        }
}

/// The first name that occurs twice.
pub(crate) fn duplicate<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !name.is_empty() && !seen.insert(*name))
}

/// Appends to a field that holds a list, creating it if need be.
pub(crate) fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = Value::Array(vec![item]),
    }
}

/// A copy of `object` with the fields of `changes` set.
pub(crate) fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    if let (Some(object), Value::Object(changes)) = (object.as_object_mut(), changes) {
        object.extend(changes);
    }
    object
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A hash that ignores key order, null fields and the space-separated `ignored` keys.
pub(crate) fn fingerprint(value: &Value, ignored: &str) -> u64 {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, value)| !value.is_null() && !is_one_of(key, ignored))
            .fold(0, |sum, (key, value)| hash((key, fingerprint(value, ignored))).wrapping_add(sum)),
        Value::Array(items) => items.iter().fold(1, |before, item| hash((before, fingerprint(item, ignored)))),
        scalar => hash(scalar),
    }
}
