//! `outboard export` and `outboard import`.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use clap::{ArgGroup, Args};
use outboard::{Conversation, SessionLog};

use crate::{
    exit::{Exit, Failure, Outcome},
    flags::{AgentFlags, StoreFlag, UNNAMED_AGENT, find_session},
    hint::Commands,
    terminal::{self, Line},
    text,
    view::figures::counted,
};

/// JSON is larger than the conversation that it holds: files are in base64, and text is escaped.
const MAX_FILE_BYTES: usize = 2 * Conversation::MAX_BYTES;

#[derive(Clone, Copy)]
enum Format {
    Outboard,
}

#[derive(Args)]
struct FormatFlag {
    /// The form of the JSON. Only `outboard` is supported
    #[arg(long, value_name = "FORMAT", default_value = "outboard", value_parser = format)]
    format: Format,
}

fn format(name: &str) -> Result<Format, &'static str> {
    match name {
        "outboard" => Ok(Format::Outboard),
        "messages" | "responses" | "chat" => Err("vendors' formats are not supported yet: use `outboard`"),
        _ => Err("there is no such format: use `outboard`"),
    }
}

#[derive(Args)]
#[command(group(ArgGroup::new("which").args(["id", "latest"]).required(true)))]
pub(crate) struct Export {
    /// The session
    id: Option<String>,
    /// Use the latest session
    #[arg(short = 'c', long = "continue")]
    latest: bool,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    store: StoreFlag,
}

impl Export {
    pub(crate) async fn run(self) -> Outcome {
        let store = self.store.open_existing().await?;
        let session = find_session(&store, self.id.as_deref()).await?;
        let conversation = SessionLog::new(&store, &session.id).export().await?;
        let json = match self.format.format {
            Format::Outboard => serde_json::to_string_pretty(&conversation).map_err(io::Error::from)?,
        };
        // A file keeps every byte of a call's input, which goes back to the provider as it came.
        let json = if io::stdout().is_terminal() { terminal::safe_json(&json) } else { json.as_str().into() };
        writeln!(io::stdout(), "{json}")?;
        Ok(Exit::Done)
    }
}

#[derive(Args)]
#[command(mut_arg("agent", |arg| arg.help("The agent file, for the session to remember")))]
pub(crate) struct Import {
    /// The conversation, as `outboard export` prints it. `-` is standard input
    file: PathBuf,
    /// The id of the new session
    #[arg(short, long, value_name = "ID")]
    session: String,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Import {
    pub(crate) async fn run(self) -> Outcome {
        let agent = self.agent.names_a_model_or_file().then(|| self.agent.build_to_check()).transpose()?;
        let remembered = self.agent.to_remember()?;
        let (name, json) = if self.file.as_os_str() == "-" {
            let name = "standard input";
            (name.to_owned(), text::read(io::stdin(), name, MAX_FILE_BYTES, "convert it to UTF-8")?)
        } else {
            (self.file.display().to_string(), text::read_file(&self.file, MAX_FILE_BYTES)?)
        };
        let context = format!("cannot import {name}");
        let conversation = parse(&json, self.format.format).map_err(|failure| failure.context(&context))?;

        let store = self.store.open().await?;
        let slug = agent.as_ref().map_or(UNNAMED_AGENT, |agent| agent.slug());
        let imported = SessionLog::new(&store, &self.session).import(slug, remembered.metadata, &conversation).await;
        imported.map_err(|error| Failure::from(error).context(&context))?;

        let mut commands = Commands::new(&self.session, self.store.word());
        commands.agent_flags = remembered.left_out;
        commands.agent_flags.extend(agent.is_none().then(|| "-m PROVIDER/MODEL".into()));
        let messages = counted(conversation.messages.len() as u64, "message", "messages");
        terminal::tell(&Line::from(format!("Imported {messages} as the session {}.", self.session)));
        terminal::tell(&commands.how_to_continue(find_session(&store, Some(&self.session)).await?.status));
        Ok(Exit::Done)
    }
}

fn parse(json: &str, format: Format) -> Outcome<Conversation> {
    let parsed = match format {
        Format::Outboard => serde_json::from_str(json),
    };
    parsed.map_err(|error| match error.is_data() {
        true => Failure::usage(error.to_string()),
        false => Failure::usage(format!("it is not valid JSON: {error}")),
    })
}
