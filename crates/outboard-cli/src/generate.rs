//! `outboard completions` and `outboard schema`, which print what shells and editors need.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;
use outboard::Definition;

use crate::exit::{Exit, Outcome};

pub(crate) fn completions(shell: Shell, mut command: Command) -> Outcome {
    // The generator panics if it cannot write, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "outboard", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Done)
}

pub(crate) fn schema() -> Outcome {
    io::stdout().write_all(Definition::SCHEMA.as_bytes())?;
    Ok(Exit::Done)
}
