//! JSON Schemas of the library's types, from which the server describes its API.

use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};

use crate::{
    config::{AgentKeys, TurnOptions},
    event::Event,
    message::Conversation,
};

/// The schemas of `AgentFile`, `TurnOptions`, `Conversation`, `Event` and all that they hold, by name.
///
/// They refer to each other as if they stood at the JSON pointer `place`.
pub fn json_schemas(place: &'static str) -> Map<String, Value> {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(without_rustdoc));
    settings.definitions_path = place.into();

    let mut data = SchemaGenerator::new(settings.clone());
    data.subschema_for::<Conversation>();
    data.subschema_for::<Event>();

    let mut config = settings.with_transform(RecursiveTransform(allow_lists_of_one)).into_generator();
    config.subschema_for::<TurnOptions>();
    let agent = AgentKeys::json_schema(&mut config);
    config.definitions_mut().insert("AgentFile".into(), agent.into());
    config.take_definitions(true).into_iter().chain(data.take_definitions(true)).collect()
}

/// Takes the Rust examples and links out of a description.
fn without_rustdoc(schema: &mut Schema) {
    let Some(Value::String(description)) = schema.get_mut("description") else { return };
    let mut rest = description.split("```").next().unwrap_or_default().trim_end();
    let mut plain = String::new();
    while let Some((before, link)) = rest.split_once('[')
        && let Some((label, after)) = link.split_once(']')
    {
        plain.extend([before, label]);
        rest = after.strip_prefix('(').and_then(|target| target.split_once(')')).map_or(after, |(_, after)| after);
    }
    *description = plain + rest;
}

/// A single value may stand for a list of one, except in a `command`.
pub(super) fn allow_lists_of_one(schema: &mut Schema) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        if let Some(item) = property.remove("items") {
            property.remove("type");
            let mut list = json!({"type": "array", "items": item});
            for bound in ["minItems", "maxItems"] {
                property.remove(bound).into_iter().for_each(|count| list[bound] = count);
            }
            property.insert("anyOf".into(), json!([list, item]));
        }
    }
}
