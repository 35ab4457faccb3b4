//! An agent's tools, checked and ready to be declared and run.

use std::sync::Arc;

use super::ways::Ways;
use crate::{
    config::Config,
    error::{Error, Result},
    event::CallStarted,
    json::{Json, Node, object},
    message::{Call, Origin},
    provider,
    tool::{AnyTool, Form, Kind, ProviderTool, Schema, Service, Settings, Tool, portable},
    variables::Variables,
    wire::{Function, ModelSettings, ToolChoice, schema},
};

#[derive(Clone, Default)]
pub(super) struct Toolbox {
    pub(super) provider_tools: Vec<CheckedTool>,
    /// In the order in which they were given, with those that stand for a served provider tool.
    pub(super) functions: Vec<(Function, Runner)>,
}

/// A provider tool with its name settled.
#[derive(Clone)]
pub(super) struct CheckedTool {
    pub(super) name: String,
    pub(super) tool: ProviderTool,
    pub(super) runner: Runner,
    /// Those of a preset that may be served.
    pub(super) ways: Option<Arc<Ways>>,
    /// For Kimi's own presets, which are the same function on every model.
    pub(super) service: Option<&'static Service>,
}

/// How the calls of one tool are checked and run.
#[derive(Clone)]
pub(super) struct Runner {
    pub(super) settings: Settings,
    pub(super) schema: Option<Schema>,
}

impl Toolbox {
    pub(super) fn new(tools: Vec<AnyTool>, config: Option<&Config>) -> Result<Self> {
        let mut toolbox = Self::default();
        let mut functions = Vec::new();
        for AnyTool(tool) in tools {
            match tool {
                Kind::Function(function) => functions.push(function),
                Kind::Provider(tool) => {
                    let (checked, function) = CheckedTool::new(tool, config)?;
                    toolbox.provider_tools.push(checked);
                    functions.extend(function);
                }
                #[cfg(feature = "mcp")]
                Kind::Mcp(server) => server.check()?,
            }
        }
        functions.into_iter().try_for_each(|function| toolbox.add(function))?;
        Ok(toolbox)
    }

    /// The same tools, where each preset that names no way has those of `config`.
    pub(super) fn with_ways_of(&self, config: &Config) -> Result<Self> {
        let mut toolbox = self.clone();
        for checked in &mut toolbox.provider_tools {
            checked.ways = Ways::of(&checked.tool, &checked.name, Some(config))?;
        }
        Ok(toolbox)
    }

    /// Adds a function. Fails if its name is taken.
    pub(super) fn add(&mut self, Tool { name, description, body, settings }: Tool) -> Result<()> {
        // Otherwise a fallback would be found to be broken only when it is needed.
        if portable(&name) != name {
            let rule = "use 1 to 64 letters, digits, `_` and `-`, and start with a letter or `_`";
            return Err(Error::usage(format!("providers refuse the function name {name:?}: {rule}")));
        }
        if self.function(&name).is_some() {
            return Err(Error::usage(format!("two functions are named `{name}`: rename one")));
        }
        if let Some(provider_tool) = self.native_tools().find(|provider_tool| provider_tool.is_called(&name)) {
            let provider_tool = provider_tool.describe();
            return Err(Error::usage(format!(
                "the function `{name}` and {provider_tool} have the same name: rename the function"
            )));
        }
        if body.as_ref().is_some_and(|body| !body.is_object()) {
            return Err(Error::usage(format!("the `body` of `{name}` must be an object")));
        }
        let checked = input_of(&settings).filter(|_| !settings.is_clients);
        let schema = checked.map(read_input).transpose().map_err(|why| invalid_input(&name, &why))?;
        let normalized =
            schema.as_ref().map(|it| it.json.clone()).or_else(|| input_of(&settings).map(schema::normalize));
        let (description, input) = match &normalized {
            Some(input) => schema::object_root(&description, input),
            None => (description, object! {"type": "object", "properties": object! {}}.to_json()),
        };
        let runner = Runner { settings, schema };
        self.functions.push((Function { name, description, input, body }, runner));
        Ok(())
    }

    pub(super) fn is_taken(&self, name: &str) -> bool {
        self.function(name).is_some() || self.provider_tools.iter().any(|provider_tool| provider_tool.is_called(name))
    }

    /// The provider tools that a provider may be sent, which are all but Kimi's presets.
    pub(super) fn native_tools(&self) -> impl Iterator<Item = &CheckedTool> {
        self.provider_tools.iter().filter(|provider_tool| provider_tool.service.is_none())
    }

    /// Fails if no tool is called `name`. `subject` is what names it.
    pub(super) fn check_name(&self, subject: &str, name: &str) -> Result<()> {
        let functions = self.functions.iter().map(|(function, _)| &*function.name);
        let known: Vec<_> = functions.chain(self.native_tools().map(|provider_tool| &*provider_tool.name)).collect();
        if known.contains(&name) {
            Ok(())
        } else if known.is_empty() {
            Err(Error::usage(format!("{subject} names `{name}`, but the agent has no tools")))
        } else {
            let known = known.join(", ");
            Err(Error::usage(format!("{subject} names `{name}`, which is none of the agent's tools ({known})")))
        }
    }

    /// Fails if `settings` force a call that no model could make.
    pub(super) fn check_choice(&self, settings: &ModelSettings) -> Result<()> {
        match &settings.tool_choice {
            Some(ToolChoice::Tool(name)) => self.check_name("`toolChoice`", name),
            Some(ToolChoice::Required) if self.functions.is_empty() && self.provider_tools.is_empty() => {
                Err(Error::usage("`toolChoice` is `required`, but the agent has no tools"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn function(&self, name: &str) -> Option<&Runner> {
        self.functions.iter().find(|(function, _)| function.name == name).map(|(_, runner)| runner)
    }

    /// The provider tool called `name` that `origin` was sent. Provider tools for different providers may share a name.
    pub(super) fn provider_tool(&self, name: &str, origin: &Origin) -> Option<&CheckedTool> {
        let spec = provider::spec(&origin.provider, &origin.model, Some(&origin.wire)).ok()?;
        self.native_tools()
            .find(|provider_tool| provider_tool.name == name && provider_tool.is_for(&origin.provider, spec))
    }

    pub(super) fn runner(&self, call: &Call, origin: &Origin) -> Option<&Runner> {
        match &call.provider_tool {
            Some(name) => self.provider_tool(name, origin).map(|provider_tool| &provider_tool.runner),
            None => self.function(&call.name).or_else(|| Some(&self.served(call, origin)?.runner)),
        }
    }

    /// The preset that `call` asks to have served, if it does.
    pub(super) fn served(&self, call: &Call, origin: &Origin) -> Option<&CheckedTool> {
        let is_named = self.provider_tools.iter().any(|tool| tool.ways.is_some() && tool.name == call.name);
        if !is_named || call.provider_tool.is_some() || call.approval || self.function(&call.name).is_some() {
            return None;
        }
        self.provider_tool(&call.name, origin).filter(|tool| tool.ways.is_some())
    }

    pub(super) fn ways(&self) -> impl Iterator<Item = &Arc<Ways>> {
        self.provider_tools.iter().filter_map(|tool| tool.ways.as_ref())
    }

    /// The variables that the tools name as secrets.
    pub(super) fn secret_variables(&self) -> impl Iterator<Item = String> {
        let provider_tools = self
            .provider_tools
            .iter()
            .flat_map(|provider_tool| provider_tool.definition().into_iter().chain(&provider_tool.tool.body));
        provider_tools
            .chain(self.functions.iter().flat_map(|(function, _)| &function.body))
            .flat_map(Variables::named_in)
            .chain(self.ways().flat_map(|ways| ways.secret_variables.clone()))
    }
}

impl CheckedTool {
    /// Also gives the function that stands for the tool, if a service serves it.
    fn new(tool: ProviderTool, config: Option<&Config>) -> Result<(Self, Option<Tool>)> {
        let service = Service::of(&tool);
        let function = service.map(|service| service.function(&tool)).transpose()?;
        let name = function.as_ref().map_or_else(|| tool.checked_name(), |function| Ok(function.name.clone()))?;
        let schema = tool.settings.input.as_ref().map(read_schema).transpose();
        let schema = schema.map_err(|why| invalid_input(&name, &why))?;
        let runner = Runner { settings: tool.settings.clone(), schema };
        let ways = Ways::of(&tool, &name, config)?;
        Ok((Self { name, tool, runner, ways, service }, function))
    }

    /// Whether its pin, if it has one, lets it go to this provider.
    pub(super) fn is_for(&self, label: &str, spec: &provider::ProviderSpec) -> bool {
        let speaks_anthropic = spec.wire.traits().name == "messages";
        let fits = |pin: &str| pin == label || pin == spec.serves || pin == "anthropic" && speaks_anthropic;
        self.tool.provider.as_deref().is_none_or(fits)
    }

    /// The string under `key` in its definition.
    pub(super) fn field(&self, key: &str) -> Option<String> {
        Node::from(self.definition()?).get(key)?.to_json().decode().ok()
    }

    fn definition(&self) -> Option<&Json> {
        if let Form::Definition(definition) = &self.tool.form { Some(definition) } else { None }
    }

    fn is_called(&self, name: &str) -> bool {
        self.name == name || self.field("name").is_some_and(|own| own == name)
    }

    fn describe(&self) -> String {
        match self.field("type").filter(|kind| *kind != self.name) {
            Some(kind) => format!("the provider tool `{}` ({kind})", self.name),
            None => format!("the provider tool `{}`", self.name),
        }
    }
}

impl Runner {
    /// Copies what the tool says of itself onto a call.
    pub(super) fn label(&self, call: CallStarted) -> CallStarted {
        let Settings { action, meta, version, .. } = &self.settings;
        CallStarted { action: action.clone(), meta: meta.clone(), version: version.clone(), ..call }
    }
}

/// Reads a schema in any draft. Fails with the reason if it has no clear meaning.
pub(super) fn read_schema(written: &Json) -> Result<Schema, String> {
    let normalized = schema::normalize(written);
    // One that names its draft is checked by that draft's rules.
    let as_written = written.text_at("/$schema").and_then(|_| Schema::new(written.clone()).ok());
    let mut schema = as_written.map_or_else(|| Schema::new(normalized.clone()), Ok)?;
    schema.json = normalized;
    Ok(schema)
}

/// Fails if `tool` is a function whose input is no object, or has a schema with no clear meaning.
pub(super) fn check_input(AnyTool(tool): &AnyTool) -> Result<()> {
    let Kind::Function(Tool { name, settings, .. }) = tool else { return Ok(()) };
    let Some(input) = input_of(settings) else { return Ok(()) };
    match allows_object(&read_schema(input).map_err(|why| invalid_input(name, &why))?.json) {
        true => Ok(()),
        false => Err(Error::usage(format!("the `input` of `{name}` must describe an object"))),
    }
}

/// Reads as much of a function's schema as is valid, so that one tool of an MCP server does not stop the agent.
fn read_input(written: &Json) -> Result<Schema, String> {
    read_schema(written).ok().filter(|schema| allows_object(&schema.json)).map(Ok).unwrap_or_else(|| {
        let mut salvaged = Node::from(schema::salvage(&schema::normalize(written)));
        salvaged.set("type", "object");
        Schema::new(salvaged.to_json())
    })
}

fn input_of(settings: &Settings) -> Option<&Json> {
    settings.input.as_ref().or_else(|| settings.handler.as_ref()?.schema.as_ref())
}

fn allows_object(schema: &Json) -> bool {
    Node::from(schema).get("type").is_none_or(|types| types.to_json().get().contains(r#""object""#))
}

fn invalid_input(name: &str, why: &str) -> Error {
    Error::usage(format!("the `input` of `{name}` is not a valid JSON Schema: {why}"))
}
