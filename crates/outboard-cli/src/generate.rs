//! `outboard completions` and `outboard schema`, which print what shells and editors need.

use std::io::{self, Write};

use clap::{Command, ValueEnum};
use clap_complete::Shell;
use outboard::{Config, Definition};

use crate::exit::{Exit, Outcome};

pub(crate) fn completions(shell: Shell, mut command: Command) -> Outcome {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "outboard", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Done)
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum FileKind {
    Agent,
    Config,
}

pub(crate) fn schema(file: FileKind) -> Outcome {
    let schema = match file {
        FileKind::Agent => Definition::SCHEMA,
        FileKind::Config => Config::SCHEMA,
    };
    io::stdout().write_all(schema.as_bytes())?;
    Ok(Exit::Done)
}
