//! The agent file. YAML and JSON are read into one tree, and the tree into an [`AgentBuilder`].

mod agent;
mod field;
mod json;
mod model;
mod tool;
mod value;
mod yaml;

use std::{
    fmt,
    io::Read as _,
    path::{Path, PathBuf},
    sync::Arc,
};

use secrecy::{ExposeSecret, SecretString};

use self::{
    field::Field,
    value::{Flaw, Kind, Read, Value},
};
use crate::{
    agent::{Agent, AgentBuilder},
    error::{Error, ErrorKind, Result},
    json::Json,
    tool::AnyTool,
};

const WEBHOOK_SECRET: &str = "OUTBOARD_WEBHOOK_SECRET";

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
    source: Source,
    root: Value,
    dir: Option<PathBuf>,
    webhook_secret: Option<SecretString>,
}

/// What a definition takes from the machine that it runs on.
struct Host<'a> {
    /// Where commands run.
    dir: Option<&'a Path>,
    webhook_secret: Option<&'a str>,
}

impl Host<'_> {
    /// For reading an agent that will not run.
    const NONE: Host<'static> =
        Host { dir: None, webhook_secret: Some("whsec_bm90IGEgc2VjcmV0LCBqdXN0IGEgc3RhbmQtaW4=") };
}

impl Definition {
    /// The most that an agent file may hold, also with its YAML aliases written out: 4 MiB.
    pub const MAX_BYTES: usize = 4 << 20;

    /// A JSON Schema of the agent file, for editors.
    pub const SCHEMA: &str = include_str!("../../agent.schema.json");

    /// Reads YAML or JSON. Its commands will run in the current folder.
    ///
    /// Fails with [`ErrorKind::Usage`], naming the place, on bad syntax, an unknown or repeated key, a value of the
    /// wrong kind, more than [`MAX_BYTES`](Self::MAX_BYTES), or nesting more than 64 deep.
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(Source::new(text, None)?, None)
    }

    /// Reads a file as [`parse`](Self::parse) does, or strictly as JSON if its name ends in `.json`.
    ///
    /// Its commands will run in the file's folder, and its slug defaults to the file's stem.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let unreadable = |error| Error::new(ErrorKind::Io, format!("cannot read {}", path.display())).caused_by(error);
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path).map_err(unreadable)?;
        file.take(Self::MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        let text = match str::from_utf8(&bytes) {
            _ if bytes.len() > Self::MAX_BYTES => Err(Self::too_large()),
            Ok(text) if !text.contains('\0') => Ok(text),
            _ => Err("the file is not UTF-8 text: save it as UTF-8".to_owned()),
        };
        let text = text.map_err(|cause| Error::usage(format!("{}: {cause}", path.display())))?;
        let dir = std::path::absolute(path).map_err(unreadable)?.parent().map(Path::to_owned);
        Self::read(Source::new(text, Some(path))?, dir)
    }

    fn read(source: Source, dir: Option<PathBuf>) -> Result<Self> {
        let root = source.tree().map_err(|flaw| source.error(&flaw))?;
        let definition = Self { source, root, dir, webhook_secret: None };
        let _ = definition.builder_on(&Host::NONE)?;
        Ok(definition)
    }

    /// Reads one item of `tools`, such as `"web_search"` or `{"definition": {…}}`, to add to a builder.
    ///
    /// Fails as [`parse`](Self::parse) does.
    pub fn tool(&self, entry: impl Into<Json>) -> Result<AnyTool> {
        let read = |host: &Host<'_>| tool::read(&Field::new(&json::parse(entry.into().get())?, "tool"), host);
        self.on_host(read).map_err(|flaw| Error::usage(flaw.message))
    }

    /// The agent's `slug`, else the stem of the file that it was loaded from.
    pub fn slug(&self) -> Option<&str> {
        let written = Field::new(&self.root, "").get("slug").and_then(|slug| slug.text().ok());
        written.or_else(|| self.source.path.as_ref()?.file_stem()?.to_str())
    }

    /// The same agent as JSON, in the order written, with its [`slug`](Self::slug) and without aliases or comments.
    pub fn to_json(&self) -> Json {
        let mut node = self.root.to_node();
        node.set("slug", self.slug());
        node.to_json()
    }

    /// Signs calls to functions that have a `url` with this secret, in place of `OUTBOARD_WEBHOOK_SECRET`.
    #[must_use]
    pub fn webhook_secret(self, secret: impl Into<String>) -> Self {
        Self { webhook_secret: Some(secret.into().into()), ..self }
    }

    /// A builder with everything that the file says, to which a program can add its own tools and hooks.
    ///
    /// Fails if a function has a `url` and there is no valid secret to sign its calls with.
    pub fn builder(&self) -> Result<AgentBuilder> {
        self.on_host(|host| self.builder_on(host))
    }

    fn builder_on(&self, host: &Host<'_>) -> Result<AgentBuilder> {
        let builder = agent::read(&Field::new(&self.root, ""), host).map_err(|flaw| self.source.error(&flaw))?;
        Ok(self.slug().into_iter().fold(builder, AgentBuilder::slug))
    }

    fn on_host<T>(&self, read: impl FnOnce(&Host<'_>) -> T) -> T {
        let from_environment = std::env::var(WEBHOOK_SECRET).ok().filter(|secret| !secret.trim().is_empty());
        let secret = self.webhook_secret.as_ref().map(ExposeSecret::expose_secret).or(from_environment.as_deref());
        read(&Host { dir: self.dir.as_deref(), webhook_secret: secret.map(str::trim) })
    }

    fn too_large() -> String {
        format!("the agent is larger than the limit of {} MiB", Self::MAX_BYTES >> 20)
    }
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

/// The text of a definition, kept to say where a flaw is.
#[derive(Clone)]
struct Source {
    text: Arc<str>,
    path: Option<PathBuf>,
}

impl Source {
    fn new(text: &str, path: Option<&Path>) -> Result<Self> {
        if text.len() > Definition::MAX_BYTES {
            return Err(Error::usage(Definition::too_large()));
        }
        Ok(Self { text: text.trim_start_matches('\u{feff}').into(), path: path.map(Path::to_owned) })
    }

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

#[cfg(test)]
mod tests;
