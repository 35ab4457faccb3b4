//! The presets that can be served, and the function that a model is given for each.

use super::{Form, ProviderTool};
use crate::{
    json::{Json, object},
    wire::Family,
};

const CITING: &str = " Each result has a `cite` marker such as [1]. After each statement that rests on a result, \
    write a space and that marker. Write no list of sources.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preset {
    Search,
    Fetch,
    Code,
}

impl Preset {
    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Search, Self::Fetch, Self::Code].into_iter().find(|preset| preset.name() == name)
    }

    pub(crate) fn of(tool: &ProviderTool) -> Option<Self> {
        if let Form::Preset(name) = &tool.form { Self::named(name) } else { None }
    }

    pub(crate) fn family(self) -> Family {
        match self {
            Self::Search => Family::WEB_SEARCH,
            Self::Fetch => Family::WEB_FETCH,
            Self::Code => Family::CODE,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.family().name()
    }

    /// The line of an agent file that makes it work on any model.
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Search => "via: [native, tavily]",
            Self::Fetch => "via: [native, local]",
            Self::Code => "via: [native, { model: anthropic/claude-opus-5 }]",
        }
    }

    /// What it does, in or out of a conversation.
    pub(crate) fn summary(self) -> &'static str {
        match self {
            Self::Search => "Searches the web, and returns pages with their URLs and passages.",
            Self::Fetch => "Reads a web page or a PDF.",
            Self::Code => "Runs Python in a sandbox, and returns what it printed and the files that it wrote.",
        }
    }

    /// What the model of a turn is told. With `numbers`, it is to cite the results by number.
    pub(crate) fn description(self, numbers: bool) -> String {
        let rule = match self {
            Self::Search => "",
            Self::Fetch => " The URL must be one that the user or an earlier result gave.",
            Self::Code => " The sandbox has the user's attachments under their names, also those that you cannot read.",
        };
        format!("{}{rule}{}", self.summary(), if numbers && self != Self::Code { CITING } else { "" })
    }

    /// The one field of the function's input, and its description.
    fn field(self) -> (&'static str, &'static str) {
        match self {
            Self::Search => ("query", "What to search for."),
            Self::Fetch => ("url", "An http or https URL."),
            Self::Code => ("code", "The Python code."),
        }
    }

    pub(crate) fn input_schema(self) -> Json {
        let (name, description) = self.field();
        let mut properties = object! {};
        properties.set(name, object! {"type": "string", "description": description});
        object! {"type": "object", "properties": properties, "required": vec![name.into()]}.to_json()
    }

    /// The query, URL or code of a call. Fails with what the model is told.
    pub(crate) fn argument(self, input: &Json) -> Result<String, String> {
        let (name, _) = self.field();
        let input = input.to_value();
        let text = input[name].as_str().filter(|text| !text.trim().is_empty());
        text.map(str::to_owned).ok_or_else(|| format!("it needs `{name}`, a string that is not blank"))
    }
}
