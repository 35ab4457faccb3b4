//! The user's configuration.

use std::{collections::HashSet, fmt, path::Path, sync::Arc};

use super::{
    host::Host,
    model::SharedKeys,
    names::Names,
    scalars::NATIVE,
    services::{self, ServiceKeys},
    source::Source,
    target::Target,
    tool,
    user_keys::{self, Contents, MAX_NAME_BYTES, Presets, is_name},
    way::Scope,
};
use crate::{
    cost,
    error::{Error, ErrorKind, Result},
    json::Json,
    model::Model,
    provider,
    text::clip,
    tool::{AnyTool, Via},
    variables::Variables,
};

/// The user's configuration: a default model, aliases for models, the ways to serve presets, and keys for providers and
/// search services.
///
/// It is cheap to clone. The library never looks for the file: load it, and give it to
/// [`Definition::config`](crate::Definition::config) or [`AgentBuilder::config`](crate::AgentBuilder::config).
///
/// ```
/// let config = outboard::Config::parse(
///     r#"
///     model: smart
///     models:
///       smart: [anthropic/claude-opus-5, gpt-5.6]
///       "claude-haiku-*": local/qwen3
///     providers:
///       local: { api: chat, baseUrl: "http://127.0.0.1:8080/v1" }
///     "#,
/// )?;
/// assert_eq!(config.resolve("smart")?[1].to_string(), "openai/gpt-5.6");
/// assert_eq!(config.resolve("claude-haiku-4-5")?[0].to_string(), "local/qwen3");
/// # Ok::<(), outboard::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Config {
    contents: Arc<Contents>,
    presets: Arc<Presets>,
    secret_variables: Arc<[String]>,
}

impl Config {
    /// A JSON Schema of the configuration, for editors.
    pub const SCHEMA: &str = include_str!("../../config.schema.json");

    /// Reads YAML or JSON, by the rules and limits of an agent file. Empty text is a configuration that sets nothing.
    ///
    /// Fails with [`ErrorKind::Usage`], naming the place, on bad syntax, an unknown key, an unknown model or provider,
    /// or a circle of aliases. It needs no key and no network.
    pub fn parse(text: &str) -> Result<Self> {
        Self::read(&Source::of_text(text)?)
    }

    /// Reads a file as [`parse`](Self::parse) does, or strictly as JSON if its name ends in `.json`.
    ///
    /// Fails with [`ErrorKind::Io`] if the file is missing or cannot be read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(&Source::of_file(path.as_ref())?)
    }

    fn read(source: &Source) -> Result<Self> {
        let read = source.tree().and_then(|root| user_keys::read(&root));
        let (contents, presets) = read.map_err(|flaw| source.error(&flaw))?;
        let names = &contents.names;
        let keys = names.targets.iter().flatten().map(|target| &target.keys).chain(names.providers.values());
        let mut secret_variables: Vec<_> = keys.flat_map(SharedKeys::secret_variables).collect();
        secret_variables.extend(contents.services.secret_variables());
        secret_variables.extend(presets.values().flatten().flat_map(Via::secret_variables));
        secret_variables.sort_unstable();
        secret_variables.dedup();
        Ok(Self { contents: contents.into(), presets: presets.into(), secret_variables: secret_variables.into() })
    }

    /// The name of the model to use when nothing names one. [`resolve`](Self::resolve) takes it.
    pub fn default_model(&self) -> Option<&str> {
        self.contents.default_model.as_deref()
    }

    /// The fallback list that `name` stands for, which is never empty. Each model has its provider's keys.
    ///
    /// `name` is an alias, a match of a pattern, `PROVIDER/MODEL`, or a vendor's own name such as `claude-opus-5`. It
    /// may come from anyone: it chooses no base URL and no variable, and one of more than 512 bytes is refused.
    ///
    /// Fails with [`ErrorKind::NotFound`] if the name or its provider is unknown. Whether the provider has such a
    /// model is known only once it is asked.
    pub fn resolve(&self, name: &str) -> Result<Vec<Model>> {
        Ok(self.targets(name)?.iter().map(Target::to_model).collect())
    }

    /// The ways that `name` stands for: `native`, a service with its keys under `services`, or each model that
    /// [`resolve`](Self::resolve) gives.
    ///
    /// Like a model's name, it may come from anyone. Fails with [`ErrorKind::NotFound`] if it is none of these.
    pub fn resolve_way(&self, name: &str) -> Result<Vec<Via>> {
        if name == NATIVE {
            return Ok(vec![Via::native()]);
        }
        if let Some(service) = self.contents.services.get(name, &ServiceKeys::default()) {
            return Ok(vec![service.into()]);
        }
        match self.resolve(name) {
            Ok(models) => Ok(models.into_iter().map(Via::model).collect()),
            Err(error) if name.contains('/') => Err(error),
            Err(_) => {
                let (shown, advice) = (clip(name, 80), services::advice(name, &[NATIVE]));
                let message = format!("`{}` is neither a service nor a model: {advice}", shown.escape_debug());
                Err(Error::new(ErrorKind::NotFound, message))
            }
        }
    }

    /// The ways under `presets` for this preset, which a tool with none of its own gets. Empty if there are none.
    pub fn ways(&self, preset: &str) -> Vec<Via> {
        self.presets.get(preset).cloned().unwrap_or_default()
    }

    /// Changes each model that `presets` borrows, such as to give it a key or middleware.
    #[must_use]
    #[doc(hidden)]
    pub fn map_borrowed_models(self, mut change: impl FnMut(Model) -> Model) -> Self {
        let mut presets = Arc::unwrap_or_clone(self.presets);
        for ways in presets.values_mut() {
            *ways = ways.drain(..).map(|way| way.map_model(&mut change)).collect();
        }
        Self { presets: presets.into(), ..self }
    }

    /// The names to offer a user: the aliases that are not patterns, and then `PROVIDER/MODEL` for the chat models in
    /// the price table whose provider has its key in the environment.
    ///
    /// It uses no network, so a cloud's own credentials do not count as a key.
    pub fn model_names(&self) -> Vec<String> {
        self.model_names_with(&Variables::default())
    }

    fn model_names_with(&self, variables: &Variables) -> Vec<String> {
        let has_key = |label: &&str| match self.names().providers.get(*label).and_then(SharedKeys::key_variable) {
            Some(variable) => variables.get(variable).is_some(),
            None => provider::key_variables(label).any(|variable| variables.get(variable).is_some()),
        };
        let priced = self.names().labels().into_iter().filter(has_key).flat_map(|label| {
            let names = cost::chat_models(label).into_iter().filter(move |name| provider::may_serve(label, name));
            names.map(move |name| format!("{label}/{name}"))
        });
        let mut seen = HashSet::new();
        self.names().aliases().map(str::to_owned).chain(priced).filter(|name| seen.insert(name.clone())).collect()
    }

    pub(super) fn targets(&self, name: &str) -> Result<Vec<Target>> {
        let names = self.names();
        let not_found = |message: String| Error::new(ErrorKind::NotFound, message);
        if name.len() > MAX_NAME_BYTES {
            return Err(not_found(format!("the model's name is longer than the limit of {MAX_NAME_BYTES} bytes")));
        }
        let Some(targets) = is_name(name).then(|| names.find(name)).flatten() else {
            let (shown, advice) = (clip(name, 80), names.advice(name));
            return Err(not_found(format!("unknown model `{}`: write {advice}", shown.escape_debug())));
        };
        match &targets[..] {
            [target] if !target.is_aliased && !names.has_provider(&target.provider) => Err(not_found(format!(
                "unknown provider `{}`: write PROVIDER/MODEL with one of {}, or add it to `providers` in the \
                     configuration",
                clip(&target.provider, 80),
                names.labels().join(", ")
            ))),
            _ => Ok(targets),
        }
    }

    /// Reads one item of `tools` that stands by itself.
    pub(crate) fn tool(&self, item: &Json, host: &Host) -> Result<AnyTool> {
        tool::read_tool(item, host, self.scope(&Target::to_model))
    }

    pub(super) fn scope<'a>(&'a self, to_model: &'a dyn Fn(&Target) -> Model) -> Scope<'a> {
        Scope { names: self.names(), services: &self.contents.services, to_model }
    }

    pub(super) fn names(&self) -> &Names {
        &self.contents.names
    }

    /// The variables that it names as holding secrets.
    pub(crate) fn secret_variables(&self) -> &[String] {
        &self.secret_variables
    }
}

/// Shows only names, since a header or a body may hold a secret.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("model", &self.default_model())
            .field("aliases", &self.names().aliases().collect::<Vec<_>>())
            .field("providers", &self.names().providers.keys())
            .field("presets", &self.presets.keys())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
