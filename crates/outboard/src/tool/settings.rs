//! What functions and client-run provider tools have in common.

use std::{sync::Arc, time::Duration};

use schemars::{JsonSchema, generate::SchemaSettings};

use super::Handler;
use crate::{json::Json, text::clip};

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) handler: Option<Handler>,
    /// Its calls wait for the caller's result. It then has no handler.
    pub(crate) is_run_by_caller: bool,
    pub(crate) input: Option<Json>,
    pub(crate) action: Option<String>,
    pub(crate) silent: bool,
    pub(crate) meta: Option<Json>,
    pub(crate) version: Option<String>,
    pub(crate) timeout: Option<Duration>,
}

impl Settings {
    pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

    /// Whether a handler or the caller answers its calls.
    pub(crate) fn is_answered(&self) -> bool {
        self.handler.is_some() || self.is_run_by_caller
    }
}

/// The setters of a tool that has `settings`.
macro_rules! setters {
    () => {
        /// Sets the JSON Schema that a call's input must fit before it is run.
        pub fn input(mut self, schema: impl Into<$crate::json::Json>) -> Self {
            self.settings.input = Some(schema.into());
            self
        }

        /// Sets a label for interfaces, such as "Looking up the order". The model never sees it.
        pub fn action(mut self, label: impl Into<String>) -> Self {
            self.settings.action = Some(label.into());
            self
        }

        /// Ends the turn without another request when every call of a step is silent and succeeds.
        pub fn silent(mut self, silent: bool) -> Self {
            self.settings.silent = silent;
            self
        }

        /// Sets a value that is copied to this tool's events.
        pub fn meta(mut self, meta: impl Into<$crate::json::Json>) -> Self {
            self.settings.meta = Some(meta.into());
            self
        }

        /// Sets a version that is copied to this tool's events.
        pub fn version(mut self, version: impl Into<String>) -> Self {
            self.settings.version = Some(version.into());
            self
        }

        /// Sets how long the handler may take. The default is ten minutes.
        pub fn timeout(mut self, timeout: std::time::Duration) -> Self {
            self.settings.timeout = Some(timeout);
            self
        }
    };
}
pub(super) use setters;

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
