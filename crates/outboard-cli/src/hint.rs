//! Commands that are suggested to the user. They have every flag that they need, so they can be pasted.

use outboard::Status;

use crate::terminal::Line;

/// Writes commands for one session.
#[derive(Clone)]
pub(crate) struct Commands {
    session: String,
    /// The `--store` flag, if one is needed.
    store: Option<String>,
    /// The `-a`, `-m` and `-T` flags that the session does not remember, each with its value.
    pub(crate) agent_flags: Vec<String>,
    /// The user is at the prompt of `outboard chat`, which has short commands of its own.
    pub(crate) is_chat: bool,
    /// The session outlives this process. If it does not, no command can reach it.
    pub(crate) is_stored: bool,
}

impl Commands {
    pub(crate) fn new(session: &str, store: Option<String>) -> Self {
        Self {
            session: format!("-s {}", quote(session)),
            store,
            agent_flags: Vec::new(),
            is_chat: false,
            is_stored: true,
        }
    }

    /// The same for another session of the store.
    pub(crate) fn for_session(&self, session: &str) -> Self {
        Self { is_chat: self.is_chat, is_stored: self.is_stored, ..Self::new(session, self.store.clone()) }
    }

    /// A command that runs the agent, ending in `rest`.
    pub(crate) fn with_agent(&self, name: &str, rest: &str) -> String {
        let replaces_model = rest.starts_with("-m ");
        let flags = self.agent_flags.iter().filter(|flag| !(replaces_model && flag.starts_with("-m ")));
        self.write(name, flags, rest)
    }

    pub(crate) fn resume(&self) -> String {
        if self.is_chat { "/resume".into() } else { self.with_agent("resume", "") }
    }

    pub(crate) fn undo(&self) -> String {
        if self.is_chat { "/undo".into() } else { self.write("undo", [].iter(), "") }
    }

    pub(crate) fn send(&self, message: &str) -> String {
        if self.is_chat { message.into() } else { self.with_agent("run", &format!("\"{message}\"")) }
    }

    /// The advice after an import or a fork, whose last turn has this status.
    pub(crate) fn how_to_continue(&self, status: Option<Status>) -> Line {
        match status {
            Some(Status::Waiting | Status::Cancelled) => hint("To finish its last turn", self.resume()),
            _ => hint("To continue it", self.send("…")),
        }
    }

    fn write<'a>(&'a self, name: &str, flags: impl Iterator<Item = &'a String>, rest: &str) -> String {
        let flags: Vec<_> = [&self.session].into_iter().chain(flags).chain(&self.store).map(String::as_str).collect();
        format!("outboard {name} {} {rest}", flags.join(" ")).trim_end().to_owned()
    }
}

/// A line such as `To continue: outboard resume -s ID`.
pub(crate) fn hint(purpose: &str, command: impl AsRef<str>) -> Line {
    Line::new().dim(format!("{purpose}: ")).plain(command)
}

/// `word` as a POSIX shell reads it back.
pub(crate) fn quote(word: &str) -> String {
    let is_bare = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@".contains(c));
    if is_bare { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
