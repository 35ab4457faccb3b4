//! A tool that a provider defines.

use super::{Handler, Settings, Via, settings::setters};
use crate::{
    error::{Error, Result},
    json::{Json, Node},
    text::clip,
};

const PRESETS: [&str; 5] = ["web_search", "web_fetch", "code_execution", "kimi_search", "kimi_fetch"];
const OPTIONS: [&str; 4] = ["maxUses", "allowedDomains", "blockedDomains", "userLocation"];

/// A tool that a provider defines, and usually runs.
///
/// ```
/// use outboard::ProviderTool;
/// use serde_json::json;
///
/// // The provider's own JSON, sent as written, to that provider only.
/// let search = ProviderTool::new(json!({"type": "web_search_20250305", "name": "web_search"})).provider("anthropic");
///
/// // Whichever definition each provider has.
/// let search = ProviderTool::preset("web_search").option("allowedDomains", json!(["rust-lang.org"]));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ProviderTool {
    pub(crate) form: Form,
    pub(super) name: Option<String>,
    pub(crate) options: Vec<(String, Json)>,
    /// Empty if the tool names none.
    pub(crate) ways: Vec<Via>,
    pub(crate) provider: Option<String>,
    pub(crate) betas: Vec<String>,
    pub(crate) required: bool,
    pub(crate) body: Option<Json>,
    pub(crate) settings: Settings,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Definition(Json),
    Preset(String),
}

impl ProviderTool {
    /// A tool given by the provider's own JSON: an object with a `type`, or the keyed form `{"googleSearch": {}}`.
    ///
    /// `{"$env": "NAME"}` in it stands for a secret, whose value reaches the wire only.
    pub fn new(definition: impl Into<Json>) -> Self {
        Self::of(Form::Definition(definition.into()))
    }

    /// `web_search`, `web_fetch` or `code_execution`, in the form that each model's provider has.
    ///
    /// `kimi_search`, whose option `mode` is `basic` or `pro`, and `kimi_fetch` are [functions](crate::kimi) for any model.
    pub fn preset(name: impl Into<String>) -> Self {
        Self::of(Form::Preset(name.into()))
    }

    fn of(form: Form) -> Self {
        let (options, ways, betas, settings) = Default::default();
        Self { form, name: None, options, ways, provider: None, betas, required: true, body: None, settings }
    }

    /// Sets a preset's `maxUses`, `allowedDomains`, `blockedDomains` or `userLocation`.
    ///
    /// A provider that lacks a domain filter does not support the tool. Any other option that it lacks is reported.
    pub fn option(mut self, name: impl Into<String>, value: impl Into<Json>) -> Self {
        self.options.push((name.into(), value.into()));
        self
    }

    /// Adds a way to serve `web_search`, `web_fetch` or `code_execution`. Each model uses the first way that can serve.
    ///
    /// With none, the ways are those under `presets` in the agent's [`Config`](crate::Config), else [`Via::native`].
    ///
    /// ```
    /// use outboard::{ProviderTool, Via, search::Builtin};
    ///
    /// let search = ProviderTool::preset("web_search").via(Via::native()).via(Builtin::new("tavily")?);
    /// let code = ProviderTool::preset("code_execution").via(Via::model("anthropic/claude-opus-5"));
    /// # Ok::<(), outboard::Error>(())
    /// ```
    pub fn via(mut self, way: impl Into<Via>) -> Self {
        self.ways.push(way.into());
        self
    }

    /// Sets what events and bills call it. The default is the definition's `name`, else its `type`.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sends it only to models of this provider, or of one that serves this provider's API.
    pub fn provider(mut self, label: impl Into<String>) -> Self {
        self.provider = Some(label.into());
        self
    }

    /// Adds an `anthropic-beta` flag that it needs.
    pub fn beta(mut self, flag: impl Into<String>) -> Self {
        self.betas.push(flag.into());
        self
    }

    /// With `false`, a model that does not support it runs without it. By default that model is passed over.
    pub fn required(mut self, required: bool) -> Self {
        self.required = required;
        self
    }

    /// Adds top-level request fields that it needs, such as `mcp_servers`.
    pub fn body(mut self, fields: impl Into<Json>) -> Self {
        self.body = Some(fields.into());
        self
    }

    /// Gives the code for a tool that the provider defines and this program runs, such as `bash` or `apply_patch`.
    pub fn handler(mut self, handler: Handler) -> Self {
        self.settings.handler = Some(handler);
        self
    }

    /// Leaves the calls of a tool such as `bash` to the caller, as [`Tool::run_by_caller`](crate::Tool::run_by_caller) does.
    pub fn run_by_caller(mut self) -> Self {
        self.settings.is_run_by_caller = true;
        self
    }

    setters!();

    /// The provider tool's name. Fails if it is no tool at all.
    pub(crate) fn checked_name(&self) -> Result<String> {
        let own = match &self.form {
            Form::Definition(_) if !self.options.is_empty() => {
                return Err(Error::usage("only a preset has options: put them in the definition"));
            }
            Form::Definition(definition) => name_of(definition)?,
            Form::Preset(preset) if self.settings.is_run_by_caller => {
                return Err(Error::usage(format!("the caller cannot run the preset `{preset}`: declare a function")));
            }
            Form::Preset(preset) => {
                one_of("preset", preset, &PRESETS)?;
                self.options.iter().try_for_each(|(option, _)| one_of("option", option, &OPTIONS))?;
                preset.clone()
            }
        };
        let name = self.name.clone().unwrap_or(own);
        if self.settings.is_run_by_caller && self.settings.handler.is_some() {
            return Err(Error::usage(format!("`{name}` has a handler and is also run by the caller: choose one")));
        }
        Ok(name)
    }
}

/// The definition's `type`, or the first key of the keyed form. `None` if it has neither.
pub(crate) fn kind_of(definition: &Json) -> Option<String> {
    let mut node = Node::from(definition);
    if node.get("type").is_some() {
        return text(&mut node, "type");
    }
    let fields = node.fields()?;
    let is_keyed = fields.iter_mut().all(|(_, value)| value.fields().is_some() || value.items().is_some());
    fields.first().filter(|_| is_keyed).map(|(key, _)| key.to_string())
}

fn name_of(definition: &Json) -> Result<String> {
    let kind = kind_of(definition).ok_or_else(|| {
        Error::usage(format!(
            r#"a tool's definition must be an object with a non-empty `type`, or like {{"googleSearch": {{}}}}: {}"#,
            clip(definition.get(), 80)
        ))
    })?;
    let mut node = Node::from(definition);
    let named = text(&mut node, "name").or_else(|| text(&mut node, "type"));
    Ok(named.or_else(|| text(node.get(&kind)?, "name")).unwrap_or(kind))
}

fn text(node: &mut Node<'_>, key: &str) -> Option<String> {
    node.get(key)?.to_json().decode().ok().filter(|text: &String| !text.is_empty())
}

fn one_of(what: &str, name: &str, known: &[&str]) -> Result<()> {
    match known.contains(&name) {
        true => Ok(()),
        false => Err(Error::usage(format!("unknown {what} `{name}`: use one of {}", known.join(", ")))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(definition: &str) -> Result<String> {
        ProviderTool::new(definition.parse::<Json>()?).checked_name()
    }

    #[test]
    fn a_name_comes_from_the_first_place_that_has_one() {
        assert_eq!(name(r#"{"type":"web_search_20250305","name":"web_search"}"#).unwrap(), "web_search");
        assert_eq!(name(r#"{"type":"file_search"}"#).unwrap(), "file_search");
        assert_eq!(name(r#"{"systemTool":{"name":"nova_grounding"}}"#).unwrap(), "nova_grounding");
        assert_eq!(name(r#"{"urlContext":{},"codeExecution":{}}"#).unwrap(), "urlContext");
        assert_eq!(ProviderTool::preset("web_search").name("news").checked_name().unwrap(), "news");
    }

    #[test]
    fn a_definition_needs_a_type_or_the_keyed_form() {
        for bad in ["[]", "{}", r#""web_search""#, r#"{"type":""}"#, r#"{"type":3}"#, r#"{"name":"search"}"#] {
            assert!(name(bad).unwrap_err().to_string().contains("non-empty `type`"), "{bad}");
        }
    }
}
