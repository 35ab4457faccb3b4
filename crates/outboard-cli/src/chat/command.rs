//! What a line that starts with a slash means.

use crate::{
    exit::{Failure, Outcome},
    terminal::{Line, Table},
};

const HELP: [(&str, &str); 12] = [
    ("/model [MODEL]", "Show the model, or change it"),
    ("/tools [TOOL]", "List the tools, or add one"),
    ("/file PATH-OR-URL", "Attach a file to the next message"),
    ("/retry", "Take back the last answer and ask again"),
    ("/undo", "Take back the last turn"),
    ("/resume", "Continue a turn that waits, failed or was interrupted"),
    ("/cost", "Show what the session has used and cost"),
    ("/new", "Start a new session with the same agent"),
    ("/quit", "Leave, as Ctrl-D does"),
    ("/help", "Show this list"),
    (r#"""""#, "Begin and end a message of several lines"),
    ("//TEXT", "Send a message that starts with a slash"),
];

#[derive(Debug, PartialEq)]
pub(super) enum Command<'a> {
    Send(&'a str),
    Model(Option<&'a str>),
    Tools(Option<&'a str>),
    File(&'a str),
    Retry,
    Undo,
    Resume,
    Cost,
    New,
    Help,
    Quit,
}

impl<'a> Command<'a> {
    /// Fails for a `/word` that is no command, so that a slip is not sent and billed.
    pub(super) fn parse(line: &'a str) -> Outcome<Self> {
        let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
        let argument = Some(rest.trim()).filter(|rest| !rest.is_empty());
        Ok(match (word, argument) {
            ("/model", _) => Self::Model(argument),
            ("/tools", _) => Self::Tools(argument),
            ("/file", Some(place)) => Self::File(place.trim_matches(['"', '\''])),
            ("/retry", None) => Self::Retry,
            ("/undo", None) => Self::Undo,
            ("/resume", None) => Self::Resume,
            ("/cost", None) => Self::Cost,
            ("/new", None) => Self::New,
            ("/help" | "/?", _) => Self::Help,
            ("/quit" | "/exit", None) => Self::Quit,
            _ if word.starts_with("//") => Self::Send(&line.trim_start()[1..]),
            // A path, such as /etc/hosts, is no command.
            _ if word.strip_prefix('/').is_none_or(|name| name.contains('/')) => Self::Send(line),
            _ => return Err(misused(word)),
        })
    }
}

fn misused(word: &str) -> Failure {
    let usages = || HELP.iter().map(|(usage, _)| (*usage, usage.split(' ').next().unwrap_or_default()));
    let nearest = usages().min_by_key(|(_, name)| strsim::osa_distance(name, word));
    Failure::usage(match nearest.filter(|(_, name)| strsim::osa_distance(name, word) <= 2) {
        Some((usage, name)) if name == word => format!("nothing was sent: write it as `{usage}`"),
        Some((_, name)) => format!("{word} is no command, and was not sent: did you mean {name}? /help lists them"),
        None => format!("{word} is no command, and was not sent: /help lists them, and /{word} sends it as text"),
    })
}

pub(super) fn help() -> Vec<Line> {
    let mut table = Table::new(&["TYPE", "TO"]);
    HELP.iter().for_each(|(usage, purpose)| table.row([Line::new().bold(usage), purpose.into()]));
    table.lines()
}
