//! Rewrites older drafts, OpenAPI's dialect and common slips as draft 2020-12, with the same meaning.

use super::{ANNOTATIONS, Tree, edited, entries, has_any, is_among, json_at, names_at, references};
use crate::json::{Json, Node, object};

/// Each type, and what programming languages call it.
const TYPES: &[(&str, &str)] = &[
    ("string", "string str text"),
    ("integer", "integer int int32 int64 long"),
    ("number", "number float double decimal"),
    ("boolean", "boolean bool"),
    ("object", "object dict map"),
    ("array", "array list tuple"),
    ("null", "null none nil"),
];

/// `schema` in draft 2020-12, with each reference of the form `#/$defs/NAME`. What has no clear meaning stays as it is.
pub(crate) fn normalize(schema: &Json) -> Json {
    // One that is nested too deep to be checked reads as null.
    if !schema.to_value().is_object() {
        return schema.clone();
    }
    let mut root = Tree::from(edited(&references::gathered(schema), respell));
    lift_reference(&mut root);
    root.to_json()
}

fn respell(schema: &mut Tree) {
    lift_lone_all_of(schema);
    for (key, value) in entries(schema) {
        let is_null = matches!(value, Node::Raw(text) if text == "null");
        if key == "$schema" || is_null && !is_among(key, "const default") {
            *value = Node::Absent;
        }
    }
    types(schema);
    exclusive_bounds(schema);
    tuple(schema);
    dependencies(schema);
    properties(schema);
    nullable(schema);
}

/// Older drafts ignore what stands beside a `$ref`, so generators wrap it in an `allOf` to give it a description.
fn lift_lone_all_of(schema: &mut Tree) {
    while let Some(Ok([only])) = json_at(schema, "allOf").map(|all| all.decode::<[Json; 1]>())
        && only.is_object()
        && entries(schema).all(|(key, _)| is_among(key, ANNOTATIONS) || is_among(key, "allOf $defs $schema nullable"))
    {
        schema.take("allOf");
        lay_over(schema, only);
    }
}

/// Providers look for the root's type and properties in the root itself.
fn lift_reference(root: &mut Tree) {
    let target = json_at(root, "$ref").and_then(|reference| references::resolve(&root.to_json(), &reference.to_text()));
    if let Some(target) = target.filter(Json::is_object)
        && entries(root).all(|(key, _)| is_among(key, ANNOTATIONS) || is_among(key, "$ref $defs type"))
    {
        root.take("$ref");
        lay_over(root, target);
        *root = references::gathered(&root.to_json()).into();
    }
}

/// Replaces `schema` with `base`, and sets its keywords there.
fn lay_over(schema: &mut Tree, base: Json) {
    let mut own = std::mem::replace(schema, base.into());
    entries(&mut own).for_each(|(key, value)| *schema.entry(key.to_owned()) = std::mem::take(value));
}

fn standard_type(name: &str) -> Option<&'static str> {
    TYPES.iter().find(|(_, names)| is_among(&name.to_ascii_lowercase(), names)).map(|(standard, _)| *standard)
}

fn types(schema: &mut Tree) {
    let written = names_at(schema, "type");
    if written.iter().any(|name| name.eq_ignore_ascii_case("any")) {
        schema.take("type");
    } else if let Some(standard) = written.iter().map(|name| standard_type(name)).collect::<Option<Vec<_>>>() {
        match &distinct(standard)[..] {
            [] => {}
            [only] => schema.set("type", *only),
            several => schema.set("type", Node::from_iter(several.iter().copied())),
        }
    }
}

/// In draft 4 they are flags on `minimum` and `maximum`.
fn exclusive_bounds(schema: &mut Tree) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = take_flag(schema, exclusive) {
            let bound = if is_exclusive { schema.take(inclusive) } else { None };
            schema.set(exclusive, bound);
        }
    }
}

fn tuple(schema: &mut Tree) {
    let rest = schema.take("additionalItems");
    if let Some(places) = schema.get("items").and_then(Node::items).map(std::mem::take) {
        schema.set("prefixItems", (!places.is_empty()).then_some(places));
        schema.set("items", rest);
    }
}

fn dependencies(schema: &mut Tree) {
    let Some(mut dependencies) = schema.take("dependencies") else { return };
    for (name, needs) in entries(&mut dependencies) {
        let keyword = if needs.items().is_some() { "dependentRequired" } else { "dependentSchemas" };
        *schema.entry(keyword).entry(name.to_owned()) = std::mem::take(needs);
    }
}

fn properties(schema: &mut Tree) {
    take_flag(schema, "required");
    let mut required = names_at(schema, "required");
    if let Some(properties) = schema.get("properties") {
        // PHP and Lua write an empty map as an empty list.
        if properties.items().is_some_and(|items| items.is_empty()) {
            *properties = object! {};
        }
        for (name, property) in entries(properties) {
            if property.fields().is_none() {
                spell_out(property);
            } else if take_flag(property, "required") == Some(true) {
                // Draft 3 has it on the property.
                required.push(name.into());
            }
        }
    }
    if !required.is_empty() {
        schema.set("required", Node::from_iter(distinct(required)));
    }
    if let Some(items) = schema.get("items").filter(|items| items.to_json().is_string()) {
        spell_out(items);
    }
}

/// Makes an object of a schema that is a boolean, or only the name of a type.
fn spell_out(schema: &mut Tree) {
    match &*schema.to_json().to_text() {
        "true" => *schema = object! {},
        "false" => *schema = object! {"not": object! {}},
        name => standard_type(name).into_iter().for_each(|name| *schema = object! {"type": name}),
    }
}

/// OpenAPI 3.0 has no type `null`.
fn nullable(schema: &mut Tree) {
    if take_flag(schema, "nullable") != Some(true) {
        return;
    }
    if has_any(schema, "$ref allOf anyOf oneOf const") {
        let (description, definitions) = (schema.take("description"), schema.take("$defs"));
        let cases = vec![std::mem::take(schema), object! {"type": "null"}];
        *schema = object! {"description": description, "anyOf": cases, "$defs": definitions};
        return;
    }
    let types = names_at(schema, "type");
    if !types.is_empty() {
        schema.set("type", Node::from_iter(distinct([types, vec!["null".into()]].concat())));
    }
    if let Some(values) = schema.get("enum") {
        values.merge(Node::from_iter([Json::null()]));
    }
}

/// Removes `key` if its value is a boolean.
fn take_flag(schema: &mut Tree, key: &str) -> Option<bool> {
    let flag = json_at(schema, key)?.decode().ok()?;
    schema.take(key);
    Some(flag)
}

fn distinct<T: PartialEq>(items: Vec<T>) -> Vec<T> {
    items.into_iter().fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}
