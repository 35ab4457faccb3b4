//! Adapts a JSON Schema to what constrained decoding accepts. The answer is still checked against the original.

use crate::conversation::{Json, Node};

/// Keywords that constrained decoders refuse.
const UNSUPPORTED: &[&str] = &[
    "$schema",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
    "format",
];

/// `schema` without bounds and formats, with `anyOf` for `oneOf`, and with every object closed.
pub(crate) fn closed(schema: &Json) -> Node<'_> {
    let mut root = Node::from(schema);
    walk(&mut root, &mut |schema| {
        let is_object = schema.get("properties").is_some()
            || schema.get("type").is_some_and(|kind| kind.to_json().get().contains(r#""object""#));
        if is_object {
            schema.set("additionalProperties", false);
        }
        if let Some(fields) = schema.fields() {
            fields.retain(|(key, _)| !UNSUPPORTED.contains(&&**key));
            fields.iter_mut().filter(|(key, _)| key == "oneOf").for_each(|(key, _)| *key = "anyOf".into());
        }
    });
    root
}

/// Calls `visit` on `schema` and on every schema inside it, but not on property names or example values.
pub(crate) fn walk<'a>(schema: &mut Node<'a>, visit: &mut impl FnMut(&mut Node<'a>)) {
    if let Some(schemas) = schema.items() {
        return schemas.iter_mut().for_each(|schema| walk(schema, visit));
    }
    if schema.fields().is_none() {
        return;
    }
    visit(schema);
    for (key, value) in schema.fields().into_iter().flatten() {
        match &**key {
            "properties" | "$defs" | "definitions" => {
                value.fields().into_iter().flatten().for_each(|(_, schema)| walk(schema, visit));
            }
            "items" | "prefixItems" | "anyOf" | "oneOf" | "allOf" | "additionalProperties" => walk(value, visit),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_property_named_like_a_keyword_stays() {
        let schema = r#"{"type":"object","properties":{"minimum":{"type":"integer","minimum":0}}}"#.parse().unwrap();
        let closed = r#"{"type":"object","properties":{"minimum":{"type":"integer"}},"additionalProperties":false}"#;
        assert_eq!(super::closed(&schema).to_json().get(), closed);
    }
}
