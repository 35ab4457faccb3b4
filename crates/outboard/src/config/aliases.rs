//! Writes out the aliases of a configuration once, so that looking one up follows no chain.

use super::{
    field::Field,
    model::ModelItem,
    names::{Meaning, Names, with_keys},
    target::{self, Target},
    value::Read,
};

/// How many aliases may lead to one another in a row.
const MAX_DEPTH: usize = 16;

/// One entry of `models`.
pub(super) struct Alias<'a> {
    pub(super) name: &'a str,
    pub(super) items: &'a [ModelItem],
    pub(super) field: Field<'a>,
}

/// The models of each of `aliases`, which `names` knows by the same indices.
pub(super) fn write_out(aliases: &[Alias<'_>], names: &Names) -> Read<Vec<Vec<Target>>> {
    let mut writer = Writer { aliases, names, done: vec![None; aliases.len()], open: Vec::new() };
    (0..aliases.len()).map(|index| writer.alias(index)).collect()
}

struct Writer<'a> {
    aliases: &'a [Alias<'a>],
    names: &'a Names,
    done: Vec<Option<Vec<Target>>>,
    /// The aliases that led to the one being written out, and that one.
    open: Vec<usize>,
}

impl Writer<'_> {
    fn alias(&mut self, index: usize) -> Read<Vec<Target>> {
        if let Some(targets) = &self.done[index] {
            return Ok(targets.clone());
        }
        let Alias { items, field, .. } = &self.aliases[index];
        if items.is_empty() {
            return Err(field.flaw("needs at least one model"));
        }
        self.open.push(index);
        let mut list = Vec::new();
        for (item, field) in items.iter().zip(field.items()) {
            let mut targets = with_keys(self.item(item, &field)?, item, &field)?;
            for target in &mut targets {
                target.is_aliased = true;
                target.is_reached_by_alias = target.keys.is_bound_to_a_host();
                target.to_model().spec().map_err(|error| field.flaw(format_args!("cannot be used: {error}")))?;
            }
            target::extend(&mut list, targets, &field)?;
        }
        self.open.pop();
        self.done[index] = Some(list.clone());
        Ok(list)
    }

    fn item(&mut self, item: &ModelItem, field: &Field<'_>) -> Read<Vec<Target>> {
        let name = item.name();
        if name.contains('*') {
            return Err(field.at("model").flaw("must name one model: `*` has a meaning only in the name of an alias"));
        }
        let index = match self.names.meaning(item, field)? {
            Meaning::Model(target) => return Ok(vec![*target]),
            Meaning::Alias(index) => index,
        };
        // Otherwise an alias could not lead to a model that it matches, as in `"claude-*": claude-opus-5`.
        let is_final = self.names.starts_with_provider(name) || self.open.last() == Some(&index);
        if let Some(target) = self.names.plain(name).filter(|_| is_final) {
            return Ok(vec![target]);
        }
        if let Some(start) = self.open.iter().position(|open| *open == index) {
            let circle: Vec<_> = self.open[start..].iter().chain([&index]).map(|at| self.aliases[*at].name).collect();
            let circle = circle.join(" → ");
            return Err(field.flaw(format_args!("makes a circle of aliases, {circle}: write PROVIDER/MODEL in one")));
        }
        if self.open.len() >= MAX_DEPTH {
            return Err(field.flaw(format_args!("makes a chain of aliases longer than the limit of {MAX_DEPTH}")));
        }
        self.alias(index)
    }
}
