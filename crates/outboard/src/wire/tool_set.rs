//! The tools of one request.

use super::{
    Family, Wire,
    schema::{self, StrictMode},
};
use crate::{
    json::{Json, Node},
    text::Fingerprint,
};

/// What one model is sent: pins applied, presets expanded, secrets filled in and caps lowered.
#[derive(Clone, Default)]
pub(crate) struct ToolSet {
    pub(crate) provider_tools: Vec<DeclaredTool>,
    pub(crate) functions: Vec<Function>,
    /// The beta flags of the model and the provider tools, each once.
    pub(crate) betas: Vec<String>,
    /// The functions whose names the provider reserves: each one's own name, and the name that it has in `functions`.
    pub(crate) aliases: Vec<(String, String)>,
}

/// A provider tool.
#[derive(Clone)]
pub(crate) struct DeclaredTool {
    /// What events and bills call it.
    pub(crate) name: String,
    /// The definition's `type`, or the first key of the keyed form.
    pub(crate) kind: String,
    pub(crate) family: Family,
    pub(crate) definition: Json,
    /// Top-level request fields that it needs. They are merged in after the wire has encoded the request.
    pub(crate) body: Option<Json>,
}

/// A function of ours.
#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) description: String,
    /// A JSON Schema whose root has `"type": "object"`.
    pub(crate) input: Json,
    /// Fields to merge into the declaration.
    pub(crate) body: Option<Json>,
}

/// Tools that a host is known not to take: the start of their type, and the reason with what to use instead.
/// An empty start stands for every type but `function` and `custom`.
pub(crate) type Refusals = &'static [(&'static str, &'static str)];

impl ToolSet {
    pub(crate) fn is_empty(&self) -> bool {
        self.provider_tools.is_empty() && self.functions.is_empty()
    }

    /// Changes when a tool comes or goes, and not with its caps or secrets. Its values are stored.
    pub(crate) fn fingerprint(&self) -> u64 {
        let provider_tools =
            self.provider_tools.iter().flat_map(|provider_tool| [&provider_tool.name, &provider_tool.kind]);
        let names = provider_tools.chain(self.functions.iter().map(|function| &function.name));
        names.fold(Fingerprint::of([]), Fingerprint::and).0
    }

    /// The first provider tool of `family`.
    pub(crate) fn find(&self, family: Family) -> Option<&DeclaredTool> {
        self.provider_tools.iter().find(|provider_tool| provider_tool.family == family)
    }

    /// Whether `name` is that of the provider's own search, fetch or sandbox, and of no function.
    pub(crate) fn hosts(&self, name: &str) -> bool {
        let is_preset = |family| [Family::WEB_SEARCH, Family::WEB_FETCH, Family::CODE].contains(&family);
        self.provider_tools.iter().any(|tool| tool.name == name && is_preset(tool.family)) && !self.has_function(name)
    }

    pub(crate) fn has_function(&self, name: &str) -> bool {
        self.functions.iter().any(|function| function.name == name)
    }

    /// Puts the functions in the form that `model` takes, under names that it leaves free.
    pub(crate) fn adapt_functions(&mut self, wire: &dyn Wire, model: &str) {
        for index in 0..self.functions.len() {
            let mut function = wire.declare(model, &self.functions[index]);
            if wire.reserves(model, &function.name, self) {
                let mut alias = format!("{}_function", function.name);
                while self.has_function(&alias)
                    || self.provider_tools.iter().any(|provider_tool| provider_tool.name == alias)
                {
                    alias.push('_');
                }
                self.aliases.push((std::mem::replace(&mut function.name, alias.clone()), alias));
            }
            self.functions[index] = function;
        }
    }

    /// The name under which the model knows the function `name`.
    pub(crate) fn declared_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.iter().find(|(own, _)| own == name).map_or(name, |(_, alias)| alias)
    }

    /// The name of the function that the model calls `name`.
    pub(crate) fn own_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.iter().find(|(_, alias)| alias == name).map_or(name, |(own, _)| own)
    }
}

impl DeclaredTool {
    /// The name of its fee in the price tables.
    pub(crate) fn fee(&self) -> &str {
        match self.family {
            Family::WEB_SEARCH if self.kind.starts_with("web_search_preview") => "web_search_preview",
            Family::OTHER => &self.kind,
            family => family.name(),
        }
    }

    pub(crate) fn refused_by(&self, refusals: Refusals) -> Option<String> {
        let is_hosted = !matches!(&*self.kind, "function" | "custom");
        let found = refusals.iter().find(|(start, _)| is_hosted && self.kind.starts_with(start));
        found.map(|(_, reason)| (*reason).into())
    }

    /// The string at a path of keys in the definition.
    pub(crate) fn text(&self, path: &str) -> Option<String> {
        self.definition.text_at(path).map(Into::into)
    }
}

impl Function {
    /// The function as Claude takes it, on any wire.
    pub(super) fn for_claude(&self) -> Self {
        let input = schema::edited(&self.input, schema::describe_odd_properties);
        Self { input, ..self.clone() }.strict_if_asked(&StrictMode::CLAUDE)
    }

    /// With `strict: true` in its body, the input gets its strict form. If it has none, the function is not strict.
    pub(super) fn strict_if_asked(self, mode: &StrictMode) -> Self {
        let mut body = Node::from(self.body.clone());
        if body.take("strict").is_none_or(|strict| strict.to_json().get() != "true") {
            return self;
        }
        match mode.form_of(&self.input) {
            Some(input) => Self { input, ..self },
            None => {
                let name = &self.name;
                tracing::warn!(target: "outboard", "{name} is declared without `strict`, which cannot express its input");
                Self { body: Some(body.to_json()), ..self }
            }
        }
    }

    /// The wire's `declaration` of this function, with the user's extra fields.
    pub(crate) fn with_body<'a>(&'a self, mut declaration: Node<'a>) -> Node<'a> {
        if let Some(body) = &self.body {
            declaration.merge(body.into());
        }
        declaration
    }
}
