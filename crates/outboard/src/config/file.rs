//! An agent file: its text, and the keys that were read from it.

use std::{
    io::Read as _,
    path::{Path, PathBuf},
};

use super::{
    Host, HostAccess, access,
    agent::AgentKeys,
    field::Field,
    json, reader, tool,
    value::{Flaw, Kind, MAX_BYTES, Read, Value, too_large},
    yaml,
};
use crate::{
    error::{Error, ErrorKind, Result},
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
        if text.len() > MAX_BYTES {
            return Err(Error::usage(too_large()));
        }
        Self::read(text, None)
    }

    /// Also gives the folder that the file is in.
    pub(crate) fn load(path: &Path) -> Result<(Self, Option<PathBuf>)> {
        let unreadable = |error| Error::new(ErrorKind::Io, format!("cannot read {}", path.display())).caused_by(error);
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path).map_err(unreadable)?;
        file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        let text = match str::from_utf8(&bytes) {
            _ if bytes.len() > MAX_BYTES => Err(too_large()),
            Ok(text) if !text.contains('\0') => Ok(text),
            _ => Err("the file is not UTF-8 text: save it as UTF-8".to_owned()),
        };
        let text = text.map_err(|cause| Error::usage(format!("{}: {cause}", path.display())))?;
        let dir = std::path::absolute(path).map_err(unreadable)?.parent().map(Path::to_owned);
        Ok((Self::read(text, Some(path))?, dir))
    }

    fn read(text: &str, path: Option<&Path>) -> Result<Self> {
        let source = Source { text: text.trim_start_matches('\u{feff}').into(), path: path.map(Path::to_owned) };
        let root = source.tree().map_err(|flaw| source.error(&flaw))?;
        let keys = reader::read(Field::new(&root, "")).map_err(|flaw| source.error(&flaw))?;
        let file = Self { keys, root, source };
        file.models_and_tools(&Host::for_checks())?;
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
        access::of_agent(&self.keys, &Field::new(&self.root, ""))
    }

    /// The first model, followed by the fallbacks, and the tools.
    pub(crate) fn models_and_tools(&self, host: &Host) -> Result<(Vec<Model>, Vec<AnyTool>)> {
        let root = Field::new(&self.root, "");
        let make = || -> Read<_> {
            let models = self.keys.models(&root).map(|(model, field)| model.to_model(&field, &[]));
            let models = models.collect::<Read<Vec<_>>>()?;
            let tools = tool::to_tools(&self.keys.tools, &root, &models, host)?;
            Ok((models, tools))
        };
        make().map_err(|flaw| self.source.error(&flaw))
    }
}

/// The text of a file, kept to show where a flaw is.
struct Source {
    text: String,
    path: Option<PathBuf>,
}

impl Source {
    /// JSON is not left to the YAML parser, which differs from it on escapes and long keys.
    fn tree(&self) -> Read<Value> {
        let extension = self.path.as_deref().and_then(Path::extension);
        let is_json = extension.is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
            || serde_json::from_str::<serde::de::IgnoredAny>(&self.text).is_ok();
        let parsed = if is_json { json::parse(&self.text) } else { yaml::parse(&self.text) };
        let root = parsed.map_err(|flaw| flaw.with_advice(&self.text))?;
        match root.kind {
            Kind::Null => Err(Flaw::new(0, "the agent is empty: it needs at least `model: PROVIDER/MODEL`")),
            _ => Ok(root),
        }
    }

    fn error(&self, flaw: &Flaw) -> Error {
        let (line, column) = flaw.position(&self.text);
        Error::usage(match &self.path {
            Some(path) => format!("{}:{line}:{column}: {}", path.display(), flaw.message),
            None => format!("line {line}, column {column}: {}", flaw.message),
        })
    }
}
