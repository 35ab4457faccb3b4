//! The kinds of value that several keys share, each with its check and its JSON Schema.

use std::{borrow::Cow, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, Unexpected},
};

use crate::{cost::Usd, json::Json, tool::search::Builtin};

/// The way that leaves a preset to the provider of the model that answers.
pub(super) const NATIVE: &str = "native";

const SECONDS_IN_A_YEAR: u32 = 365 * 24 * 3600;

/// Gives a type a JSON Schema that is written out, under this name.
macro_rules! schema {
    ($type:ty, $name:literal, $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                $name.into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

fn must_be<E: de::Error>(expected: &str) -> E {
    E::invalid_value(Unexpected::Other("another value"), &expected)
}

/// Text, which may be written as a number or a boolean: `version: 1.10`.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Word(pub(super) String);

schema!(Word, "word", { "type": ["string", "number", "boolean"] });

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct PresetName(pub(super) String);

schema!(PresetName, "presetName", {
    "description": "A tool that becomes the right definition for each model.",
    "enum": ["web_search", "web_fetch", "code_execution", "kimi_search", "kimi_fetch"]
});

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct WayName(pub(super) String);

schema!(WayName, "wayName", {
    "description": "`native` for the provider's own tool, or a service that Outboard calls.",
    "enum": (Vec::from_iter([NATIVE].into_iter().chain(Builtin::names())))
});

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct ServiceName(pub(super) String);

schema!(ServiceName, "serviceName", {
    "description": "A search service, or `local`, which fetches pages from this machine.",
    "enum": (Vec::from_iter(Builtin::names()))
});

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct ModelId(pub(super) String);

schema!(ModelId, "modelId", {
    "description": "PROVIDER/MODEL, split at the first slash, a vendor's own name such as gpt-5.6, or an alias.",
    "type": "string",
    "minLength": 1,
    "examples": ["anthropic/claude-opus-5", "openai/gpt-5.6", "google/gemini-3-flash-preview"]
});

/// A table whose keys are someone else's, as written.
#[derive(Clone, PartialEq)]
pub(crate) struct Object(pub(crate) Json);

schema!(Object, "object", { "type": "object" });

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        if json.is_object() { Ok(Self(json)) } else { Err(must_be("a table of keys and values")) }
    }
}

impl From<&Object> for Json {
    fn from(object: &Object) -> Self {
        object.0.clone()
    }
}

/// The name of an environment variable.
#[derive(Clone, PartialEq)]
pub(super) struct Variable(pub(super) String);

schema!(Variable, "variable", { "type": "string", "pattern": "^[A-Za-z0-9_]+$" });

impl<'de> Deserialize<'de> for Variable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if is_name { Ok(Self(name)) } else { Err(must_be("the name of an environment variable, not its value")) }
    }
}

/// A secret, by the name of its variable.
#[derive(Deserialize, JsonSchema)]
#[serde(rename = "secret", deny_unknown_fields)]
pub(super) struct Secret {
    /// The variable whose value is sent, and never stored.
    #[serde(rename = "$env")]
    pub(super) variable: Variable,
}

/// The schema of `headers`. They are read as an [`Object`], and checked by the code that sends them.
pub(super) fn headers_schema(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": { "anyOf": [{ "type": "string" }, generator.subschema_for::<Secret>()] }
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Seconds(pub(super) Duration);

schema!(Seconds, "seconds", { "type": "number", "exclusiveMinimum": 0, "maximum": SECONDS_IN_A_YEAR });

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Json::deserialize(deserializer)?.to_text().parse::<f64>() {
            Ok(seconds) if seconds > 0.0 && seconds <= SECONDS_IN_A_YEAR.into() => {
                Ok(Self(Duration::from_secs_f64(seconds)))
            }
            _ => Err(must_be("a number of seconds, above 0 and within a year")),
        }
    }
}

/// An amount that is read from its digits, never through a float.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Dollars(pub(super) Usd);

schema!(Dollars, "usd", { "type": ["number", "string"], "minimum": 0, "pattern": "^[0-9]*\\.?[0-9]+$" });

impl<'de> Deserialize<'de> for Dollars {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let amount = Json::deserialize(deserializer)?.to_text().parse();
        amount.map(Self).map_err(|_| must_be("an amount of US dollars, such as 0.50"))
    }
}

/// A program and its arguments. One text does not stand for a list here, since `ls -l` is no program's name.
pub(super) struct CommandLine(pub(super) Vec<String>);

schema!(CommandLine, "command", {
    "type": "array",
    "minItems": 1,
    "items": { "type": ["string", "number", "boolean"] }
});

impl<'de> Deserialize<'de> for CommandLine {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const EXPECTED: &str = "a list of a program and its arguments, such as [python3, lookup.py]";

        struct Words;

        impl<'de> de::Visitor<'de> for Words {
            type Value = Vec<String>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(EXPECTED)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, words: A) -> Result<Vec<String>, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(words))
            }
        }

        let words = deserializer.deserialize_any(Words)?;
        if words.is_empty() { Err(must_be(EXPECTED)) } else { Ok(Self(words)) }
    }
}
