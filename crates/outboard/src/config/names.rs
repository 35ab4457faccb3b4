//! What the name of a model means, given a configuration's aliases and providers.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use super::{
    field::{Field, nearest},
    model::{ModelItem, SharedKeys, split_id},
    pattern::Pattern,
    target::Target,
    value::{Flaw, Read},
};
use crate::provider;

#[derive(Default)]
pub(super) struct Names {
    /// The aliases and patterns as written, in the file's order. The other fields refer to them by index.
    written: Vec<String>,
    exact: HashMap<String, usize>,
    /// The most specific first.
    patterns: Vec<(Pattern, usize)>,
    /// The models of each, with other aliases written out.
    pub(super) targets: Vec<Vec<Target>>,
    pub(super) providers: BTreeMap<String, SharedKeys>,
}

/// What an item of a fallback list names.
pub(super) enum Meaning {
    Model(Box<Target>),
    Alias(usize),
}

impl Names {
    /// Its `targets` are still to be filled in.
    pub(super) fn new(written: Vec<String>, providers: BTreeMap<String, SharedKeys>) -> Self {
        let (mut exact, mut patterns) = (HashMap::new(), Vec::new());
        for (index, name) in written.iter().enumerate() {
            match Pattern::new(name) {
                Some(pattern) => patterns.push((pattern, index)),
                None => exact.extend([(name.clone(), index)]),
            }
        }
        patterns.sort_by_key(|(pattern, _)| Reverse(pattern.specificity()));
        Self { written, exact, patterns, targets: Vec::new(), providers }
    }

    /// The aliases that are not patterns, in the file's order.
    pub(super) fn aliases(&self) -> impl Iterator<Item = &str> {
        self.written.iter().map(String::as_str).filter(|name| self.exact.contains_key(*name))
    }

    /// The models that `name` stands for. Its provider may be one that nobody knows.
    pub(super) fn find(&self, name: &str) -> Option<Vec<Target>> {
        match self.alias(name) {
            Some(index) => Some(self.targets[index].clone()),
            None => self.plain(name).map(|target| vec![target]),
        }
    }

    /// The models that the item at `field` stands for, each with the item's own keys.
    pub(super) fn expand(&self, item: &ModelItem, field: &Field<'_>) -> Read<Vec<Target>> {
        match self.meaning(item, field)? {
            Meaning::Model(target) => with_keys(vec![*target], item, field),
            Meaning::Alias(index) => with_keys(self.targets[index].clone(), item, field),
        }
    }

    /// A model that is written with a base URL or a secret is never redirected: they would go to another host.
    pub(super) fn meaning(&self, item: &ModelItem, field: &Field<'_>) -> Read<Meaning> {
        let (name, is_bound) = (item.name(), item.keys().is_some_and(SharedKeys::is_bound_to_a_host));
        if let Some((provider, name)) = item.provider_and_name().filter(|_| is_bound || item.has_provider_key()) {
            return Ok(Meaning::Model(self.target(provider, name).into()));
        }
        match (self.alias(name), self.plain(name)) {
            (Some(_), Some(_)) if is_bound => Err(field.at("model").flaw(
                "is both an alias and a vendor's model, so its base URL or secret could be meant for either: \
                 write PROVIDER/MODEL",
            )),
            (Some(index), _) => Ok(Meaning::Alias(index)),
            (None, Some(target)) => Ok(Meaning::Model(target.into())),
            (None, None) => Err(self.unknown(name, &field.at("model"))),
        }
    }

    /// The model that `name` would mean if there were no aliases.
    pub(super) fn plain(&self, name: &str) -> Option<Target> {
        let (provider, name) = split_id(name).or_else(|| Some((provider::vendor_of(name)?, name)))?;
        Some(self.target(provider, name))
    }

    /// The labels of the built-in providers, and then those that the configuration adds.
    pub(super) fn labels(&self) -> Vec<&str> {
        let mut labels = provider::labels();
        labels.extend(self.providers.keys().map(String::as_str).filter(|label| !provider::is_built_in(label)));
        labels
    }

    pub(super) fn has_provider(&self, label: &str) -> bool {
        self.providers.contains_key(label) || provider::is_built_in(label)
    }

    /// Whether `name` is `PROVIDER/MODEL`, for a provider that is built in or configured.
    pub(super) fn starts_with_provider(&self, name: &str) -> bool {
        split_id(name).is_some_and(|(label, _)| self.has_provider(label))
    }

    /// How a model may be written, for someone who wrote `name`.
    pub(super) fn advice(&self, name: &str) -> String {
        let forms = "PROVIDER/MODEL, such as anthropic/claude-opus-5, a vendor's own name, such as gpt-5.6, or an alias \
                     from the configuration";
        match nearest(name, &self.aliases().collect::<Vec<_>>()) {
            Some(alias) => format!("{forms}: did you mean `{alias}`?"),
            None => forms.into(),
        }
    }

    fn unknown(&self, name: &str, field: &Field<'_>) -> Flaw {
        field.flaw(format_args!("must be {}", self.advice(name)))
    }

    /// Someone who names a provider means it, so only a pattern that has a slash too can overrule them.
    fn alias(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| {
            let needs_slash = !self.patterns.is_empty() && self.starts_with_provider(name);
            let applies = |pattern: &Pattern| (pattern.has_slash() || !needs_slash) && pattern.matches(name);
            self.patterns.iter().find(|(pattern, _)| applies(pattern)).map(|(_, index)| *index)
        })
    }

    fn target(&self, provider: &str, name: &str) -> Target {
        Target {
            provider: provider.into(),
            name: name.into(),
            keys: SharedKeys::default(),
            provider_keys: self.providers.get(provider).cloned().unwrap_or_default(),
            is_aliased: false,
            is_reached_by_alias: false,
        }
    }
}

/// Puts the keys of `item` over those of the `targets` that it names.
pub(super) fn with_keys(mut targets: Vec<Target>, item: &ModelItem, field: &Field<'_>) -> Read<Vec<Target>> {
    let Some(keys) = item.keys() else { return Ok(targets) };
    if keys.is_bound_to_a_host() && !targets.iter().all(|target| target.shares_place_with(&targets[0])) {
        return Err(field.flaw(
            "has a `baseUrl`, an `apiKeyEnv`, `headers` or a secret, but names an alias for models at several hosts: \
             write those keys on the one model that they are meant for",
        ));
    }
    targets.iter_mut().for_each(|target| target.keys = keys.over(&target.keys));
    Ok(targets)
}
