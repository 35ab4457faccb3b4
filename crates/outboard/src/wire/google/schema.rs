//! Writes a schema in the keywords that Gemini honours.

use serde_json::Value;

use crate::{
    json::{Json, Node, object},
    wire::schema::{self, Tree, entries, is_among, names_at},
};

/// From the reference of `responseJsonSchema`.
const HONOURED: &str = "$anchor $defs $id $ref additionalProperties anyOf format items maxItems maximum minItems \
    minimum prefixItems properties propertyOrdering required title type";

pub(in crate::wire) fn adapt(schema: &Json) -> Json {
    let mut root = Tree::from(schema.clone());
    let recursive = schema::recursive_references(&mut root);
    for (name, definition) in root.get("$defs").into_iter().flat_map(entries) {
        if recursive.contains(&format!("#/$defs/{name}")) {
            schema::walk(definition, &mut |schema| make_loops_optional(schema, &recursive));
        }
    }
    schema::edited(&root.to_json(), |schema| {
        schema::limit_to(schema, honours);
        schema::isolate_reference(schema);
        schema::fill_items(schema);
        define_required(schema);
    })
}

fn honours(key: &str, value: &Value) -> bool {
    match key {
        "enum" => value.as_array().is_some_and(|values| values.iter().all(|it| it.is_string() || it.is_number())),
        _ => is_among(key, HONOURED),
    }
}

/// Gemini takes recursion only through properties that are not required.
fn make_loops_optional(schema: &mut Tree, recursive: &[String]) {
    let (looping, others): (Vec<_>, Vec<_>) = names_at(schema, "required").into_iter().partition(|name| {
        let property = schema.get("properties").and_then(|properties| properties.get(name));
        property.is_some_and(|property| schema::references_in(property).iter().any(|it| recursive.contains(it)))
    });
    if !looping.is_empty() {
        schema.set("required", Node::from_iter(others));
        schema::describe(schema, object! {"required": Node::from_iter(looping)});
    }
}

/// "required fields ['model'] are not defined in the schema properties"
fn define_required(schema: &mut Tree) {
    let others = schema.get("additionalProperties").map(|others| others.to_json()).filter(Json::is_object);
    for name in names_at(schema, "required") {
        let property = schema.entry("properties").entry(name);
        if matches!(property, Node::Absent) {
            *property = others.clone().unwrap_or_else(Json::empty_object).into();
        }
    }
}
