//! Lets `outboard "A question"` stand for `outboard run "A question"`.

use std::ffi::OsString;

use clap::Command;

/// `words` with `run` put in, if they start with a message or a flag and name no command.
///
/// A single plain word is left alone, so that a mistyped command is not sent to a model and billed.
pub(crate) fn with_default_command(mut words: Vec<OsString>, command: fn() -> Command) -> Vec<OsString> {
    let Some(first) = words.get(1).map(|word| word.to_string_lossy()) else { return words };
    let implies_run = match &*first {
        "-h" | "--help" | "-V" | "--version" => false,
        flag if flag.starts_with('-') => {
            let command = command();
            !words[2..].iter().any(|word| command.find_subcommand(word).is_some())
        }
        text => text.contains(char::is_whitespace) || text.ends_with('?') || !text.is_ascii(),
    };
    if implies_run {
        words.insert(1, "run".into());
    }
    words
}
