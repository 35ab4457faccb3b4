//! Makes a valid schema of one that is not, for a tool whose author is not here to fix it.

use serde_json::{Value, json};

use super::{
    HOLD_LIST, HOLD_MAP, HOLD_ONE, Tree, describe, describe_others, edited, entries, is_among, json_at, normalize,
    references,
};
use crate::json::{Json, object};

/// `schema` with each keyword that is not valid moved into a description. The others still hold.
pub(crate) fn salvage(schema: &Json) -> Json {
    let mended = edited(schema, |part| {
        let description = json_at(part, "description");
        part.set("description", description.map(|text| text.to_text().into_owned()));
        for (key, value) in entries(part) {
            if is_among(key, HOLD_MAP) {
                entries(value).for_each(|(_, inner)| make_schema(inner));
            } else if is_among(key, HOLD_LIST) {
                value.items().into_iter().flatten().for_each(make_schema);
            }
        }
        describe_others(part, |key, value| is_valid(key, value, schema));
    });
    let mended = normalize(&mended);
    if jsonschema::validator_for(&mended.to_value()).is_ok() {
        return mended;
    }
    let mut anything = object! {};
    describe(&mut anything, schema.clone().into());
    anything.to_json()
}

/// What stands in a schema's place and is none is most often meant as its description.
fn make_schema(place: &mut Tree) {
    if place.fields().is_none() && place.to_json().decode::<bool>().is_err() {
        *place = object! {"description": place.to_json().to_text().into_owned()};
    }
}

/// Judges one keyword, but not the schemas inside it.
fn is_valid(key: &str, value: &Value, root: &Json) -> bool {
    match key {
        "$ref" => value.as_str().is_some_and(|reference| references::resolve(root, reference).is_some()),
        "patternProperties" => value
            .as_object()
            .is_some_and(|patterns| patterns.keys().all(|pattern| is_valid("pattern", &json!(pattern), root))),
        _ if is_among(key, HOLD_MAP) => value.is_object(),
        _ if is_among(key, HOLD_LIST) => value.as_array().is_some_and(|schemas| !schemas.is_empty()),
        _ if is_among(key, HOLD_ONE) => value.is_object() || value.is_boolean(),
        _ => jsonschema::validator_for(&json!({key: value})).is_ok(),
    }
}
