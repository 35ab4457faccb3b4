//! Makes a listed tool's schema one that compiles. Its user cannot correct it, and the server checks each call anyway.

use serde_json::{Value, json};

use crate::{Json, conversation::Node};

/// Each repair compiles the schema again.
const MAX_REPAIRS: usize = 32;

/// Keywords that can fail with no place to point at, in the order in which they are given up.
const UNPLACED: [&str; 4] = ["$schema", "$id", "$ref", "pattern"];

/// A schema of an object that compiles.
pub(super) struct Input {
    pub(super) schema: Json,
    /// The schema as listed, if part of it had to be left out.
    pub(super) listed: Option<Json>,
}

pub(super) fn input(listed: Option<Json>) -> Input {
    let any_object = || json!({"type": "object", "properties": {}}).into();
    let Some(listed) = listed else { return Input { schema: any_object(), listed: None } };
    let mut node = Node::from(&listed);
    node.set("type", "object");
    let schema = node.to_json();
    let value = schema.decode::<Value>().ok().filter(|_| listed.is_object());
    if value.as_ref().is_some_and(|value| jsonschema::validator_for(value).is_ok()) {
        return Input { schema, listed: None };
    }
    Input { schema: value.and_then(repaired).map_or_else(any_object, Json::from), listed: Some(listed) }
}

/// `schema` without the keywords that keep it from compiling.
fn repaired(mut schema: Value) -> Option<Value> {
    let mut unplaced = UNPLACED.iter();
    for _ in 0..MAX_REPAIRS {
        let Err(error) = jsonschema::validator_for(&schema) else { return Some(schema) };
        let place = error.instance_path().as_str().to_owned();
        if remove_at(&mut schema, &place).is_none() {
            remove_everywhere(&mut schema, unplaced.next()?);
        }
    }
    None
}

/// Removes the keyword that holds the JSON pointer `place`. A property stays, and takes any value.
fn remove_at(schema: &mut Value, place: &str) -> Option<()> {
    let (parent, key) = place.rsplit_once('/')?;
    let Some(fields) = schema.pointer_mut(parent)?.as_object_mut() else { return remove_at(schema, parent) };
    let key = key.replace("~1", "/").replace("~0", "~");
    let removed = fields.remove(&key)?;
    if parent.ends_with("/properties") && removed != json!({}) {
        fields.insert(key, json!({}));
    }
    Some(())
}

/// These keywords take a string, which tells them from a property of the same name.
fn remove_everywhere(schema: &mut Value, keyword: &str) {
    match schema {
        Value::Object(fields) => {
            fields.retain(|key, value| key != keyword || !value.is_string());
            fields.values_mut().for_each(|value| remove_everywhere(value, keyword));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| remove_everywhere(item, keyword)),
        _ => {}
    }
}
