//! The message of `outboard run`, from its argument and from standard input.

use std::{
    io::{self, BufRead, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use outboard::Attachment;

use crate::{
    exit::{Failure, Outcome},
    terminal::{self, Line},
    text,
};

/// How long a pipe may be silent before the user is told. One that a parent process left open never ends.
const SILENCE: Duration = Duration::from_secs(1);
const WAITING: &str = "Waiting for standard input. To send none, add </dev/null to the command.";

/// What was piped or redirected, then `prompt`. A terminal is read only when there is no prompt.
pub(crate) fn message(prompt: Option<String>) -> Outcome<String> {
    match (prompt, io::stdin().is_terminal()) {
        (Some(prompt), true) => Ok(prompt),
        (None, true) => {
            terminal::tell(&Line::new().dim("Type the message, then Ctrl-D."));
            read_text()
        }
        (prompt, false) => {
            wait_for_input()?;
            let parts = [read_text()?, prompt.unwrap_or_default()];
            Ok(parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n"))
        }
    }
}

/// Waits for the first byte or the end.
fn wait_for_input() -> Outcome<()> {
    let (waiting, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(SILENCE) == Err(RecvTimeoutError::Timeout) {
            terminal::tell(&Line::new().dim(WAITING));
        }
    });
    let filled = io::stdin().lock().fill_buf().map(drop);
    drop(waiting);
    filled.map_err(|error| Failure::usage(format!("cannot read standard input: {error}")))
}

fn read_text() -> Outcome<String> {
    let advice = "convert it, or attach it with -f";
    Ok(text::read(io::stdin(), "standard input", Attachment::MAX_BYTES, advice)?.trim_end().to_owned())
}
