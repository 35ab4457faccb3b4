//! What one `-T` stands for.

use outboard::Json;
use serde_json::{Value, json};

use crate::{
    exit::{Failure, Outcome},
    hint::quote,
};

/// The keys of the tool JSON that a session may remember. None takes a token, a command, a variable or an address.
///
/// Any other JSON must stay out of the store, and must not be taken from it: a client of the server writes its own
/// session's metadata.
#[rustfmt::skip]
const PLAIN_KEYS: &[&str] = &[
    "definition", "preset", "options", "provider", "required", "betas",
    "maxUses", "allowedDomains", "blockedDomains", "userLocation",
    "type", "name", "max_uses", "allowed_domains", "blocked_domains", "filters", "search_context_size",
    "user_location", "city", "region", "country", "timezone", "citations", "enabled", "max_content_tokens",
    "container", "vector_store_ids", "max_num_results",
    "googleSearch", "google_search", "urlContext", "url_context", "codeExecution", "code_execution", "googleMaps",
];

/// An item of an agent file's `tools`.
#[derive(Clone, PartialEq)]
pub(crate) struct ToolFlag(Json);

impl ToolFlag {
    /// Takes a preset's name, a provider's tool JSON, or a whole item as JSON.
    pub(crate) fn parse(text: &str) -> Outcome<Self> {
        if !text.trim_start().starts_with(['{', '[']) {
            return Ok(Self(json!(text).into()));
        }
        let json: Json = text.parse().map_err(|error| Failure::usage(format!("--tool is {error}")))?;
        let fields = json.to_value();
        let is_item = fields.get("type").is_none()
            && ["definition", "preset", "command", "url", "mcp"].iter().any(|key| fields.get(key).is_some());
        Ok(Self(if is_item { json } else { format!(r#"{{"definition":{json}}}"#).parse()? }))
    }

    pub(crate) fn item(&self) -> Json {
        self.0.clone()
    }

    /// As a user would type it again. JSON that may hold a token is not repeated.
    pub(crate) fn word(&self) -> String {
        self.remembered().map_or_else(|| "JSON".into(), |word| quote(&word))
    }

    /// As one word that [`parse`](Self::parse) reads back, if a session may remember it.
    pub(crate) fn remembered(&self) -> Option<String> {
        let item = self.0.decode::<Value>().ok().filter(is_plain)?;
        Some(item.as_str().map_or_else(|| self.0.get().replace(' ', r"\u0020"), str::to_owned))
    }

    /// Whether an agent that has `item` gains nothing from this flag, on a model of `provider`.
    pub(crate) fn is_covered_by(&self, item: &Value, provider: &str) -> bool {
        let own = self.0.to_value();
        let is_sent = item["provider"].as_str().is_none_or(|pin| pin == provider);
        let is_same = own == *item || own == json!({"definition": item["definition"]}) && is_sent;
        is_same || own.is_string() && own.as_str() == name(item) && is_sent
    }

    /// Adds this to `flags`, where it takes the place of the same tool. A bare preset leaves that tool's options alone.
    pub(crate) fn add_to(self, flags: &mut Vec<Self>) {
        let own = self.0.to_value();
        let is_same = |other: &&mut Self| {
            let other = other.0.to_value();
            other == own || name(&own).is_some() && name(&other) == name(&own) && other["provider"] == own["provider"]
        };
        match flags.iter_mut().find(is_same) {
            Some(_) if own.is_string() => {}
            Some(same) => *same = self,
            None => flags.push(self),
        }
    }
}

fn name(item: &Value) -> Option<&str> {
    ["", "/name", "/preset", "/definition/name", "/definition/type"].iter().find_map(|at| item.pointer(at)?.as_str())
}

fn is_plain(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            fields.iter().all(|(key, value)| PLAIN_KEYS.contains(&key.as_str()) && is_plain(value))
        }
        Value::Array(items) => items.iter().all(is_plain),
        _ => true,
    }
}
