//! What vendors require of a JSON Schema in strict mode.

use serde_json::Value;

use crate::json::Json;

/// Whether some object in the schema allows additional properties.
pub(super) fn is_open(schema: &Value) -> bool {
    any(schema, &|schema| schema.kind() == "object" && schema["additionalProperties"] != false)
}

/// Whether some property in the schema is not required.
pub(super) fn has_optional(schema: &Value) -> bool {
    any(schema, &|schema| {
        schema["properties"].keys().any(|key| !schema.list("required").iter().any(|name| name == key))
    })
}

fn any(schema: &Value, test: &impl Fn(&Value) -> bool) -> bool {
    let named = ["properties", "$defs", "definitions"].into_iter().filter_map(|key| schema[key].as_object());
    let listed = ["anyOf", "allOf", "oneOf"].into_iter().flat_map(|key| schema.list(key));
    let mut nested = named.flat_map(|schemas| schemas.values()).chain(listed).chain(schema.get("items"));
    test(schema) || nested.any(|schema| any(schema, test))
}
