//! Turns a preset into one provider's definition.

use crate::json::{Json, Node, object};

/// How one provider spells a preset.
pub(crate) struct Recipe {
    pub(crate) preset: &'static str,
    /// The tool's JSON. A provider that switches the feature on in the request body has none.
    pub(crate) definition: Option<&'static str>,
    /// Top-level request fields that it needs.
    pub(crate) body: Option<&'static str>,
    /// The options that the provider has, by our name.
    pub(crate) options: &'static [(&'static str, Slot)],
}

/// Where an option's value goes, as a dotted path.
pub(crate) enum Slot {
    Definition(&'static str),
    /// In the definition, marked `"type": "approximate"`.
    Location(&'static str),
    Body(&'static str),
}

/// A preset as one provider takes it.
pub(crate) struct Expanded {
    pub(crate) definition: Option<Json>,
    pub(crate) body: Option<Json>,
    /// The options that the provider lacks.
    pub(crate) lacking: Vec<String>,
}

impl Recipe {
    pub(crate) fn expand(&self, options: &[(String, Json)]) -> Expanded {
        let template = |json: Option<&'static str>| json.map_or(Node::Absent, |json| Node::Raw(json.into()));
        let (mut definition, mut body, mut lacking) = (template(self.definition), template(self.body), Vec::new());
        for (option, value) in options {
            match self.options.iter().find(|(name, _)| name == option).map(|(_, slot)| slot) {
                Some(Slot::Definition(path)) => *definition.at(path) = value.into(),
                Some(Slot::Location(path)) => {
                    *definition.at(path) = object! {"type": "approximate"};
                    definition.at(path).merge(value.into());
                }
                Some(Slot::Body(path)) => *body.at(path) = value.into(),
                None => lacking.push(option.clone()),
            }
        }
        let written = |node: Node<'_>| (!matches!(node, Node::Absent)).then(|| node.to_json());
        Expanded { definition: written(definition), body: written(body), lacking }
    }
}
