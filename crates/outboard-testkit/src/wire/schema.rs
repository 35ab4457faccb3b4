//! What vendors require of a JSON Schema. Each function gives the first flaw, in the vendor's words where they are known.

use serde_json::Value;

use crate::json::{Json, is_identifier, is_one_of};

/// Of a tool's input, by `agents-and-tools/tool-use/define-tools` and the errors that Claude sends.
pub(super) fn claude_input(schema: &Value, is_strict: bool) -> Option<String> {
    if ["oneOf", "allOf", "anyOf"].iter().any(|key| schema.has(key)) {
        return Some("input_schema does not support oneOf, allOf, or anyOf at the top level".into());
    }
    if !schema["properties"].keys().all(|key| is_identifier(key, "_.-", 64)) {
        return Some("Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'".into());
    }
    invalid(schema).or_else(|| claude_strict(schema).filter(|_| is_strict))
}

/// <https://platform.claude.com/docs/en/build-with-claude/structured-outputs>
pub(super) fn claude_strict(root: &Value) -> Option<String> {
    const UNSUPPORTED: &str = "exclusiveMaximum exclusiveMinimum maxItems maximum minimum multipleOf not oneOf \
        patternProperties prefixItems propertyNames uniqueItems";
    let flaw = find(root, &|schema| {
        if is_open(schema) {
            return Some("For 'object' type, 'additionalProperties' must be explicitly set to false".into());
        }
        let unsupported = schema.keys().find(|key| is_one_of(key, UNSUPPORTED));
        unsupported
            .map(|key| format!("property '{key}' is not supported"))
            .or_else(|| untyped(schema, "allOf const enum"))
    });
    let recurs = || loops(root, root, &mut Vec::new(), &|_, _| true);
    flaw.or_else(|| invalid(root))
        .or_else(|| recurs().then(|| "Circular reference detected in schema definitions".into()))
}

/// Of a function's parameters or a response's format, strict or not.
pub(super) fn openai(root: &Value) -> Option<String> {
    if root.kind() != "object" || root.keys().any(|key| is_one_of(key, "allOf anyOf enum not oneOf")) {
        let rule = "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.";
        return Some(rule.into());
    }
    let lacks_items = |schema: &Value| has_type(schema, "array") && !schema["items"].is_object();
    invalid(root).or_else(|| find(root, &|schema| lacks_items(schema).then(|| "array schema missing items.".into())))
}

/// <https://developers.openai.com/api/docs/guides/structured-outputs>
pub(super) fn openai_strict(root: &Value) -> Option<String> {
    const UNSUPPORTED: &str = "allOf dependentRequired dependentSchemas else if not oneOf patternProperties then";
    find(root, &|schema| {
        if is_open(schema) {
            return Some("'additionalProperties' is required to be supplied and to be false.".into());
        }
        if schema["properties"].keys().any(|key| !is_required(schema, key)) {
            return Some(
                "'required' is required to be supplied and to be an array including every key in properties.".into(),
            );
        }
        let unsupported = schema.keys().find(|key| is_one_of(key, UNSUPPORTED));
        let unsupported = unsupported.map(|key| format!("'{key}' is not permitted."));
        unsupported.or_else(|| crowded_reference(schema)).or_else(|| untyped(schema, ""))
    })
}

/// By the reference of `responseJsonSchema`, and the errors that Gemini sends.
pub(super) fn gemini(root: &Value) -> Option<String> {
    let flaw = find(root, &|schema| {
        let mut required = schema.list("required").iter().filter_map(Value::as_str);
        let undefined = required.find(|name| !schema["properties"].has(name));
        let undefined =
            undefined.map(|name| format!("required fields ['{name}'] are not defined in the schema properties."));
        undefined.or_else(|| crowded_reference(schema))
    });
    let recurs = || loops(root, root, &mut Vec::new(), &is_required);
    flaw.or_else(|| invalid(root)).or_else(|| recurs().then(|| "A ref loop of required fields was found.".into()))
}

/// Ollama reads each property into a struct.
pub(super) fn ollama(root: &Value) -> Option<String> {
    find(root, &|schema| {
        let is_struct = schema["properties"].keys().all(|key| schema["properties"][key].is_object());
        (!is_struct || schema["properties"].is_array()).then(|| "properties of type api.ToolProperty".into())
    })
}

/// The ways in which a schema most often breaks draft 2020-12.
fn invalid(root: &Value) -> Option<String> {
    find(root, &|schema| {
        let is_type = |name: &Value| {
            is_one_of(name.as_str().unwrap_or_default(), "array boolean integer null number object string")
        };
        let is_valid = (!schema.has("type")
            || is_type(&schema["type"])
            || schema["type"].as_array().is_some_and(|all| all.iter().all(is_type)))
            && !schema["items"].is_array()
            && !schema["properties"].is_array()
            && ["required", "exclusiveMinimum", "exclusiveMaximum"].iter().all(|key| !schema[key].is_boolean())
            && schema["$ref"]
                .as_str()
                .is_none_or(|reference| !reference.starts_with("#/") || target(root, schema).is_some());
        (!is_valid).then(|| "JSON schema is invalid. It must match JSON Schema draft 2020-12".into())
    })
}

/// `others` are the keywords, beside `$ref` and `anyOf`, that can stand in for a type.
fn untyped(schema: &Value, others: &str) -> Option<String> {
    let is_typed = schema.keys().any(|key| is_one_of(key, "type $ref anyOf") || is_one_of(key, others));
    (!is_typed).then(|| "schema must have a 'type' key.".into())
}

fn crowded_reference(schema: &Value) -> Option<String> {
    let sibling = schema.keys().find(|key| schema.has("$ref") && !key.starts_with('$'));
    sibling.map(|key| format!("$ref cannot have keywords {{'{key}'}}."))
}

fn is_open(schema: &Value) -> bool {
    has_type(schema, "object") && schema["additionalProperties"] != false
}

fn has_type(schema: &Value, name: &str) -> bool {
    schema.kind() == name || schema.list("type").iter().any(|own| own == name)
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema.list("required").iter().any(|required| required == name)
}

fn target<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// Whether references lead in a circle from `schema`, through the properties that `follows` chooses.
fn loops<'a>(
    root: &'a Value,
    schema: &'a Value,
    path: &mut Vec<&'a str>,
    follows: &impl Fn(&Value, &str) -> bool,
) -> bool {
    let reference = schema.str("$ref");
    if !reference.is_empty() && path.contains(&reference) {
        return true;
    }
    path.push(reference);
    let properties =
        schema["properties"].keys().filter(|key| follows(schema, key)).map(|key| &schema["properties"][key]);
    let found = properties.chain(unnamed(schema)).chain(target(root, schema)).any(|it| loops(root, it, path, follows));
    path.pop();
    found
}

fn unnamed(schema: &Value) -> impl Iterator<Item = &Value> {
    let listed = ["anyOf", "allOf", "oneOf", "prefixItems"].into_iter().flat_map(|key| schema.list(key));
    listed.chain(["items", "additionalProperties"].into_iter().map(|key| &schema[key]).filter(|it| it.is_object()))
}

fn find(schema: &Value, flaw: &impl Fn(&Value) -> Option<String>) -> Option<String> {
    let named = ["properties", "$defs", "definitions"].into_iter().filter_map(|key| schema[key].as_object());
    let mut nested = named.flat_map(|schemas| schemas.values()).chain(unnamed(schema));
    flaw(schema).or_else(|| nested.find_map(|schema| find(schema, flaw)))
}
