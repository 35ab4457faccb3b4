//! The message of `outboard run`, from its argument and from standard input.

use std::{
    io::{self, BufRead, IsTerminal, Read},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use outboard::Attachment;

use crate::{
    exit::{Failure, Outcome},
    terminal::{self, Line},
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
    filled.map_err(unreadable)
}

fn read_text() -> Outcome<String> {
    let mut bytes = Vec::new();
    io::stdin().take(Attachment::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > Attachment::MAX_BYTES {
        let limit = Attachment::MAX_BYTES >> 20;
        return Err(Failure::usage(format!("standard input is larger than the limit of {limit} MiB")));
    }
    // UTF-16 and many binary formats are valid UTF-8 but for their NULs.
    let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0'));
    let not_text = "standard input is not UTF-8 text, or holds a NUL byte: convert it, or attach it with -f";
    Ok(text.ok_or_else(|| Failure::usage(not_text))?.trim_start_matches('\u{feff}').trim_end().to_owned())
}

fn unreadable(error: io::Error) -> Failure {
    Failure::usage(format!("cannot read standard input: {error}"))
}
