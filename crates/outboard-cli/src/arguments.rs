//! Lets `outboard "A question"` stand for `outboard run "A question"`.

use std::ffi::OsString;

use clap::{Arg, Command};

/// `words` with `run` put in, if they start with a message or a flag and name no command.
///
/// A single plain word is left alone, so that a mistyped command is not sent to a model and billed.
pub(crate) fn with_default_command(mut words: Vec<OsString>, command: fn() -> Command) -> Vec<OsString> {
    let Some(first) = words.get(1).map(|word| word.to_string_lossy()) else { return words };
    let implies_run = match &*first {
        "-h" | "--help" | "-V" | "--version" => false,
        flag if flag.starts_with('-') => !names_a_command(&words[1..], &command()),
        text => text.contains(char::is_whitespace) || text.ends_with('?') || !text.is_ascii(),
    };
    if implies_run {
        words.insert(1, "run".into());
    }
    words
}

/// A flag's value does not count, as in `-s demo`.
fn names_a_command(words: &[OsString], command: &Command) -> bool {
    let flags = command.find_subcommand("run").into_iter().flat_map(Command::get_arguments);
    let names = |flag: &Arg| [flag.get_short().map(|it| format!("-{it}")), flag.get_long().map(|it| format!("--{it}"))];
    let with_value = Vec::from_iter(flags.filter(|flag| flag.get_action().takes_values()).flat_map(names).flatten());
    let takes_value = |word: &OsString| with_value.iter().any(|name| word == name.as_str());
    words.array_windows().any(|[before, word]| !takes_value(before) && command.find_subcommand(word).is_some())
}
