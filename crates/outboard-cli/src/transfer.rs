//! `outboard export` and `outboard import`.

use std::{
    io::{self, IsTerminal, Write},
    path::PathBuf,
};

use clap::{ArgGroup, Args, ValueEnum};
use outboard::{Conversation, SessionLog};

use crate::{
    exit::{Exit, Failure, Outcome},
    flags::{AgentFlags, StoreFlag, UNNAMED_AGENT, check_new_id, find_session},
    hint::Commands,
    terminal::{self, Line},
    text,
    view::figures::counted,
};

/// JSON is larger than the conversation that it holds: files are in base64, and text is escaped.
const MAX_FILE_BYTES: usize = 2 * Conversation::MAX_BYTES;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Outboard's own, which loses nothing
    Outboard,
    /// The history of a request to Anthropic's Messages API
    Messages,
    /// The input of a request to OpenAI's Responses API
    Responses,
    /// The history of a request to Chat Completions
    Chat,
}

#[derive(Args)]
struct FormatFlag {
    /// The form of the JSON
    #[arg(long, value_name = "FORMAT", default_value = "outboard")]
    format: Format,
}

impl FormatFlag {
    fn vendors(&self) -> Option<outboard_gateway::Format> {
        match self.format {
            Format::Outboard => None,
            Format::Messages => Some(outboard_gateway::Format::Messages),
            Format::Responses => Some(outboard_gateway::Format::Responses),
            Format::Chat => Some(outboard_gateway::Format::Chat),
        }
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
        let json = match self.format.vendors() {
            Some(format) => format.write(&conversation).to_string(),
            None => serde_json::to_string_pretty(&conversation).map_err(io::Error::from)?,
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
        check_new_id(&self.session)?;
        let agent = self.agent.names_a_model_or_file().then(|| self.agent.build_to_check()).transpose()?;
        let remembered = self.agent.to_remember()?;
        let (name, json) = if self.file.as_os_str() == "-" {
            let name = "standard input";
            (name.to_owned(), text::read(io::stdin(), name, MAX_FILE_BYTES, "convert it to UTF-8")?)
        } else {
            (self.file.display().to_string(), text::read_file(&self.file, MAX_FILE_BYTES)?)
        };
        let context = format!("cannot import {name}");
        let (conversation, has_system) = parse(&json, &self.format).map_err(|failure| failure.context(&context))?;

        let store = self.store.open().await?;
        let slug = agent.as_ref().map_or(UNNAMED_AGENT, |agent| agent.slug());
        let imported = SessionLog::new(&store, &self.session).import(slug, remembered.metadata, &conversation).await;
        imported.map_err(|error| Failure::from(error).context(&context))?;

        let mut commands = Commands::new(&self.session, self.store.word());
        commands.agent_flags = remembered.left_out;
        commands.agent_flags.extend(agent.is_none().then(|| "-m PROVIDER/MODEL".into()));
        let messages = counted(conversation.messages.len() as u64, "message", "messages");
        terminal::tell(&Line::from(format!("Imported {messages} as the session {}.", self.session)));
        if has_system {
            terminal::tell(
                &Line::new()
                    .yellow("Its system prompt is no part of the session: ")
                    .dim("give it with --system or in the agent file."),
            );
        }
        terminal::tell(&commands.how_to_continue(find_session(&store, Some(&self.session)).await?.status));
        Ok(Exit::Done)
    }
}

/// The conversation, and whether a system prompt came with it.
fn parse(json: &str, format: &FormatFlag) -> Outcome<(Conversation, bool)> {
    if let Some(format) = format.vendors() {
        return Ok(format.read(json).map(|imported| (imported.conversation, imported.system.is_some()))?);
    }
    let parsed = serde_json::from_str(json).map(|conversation| (conversation, false));
    parsed.map_err(|error| match error.is_data() {
        true => Failure::usage(error.to_string()),
        false => Failure::usage(format!("it is not valid JSON: {error}")),
    })
}
