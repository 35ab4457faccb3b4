//! Follows and rewrites `$ref`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Tree, edited, entries, is_among, json_at, walk};
use crate::json::{Json, Node, object};

const DEFINITIONS: &str = "#/$defs/";

/// The schema that a JSON pointer such as `#/$defs/Place` names in `root`.
pub(super) fn resolve(root: &Json, reference: &str) -> Option<Json> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    let mut steps = pointer.split('/');
    steps.next().filter(|anchor| anchor.is_empty())?;
    steps.try_fold(root.clone(), |parent, step| {
        let key = step.replace("~1", "/").replace("~0", "~");
        let field = parent.fields().and_then(|mut fields| fields.find(|(name, _)| *name == key));
        field.map(|(_, value)| value).or_else(|| parent.decode::<Vec<Json>>().ok()?.into_iter().nth(key.parse().ok()?))
    })
}

/// `schema` with all that it refers to in the root's `$defs`: strict modes look nowhere else, and any other place may
/// move when the schema is rewritten. It stays as it is if a reference is no pointer to a part of it.
pub(super) fn gathered(schema: &Json) -> Json {
    // Each reference as it was written, with its definition's new name.
    let mut names: Vec<(String, String)> = Vec::new();
    let redirected = |part: &Json, names: &mut Vec<(String, String)>| {
        edited(part, |part| {
            let unused = entries(part).filter(|(key, _)| is_among(key, "$defs definitions $id id"));
            unused.for_each(|(_, value)| *value = Node::Absent);
            if let Some(reference) = json_at(part, "$ref") {
                part.set("$ref", format!("{DEFINITIONS}{}", name_for(&reference.to_text(), names)));
            }
        })
    };
    let mut root = Tree::from(redirected(schema, &mut names));
    let mut done = 0;
    while let Some((reference, name)) = names.get(done).cloned() {
        let Some(target) = resolve(schema, &reference) else { return schema.clone() };
        *root.entry("$defs").entry(name) = redirected(&target, &mut names).into();
        done += 1;
    }
    if schema.get().contains(r#""$dynamicRef""#) { schema.clone() } else { root.to_json() }
}

fn name_for(reference: &str, names: &mut Vec<(String, String)>) -> String {
    if let Some((_, name)) = names.iter().find(|(known, _)| known == reference) {
        return name.clone();
    }
    let last = reference.rsplit_once('/').map_or("Root", |(_, last)| last);
    let mut name = last.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    while name.is_empty() || names.iter().any(|(_, taken)| *taken == name) {
        name = format!("{name}_{}", names.len());
    }
    names.push((reference.into(), name.clone()));
    name
}

/// The references in `schema` and in the schemas inside it.
pub(in crate::wire) fn references_in(schema: &mut Tree) -> Vec<String> {
    let mut found = Vec::new();
    walk(schema, &mut |schema| found.extend(json_at(schema, "$ref").map(|it| it.to_text().into_owned())));
    found
}

/// The references to definitions that lead back to themselves.
pub(in crate::wire) fn recursive_references(root: &mut Tree) -> Vec<String> {
    let definitions = root.get("$defs").into_iter().flat_map(entries);
    let uses: BTreeMap<_, _> =
        definitions.map(|(name, it)| (format!("{DEFINITIONS}{name}"), references_in(it))).collect();
    let is_recursive = |start: &&String| {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![*start]);
        while let Some(reference) = waiting.pop() {
            waiting.extend(uses.get(reference).into_iter().flatten().filter(|next| seen.insert(*next)));
        }
        seen.contains(start)
    };
    uses.keys().filter(is_recursive).cloned().collect()
}

/// Whether each reference names one of the root's `$defs`.
pub(super) fn are_gathered(root: &mut Tree) -> bool {
    references_in(root).iter().all(|reference| {
        reference
            .strip_prefix(DEFINITIONS)
            .is_some_and(|name| root.get("$defs").and_then(|all| all.get(name)).is_some())
    })
}

/// `schema` with each `$ref` replaced by its definition. One that is recursive, or would grow too much, stays as it is.
pub(in crate::wire) fn inlined(schema: &Json) -> Json {
    const MAX_REFERENCES: usize = 100;

    let mut root = Tree::from(schema.clone());
    let Some(mut definitions) = root.take("$defs") else { return schema.clone() };
    let (mut references, mut is_whole) = (0, true);
    walk(&mut root, &mut |schema| {
        while is_whole && let Some(reference) = schema.take("$ref").map(|it| it.to_json()) {
            references += 1;
            match reference.to_text().strip_prefix(DEFINITIONS).and_then(|name| definitions.get(name)) {
                Some(definition) if references <= MAX_REFERENCES => {
                    let siblings = std::mem::replace(schema, definition.clone()).to_json();
                    schema.merge(siblings.into());
                }
                _ => is_whole = false,
            }
        }
    });
    if is_whole { root.to_json() } else { schema.clone() }
}

/// Moves a `$ref` that has siblings into an `anyOf` of its own: "$ref cannot have keywords {'description'}".
pub(in crate::wire) fn isolate_reference(schema: &mut Tree) {
    if entries(schema).count() > 1
        && let Some(reference) = schema.take("$ref")
    {
        let alone = object! {"$ref": reference};
        match schema.get("anyOf") {
            Some(_) => super::describe(schema, alone),
            None => schema.set("anyOf", vec![alone]),
        }
    }
}
