//! Rewrites a tagged union in the form that generators of clients understand.

use serde_json::{Map, Value, json};

const PLACE: &str = "#/components/schemas/";

/// Gives each member a schema of its own with all its fields, such as `UserMessageEvent`, and the union a discriminator.
pub(super) fn name_members(schemas: &mut Value, union: &str) {
    let (mut shared, mut mapping) = (schemas[union].take(), Map::new());
    for member in shared["oneOf"].take().as_array().into_iter().flatten() {
        let tag = member["properties"]["type"]["const"].as_str().expect("every member has its `type`");
        let own = member["$ref"].as_str().map_or(&Value::Null, |to| &schemas[to.trim_start_matches(PLACE)]);
        let parts = [member, &shared, own];
        let properties = Map::from_iter(parts.iter().flat_map(|it| it["properties"].as_object()).flatten().map(cloned));
        let required = Vec::from_iter(parts.iter().flat_map(|it| it["required"].as_array()).flatten().cloned());
        let description = member.get("description").or(own.get("description")).cloned().unwrap_or("".into());

        let name = tag.split('.').map(capitalised).collect::<String>() + union;
        assert!(schemas.get(&name).is_none(), "two schemas are named {name}");
        mapping.insert(tag.into(), format!("{PLACE}{name}").into());
        schemas[name] =
            json!({"description": description, "type": "object", "properties": properties, "required": required});
    }
    schemas[union] = json!({
        "description": shared["description"],
        "oneOf": Value::from_iter(mapping.values().map(|to| json!({"$ref": to}))),
        "discriminator": {"propertyName": "type", "mapping": mapping},
    });
}

fn cloned((name, schema): (&String, &Value)) -> (String, Value) {
    (name.clone(), schema.clone())
}

fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}
