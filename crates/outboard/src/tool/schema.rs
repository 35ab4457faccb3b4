//! Derives JSON Schemas, and checks values against them.

use std::sync::Arc;

use schemars::{JsonSchema, generate::SchemaSettings};

use crate::{json::Json, text::clip};

/// A JSON Schema, ready to check values.
#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(crate) json: Json,
    validator: Arc<jsonschema::Validator>,
}

impl Schema {
    /// The schema of a Rust type, with no references unless the type is recursive.
    pub(crate) fn derive<T: JsonSchema>() -> Json {
        let settings = SchemaSettings::default().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        Json::of(&settings.into_generator().into_root_schema_for::<T>()).expect("a schema is JSON")
    }

    /// Fails with the reason if `json` is no valid schema, or refers to another document.
    pub(crate) fn new(json: Json) -> Result<Self, String> {
        let validator = jsonschema::options()
            .should_validate_formats(true)
            .build(&json.to_value())
            .map_err(|error| error.to_string())?;
        Ok(Self { json, validator: Arc::new(validator) })
    }

    /// Fails with the first few ways in which `value` does not fit.
    pub(crate) fn check(&self, value: &Json) -> Result<(), String> {
        let value = value.decode().map_err(|error| error.to_string())?;
        let describe = |error: jsonschema::ValidationError<'_>| match error.instance_path().as_str() {
            "" => clip(&error.to_string(), 300).into_owned(),
            path => format!("at {path}: {}", clip(&error.to_string(), 300)),
        };
        let errors: Vec<_> = self.validator.iter_errors(&value).take(5).map(describe).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors.join("; ")) }
    }
}
