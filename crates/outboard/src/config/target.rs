//! One model that a name stands for, with the keys that apply to it.

use super::{field::Field, model::SharedKeys, value::Read};
use crate::model::Model;

/// The longest fallback list that aliases may make.
const MAX_MODELS: usize = 64;

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) provider: String,
    pub(crate) name: String,
    /// Those written beside the name, over those of the aliases that led here.
    pub(super) keys: SharedKeys,
    /// The configuration's keys for the provider.
    pub(super) provider_keys: SharedKeys,
    pub(crate) is_aliased: bool,
    /// An alias says where the model is, or what secret it is sent.
    pub(crate) is_reached_by_alias: bool,
}

impl Target {
    pub(crate) fn to_model(&self) -> Model {
        self.keys.over(&self.provider_keys).apply(self.bare())
    }

    /// The model with only its provider's keys, reached like `sibling` if there is one.
    pub(crate) fn to_model_like(&self, sibling: Option<&Model>) -> Model {
        let Some(sibling) = sibling else { return self.provider_keys.apply(self.bare()) };
        self.provider_keys.sent_to(sibling.base_url.as_deref()).apply(self.bare()).reached_like(sibling)
    }

    /// Sets on `model` the keys that are not the provider's.
    pub(crate) fn apply(&self, model: Model) -> Model {
        self.keys.apply(model)
    }

    /// Whether a `baseUrl` or an `apiKeyEnv` is written for this very model.
    pub(crate) fn has_own_connection(&self) -> bool {
        self.keys.has_connection()
    }

    /// Whether the configuration has a `baseUrl` or an `apiKeyEnv` for its provider.
    pub(crate) fn has_provider_connection(&self) -> bool {
        self.provider_keys.has_connection()
    }

    /// Whether a secret that is meant for one may be sent to the other.
    pub(super) fn shares_place_with(&self, other: &Self) -> bool {
        self.provider == other.provider && self.keys.base_url == other.keys.base_url
    }

    fn bare(&self) -> Model {
        let mut model = Model::of(&self.provider, &self.name);
        model.is_reached_by_alias = self.is_reached_by_alias;
        model
    }

    fn repeats(&self, other: &Self) -> bool {
        (self.is_aliased || other.is_aliased)
            && (&self.provider, &self.name, &self.keys) == (&other.provider, &other.name, &other.keys)
    }
}

/// Adds the models that `field` stands for to a fallback list. Where aliases overlap, a model is asked only once.
pub(super) fn extend(list: &mut Vec<Target>, more: Vec<Target>, field: &Field<'_>) -> Read<()> {
    for target in more {
        if list.iter().take(MAX_MODELS).any(|earlier| target.repeats(earlier)) {
            continue;
        }
        if target.is_aliased && list.len() >= MAX_MODELS {
            return Err(field.flaw(format_args!("makes the fallback list longer than the limit of {MAX_MODELS}")));
        }
        list.push(target);
    }
    Ok(())
}
