//! Makes an agent of an agent file.

mod schemas;

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use secrecy::SecretString;

pub use self::schemas::json_schemas;
use crate::{
    agent::{Agent, AgentBuilder, Permission, Policy},
    config::{self, AgentFile, Config, Host, HostAccess, Rule, ToolCalls, With as _},
    error::Result,
    json::Json,
    model::Model,
    tool::{AnyTool, Form, Kind, Via},
};

/// An agent file, in YAML or JSON, whose keys and values have been checked.
///
/// Providers' JSON inside it keeps its key order and digits. A file may name commands to run and variables to send
/// to a URL, so treat it as you would a script.
///
/// ```
/// let definition = outboard::Definition::parse(
///     r#"
///     model: anthropic/claude-opus-5
///     tools:
///       - definition: {"type": "web_search_20250305", "name": "web_search", "max_uses": 5}
///       - code_execution
///     "#,
/// )?;
/// let agent = definition.builder()?.slug("researcher").build()?;
///
/// let error = outboard::Definition::parse("modle: openai/gpt-5.6").unwrap_err();
/// assert_eq!(error.to_string(), "line 1, column 1: unknown key `modle`: did you mean `model`?");
/// # Ok::<(), outboard::Error>(())
/// ```
#[derive(Clone)]
pub struct Definition {
    file: Arc<AgentFile>,
    dir: Option<PathBuf>,
    webhook_secret: Option<SecretString>,
    config: Config,
    /// In place of the file's `model`.
    model: Option<String>,
    /// In place of each preset's `via`, by the preset.
    ways: BTreeMap<String, Vec<Via>>,
}

impl Definition {
    /// The most that an agent file may hold, also with its YAML aliases written out: 4 MiB.
    pub const MAX_BYTES: usize = config::MAX_BYTES;

    /// A JSON Schema of the agent file, for editors.
    pub const SCHEMA: &str = include_str!("../../agent.schema.json");

    /// Reads YAML or JSON. Its commands will run in the current folder.
    ///
    /// Fails with [`ErrorKind::Usage`](crate::ErrorKind::Usage), naming the place, on bad syntax, an unknown or repeated key, a value of the
    /// wrong kind, more than [`MAX_BYTES`](Self::MAX_BYTES), or nesting more than 64 deep. The names of its models are
    /// looked up later, by [`models`](Self::models) and [`builder`](Self::builder).
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self::new(AgentFile::parse(text)?, None))
    }

    /// Reads a file as [`parse`](Self::parse) does, or strictly as JSON if its name ends in `.json`.
    ///
    /// Its commands will run in the file's folder, and its slug defaults to the file's stem.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (file, dir) = AgentFile::load(path.as_ref())?;
        Ok(Self::new(file, dir))
    }

    fn new(file: AgentFile, dir: Option<PathBuf>) -> Self {
        Self {
            file: file.into(),
            dir,
            webhook_secret: None,
            config: Config::default(),
            model: None,
            ways: BTreeMap::new(),
        }
    }

    /// Reads one item of `tools`, such as `"web_search"` or `{"definition": {…}}`, to add to a builder.
    ///
    /// Fails as [`parse`](Self::parse) does.
    pub fn tool(&self, item: impl Into<Json>) -> Result<AnyTool> {
        self.config.tool(&item.into(), &self.host()).map(|tool| self.with_ways(tool))
    }

    /// The agent's `slug`, else the stem of the file that it was loaded from.
    pub fn slug(&self) -> Option<&str> {
        self.file.slug()
    }

    /// The same agent as JSON, in the order written, with its [`slug`](Self::slug) and without aliases or comments.
    pub fn to_json(&self) -> Json {
        self.file.to_json()
    }

    /// All that the agent would use of the machine that it runs on. Check it before you build a stranger's agent.
    pub fn host_access(&self) -> Vec<HostAccess> {
        self.file.host_access()
    }

    /// Fails, naming the key, if a secret is written out where [`TurnOptions`](crate::TurnOptions) refuse one too. Check
    /// it before you store the agent.
    pub fn check_no_secrets(&self) -> Result<()> {
        self.file.check_no_secrets()
    }

    /// Signs calls to functions that have a `url` with this secret, in place of `OUTBOARD_WEBHOOK_SECRET`.
    #[must_use]
    pub fn webhook_secret(self, secret: impl Into<String>) -> Self {
        Self { webhook_secret: Some(secret.into().into()), ..self }
    }

    /// Gives the file, and the options of its agent's turns, all that `config` sets.
    #[must_use]
    pub fn config(self, config: Config) -> Self {
        Self { config, ..self }
    }

    /// Uses this model or alias in place of the file's `model`. The file's `fallback` stays behind it.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Serves `preset` by these ways in place of its `via`, in the file and in each [`tool`](Self::tool).
    #[must_use]
    #[doc(hidden)]
    pub fn via(mut self, preset: impl Into<String>, ways: impl IntoIterator<Item = Via>) -> Self {
        self.ways.insert(preset.into(), ways.into_iter().collect());
        self
    }

    /// The agent's fallback list, from its first model to its last, with aliases written out.
    ///
    /// Fails if a name is unknown, or if there is no `model` and the [configuration](Self::config) has no default.
    pub fn models(&self) -> Result<Vec<Model>> {
        self.file.models(&self.config, self.model.as_deref())
    }

    /// A builder with everything that the file says, to which a program can add its own tools and hooks.
    ///
    /// Fails as [`models`](Self::models) does, or if a function has a `url` and there is no valid secret to sign its calls with.
    pub fn builder(&self) -> Result<AgentBuilder> {
        let (keys, mut models) = (&self.file.keys, self.models()?.into_iter());
        let tools = self.file.tools(&self.host(), &self.config)?.into_iter().map(|tool| self.with_ways(tool));
        Ok(Agent::builder()
            .config(self.config.clone())
            .with(models.next(), AgentBuilder::model)
            .with(models, AgentBuilder::fallback)
            .with(tools, AgentBuilder::tool)
            .with(self.slug(), AgentBuilder::slug)
            .with(&keys.system, AgentBuilder::system)
            .with(&keys.output, AgentBuilder::output_schema)
            .with(keys.policies.tool_calls.as_ref().map(policy), AgentBuilder::policy)
            .with(keys.limits.max_steps, AgentBuilder::max_steps)
            .with(keys.limits.max_cost(), AgentBuilder::max_cost)
            .with(keys.limits.max_server_tool_requests, AgentBuilder::max_server_tool_requests)
            .compaction(keys.compaction)
            .settings(keys.settings.clone()))
    }

    fn with_ways(&self, mut tool: AnyTool) -> AnyTool {
        if let Kind::Provider(tool) = &mut tool.0
            && let Form::Preset(preset) = &tool.form
            && let Some(ways) = self.ways.get(preset)
        {
            tool.ways.clone_from(ways);
        }
        tool
    }

    fn host(&self) -> Host {
        Host::new(self.dir.clone(), self.webhook_secret.clone())
    }
}

fn policy(calls: &ToolCalls) -> Policy {
    let default = match calls.default {
        None | Some(Rule::Allow) => Permission::Allow,
        Some(Rule::Ask) => Permission::Ask,
        Some(Rule::Deny) => Permission::Deny,
    };
    Policy::new(default).with(&calls.allow, Policy::allow).with(&calls.ask, Policy::ask).with(&calls.deny, Policy::deny)
}

/// The text is left out, since a header or a definition may hold a token.
impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Definition").field("slug", &self.slug()).finish_non_exhaustive()
    }
}

impl Agent {
    /// Builds the agent that a YAML or JSON file describes. See [`Definition`] to change it first.
    ///
    /// Fails if the file cannot be read or does not describe a valid agent. It needs no provider key.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Definition::load(path)?.builder()?.build()
    }
}

#[cfg(test)]
mod tests;
