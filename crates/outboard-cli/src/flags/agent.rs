//! `-a`, `-m`, `-T` and `--via`, which make the agent, and what a session remembers of them.

use std::{collections::BTreeMap, path::PathBuf};

use clap::Args;
use outboard::{Agent, Definition, Model, SessionInfo};
use serde_json::{Value, json};

use super::{config::ConfigFlag, tool::ToolFlag, via::ViaFlag};
use crate::{
    exit::{Failure, Outcome},
    hint::quote,
    scripted,
};

/// The slug of an agent that has no file.
pub(crate) const UNNAMED_AGENT: &str = "cli";

/// A function that has a `url` needs a secret to sign its calls with, but not to be checked.
const STAND_IN_SECRET: &str = "whsec_bm90IGEgc2VjcmV0LCBqdXN0IGEgc3RhbmQtaW4=";

/// The keys of a session's metadata under which [`AgentFlags`] are remembered.
const AGENT: &str = "outboard.agent";
const MODEL: &str = "outboard.model";
const TOOLS: &str = "outboard.tools";
const VIA: &str = "outboard.via";

/// The most that a store keeps under one key of the metadata.
const MAX_VALUE_BYTES: usize = 2048;

#[derive(Args, Clone)]
#[command(next_help_heading = "Agent")]
pub(crate) struct AgentFlags {
    /// The agent file, in YAML or JSON [default: the one that the session began with]
    #[arg(short, long, value_name = "FILE")]
    pub(crate) agent: Option<PathBuf>,
    /// PROVIDER/MODEL, a vendor's own name or an alias, in place of the agent's model. anthropic/demo needs no key
    #[arg(short, long, value_name = "MODEL")]
    pub(crate) model: Option<String>,
    /// Add a tool: a preset such as web_search, web_fetch or code_execution, or a provider's tool JSON
    #[arg(short = 'T', long = "tool", value_name = "PRESET-OR-JSON")]
    tools: Vec<String>,
    /// The tools that the session has from earlier commands.
    #[arg(skip)]
    earlier_tools: Vec<ToolFlag>,
    #[command(flatten)]
    via: ViaFlag,
    #[command(flatten)]
    config: ConfigFlag,
}

impl AgentFlags {
    /// As if only `-a` and `--config` had been given.
    pub(crate) fn of_file(path: PathBuf, config: ConfigFlag) -> Self {
        let (model, tools, earlier_tools, via) = Default::default();
        Self { agent: Some(path), model, tools, earlier_tools, via, config }
    }

    /// As if `-m` had named this model.
    pub(crate) fn with_model(self, model: &str) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// As if one more `-T` had been given.
    pub(crate) fn with_tool(mut self, tool: &str) -> Self {
        self.tools.push(tool.into());
        self
    }

    pub(crate) fn definition(&self) -> Outcome<Definition> {
        let config = self.config.load()?;
        let definition = match (&self.agent, self.model.as_deref().or(config.default_model())) {
            (Some(path), _) => Definition::load(path)?,
            (None, Some(model)) => {
                config.resolve(model)?;
                Definition::parse(&json!({"slug": UNNAMED_AGENT}).to_string())?
            }
            (None, None) => {
                return Err(Failure::usage(
                    "name an agent file with -a FILE or a model with -m PROVIDER/MODEL, set a default `model` in the \
                     configuration, or try `outboard demo`",
                ));
            }
        };
        Ok(definition.config(config))
    }

    pub(crate) fn build(&self, definition: &Definition) -> Outcome<Agent> {
        let (file, tools) = (definition.to_json().to_value(), self.all_tools()?);
        let items = file["tools"].as_array().map_or(std::slice::from_ref(&file["tools"]), Vec::as_slice);
        let all_items = Vec::from_iter(items.iter().cloned().chain(tools.iter().map(|tool| tool.item().to_value())));
        let presets = Vec::from_iter(all_items.iter().filter_map(|item| item.as_str().or(item["preset"].as_str())));
        let ways = self.via.ways_of(&presets, &self.config.load()?)?;
        let definition = ways.into_iter().fold(definition.clone(), |it, (preset, ways)| it.via(preset, ways));
        let definition = self.model.iter().fold(definition, Definition::model);
        let (mut builder, models) = (definition.builder()?, definition.models()?);
        let provider = models.first().map_or("", Model::provider);
        for tool in tools {
            if !items.iter().any(|item| tool.is_covered_by(item, provider)) {
                builder = builder.tool(definition.tool(tool.item())?);
            }
        }
        Ok(builder.map_models(scripted::connect_if_demo).build()?)
    }

    /// The agent, to be looked at and not run, so that it needs no secret.
    pub(crate) fn build_to_check(&self) -> Outcome<Agent> {
        self.build(&self.definition()?.webhook_secret(STAND_IN_SECRET))
    }

    pub(crate) fn names_a_model_or_file(&self) -> bool {
        self.model.is_some() || self.names_a_file()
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
        let (mut tools, mut left_out) = (String::new(), Vec::from_iter(self.config.word()));
        for tool in self.all_tools()? {
            match tool.remembered().filter(|word| tools.len() + word.len() < MAX_VALUE_BYTES) {
                Some(word) => tools = format!("{tools} {word}").trim_start().into(),
                None => left_out.push(format!("-T {}", tool.word())),
            }
        }
        let tools = Some(tools).filter(|tools| !tools.is_empty());
        let values = [(AGENT, path.flatten()), (MODEL, self.model.clone()), (TOOLS, tools), (VIA, self.via.value())];
        let metadata = values.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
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
            via: self.via.or(remembered(VIA)),
            config: self.config,
        }
    }

    /// Treats the configuration's default model as `-m` if nothing names one, so that a session remembers it.
    pub(crate) fn or_default_model(mut self) -> Outcome<Self> {
        if !self.names_a_model_or_file() {
            self.model = self.config.load()?.default_model().map(str::to_owned);
        }
        Ok(self)
    }

    /// Lets an `-m` that names the file's own model bring its settings back, unless `session` remembers that very `-m`.
    pub(crate) fn or_files_model(mut self, definition: &Definition, session: &SessionInfo) -> Self {
        if self.names_a_file() {
            let own = first_model(&definition.to_json().to_value());
            self.model.take_if(|model| *model == own && session.metadata.get(MODEL) != Some(&own));
        }
        self
    }

    /// Whether `session` remembers an agent file that still exists, and is not the one that these flags name.
    pub(crate) fn is_other_file_of(&self, session: &SessionInfo) -> bool {
        let own = self.agent.as_ref().and_then(|path| std::fs::canonicalize(path).ok());
        let remembered = session.metadata.get(AGENT).and_then(|path| std::fs::canonicalize(path).ok());
        own.zip(remembered).is_some_and(|(own, remembered)| own != remembered)
    }

    /// These flags as a user would type them again.
    pub(crate) fn words(&self) -> Outcome<Vec<String>> {
        let agent = self.agent.iter().map(|path| format!("-a {}", quote(&path.to_string_lossy())));
        let model = self.model.iter().map(|model| format!("-m {}", quote(model)));
        let tools = self.all_tools()?.into_iter().map(|tool| format!("-T {}", tool.word()));
        let via = self.via.value().map(|ways| format!("--via {}", quote(&ways)));
        Ok(self.config.word().into_iter().chain(agent).chain(model).chain(tools).chain(via).collect())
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
        let others =
            session.metadata.clone().into_iter().filter(|(key, _)| ![AGENT, MODEL, TOOLS, VIA].contains(&&**key));
        others.chain(self.metadata.clone()).collect()
    }
}

/// An agent file's first model, as `-m` would name it.
fn first_model(file: &Value) -> String {
    let parts = ["/model", "/model/provider", "/model/model"].iter().filter_map(|at| file.pointer(at)?.as_str());
    parts.collect::<Vec<_>>().join("/")
}
