//! The flags that several commands share.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use clap::{Args, ValueHint};
use etcetera::BaseStrategy;
use outboard::{Agent, Attachment, Definition, Input, SessionInfo, Store};
use serde_json::{Value, json};

use crate::{
    exit::{Failure, Outcome},
    tool_flag::ToolFlag,
};

const STORE_VARIABLE: &str = "OUTBOARD_STORE";

/// The keys of a session's metadata under which [`AgentFlags`] are remembered.
const AGENT: &str = "outboard.agent";
const MODEL: &str = "outboard.model";
const TOOLS: &str = "outboard.tools";

/// The most that a store keeps under one key of the metadata.
const MAX_VALUE_BYTES: usize = 2048;

#[derive(Args, Clone)]
#[command(next_help_heading = "Agent")]
pub(crate) struct AgentFlags {
    /// The agent file, in YAML or JSON [default: the one that the session began with]
    #[arg(short, long, value_name = "FILE")]
    pub(crate) agent: Option<PathBuf>,
    /// The model, in place of the agent's first
    #[arg(short, long, value_name = "PROVIDER/MODEL", value_parser = model_name)]
    model: Option<String>,
    /// Add a tool: a preset such as web_search, web_fetch or code_execution, or a provider's tool JSON
    #[arg(short = 'T', long = "tool", value_name = "PRESET-OR-JSON")]
    tools: Vec<String>,
    /// The tools that the session has from earlier commands.
    #[arg(skip)]
    earlier_tools: Vec<ToolFlag>,
}

impl AgentFlags {
    pub(crate) fn definition(&self) -> Outcome<Definition> {
        match (&self.agent, &self.model) {
            (Some(path), _) => Ok(Definition::load(path)?),
            (None, Some(model)) => Ok(Definition::parse(&json!({"slug": "cli", "model": model}).to_string())?),
            (None, None) => Err(Failure::usage(
                "name an agent file with -a FILE or a model with -m PROVIDER/MODEL, or try `outboard demo`",
            )),
        }
    }

    pub(crate) fn build(&self, definition: &Definition) -> Outcome<Agent> {
        let mut builder = definition.builder()?;
        if let Some(model) = &self.model {
            builder = builder.model(model.as_str());
        }
        let file = definition.to_json().to_value();
        let model = self.model.clone().unwrap_or_else(|| first_model(&file));
        let provider = model.split('/').next().unwrap_or_default();
        let entries = file["tools"].as_array().map_or(std::slice::from_ref(&file["tools"]), Vec::as_slice);
        for tool in self.all_tools()? {
            if !entries.iter().any(|entry| tool.is_covered_by(entry, provider)) {
                builder = builder.tool(definition.tool(tool.entry())?);
            }
        }
        Ok(builder.build()?)
    }

    pub(crate) fn names_a_file(&self) -> bool {
        self.agent.is_some()
    }

    /// The session's tools and then those of this command, each once.
    fn all_tools(&self) -> Outcome<Vec<ToolFlag>> {
        let mut tools = self.earlier_tools.clone();
        for tool in &self.tools {
            ToolFlag::parse(tool)?.add_to(&mut tools);
        }
        Ok(tools)
    }

    /// What a session keeps of these flags.
    pub(crate) fn to_remember(&self) -> Outcome<Remembered> {
        let path = self.agent.as_ref().map(|path| std::path::absolute(path).ok()?.into_os_string().into_string().ok());
        if path == Some(None) {
            return Ok(Remembered { metadata: BTreeMap::new(), left_out: self.words()? });
        }
        let (mut tools, mut left_out) = (String::new(), Vec::new());
        for tool in self.all_tools()? {
            match tool.remembered().filter(|word| tools.len() + word.len() < MAX_VALUE_BYTES) {
                Some(word) => tools = format!("{tools} {word}").trim_start().into(),
                None => left_out.push(format!("-T {}", tool.word())),
            }
        }
        let tools = Some(tools).filter(|tools| !tools.is_empty());
        let entries = [(AGENT, path.flatten()), (MODEL, self.model.clone()), (TOOLS, tools)];
        let metadata = entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        Ok(Remembered { metadata, left_out })
    }

    /// These flags on top of those that `session` remembers.
    pub(crate) fn or_remembered(self, session: &SessionInfo) -> Self {
        let remembered = |key: &str| session.metadata.get(key);
        let tools = remembered(TOOLS).into_iter().flat_map(|tools| tools.split(' '));
        let tools = tools.filter_map(|word| ToolFlag::parse(word).ok()).filter(|tool| tool.remembered().is_some());
        Self {
            agent: self.agent.or(remembered(AGENT).map(PathBuf::from)),
            model: self.model.or(remembered(MODEL).cloned()),
            tools: self.tools,
            earlier_tools: tools.collect(),
        }
    }

    /// Lets an `-m` that names the file's own model undo the one that `session` remembers, so that its settings return.
    pub(crate) fn or_files_model(mut self, definition: &Definition, session: &SessionInfo) -> Self {
        if self.names_a_file() && session.metadata.contains_key(MODEL) {
            let own = first_model(&definition.to_json().to_value());
            self.model.take_if(|model| *model == own && session.metadata[MODEL] != own);
        }
        self
    }

    /// These flags as a user would type them again.
    pub(crate) fn words(&self) -> Outcome<Vec<String>> {
        let agent = self.agent.iter().map(|path| format!("-a {}", quote(&path.to_string_lossy())));
        let model = self.model.iter().map(|model| format!("-m {}", quote(model)));
        Ok(agent.chain(model).chain(self.all_tools()?.iter().map(|tool| format!("-T {}", tool.word()))).collect())
    }
}

/// What a session keeps of [`AgentFlags`].
pub(crate) struct Remembered {
    pub(crate) metadata: BTreeMap<String, String>,
    /// The flags that have to be typed again.
    pub(crate) left_out: Vec<String>,
}

impl Remembered {
    /// The metadata of `session` with these flags in place of its own.
    pub(crate) fn over(&self, session: &SessionInfo) -> BTreeMap<String, String> {
        let others = session.metadata.clone().into_iter().filter(|(key, _)| ![AGENT, MODEL, TOOLS].contains(&&**key));
        others.chain(self.metadata.clone()).collect()
    }
}

/// An agent file's first model, as `PROVIDER/MODEL`.
fn first_model(file: &Value) -> String {
    let parts = ["/model", "/model/provider", "/model/model"].iter().filter_map(|at| file.pointer(at)?.as_str());
    parts.collect::<Vec<_>>().join("/")
}

fn model_name(text: &str) -> Result<String, &'static str> {
    let is_whole = text.split_once('/').is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty());
    is_whole.then(|| text.to_owned()).ok_or("write PROVIDER/MODEL, such as anthropic/claude-opus-5")
}

#[derive(Args)]
pub(crate) struct StoreFlag {
    /// Where sessions are kept: a SQLite file or a postgres:// URL [default: outboard/sessions.db in your data folder]
    #[arg(long, value_name = "PATH-OR-URL", env = STORE_VARIABLE, hide_env_values = true)]
    #[arg(value_hint = ValueHint::FilePath)]
    store: Option<OsString>,
}

impl StoreFlag {
    pub(crate) fn is_given(&self) -> bool {
        self.store.is_some()
    }

    pub(crate) fn location(&self) -> Outcome<OsString> {
        if let Some(given) = &self.store {
            return Ok(given.clone());
        }
        let folders = etcetera::choose_base_strategy()
            .map_err(|_| Failure::usage("there is no home folder to keep sessions in: name a file with --store"))?;
        Ok(folders.data_dir().join("outboard").join("sessions.db").into())
    }

    pub(crate) async fn open(&self) -> Outcome<Store> {
        Ok(Store::open(self.location()?).await?)
    }

    /// Opens the store to read it. A mistyped path is an error, where [`open`](Self::open) would make a new store.
    pub(crate) async fn open_existing(&self) -> Outcome<Store> {
        match self.path() {
            Some(path) if !path.exists() => Err(Failure::usage(format!("there is no store at {}", path.display()))),
            _ => self.open().await,
        }
    }

    /// This flag as a user would type it again. A URL may hold a password, so it is not repeated.
    pub(crate) fn word(&self) -> Option<String> {
        self.store.as_ref().filter(|_| self.store != std::env::var_os(STORE_VARIABLE))?;
        Some(format!("--store {}", self.path().map_or("URL".into(), |path| quote(&path.to_string_lossy()))))
    }

    fn path(&self) -> Option<PathBuf> {
        self.store.as_ref().filter(|store| !store.to_string_lossy().contains("://")).map(PathBuf::from)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Session")]
pub(crate) struct SessionFlags {
    /// The session, which is created on first use [default: a new one]
    #[arg(short, long, value_name = "ID")]
    pub(crate) session: Option<String>,
    /// Use the latest session, or with --agent, that agent's latest
    #[arg(short = 'c', long = "continue", conflicts_with = "session")]
    pub(crate) latest: bool,
    #[command(flatten)]
    pub(crate) store: StoreFlag,
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputFlags {
    /// Download what hosted tools produced into this folder
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(crate) files: Option<PathBuf>,
    /// Print events as JSON Lines, and nothing else, on standard output
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct AttachmentFlags {
    /// Attach an image, a PDF or a data file
    #[arg(short = 'f', long = "file", value_name = "ATTACHMENT")]
    attachments: Vec<PathBuf>,
}

impl AttachmentFlags {
    pub(crate) fn read(&self) -> Outcome<Vec<Attachment>> {
        Ok(self.attachments.iter().map(Attachment::read).collect::<Result<_, _>>()?)
    }
}

pub(crate) fn message(text: &str, attachments: Vec<Attachment>) -> Input {
    attachments.into_iter().fold(Input::new(text), Input::file)
}

/// `word` as a POSIX shell reads it back.
pub(crate) fn quote(word: &str) -> String {
    let is_bare = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./:@".contains(c));
    if is_bare { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
