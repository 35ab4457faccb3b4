//! An agent's tools, checked and ready to be declared and run.

use crate::{
    AnyTool, Error, Json, ProviderTool, Result, Tool,
    conversation::{Call, Node, Origin},
    event::CallStarted,
    provider,
    tool::{Form, Kind, Schema, Settings, kimi, portable},
    variables::Variables,
    wire::Function,
};

#[derive(Clone, Default)]
pub(super) struct Toolbox {
    pub(super) entries: Vec<Entry>,
    pub(super) functions: Vec<(Function, Runner)>,
}

/// A provider tool with its name settled.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) tool: ProviderTool,
    pub(super) runner: Runner,
}

/// How the calls of one tool are checked and run.
#[derive(Clone)]
pub(super) struct Runner {
    pub(super) settings: Settings,
    pub(super) schema: Option<Schema>,
}

impl Toolbox {
    pub(super) fn new(tools: Vec<AnyTool>) -> Result<Self> {
        let mut toolbox = Self::default();
        let mut functions = Vec::new();
        for AnyTool(tool) in tools {
            match tool {
                Kind::Function(function) => functions.push(function),
                Kind::Provider(tool) => match kimi::preset(&tool)? {
                    Some(function) => functions.push(function),
                    None => toolbox.entries.push(Entry::new(tool)?),
                },
                #[cfg(feature = "mcp")]
                Kind::Mcp(server) => server.check()?,
            }
        }
        functions.into_iter().try_for_each(|function| toolbox.add(function))?;
        Ok(toolbox)
    }

    /// Adds a function. Fails if its name is taken.
    pub(super) fn add(&mut self, Tool { name, description, body, settings }: Tool) -> Result<()> {
        // Otherwise a rung of the ladder would be found to be broken only when it is needed.
        if portable(&name) != name {
            let rule = "use 1 to 64 letters, digits, `_` and `-`, and start with a letter or `_`";
            return Err(Error::usage(format!("providers refuse the function name {name:?}: {rule}")));
        }
        if self.function(&name).is_some() {
            return Err(Error::usage(format!("two functions are named `{name}`: rename one")));
        }
        if let Some(entry) = self.entries.iter().find(|entry| entry.is_called(&name)) {
            let entry = entry.describe();
            return Err(Error::usage(format!(
                "the function `{name}` and {entry} have the same name: rename the function"
            )));
        }
        if body.as_ref().is_some_and(|body| !body.is_object()) {
            return Err(Error::usage(format!("the `body` of `{name}` must be an object")));
        }
        let given = settings.input.clone().or_else(|| settings.handler.as_ref()?.schema.clone());
        let input = object_schema(given.as_ref())
            .ok_or_else(|| Error::usage(format!("the `input` of `{name}` must describe an object")))?;
        let runner = Runner::new(&name, settings, given)?;
        self.functions.push((Function { name, description, input, body }, runner));
        Ok(())
    }

    #[cfg(feature = "mcp")]
    pub(super) fn is_taken(&self, name: &str) -> bool {
        self.function(name).is_some() || self.entries.iter().any(|entry| entry.is_called(name))
    }

    pub(super) fn function(&self, name: &str) -> Option<&Runner> {
        self.functions.iter().find(|(function, _)| function.name == name).map(|(_, runner)| runner)
    }

    /// The entry called `name` that `origin` was sent. Entries for different providers may share a name.
    pub(super) fn entry(&self, name: &str, origin: &Origin) -> Option<&Entry> {
        let row = provider::row(&origin.provider, &origin.model, Some(&origin.wire)).ok()?;
        self.entries.iter().find(|entry| entry.name == name && entry.is_for(&origin.provider, row))
    }

    pub(super) fn runner(&self, call: &Call, origin: &Origin) -> Option<&Runner> {
        match &call.entry {
            Some(name) => self.entry(name, origin).map(|entry| &entry.runner),
            None => self.function(&call.name),
        }
    }

    /// The variables that the tools name as secrets.
    pub(super) fn secret_variables(&self) -> impl Iterator<Item = String> {
        let entries = self.entries.iter().flat_map(|entry| entry.definition().into_iter().chain(&entry.tool.body));
        entries.chain(self.functions.iter().flat_map(|(function, _)| &function.body)).flat_map(Variables::named_in)
    }
}

impl Entry {
    fn new(tool: ProviderTool) -> Result<Self> {
        let name = tool.checked_name()?;
        let runner = Runner::new(&name, tool.settings.clone(), tool.settings.input.clone())?;
        Ok(Self { name, tool, runner })
    }

    /// Whether its pin, if it has one, lets it go to this provider.
    pub(super) fn is_for(&self, label: &str, row: &provider::Row) -> bool {
        let speaks_anthropic = row.wire.traits().name == "messages";
        let fits = |pin: &str| pin == label || pin == row.serves || pin == "anthropic" && speaks_anthropic;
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

    fn new(name: &str, settings: Settings, schema: Option<Json>) -> Result<Self> {
        let schema = schema.map(Schema::new).transpose();
        let invalid = |why| Error::usage(format!("the `input` of `{name}` is not a valid JSON Schema: {why}"));
        Ok(Self { settings, schema: schema.map_err(invalid)? })
    }
}

/// Providers want a function's schema to say that it is an object.
fn object_schema(schema: Option<&Json>) -> Option<Json> {
    let mut schema = schema.map_or(Node::Raw(r#"{"type":"object","properties":{}}"#.into()), Node::from);
    match schema.get("type").map(|kind| kind.to_json()) {
        Some(kind) if kind.get() != r#""object""# => return None,
        Some(_) => {}
        None => schema.set("type", "object"),
    }
    Some(schema.to_json())
}
