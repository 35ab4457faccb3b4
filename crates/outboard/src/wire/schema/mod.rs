//! Writes a JSON Schema in the forms that providers take.
//!
//! [`normalize()`] gives one spelling, which everything else here expects. What a form has no keyword for is moved into a
//! description, so the model still reads it. Values are checked against the whole schema, never against these forms.

mod input;
mod normalize;
mod references;
mod salvage;
mod strict;

pub(crate) use input::object_root;
pub(super) use input::{describe_odd_properties, fill_items, has_object_root};
pub(crate) use normalize::normalize;
pub(super) use references::{inlined, isolate_reference, recursive_references, references_in};
pub(crate) use salvage::salvage;
use serde_json::Value;
pub(super) use strict::StrictMode;

use crate::json::{Json, Node, object};

/// A schema that is being edited. Unlike a `Value` it keeps the order of properties, in which models write them.
pub(super) type Tree = Node<'static>;

/// Keywords whose value is a schema, a list of schemas, and a map of schemas.
const HOLD_ONE: &str = "additionalItems additionalProperties contains else if items not propertyNames then \
    unevaluatedItems unevaluatedProperties";
const HOLD_LIST: &str = "allOf anyOf oneOf prefixItems";
const HOLD_MAP: &str = "$defs definitions dependencies dependentSchemas patternProperties properties";

/// Keywords that say nothing of which values fit.
const ANNOTATIONS: &str = "$comment default deprecated description examples readOnly title writeOnly";

/// `schema` after `visit` has edited it and each schema inside it.
pub(super) fn edited(schema: &Json, mut visit: impl FnMut(&mut Tree)) -> Json {
    let mut root = Tree::from(schema.clone());
    walk(&mut root, &mut visit);
    root.to_json()
}

/// Calls `visit` on `schema` and then on every schema inside it, but not on property names or example values.
pub(super) fn walk(schema: &mut Tree, visit: &mut impl FnMut(&mut Tree)) {
    if let Some(schemas) = schema.items() {
        return schemas.iter_mut().for_each(|schema| walk(schema, visit));
    }
    if schema.fields().is_none() {
        return;
    }
    visit(schema);
    for (key, value) in entries(schema) {
        if is_among(key, HOLD_MAP) {
            entries(value).for_each(|(_, schema)| walk(schema, visit));
        } else if is_among(key, HOLD_ONE) || is_among(key, HOLD_LIST) {
            walk(value, visit);
        }
    }
}

/// Rewrites one schema for a provider that reads only the keywords that it `honours`, and ignores the others.
///
/// Such a provider writes no property that it was not told of, so an object that may have others now says so.
pub(super) fn limit_to(schema: &mut Tree, honours: impl Fn(&str, &Value) -> bool) {
    if let Some(only) = schema.take("const") {
        schema.set("enum", vec![only]);
    }
    prefer_any_of(schema);
    if let Some(mut patterns) = schema.get("patternProperties").cloned() {
        let mut values: Vec<_> = entries(&mut patterns).map(|(_, value)| value.to_json()).collect();
        values.extend(json_at(schema, "additionalProperties").filter(|others| others.get() != "false"));
        let is_any = values.is_empty() || values.iter().any(|value| !value.is_object());
        schema.set("additionalProperties", if is_any { true.into() } else { any_of(values) });
    }
    let is_free_form = has_type(schema, "object") && !has_any(schema, "properties anyOf $ref");
    let gains_properties = has_any(schema, "properties") && has_any(schema, "allOf then else dependentSchemas");
    if (is_free_form || gains_properties) && !has_any(schema, "additionalProperties") {
        schema.set("additionalProperties", true);
    }
    describe_others(schema, honours);
}

/// Moves the keywords that `keeps` does not choose into the description.
fn describe_others(schema: &mut Tree, keeps: impl Fn(&str, &Value) -> bool) {
    let mut others = object! {};
    for (key, value) in entries(schema) {
        if key != "description" && !keeps(key, &value.to_json().to_value()) {
            *others.entry(key.to_owned()) = std::mem::take(value);
        }
    }
    describe(schema, others);
}

/// Adds `keywords`, if there are any, to the description of `schema`.
pub(super) fn describe(schema: &mut Tree, mut keywords: Tree) {
    if entries(&mut keywords).next().is_some() {
        let own = json_at(schema, "description").map(|text| text.to_text().into_owned());
        schema.set("description", with_keywords(&own.unwrap_or_default(), &keywords.to_json()));
    }
}

fn with_keywords(description: &str, keywords: &Json) -> String {
    format!("{description}\n\nThis JSON Schema also applies: {keywords}").trim_start().into()
}

/// `anyOf` allows all that `oneOf` does, and more providers know it.
fn prefer_any_of(schema: &mut Tree) {
    if !has_any(schema, "anyOf")
        && let Some(cases) = schema.take("oneOf")
    {
        schema.set("anyOf", cases);
    }
}

fn any_of(cases: Vec<Json>) -> Tree {
    match &cases[..] {
        [only] => only.clone().into(),
        _ => object! {"anyOf": Node::from_iter(cases)},
    }
}

/// Whether `word` is one of the `words`, which spaces separate.
pub(super) fn is_among(word: &str, words: &str) -> bool {
    words.split_ascii_whitespace().any(|known| known == word)
}

pub(super) fn entries(object: &mut Tree) -> impl Iterator<Item = (&str, &mut Tree)> {
    let fields = object.fields().into_iter().flatten();
    fields.filter(|(_, value)| !matches!(value, Node::Absent)).map(|(key, value)| (&**key, value))
}

fn has_any(schema: &mut Tree, keywords: &str) -> bool {
    entries(schema).any(|(key, _)| is_among(key, keywords))
}

fn json_at(schema: &mut Tree, key: &str) -> Option<Json> {
    schema.get(key).map(|value| value.to_json())
}

/// The value of a keyword such as `type` or `required`, which is a name or a list of names.
pub(super) fn names_at(schema: &mut Tree, key: &str) -> Vec<String> {
    let names =
        json_at(schema, key).and_then(|json| json.decode().or_else(|_| json.decode().map(|one| vec![one])).ok());
    names.unwrap_or_default()
}

fn has_type(schema: &mut Tree, name: &str) -> bool {
    names_at(schema, "type").iter().any(|own| own == name)
}

#[cfg(test)]
mod tests;
