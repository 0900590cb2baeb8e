//! Finds circles of imports, and describes each by the shortest way round it.

use std::path::Path;

use petgraph::algo::{astar, tarjan_scc};
use petgraph::graphmap::DiGraphMap;

use crate::module::{Module, ModuleId, ancestry};
use crate::resolve::{Reference, Target};

/// Files or folders, with the first import that leads from each to another.
type Graph<'a> = DiGraphMap<&'a Path, Import<'a>>;

#[derive(Clone, Copy)]
struct Import<'a> {
    reference: &'a Reference,
    home: ModuleId,
}

/// Files or folders that all lead to each other.
struct Circle<'a> {
    members: Vec<&'a Path>,
    shortest_way_round: Vec<Import<'a>>,
}

pub fn in_crate(modules: &[Module], references: &[Reference]) -> Vec<String> {
    let of_files =
        circles(&graph(references, |from, to| Some((&modules[from].file, &modules[to].file))));
    let mut of_siblings = circles(&graph(references, |from, to| siblings(modules, from, to)));
    // Siblings that are single files would be reported twice.
    of_siblings.retain(|circle| {
        !of_files.iter().any(|known| circle.members.iter().all(|path| known.members.contains(path)))
    });
    let of_files = of_files.iter().map(|circle| describe(modules, circle, "files"));
    let of_siblings = of_siblings.iter().map(|circle| describe(modules, circle, "sibling modules"));
    of_files.chain(of_siblings).collect()
}

/// The two siblings that hold two modules, unless one module holds the other. Through them, two
/// folders may not use each other even where their files form no circle.
fn siblings(modules: &[Module], from: ModuleId, to: ModuleId) -> Option<(&Path, &Path)> {
    let [from, to] = [from, to].map(|id| {
        let mut files: Vec<&Path> = ancestry(modules, id).map(|id| &*modules[id].file).collect();
        files.dedup();
        files.into_iter().rev()
    });
    let (from, to) = from.zip(to).find(|(from, to)| from != to)?;
    Some((with_descendants(from), with_descendants(to)))
}

fn with_descendants(file: &Path) -> &Path {
    file.parent().filter(|_| file.ends_with("mod.rs")).unwrap_or(file)
}

/// `ends` gives the nodes that an import from one module to another joins, if any.
fn graph<'a>(
    references: &'a [Reference],
    ends: impl Fn(ModuleId, ModuleId) -> Option<(&'a Path, &'a Path)>,
) -> Graph<'a> {
    let mut graph = Graph::new();
    for reference in references {
        if let Target::Item(home) = reference.target
            && let Some((from, to)) = ends(reference.from, home)
            && from != to
            && !graph.contains_edge(from, to)
        {
            graph.add_edge(from, to, Import { reference, home });
        }
    }
    graph
}

fn circles<'a>(graph: &Graph<'a>) -> Vec<Circle<'a>> {
    let components = tarjan_scc(graph).into_iter().filter(|members| members.len() > 1);
    let circle = |mut members: Vec<&'a Path>| {
        members.sort();
        Circle { shortest_way_round: shortest_way_round(graph, &members), members }
    };
    components.map(circle).collect()
}

fn shortest_way_round<'a>(graph: &Graph<'a>, members: &[&'a Path]) -> Vec<Import<'a>> {
    let edges = members.iter().flat_map(|&member| graph.edges(member));
    let circles = edges.filter_map(|(start, next, &first)| {
        let (_, way_back) = astar(graph, next, |node| node == start, |_| 1, |_| 0)?;
        let rest = way_back.windows(2).map(|step| graph[(step[0], step[1])]);
        Some(std::iter::once(first).chain(rest).collect::<Vec<_>>())
    });
    circles.min_by_key(Vec::len).unwrap_or_default()
}

fn describe(modules: &[Module], circle: &Circle, what: &str) -> String {
    let mut text = format!("{} {what} form a circle:\n", circle.members.len());
    for member in &circle.members {
        text += &format!("    {}\n", member.display());
    }
    text += "  The shortest way round:\n";
    for Import { reference, home } in &circle.shortest_way_round {
        text += &format!(
            "    {}:{} uses {} from {}\n",
            modules[reference.from].file.display(),
            reference.line,
            reference.spelling,
            modules[*home].file.display(),
        );
    }
    text
}
