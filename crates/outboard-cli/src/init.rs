//! `outboard init`.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use clap::{Args, ValueHint};
use serde_json::json;

use crate::{
    exit::{Exit, Failure, Outcome},
    flags::ConfigFlag,
    hint::{hint, quote},
    terminal::{self, Line},
};

const TEMPLATE: &str = include_str!("init.yaml");
/// The model that the template has.
const MODEL: &str = "anthropic/claude-opus-5";

#[derive(Args)]
pub(crate) struct Init {
    /// The file to write. One that exists is not overwritten
    #[arg(default_value = "agent.yaml", value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Its model [default: the configuration's, else anthropic/claude-opus-5]
    #[arg(short, long, value_name = "MODEL")]
    model: Option<String>,
    #[command(flatten)]
    config: ConfigFlag,
}

impl Init {
    pub(crate) fn run(self) -> Outcome {
        let (config, name) = (self.config.load()?, self.file.to_string_lossy());
        if self.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            return Err(Failure::usage("JSON has no comments: give the file a name that ends in .yaml"));
        }
        let model = self.model.as_deref().or(config.default_model()).unwrap_or(MODEL);
        config.resolve(model)?;
        let text = TEMPLATE.replacen(&json!(MODEL).to_string(), &json!(model).to_string(), 1);
        File::create_new(&self.file).and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| {
            Failure::usage(match error.kind() {
                io::ErrorKind::AlreadyExists => format!("{name} exists already: name another file"),
                _ => format!("cannot write {name}: {error}"),
            })
        })?;
        terminal::tell(&Line::from(format!("Wrote {name}.")));
        terminal::tell(&hint("To see what it would send", format!("outboard check {}", quote(&name))));
        terminal::tell(&hint("To talk to it", format!("outboard chat -a {}", quote(&name))));
        Ok(Exit::Done)
    }
}
