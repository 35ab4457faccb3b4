//! An agent file: its text, and the keys that were read from it.

use std::path::{Path, PathBuf};

use super::{
    Config, Host, HostAccess, access,
    agent::AgentKeys,
    field::Field,
    reader, secrets,
    source::Source,
    target::{self, Target},
    tool,
    value::{Flaw, Kind, Read, Value},
    way::Scope,
};
use crate::{
    error::{Error, Result},
    json::Json,
    model::Model,
    tool::AnyTool,
};

pub(crate) struct AgentFile {
    pub(crate) keys: AgentKeys,
    root: Value,
    source: Source,
}

impl AgentFile {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        Self::read(Source::of_text(text)?)
    }

    /// Also gives the folder that the file is in.
    pub(crate) fn load(path: &Path) -> Result<(Self, Option<PathBuf>)> {
        let file = Self::read(Source::of_file(path)?)?;
        let absolute = std::path::absolute(path).map_err(|error| Error::cannot_read(path, error))?;
        Ok((file, absolute.parent().map(Path::to_owned)))
    }

    /// The models' names are not looked up yet, since their meaning depends on a configuration.
    fn read(source: Source) -> Result<Self> {
        let root = source.tree().map_err(|flaw| source.error(&flaw))?;
        if matches!(root.kind, Kind::Null) {
            let flaw = Flaw::new(0, "the agent is empty: give it at least one key, such as `model: PROVIDER/MODEL`");
            return Err(source.error(&flaw));
        }
        let keys = reader::read(Field::new(&root, "")).map_err(|flaw| source.error(&flaw))?;
        let file = Self { keys, root, source };
        file.read_tools(&Host::for_checks(), None)?;
        Ok(file)
    }

    /// The agent's `slug`, else the file's stem.
    pub(crate) fn slug(&self) -> Option<&str> {
        self.keys.slug.as_deref().or_else(|| self.source.path.as_ref()?.file_stem()?.to_str())
    }

    pub(crate) fn to_json(&self) -> Json {
        let mut node = self.root.to_node();
        node.set("slug", self.slug());
        node.to_json()
    }

    pub(crate) fn host_access(&self) -> Vec<HostAccess> {
        access::of_agent(&self.keys, &Field::new(&self.root, "")).access
    }

    pub(crate) fn check_no_secrets(&self) -> Result<()> {
        let sent = access::of_agent(&self.keys, &Field::new(&self.root, "")).sent;
        sent.iter().try_for_each(secrets::refuse_literals).map_err(|flaw| self.source.error(&flaw))
    }

    /// The first model, followed by the fallbacks. `first` is a name that takes the place of the file's `model`.
    pub(crate) fn models(&self, config: &Config, first: Option<&str>) -> Result<Vec<Model>> {
        let root = Field::new(&self.root, "");
        let placed = |flaw: Flaw| self.source.error(&flaw);
        let first = match (first, &self.keys.model, config.default_model()) {
            (Some(name), ..) | (None, None, Some(name)) => config.targets(name)?,
            (None, Some(item), _) => config.names().expand(item, &root.at("model")).map_err(placed)?,
            (None, None, None) => {
                return Err(placed(root.flaw("needs `model`, unless the configuration has a default one")));
            }
        };
        let targets = self.with_fallbacks(first, config, &root).map_err(placed)?;
        Ok(targets.iter().map(Target::to_model).collect())
    }

    fn with_fallbacks(&self, mut list: Vec<Target>, config: &Config, root: &Field<'_>) -> Read<Vec<Target>> {
        for (item, field) in root.each("fallback", &self.keys.fallback) {
            target::extend(&mut list, config.names().expand(item, &field)?, &field)?;
        }
        Ok(list)
    }

    pub(crate) fn tools(&self, host: &Host, config: &Config) -> Result<Vec<AnyTool>> {
        self.read_tools(host, Some(config.scope(&Target::to_model)))
    }

    fn read_tools(&self, host: &Host, scope: Option<Scope<'_>>) -> Result<Vec<AnyTool>> {
        let items = self.keys.model.iter().chain(&self.keys.fallback);
        let providers: Vec<_> = items.filter_map(|item| Some(item.provider_and_name()?.0)).collect();
        let tools = tool::to_tools(&self.keys.tools, &Field::new(&self.root, ""), &providers, host, scope);
        tools.map_err(|flaw| self.source.error(&flaw))
    }
}
