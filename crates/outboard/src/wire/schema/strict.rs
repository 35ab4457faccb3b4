//! The form that constrained decoding takes: every value has a type, and every object is closed.

use super::{
    Tree, any_of, describe_others, entries, has_any, has_object_root, has_type, is_among, json_at, names_at,
    prefer_any_of, references,
};
use crate::json::{Json, Node, object};

const KEPT: &str = "$defs $ref additionalProperties anyOf const enum items properties required title type";

/// These allow values that a closed object, or an array of one kind, would shut out.
const OPENING: &str = "$dynamicRef allOf dependentRequired dependentSchemas else minProperties oneOf \
    patternProperties prefixItems then";

/// How much one vendor's constrained decoding takes.
pub(in crate::wire) struct StrictMode {
    optional_properties: usize,
    unions: usize,
    properties: usize,
    enum_values: usize,
    depth: usize,
    recursion: bool,
}

/// How much of each limit a schema uses.
#[derive(Default)]
struct Size {
    optional_properties: usize,
    unions: usize,
    properties: usize,
    enum_values: usize,
    depth: usize,
}

impl StrictMode {
    /// <https://platform.claude.com/docs/en/build-with-claude/structured-outputs>
    pub(in crate::wire) const CLAUDE: Self = Self {
        optional_properties: 24,
        unions: 16,
        properties: usize::MAX,
        enum_values: usize::MAX,
        depth: usize::MAX,
        recursion: false,
    };

    /// <https://developers.openai.com/api/docs/guides/structured-outputs>
    pub(in crate::wire) const OPENAI: Self = Self {
        optional_properties: 0,
        unions: usize::MAX,
        properties: 5_000,
        enum_values: 1_000,
        depth: 10,
        recursion: true,
    };

    /// `schema` in this form, with its bounds and formats in descriptions.
    ///
    /// `None` if the vendor would refuse it, or if the model could no longer write what it asks for, such as a map.
    pub(in crate::wire) fn form_of(&self, schema: &Json) -> Option<Json> {
        let (mut root, mut size) = (Tree::from(schema.clone()), Size::default());
        let is_resolved = references::are_gathered(&mut root)
            && (self.recursion || references::recursive_references(&mut root).is_empty());
        let fits = is_resolved
            && constrain(&mut root, 1, &mut size)
            && has_object_root(&mut root)
            && size.optional_properties <= self.optional_properties
            && size.unions <= self.unions
            && size.properties <= self.properties
            && size.enum_values <= self.enum_values
            && size.depth <= self.depth;
        fits.then(|| root.to_json())
    }
}

/// Rewrites `schema` and those inside it, and says whether that was possible.
fn constrain(schema: &mut Tree, depth: usize, size: &mut Size) -> bool {
    prefer_any_of(schema);
    if schema.fields().is_none() || has_any(schema, OPENING) || !type_values(schema) {
        return false;
    }
    if has_any(schema, "$ref anyOf") {
        // Closed, the properties here and those of each case would shut each other out.
        if has_any(schema, "additionalProperties items properties required") {
            return false;
        }
        schema.take("type");
    } else if !has_any(schema, "type") {
        if !has_any(schema, "properties") {
            return false;
        }
        schema.set("type", "object");
    }
    if has_type(schema, "array") && !has_any(schema, "items") || has_type(schema, "object") && !close(schema, size) {
        return false;
    }
    describe_others(schema, |key, value| match key {
        "pattern" => value.as_str().is_some_and(is_simple_pattern),
        _ => is_among(key, KEPT),
    });
    references::isolate_reference(schema);

    size.depth = size.depth.max(depth);
    size.unions += usize::from(has_any(schema, "anyOf") || names_at(schema, "type").len() > 1);
    size.enum_values += schema.get("enum").and_then(Node::items).map_or(0, |values| values.len());
    entries(schema).all(|(key, value)| match key {
        "properties" | "$defs" => entries(value).all(|(_, inner)| constrain(inner, depth + 1, size)),
        "anyOf" => value.items().into_iter().flatten().all(|case| constrain(case, depth, size)),
        "items" => constrain(value, depth + 1, size),
        _ => true,
    })
}

/// Forbids other properties than those that are listed, unless the schema asks for others or lists none.
fn close(schema: &mut Tree, size: &mut Size) -> bool {
    let names: Vec<_> =
        schema.get("properties").into_iter().flat_map(entries).map(|(name, _)| name.to_owned()).collect();
    let required = names_at(schema, "required");
    let others = json_at(schema, "additionalProperties").or_else(|| json_at(schema, "unevaluatedProperties"));
    let is_open = others.map_or(names.is_empty(), |others| others.get() != "false");
    if is_open || required.iter().any(|name| !names.contains(name)) {
        return false;
    }
    size.properties += names.len();
    size.optional_properties += names.iter().filter(|name| !required.contains(name)).count();
    if names.is_empty() {
        schema.set("properties", object! {});
    }
    schema.set("required", Node::from_iter(required));
    schema.set("additionalProperties", false);
    true
}

/// Gives an `enum` or a `const` one type, or one case for each type. Fails if a value is an object or an array.
fn type_values(schema: &mut Tree) -> bool {
    let listed = json_at(schema, "enum").and_then(|values| values.decode::<Vec<Json>>().ok());
    let Some(values) = listed.or_else(|| json_at(schema, "const").map(|only| vec![only])) else { return true };
    let type_of = |value: &Json| match value.get().as_bytes().first() {
        Some(b'"') => Some("string"),
        Some(b't' | b'f') => Some("boolean"),
        Some(b'n') => Some("null"),
        Some(b'{' | b'[') => None,
        _ => Some("number"),
    };
    if values.is_empty() || values.iter().any(|value| type_of(value).is_none()) || has_any(schema, "$ref anyOf") {
        return false;
    }
    if names_at(schema, "type").len() != 1 {
        let cases = ["string", "number", "boolean", "null"].into_iter().filter_map(|name| {
            let own: Vec<_> = values.iter().filter(|value| type_of(value) == Some(name)).map(Node::from).collect();
            (!own.is_empty()).then(|| object! {"type": name, "enum": (name != "null").then_some(own)}.to_json())
        });
        for key in ["type", "enum", "const"] {
            schema.take(key);
        }
        schema.merge(any_of(cases.collect()));
    }
    true
}

/// A decoder's grammar has no look-around, back-reference, word boundary or Unicode class.
fn is_simple_pattern(pattern: &str) -> bool {
    let escapes = pattern.split('\\').skip(1).filter_map(|rest| rest.chars().next());
    let mut named = escapes.filter(char::is_ascii_alphanumeric);
    !pattern.replace("(?:", "").contains("(?") && named.all(|letter| "dDsSwWnrt".contains(letter))
}
