//! What Responses and Chat Completions have in common.

pub(super) mod error;
pub(super) mod markers;
pub(super) mod usage;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::schema;
use crate::conversation::{Json, Node, object};

/// The fields of a `json_schema` format, which only an object can have.
///
/// Strict mode refuses optional properties and free-form objects, so a schema with either goes as guidance.
pub(super) fn json_schema(schema: &Json) -> Option<Node<'_>> {
    let is_object =
        |schema: &mut Node<'_>| schema.get("type").is_some_and(|kind| kind.to_json().get().contains("object"));
    let mut root = Node::from(schema);
    if !is_object(&mut root) {
        return None;
    }
    let mut is_strict = true;
    schema::walk(&mut root, &mut |schema| {
        let required = schema.get("required").and_then(Node::items).map_or(0, |names| names.len());
        let is_open = schema.get("additionalProperties").is_some_and(|extra| extra.to_json().get() != "false");
        let is_typed = ["type", "$ref", "anyOf", "oneOf"].iter().any(|key| schema.get(key).is_some());
        let properties = schema.get("properties").and_then(Node::fields).map(|fields| fields.len());
        let is_complete = properties.map_or_else(|| !is_object(schema), |count| count == required);
        is_strict &= is_complete && is_typed && !is_open && schema.get("allOf").is_none();
    });
    let schema = if is_strict { schema::closed(schema) } else { schema.into() };
    Some(object! {"name": "answer", "strict": is_strict, "schema": schema})
}

/// A hosted call's arguments, which come as JSON text that a model can get wrong.
pub(super) fn arguments(text: &str) -> Json {
    text.parse().unwrap_or_else(|_| Json::string(text))
}

/// Reads a field that a response can do without, so that a host's odd value for it does not cost the answer.
pub(super) fn lenient<'de, D: Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<Option<T>, D::Error> {
    Ok(serde_json::from_str(<&RawValue>::deserialize(field)?.get()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    fn is_strict(schema: &str) -> Option<bool> {
        super::json_schema(&schema.parse().unwrap())?.to_json().to_value()["strict"].as_bool()
    }

    #[test]
    fn only_a_schema_that_strict_mode_takes_is_strict() {
        let with = |a: &str, required: &str| {
            format!(r#"{{"type":"object","properties":{{"a":{a}}},"required":[{required}]}}"#)
        };
        assert_eq!(is_strict(&with(r#"{"type":"string"}"#, r#""a""#)), Some(true));
        assert_eq!(is_strict(&with(r#"{"type":"string"}"#, "")), Some(false));
        assert_eq!(is_strict(&with(r#"{"type":"object"}"#, r#""a""#)), Some(false));
        assert_eq!(is_strict(&with("{}", r#""a""#)), Some(false));
        assert_eq!(is_strict(r#"{"type":"array"}"#), None);
    }
}
