//! Makes a call legal before it goes back. A model can make up any name, and its arguments can be cut off.
//!
//! A call is changed in the same way in every request, so caches hold, and so does reasoning that is signed over it.

use std::borrow::Cow;

use super::{Replayed, ToolSet};
use crate::{
    json::{Json, Node, object},
    message::BlockRole,
    text::Fingerprint,
};

/// `name` as every provider accepts it.
pub(crate) fn portable_name(name: &str) -> Cow<'_, str> {
    if is_name(name, "_-", 64) {
        return name.into();
    }
    let mut plain = name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '-', "_");
    if !plain.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_') {
        plain.insert(0, '_');
    }
    if plain.len() > 64 { format!("{}_{:08x}", &plain[..55], Fingerprint::of(name).0 as u32) } else { plain }.into()
}

fn is_name(name: &str, punctuation: &str, longest: usize) -> bool {
    name.len() <= longest
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.chars().all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

/// How one wire writes a call, and which names it takes.
pub(super) struct CallFormat {
    /// The key of the object that has the name and the arguments, unless the block itself has them.
    pub(super) inside: Option<&'static str>,
    pub(super) arguments: &'static str,
    /// The arguments are JSON in a string.
    pub(super) as_text: bool,
    /// What a name may have beside letters and digits.
    pub(super) punctuation: &'static str,
    pub(super) longest_name: usize,
}

impl CallFormat {
    pub(super) const USUAL: Self =
        Self { inside: None, arguments: "arguments", as_text: false, punctuation: "_-", longest_name: 64 };

    /// The name for a call and for its result. A provider tool's own name is legal, since the provider took it.
    pub(super) fn name<'a>(&self, name: &'a str, tool_set: &ToolSet) -> Cow<'a, str> {
        let is_declared = || {
            let field = format!(r#""name":{}"#, Json::string(name));
            tool_set.provider_tools.iter().any(|provider_tool| provider_tool.definition.get().contains(&field))
        };
        if is_name(name, self.punctuation, self.longest_name) || is_declared() {
            name.into()
        } else {
            portable_name(name)
        }
    }

    /// `block` as it goes back, which is as it came unless it is a call that the provider would refuse.
    pub(super) fn replay<'a>(&self, block: &'a Replayed<'a>, tool_set: &ToolSet) -> Node<'a> {
        self.mended(block, tool_set).unwrap_or_else(|| block.into())
    }

    /// The legal form of `block`, if it is a call that the provider would refuse.
    pub(super) fn mended<'a>(&self, block: &'a Replayed<'a>, tool_set: &ToolSet) -> Option<Node<'a>> {
        if *block.role != BlockRole::Call {
            return None;
        }
        let mut edited = Node::from(block);
        let call = match self.inside {
            Some(key) => edited.get(key)?,
            None => &mut edited,
        };
        (self.mend_name(call, tool_set) | self.mend_arguments(call)).then_some(edited)
    }

    fn mend_name(&self, call: &mut Node<'_>, tool_set: &ToolSet) -> bool {
        let written = call.get("name").map(|name| name.to_json());
        let written = written.as_ref().filter(|name| name.is_string()).map(Json::to_text).unwrap_or_default();
        let Cow::Owned(legal) = self.name(&written, tool_set) else { return false };
        call.set("name", legal);
        true
    }

    /// Arguments that are no object become the one field of an object, so the model still sees what it wrote.
    fn mend_arguments(&self, call: &mut Node<'_>) -> bool {
        let Some(arguments) = call.get(self.arguments) else { return false };
        if !self.as_text && matches!(arguments, Node::Raw(text) if text.starts_with('{')) {
            return false;
        }
        let written = arguments.to_json();
        let parsed = if self.as_text { written.to_text().parse().ok() } else { None };
        let legal = match parsed.unwrap_or_else(|| written.clone()) {
            value if value.is_object() && self.as_text == written.is_string() => return false,
            value if value.is_object() => value,
            value if matches!(value.to_text().trim(), "" | "null") => Json::empty_object(),
            value => object! {"input": value}.to_json(),
        };
        *arguments = if self.as_text { legal.get().to_owned().into() } else { legal.into() };
        true
    }
}
