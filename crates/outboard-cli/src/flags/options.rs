//! The flags that change the agent for one turn.

use std::{ffi::OsStr, path::Path};

use clap::{
    Arg, Args, Command,
    builder::{PossibleValuesParser, StringValueParser, TypedValueParser},
    error::ErrorKind,
};
use outboard::{Definition, Json, ModelSettings, TurnOptions, Usd};
use serde_json::{Map, Value, json};

use crate::{
    exit::{Failure, Outcome},
    text,
};

const SETTINGS: [&str; 7] = ["temperature", "topP", "maxTokens", "stop", "toolChoice", "effort", "user"];

#[derive(Args)]
#[command(next_help_heading = "Options for the turn")]
pub(crate) struct OptionFlags {
    /// The instructions, in place of the agent's
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Ask for an answer in JSON that fits this JSON Schema
    #[arg(long, value_name = "FILE-OR-JSON")]
    schema: Option<String>,
    /// The most that the turn may cost, in US dollars
    #[arg(long, value_name = "USD")]
    pub(crate) max_cost: Option<Usd>,
    /// A model setting: temperature, topP, maxTokens, stop, toolChoice, effort or user
    #[arg(short = 'o', long = "option", value_name = "NAME=VALUE", value_parser = SettingParser)]
    settings: Vec<(String, String)>,
}

impl OptionFlags {
    pub(crate) fn read(&self) -> Outcome<TurnOptions> {
        let mut options = TurnOptions::new();
        if let Some(system) = &self.system {
            options = options.system(system);
        }
        if let Some(given) = &self.schema {
            options = options.output_schema(schema(given)?);
        }
        if let Some(usd) = self.max_cost {
            options = options.max_cost(usd);
        }
        Ok(options.settings(settings(&self.settings)?))
    }
}

fn schema(given: &str) -> Outcome<Json> {
    if given.trim_start().starts_with('{') {
        return given.parse().map_err(|error| Failure::usage(format!("--schema is {error}")));
    }
    let json = text::read_file(Path::new(given), Definition::MAX_BYTES)?;
    json.parse().map_err(|error| Failure::usage(format!("the schema in {given} is {error}")))
}

/// Each `stop` adds a sequence. For any other name, the last value counts.
fn settings(given: &[(String, String)]) -> Outcome<ModelSettings> {
    let (mut fields, mut stops, mut settings) = (Map::new(), Vec::new(), ModelSettings::default());
    for (name, text) in given {
        let value = match name.as_str() {
            "stop" => {
                stops.extend(serde_json::from_str::<Vec<String>>(text).unwrap_or_else(|_| vec![text.clone()]));
                json!(stops)
            }
            "user" => json!(text),
            _ => number_or_json(text),
        };
        fields.insert(name.clone(), value);
        // Read after each flag, so that an error names the flag that caused it.
        settings = serde_json::from_value(fields.clone().into())
            .map_err(|error| Failure::usage(format!("-o {name}={text}: {}", problem(name, &error))))?;
    }
    Ok(settings)
}

/// For a number, serde's own message would name a Rust type.
fn problem(name: &str, error: &serde_json::Error) -> String {
    match name {
        "temperature" | "topP" => "the value must be a number, such as 0.5".into(),
        "maxTokens" => "the value must be a whole number, such as 4000".into(),
        _ => error.to_string(),
    }
}

/// A bare word is a string. People write `.5`, which JSON does not allow.
fn number_or_json(text: &str) -> Value {
    let number = || text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from);
    serde_json::from_str(text).ok().or_else(number).unwrap_or_else(|| text.into())
}

/// Splits `NAME=VALUE`. The name is checked by clap, which suggests the nearest.
#[derive(Clone)]
struct SettingParser;

impl TypedValueParser for SettingParser {
    type Value = (String, String);

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<Self::Value, clap::Error> {
        let text = StringValueParser::new().parse_ref(command, arg, value)?;
        let Some((name, value)) = text.split_once('=') else {
            let message = format!("-o {text} has no value: write NAME=VALUE, such as temperature=0.2\n");
            return Err(clap::Error::raw(ErrorKind::InvalidValue, message).with_cmd(command));
        };
        Ok((PossibleValuesParser::new(SETTINGS).parse_ref(command, arg, name.as_ref())?, value.to_owned()))
    }
}
