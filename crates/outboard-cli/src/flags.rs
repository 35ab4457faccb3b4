//! The flags that several commands share.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use clap::{Args, ValueHint};
use etcetera::BaseStrategy;
use outboard::{Agent, Attachment, Definition, Input, Json, SessionInfo, Store};
use serde_json::json;

use crate::exit::{Failure, Outcome};

const STORE_VARIABLE: &str = "OUTBOARD_STORE";

/// The keys of a session's metadata under which [`AgentFlags`] are remembered.
const AGENT: &str = "outboard.agent";
const MODEL: &str = "outboard.model";
const TOOLS: &str = "outboard.tools";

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
        for tool in &self.tools {
            builder = builder.tool(definition.tool(entry(tool)?)?);
        }
        Ok(builder.build()?)
    }

    pub(crate) fn names_a_file(&self) -> bool {
        self.agent.is_some()
    }

    /// What a new session keeps of these flags. Tool JSON may hold a token, so with any, nothing is kept.
    pub(crate) fn to_metadata(&self) -> BTreeMap<String, String> {
        let path = self.agent.as_ref().map(|path| std::path::absolute(path).ok()?.into_os_string().into_string().ok());
        if self.tools.iter().any(|tool| is_json(tool)) || path == Some(None) {
            return BTreeMap::new();
        }
        let tools = Some(self.tools.join(" ")).filter(|tools| !tools.is_empty());
        let entries = [(AGENT, path.flatten()), (MODEL, self.model.clone()), (TOOLS, tools)];
        entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }

    /// These flags, with those that are missing taken from the run that began `session`.
    pub(crate) fn or_remembered(self, session: &SessionInfo) -> Self {
        let remembered = |key: &str| session.metadata.get(key);
        let presets = remembered(TOOLS).into_iter().flat_map(|tools| tools.split(' ')).filter(|tool| !is_json(tool));
        Self {
            agent: remembered(AGENT).map(PathBuf::from),
            model: self.model.or(remembered(MODEL).cloned()),
            tools: if self.tools.is_empty() { presets.map(str::to_owned).collect() } else { self.tools },
        }
    }

    /// These flags as a user would type them again.
    pub(crate) fn words(&self) -> Vec<String> {
        let agent = self.agent.iter().map(|path| format!("-a {}", quote(&path.to_string_lossy())));
        let model = self.model.iter().map(|model| format!("-m {}", quote(model)));
        let tools = self.tools.iter().map(|tool| format!("-T {}", if is_json(tool) { "JSON" } else { tool }));
        agent.chain(model).chain(tools).collect()
    }
}

fn model_name(text: &str) -> Result<String, &'static str> {
    let is_whole = text.split_once('/').is_some_and(|(provider, model)| !provider.is_empty() && !model.is_empty());
    is_whole.then(|| text.to_owned()).ok_or("write PROVIDER/MODEL, such as anthropic/claude-opus-5")
}

fn is_json(tool: &str) -> bool {
    tool.trim_start().starts_with(['{', '['])
}

/// The item of `tools` that a `-T` stands for.
fn entry(tool: &str) -> Outcome<Json> {
    if !is_json(tool) {
        return Ok(json!(tool).into());
    }
    let json: Json = tool.parse().map_err(|error| Failure::usage(format!("--tool is {error}")))?;
    let fields = json.to_value();
    let is_entry = fields.get("type").is_none()
        && ["definition", "preset", "command", "url", "mcp"].iter().any(|key| fields.get(key).is_some());
    Ok(if is_entry { json } else { format!(r#"{{"definition":{json}}}"#).parse()? })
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
