//! Reads a crate's modules, and works out which modules each path in them leads to.

use std::collections::{BTreeMap, BTreeSet};

use super::tokens::{bracketed, tokens};

/// A longer chain of `use` is one that leads back to itself, as `use tempfile::tempfile` seems to.
const MAX_REEXPORTS: usize = 16;

/// The parts of a path. That of a module starts below the crate's root, so the root's is empty.
pub(super) type Path = Vec<String>;

/// Every module of a crate, but for its test modules.
pub(super) struct Crate(BTreeMap<Path, Module>);

#[derive(Default)]
struct Module {
    /// All that it writes, in a `use` or inline.
    paths: Vec<Path>,
    /// What each `use` brings in, by name.
    names: BTreeMap<String, Path>,
    /// The modules that it brings in with `*`.
    globs: Vec<Path>,
    /// The names of the items that it defines.
    items: BTreeSet<String>,
}

/// One module's use of another.
pub(super) struct Import {
    pub(super) from: Path,
    /// The module that defines the item, or one whose re-export leads there.
    pub(super) to: Path,
    pub(super) written: Path,
    /// Whether `to` only passes the item on.
    pub(super) is_reexport: bool,
}

impl Crate {
    /// `source` gives the text of a module's file.
    pub(super) fn read(source: &dyn Fn(&[String]) -> String) -> Crate {
        let mut modules = Crate(BTreeMap::new());
        modules.add(Path::new(), &tokens(&source(&[])), source);
        modules
    }

    fn add(&mut self, path: Path, mut rest: &[&str], source: &dyn Fn(&[String]) -> String) {
        let mut module = Module::default();
        let mut is_test = false;
        while let [first, after @ ..] = rest {
            let child = |name: &str| [&path[..], &[name.to_owned()]].concat();
            rest = match rest {
                ["#", "[", "cfg", "(", "test", ")", ..] | ["#", "[", "cfg", "(", "all", "(", "test", ..] => {
                    is_test = true;
                    bracketed(after).1
                }
                ["mod", name, ";", after @ ..] => {
                    if !std::mem::take(&mut is_test) {
                        self.add(child(name), &tokens(&source(&child(name))), source);
                    }
                    after
                }
                ["mod", name, "{", ..] => {
                    let (inside, after) = bracketed(&rest[2..]);
                    if !std::mem::take(&mut is_test) {
                        self.add(child(name), inside, source);
                    }
                    after
                }
                // Neither a visibility nor the bound `use<…>` imports anything.
                ["pub", "(", "in", ..] => bracketed(after).1,
                ["use", "<", ..] => after,
                ["use", ..] => module.read_use(Path::new(), after),
                ["struct" | "enum" | "trait" | "type" | "fn" | "const" | "static", name, ..] => {
                    module.items.insert((*name).to_owned());
                    after
                }
                [_, "::", ..] if is_word(first) => {
                    let (written, after) = read_path(Path::new(), rest);
                    module.paths.push(written);
                    after
                }
                _ => {
                    // The attribute was on an item that is no module.
                    is_test &= !matches!(*first, ";" | "{");
                    after
                }
            };
        }
        self.0.insert(path, module);
    }

    pub(super) fn top_level(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter(|path| path.len() == 1).map(|path| path[0].as_str())
    }

    pub(super) fn imports(&self) -> Vec<Import> {
        let mut imports = Vec::new();
        for (from, module) in &self.0 {
            for written in &module.paths {
                let mut through = Vec::new();
                let target = self.resolve(from, written, &mut through);
                let reached = through.into_iter().map(|to| (to, true)).chain(target.map(|to| (to, false)));
                imports.extend(reached.filter(|(to, _)| to != from).map(|(to, is_reexport)| Import {
                    from: from.clone(),
                    to,
                    written: written.clone(),
                    is_reexport,
                }));
            }
        }
        imports
    }

    /// The module that `written` names, or that defines the item which it names. `None` if that is in another crate.
    /// The modules whose `use` was followed on the way are added to `through`.
    fn resolve(&self, from: &Path, written: &[String], through: &mut Vec<Path>) -> Option<Path> {
        if through.len() > MAX_REEXPORTS {
            return None;
        }
        let mut here = from.clone();
        for (index, name) in written.iter().enumerate() {
            let child = [&here[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => here.clear(),
                "super" => drop(here.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => here = child,
                _ => {
                    let Some(origin) = self.origin(&here, name) else { return (index > 0).then_some(here) };
                    through.push(here.clone());
                    return self.resolve(&here, &[&origin[..], &written[index + 1..]].concat(), through);
                }
            }
        }
        Some(here)
    }

    /// The path by which a `use` in the module `here` brings in `name`.
    fn origin(&self, here: &Path, name: &str) -> Option<Path> {
        let module = &self.0[here];
        if let Some(path) = module.names.get(name) {
            return Some(path.clone());
        }
        if module.items.contains(name) || module.globs.iter().any(|glob| glob[0] == name) {
            return None;
        }
        let has_name = |glob: &&Path| {
            self.resolve(here, glob, &mut Vec::new()).is_some_and(|target| {
                let (source, child) = (&self.0[&target], [&target[..], &[name.to_owned()]].concat());
                source.items.contains(name) || source.names.contains_key(name) || self.0.contains_key(&child)
            })
        };
        module.globs.iter().find(has_name).map(|glob| [&glob[..], &[name.to_owned()]].concat())
    }
}

impl Module {
    /// Reads one tree of a `use`, such as `a::{b, c::*, d as e}`, and gives the tokens after it.
    fn read_use<'t, 's>(&mut self, prefix: Path, tokens: &'t [&'s str]) -> &'t [&'s str] {
        let (mut path, rest) = read_path(prefix, tokens);
        if path.len() > 1 && path.last().is_some_and(|last| last == "self") {
            path.pop();
        }
        let (name, rest) = match rest {
            ["{", ..] => {
                let (mut inside, after) = bracketed(rest);
                while !inside.is_empty() {
                    inside = self.read_use(path.clone(), inside);
                    inside = inside.strip_prefix(&[","]).unwrap_or(inside);
                }
                return after;
            }
            ["*", after @ ..] => {
                self.globs.push(path.clone());
                self.paths.push(path);
                return after;
            }
            ["as", name, after @ ..] => ((*name).to_owned(), after),
            _ => (path.last().expect("a `use` has a path").clone(), rest),
        };
        self.names.insert(name, path.clone());
        self.paths.push(path);
        rest
    }
}

/// Adds the words of `a::b::c` to `path`, and gives the tokens after them.
fn read_path<'t, 's>(mut path: Path, mut rest: &'t [&'s str]) -> (Path, &'t [&'s str]) {
    loop {
        rest = match rest {
            ["::", after @ ..] => after,
            [word, "::", after @ ..] if is_word(word) => {
                path.push((*word).to_owned());
                after
            }
            [word, after @ ..] if is_word(word) => {
                path.push((*word).to_owned());
                return (path, after);
            }
            _ => return (path, rest),
        };
    }
}

fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || first == '_')
}
