//! The rules for imports. Each gives a description of every place that breaks it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::modules::{Crate, Import};

/// For each module, the siblings that it or its subtree imports from, with one such import.
type Graph<'a> = BTreeMap<&'a [String], BTreeMap<&'a [String], &'a Import>>;

/// The imports that go through a re-export in the crate's root.
pub(super) fn through_the_root(modules: &Crate) -> BTreeSet<String> {
    modules.imports().iter().filter(|import| import.is_reexport && import.to.is_empty()).map(describe).collect()
}

/// The imports from a top-level module that comes later in `layers`, and the modules that are not listed there.
pub(super) fn against_the_order(modules: &Crate, layers: &[&str]) -> BTreeSet<String> {
    let place = |path: &[String]| layers.iter().position(|layer| path.first().is_some_and(|top| top == layer));
    let is_upward = |import: &&Import| place(&import.from).zip(place(&import.to)).is_some_and(|(from, to)| from < to);
    let unlisted = modules.top_level().filter(|name| !layers.contains(name)).map(|name| format!("{name} has no layer"));
    modules.imports().iter().filter(is_upward).map(describe).chain(unlisted).collect()
}

/// The shortest circle through each import that is on one, with the imports that make it.
pub(super) fn circles(modules: &Crate) -> BTreeSet<String> {
    let imports = modules.imports();
    let mut graph = Graph::new();
    for import in &imports {
        let shared = import.from.iter().zip(&import.to).take_while(|(from, to)| from == to).count();
        // If one is inside the other, they are no siblings.
        if let (Some(from), Some(to)) = (import.from.get(..=shared), import.to.get(..=shared)) {
            graph.entry(from).or_default().entry(to).or_insert(import);
        }
    }
    let edges = graph.iter().flat_map(|(&from, imported)| imported.keys().map(move |&to| [from, to]));
    edges
        .filter_map(|edge| shortest_circle(&graph, edge))
        .map(|mut circle| {
            // So that a circle reads the same from whichever import it was found.
            let first = (0..circle.len()).min_by_key(|&index| circle[index]).unwrap();
            circle.rotate_left(first);
            circle.push(circle[0]);
            let names: Vec<_> = circle.iter().map(|module| module.join("::")).collect();
            let steps: Vec<_> = circle.windows(2).map(|pair| describe(graph[pair[0]][pair[1]])).collect();
            format!("{}\n    {}", names.join(" -> "), steps.join("\n    "))
        })
        .collect()
}

fn shortest_circle<'a>(graph: &Graph<'a>, [start, second]: [&'a [String]; 2]) -> Option<Vec<&'a [String]>> {
    let (mut walks, mut seen) = (VecDeque::from([vec![start, second]]), BTreeSet::from([second]));
    while let Some(walk) = walks.pop_front() {
        for &next in graph.get(walk[walk.len() - 1]).into_iter().flat_map(BTreeMap::keys) {
            if next == start {
                return Some(walk);
            }
            if seen.insert(next) {
                walks.push_back([&walk[..], &[next]].concat());
            }
        }
    }
    None
}

fn describe(import: &Import) -> String {
    format!("{} uses {}", import.from.join("::"), import.written.join("::"))
}
