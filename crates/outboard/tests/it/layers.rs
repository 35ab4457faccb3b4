//! Modules depend on each other in one direction only, so that each can be understood from those below it.

mod modules;
mod rules;
mod tests;
mod tokens;

use std::{collections::BTreeSet, fs, path::Path};

use self::modules::Crate;

/// The library's top-level modules. Each may import from those before it.
const LAYERS: &[&str] = &[
    "error",
    "text",
    "json",
    "message",
    "variables",
    "cost",
    "spending",
    "wire",
    "provider",
    "model",
    "tool",
    "config",
    "event",
    "history",
    "store",
    "session",
    "agent",
    "definition",
    "proxy",
    "batch",
    "listing",
];

fn read(name: &str) -> Crate {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name).join("src");
    Crate::read(&|module| {
        let files = match module.join("/") {
            root if root.is_empty() => ["lib.rs".to_owned(), "main.rs".to_owned()],
            path => [format!("{path}.rs"), format!("{path}/mod.rs")],
        };
        let source = files.iter().find_map(|file| fs::read_to_string(src.join(file)).ok());
        source.unwrap_or_else(|| panic!("{name} has neither of {files:?}"))
    })
}

#[track_caller]
fn assert_none(faults: BTreeSet<String>) {
    assert!(faults.is_empty(), "\n{}\n", Vec::from_iter(faults).join("\n"));
}

#[test]
fn the_library_imports_by_module_path() {
    assert_none(rules::through_the_root(&read("outboard")));
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    assert_none(rules::against_the_order(&read("outboard"), LAYERS));
}

#[test]
fn sibling_modules_form_no_circle() {
    let circles = |name| rules::circles(&read(name)).into_iter().map(move |circle| format!("in {name}: {circle}"));
    assert_none(
        ["outboard", "outboard-cli", "outboard-gateway", "outboard-server", "outboard-testkit"]
            .into_iter()
            .flat_map(circles)
            .collect(),
    );
}
