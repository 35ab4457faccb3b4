//! The tools that a client declares, and the names that its functions have at a provider.

use outboard::{Json, proxy};

use crate::{json::Field, limits, problem::Result};

#[derive(Default)]
pub(crate) struct Tools<'a> {
    pub(crate) functions: Vec<Function>,
    pub(crate) hosted: Vec<Hosted<'a>>,
    pub(crate) choice: Option<Choice>,
}

/// A tool that the client runs.
#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    /// The name that the model sees. Every provider accepts it.
    pub(crate) declared_name: String,
    pub(crate) description: String,
    pub(crate) input: Json,
    pub(crate) form: Form,
}

/// How the client takes a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// With JSON arguments.
    Function,
    /// With plain text, which the model writes as the argument `input`.
    Custom,
    /// As a search among the client's own tools.
    ToolSearch,
}

/// A tool that the provider runs.
pub(crate) struct Hosted<'a> {
    pub(crate) definition: Field<'a>,
    /// The preset that does the same at any vendor, if there is one.
    pub(crate) preset: Option<&'static str>,
    pub(crate) options: Vec<(&'static str, Json)>,
    /// The tool choice lets the model use it.
    pub(crate) is_allowed: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Choice {
    Auto,
    None,
    Required,
    /// By its declared name.
    Function(String),
    Preset(&'static str),
}

impl Function {
    /// `input` is its JSON Schema.
    pub(crate) fn new(name: &str, description: Option<impl Into<String>>, input: Option<Field<'_>>) -> Result<Self> {
        let input = input.map(|schema| schema.object().map(|_| schema.to_json())).transpose()?;
        Ok(Self {
            name: name.into(),
            namespace: None,
            declared_name: String::new(),
            description: description.map(Into::into).unwrap_or_default(),
            input: input.unwrap_or_else(|| serde_json::json!({"type": "object", "properties": {}}).into()),
            form: Form::Function,
        })
    }

    /// A tool whose input is plain text, which may have to fit a `grammar`.
    pub(crate) fn custom(name: &str, description: Option<impl Into<String>>, grammar: Option<&str>) -> Result<Self> {
        let about = grammar.map_or_else(
            || "The tool's whole input, as plain text.".into(),
            |grammar| format!("The tool's whole input, as plain text that fits this grammar:\n{grammar}"),
        );
        let text = serde_json::json!({"type": "string", "description": about});
        let input = serde_json::json!({"type": "object", "properties": {"input": text}, "required": ["input"]});
        Ok(Self { input: input.into(), form: Form::Custom, ..Self::new(name, description, None)? })
    }
}

impl Hosted<'_> {
    /// Adds an option unless its value is an empty list.
    pub(crate) fn option(&mut self, name: &'static str, value: Option<Field<'_>>) {
        self.options.extend(value.filter(|value| value.raw() != "[]").map(|value| (name, value.to_json())));
    }

    pub(crate) fn domains(&mut self, name: &'static str, list: Option<Field<'_>>) -> Result<()> {
        if let Some(list) = list {
            list.list()?.try_for_each(|domain| domain.string().map(drop))?;
        }
        self.option(name, list);
        Ok(())
    }

    /// Every vendor has these fields beside its own `type`.
    pub(crate) fn location(&mut self, place: Option<Field<'_>>) -> Result<()> {
        let Some(place) = place.map(Field::object).transpose()? else { return Ok(()) };
        let fields = ["city", "region", "country", "timezone"].into_iter();
        let fields: Vec<_> = fields.filter_map(|key| Some((key.into(), place.get(key)?.into()))).collect();
        self.options.extend((!fields.is_empty()).then(|| ("userLocation", proxy::Node::Object(fields).to_json())));
        Ok(())
    }

    pub(crate) fn restricts_domains(&self) -> bool {
        self.options.iter().any(|(name, _)| name.ends_with("Domains"))
    }
}

impl<'a> Tools<'a> {
    /// A function that is declared again, as a tool search can do, is ignored.
    pub(crate) fn add_function(&mut self, definition: Field<'_>, mut function: Function) -> Result<()> {
        self.require_room(definition)?;
        if function.name.is_empty() {
            return Err(definition.invalid("has an empty name"));
        }
        if self.find(function.namespace.as_deref(), &function.name).is_none() {
            let plain = joined(function.namespace.as_deref(), &function.name);
            let numbered = (2..).map(|number| proxy::portable_name(&format!("{plain}_{number}")));
            let mut names =
                std::iter::once(plain.clone()).chain(numbered).skip_while(|name| self.declared(name).is_some());
            function.declared_name = names.next().expect("the numbers do not run out");
            self.functions.push(function);
        }
        Ok(())
    }

    pub(crate) fn add_hosted(
        &mut self,
        definition: Field<'a>,
        preset: Option<&'static str>,
    ) -> Result<&mut Hosted<'a>> {
        self.require_room(definition)?;
        Ok(self.hosted.push_mut(Hosted { definition, preset, options: Vec::new(), is_allowed: true }))
    }

    /// The name that the model knows a function by, also one that the client no longer declares.
    pub(crate) fn declared_name(&self, namespace: Option<&str>, name: &str) -> String {
        self.find(namespace, name).map_or_else(|| joined(namespace, name), |function| function.declared_name.clone())
    }

    pub(crate) fn declared(&self, declared_name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.declared_name == declared_name)
    }

    fn find(&self, namespace: Option<&str>, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name && function.namespace.as_deref() == namespace)
    }

    fn require_room(&self, definition: Field<'_>) -> Result<()> {
        match self.functions.len() + self.hosted.len() < limits::TOOLS {
            true => Ok(()),
            false => Err(definition.invalid(format_args!("passes the limit of {} tools", limits::TOOLS))),
        }
    }
}

fn joined(namespace: Option<&str>, name: &str) -> String {
    proxy::portable_name(
        &namespace.map_or_else(|| name.into(), |space| format!("{}__{name}", space.trim_end_matches('_'))),
    )
}
