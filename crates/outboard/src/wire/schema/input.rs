//! What providers ask of the schema of a function's input.

use super::{
    Tree, any_of, describe, entries, has_any, has_type, is_among, json_at, names_at, references, walk, with_keywords,
};
use crate::json::{Json, Node, object};

/// "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
const NOT_AT_THE_ROOT: &str = "$ref allOf anyOf const enum not oneOf";

/// References can make a small schema stand for any number of cases.
const MAX_CASES: usize = 500;

/// Whether `root` is an object's schema and no more.
pub(in crate::wire) fn has_object_root(root: &mut Tree) -> bool {
    names_at(root, "type") == ["object"] && !has_any(root, NOT_AT_THE_ROOT)
}

/// A function's description and input as every provider takes them.
///
/// The input is one object, with the properties of all the cases of `schema`. The description says how they combine.
pub(crate) fn object_root(description: &str, schema: &Json) -> (String, Json) {
    let mut root = Tree::from(schema.clone());
    let mut rules = object! {};
    for (key, value) in entries(&mut root).filter(|(key, _)| is_among(key, NOT_AT_THE_ROOT)) {
        *rules.entry(key.to_owned()) = std::mem::take(value);
    }
    let mut description = description.to_owned();
    if entries(&mut rules).next().is_some() {
        description = with_keywords(&description, &rules.to_json());
        let Shape { properties, required } = Shape::of(rules, schema, &mut 0);
        for (name, schemas) in properties {
            let own = root.entry("properties").entry(name);
            if matches!(own, Node::Absent) {
                *own = any_of(schemas);
            }
        }
        required.into_iter().for_each(|name| root.entry("required").merge(Node::from_iter([name])));
    }
    root.set("type", "object");
    walk(&mut root, &mut fill_items);
    (description, root.to_json())
}

/// The properties that an object may have in any of a schema's cases, and those that it needs in all of them.
#[derive(Default)]
struct Shape {
    properties: Vec<(String, Vec<Json>)>,
    required: Vec<String>,
}

impl Shape {
    fn of(mut schema: Tree, root: &Json, cases: &mut usize) -> Self {
        *cases += 1;
        if *cases > MAX_CASES {
            return Self::default();
        }
        let own = schema.get("properties").into_iter().flat_map(entries);
        let properties = own.map(|(name, property)| (name.to_owned(), vec![property.to_json()])).collect();
        let mut shape = Self { properties, required: names_at(&mut schema, "required") };
        let target = json_at(&mut schema, "$ref").and_then(|reference| references::resolve(root, &reference.to_text()));
        let mut listed = |key| schema.get(key).and_then(Node::items).map(std::mem::take).unwrap_or_default();
        for part in listed("allOf").into_iter().chain(target.map(Tree::from)) {
            let part = Self::of(part, root, cases);
            shape.required.extend(part.required);
            shape.allow(part.properties);
        }
        for union in [listed("anyOf"), listed("oneOf")] {
            let union: Vec<_> = union.into_iter().map(|case| Self::of(case, root, cases)).collect();
            let first = union.iter().take(1).flat_map(|case| &case.required);
            shape.required.extend(first.filter(|name| union.iter().all(|case| case.required.contains(name))).cloned());
            union.into_iter().for_each(|case| shape.allow(case.properties));
        }
        shape
    }

    fn allow(&mut self, properties: Vec<(String, Vec<Json>)>) {
        for (name, mut schemas) in properties {
            match self.properties.iter_mut().find(|(known, _)| *known == name) {
                Some((_, known)) => {
                    schemas.retain(|schema| !known.contains(schema));
                    known.extend(schemas);
                }
                None => self.properties.push((name, schemas)),
            }
        }
    }
}

/// Gives an array's schema an object for `items`: "array schema missing items".
pub(in crate::wire) fn fill_items(schema: &mut Tree) {
    if !has_type(schema, "array") || schema.get("items").and_then(Node::fields).is_some() {
        return;
    }
    if json_at(schema, "items").is_some_and(|items| items.get() == "false") && !has_any(schema, "maxItems") {
        let places = schema.get("prefixItems").and_then(Node::items).map_or(0, |places| places.len());
        schema.set("maxItems", places as u64);
    }
    schema.set("items", object! {});
}

/// Moves properties with names like `$filter` into the description, from where Claude can still use them:
/// "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'".
pub(in crate::wire) fn describe_odd_properties(schema: &mut Tree) {
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
    };
    let mut odd = object! {};
    for (name, property) in schema.get("properties").into_iter().flat_map(entries).filter(|(name, _)| !is_plain(name)) {
        *odd.entry(name.to_owned()) = std::mem::take(property);
    }
    if entries(&mut odd).next().is_none() {
        return;
    }
    let (kept, moved): (Vec<_>, Vec<_>) = names_at(schema, "required").into_iter().partition(|name| is_plain(name));
    let list = |names: Vec<String>| (!names.is_empty()).then(|| Node::from_iter(names));
    schema.set("required", list(kept));
    schema.set("additionalProperties", true);
    describe(schema, object! {"properties": odd, "required": list(moved)});
}
