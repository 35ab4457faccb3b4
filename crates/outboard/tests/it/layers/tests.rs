//! The checker itself, on small crates.

use super::{modules::Crate, rules};

/// Each file is the path of a module and its source.
fn parse(files: &[(&str, &str)]) -> Crate {
    Crate::read(&|path| files.iter().find(|(name, _)| *name == path.join("::")).unwrap().1.to_owned())
}

fn circles(files: &[(&str, &str)]) -> Vec<String> {
    rules::circles(&parse(files)).iter().map(|circle| circle.lines().next().unwrap().to_owned()).collect()
}

/// A crate in which `b` uses `a`, so that any use of `b` in `a` makes a circle.
fn with_a(source: &str) -> Vec<String> {
    circles(&[("", "mod a; mod b; pub use b::B as Renamed;"), ("a", source), ("b", "use crate::a::A; pub struct B;")])
}

#[test]
fn every_form_of_import_is_seen() {
    for source in [
        "use crate::b::B;",
        "use crate::b;",
        "use super::b::*;",
        "pub(crate) use crate::{a::{self, A}, b::{B as C,},};",
        "use {std::fmt, crate::b::B};",
        "use crate::Renamed;",
        "use crate as root; fn f(_: root::b::B) {}",
        "use super::*; fn f(_: b::B) {}",
        "fn f() { use crate::b::B; }",
        "fn f() -> Vec<crate::b::B> { todo!() }",
        "fn f() { Vec::<super::b::B>::new(); }",
        "macro_rules! m { () => { $crate::b::B } }",
        "mod inner { use super::super::b::B; }",
        "#[cfg(test)] fn helper() {} mod inner { use crate::b::B; }",
        "#[cfg(not(test))] mod inner { use crate::b::B; }",
        "#[cfg(test)] mod tests { fn f() {} } use crate::b::B;",
        r#"const Q: [char; 3] = ['"', '\'', 'é']; fn f<'a>(_: &'a crate::b::B, _: &'a str) {}"#,
        r#"const S: [&str; 3] = ["\\", r"\", "http://x"]; use crate::b::B;"#,
        "/* // */ fn f() -> impl Sized + use<> { crate::b::B }",
    ] {
        assert_eq!(with_a(source), ["a -> b -> a"], "{source}");
    }
}

#[test]
fn comments_strings_tests_and_other_crates_are_not() {
    for source in [
        "// use crate::b::B;",
        "/// See [`B`](crate::b::B).\npub struct A;",
        "/* /* nested */ use crate::b::B; */",
        r#"const S: &str = "\" use crate::b::B;";"#,
        r###"const S: &[u8] = br##""# use crate::b::B;"##;"###,
        "#[cfg(test)] mod tests;",
        "#[cfg(all(test, unix))] #[allow(unused)] pub(crate) mod tests { fn f() {} use crate::b::B; }",
        "pub(in crate::b) fn f() {}",
        "use other::b::B; use ::b::C; use tempfile::tempfile; fn f(_: b::B) {}",
    ] {
        assert_eq!(with_a(source), [""; 0], "{source}");
    }
}

#[test]
fn a_name_from_the_parent_counts_as_the_module_that_defines_it() {
    let with_parent = |parent| circles(&[("", "mod p;"), ("p", parent), ("p::a", "use super::B;"), ("p::b", B_USES_A)]);
    const B_USES_A: &str = "use super::a::A; pub struct B;";
    for parent in ["mod a; mod b; pub use b::B;", "mod a; mod b; use self::b::*;"] {
        assert_eq!(with_parent(parent), ["p::a -> p::b -> p::a"], "{parent}");
    }
    assert_eq!(with_parent("mod a; mod b; pub struct B(a::A, b::B);"), [""; 0]);
}

#[test]
fn a_circle_through_subtrees_is_printed_once_with_its_imports() {
    let modules = parse(&[
        ("", "mod a; mod b; mod c; mod d;"),
        ("a", "mod deep;"),
        ("a::deep", "use crate::b::deep::B;"),
        ("b", "pub mod deep {} use crate::c::C;"),
        ("c", "use super::a::A;"),
        ("d", "use crate::{a::A, c::C};"),
    ]);
    let printed =
        "a -> b -> c -> a\n    a::deep uses crate::b::deep::B\n    b uses crate::c::C\n    c uses super::a::A";
    assert_eq!(Vec::from_iter(rules::circles(&modules)), [printed]);
}

#[test]
fn the_order_of_layers_and_the_roots_reexports_are_checked() {
    let modules = parse(&[
        ("", "mod low; mod high; mod new; pub use {high::High, low::Low};"),
        ("low", "fn f(_: crate::high::Passed) {} pub struct Low;"),
        ("high", "pub use crate::low::Low as Passed; use crate::{Low, low};"),
        ("new", ""),
    ]);
    let upward = rules::against_the_order(&modules, &["low", "high"]);
    assert_eq!(Vec::from_iter(upward), ["low uses crate::high::Passed", "new has no layer"]);
    assert_eq!(Vec::from_iter(rules::through_the_root(&modules)), ["high uses crate::Low"]);
}
