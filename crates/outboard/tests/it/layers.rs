//! The library's modules depend on each other in one direction only.

use std::{fs, path::Path};

const LAYERS: &[&str] = &[
    "error",
    "conversation",
    "variables",
    "cost",
    "transport",
    "wire",
    "provider",
    "model",
    "tool",
    "session",
    "agent",
    "definition",
];

fn check(path: &Path, later: &[&str]) {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().for_each(|entry| check(&entry.unwrap().path(), later));
    }
    let source = fs::read_to_string(path).unwrap();
    for import in source.split("use crate::").skip(1).filter_map(|rest| rest.split(';').next()) {
        let mut roots = import.split(['{', ',']).filter_map(|part| Some(part.trim().split_once("::")?.0));
        assert_eq!(roots.find(|root| later.contains(root)), None, "{}", path.display());
    }
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        if !path.ends_with("lib.rs") {
            let place = LAYERS.iter().position(|layer| path.file_stem().unwrap() == *layer).expect("it has a layer");
            check(&path, &LAYERS[place + 1..]);
        }
    }
}
