//! Reads one figure of the cgroups of a tree, the weightiest branches first, at a bounded cost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::fs;
use std::path::Path;

/// Cgroups that one walk reads.
const MAX_READS: usize = 256;
/// Of those, the children of one, which leaves some for the levels below.
const MAX_CHILDREN: usize = 128;
/// Cgroups that are remembered.
const MAX_KNOWN: usize = 1 << 14;

/// A time, and the figure then.
pub type Point = (i64, i64);

#[derive(Default)]
struct Node {
    last: Option<Point>,
    weight: i64,
    /// When its children were last listed.
    listed_ns: Option<i64>,
    children: BTreeMap<String, Node>,
}

impl Node {
    fn count(&self) -> usize {
        1 + self.children.values().map(Self::count).sum::<usize>()
    }
}

pub struct Seen {
    pub path: String,
    /// A cgroup that did not exist at the last look had nothing then.
    pub before: Option<Point>,
    pub value: i64,
    pub weight: i64,
}

pub struct Plan<'a> {
    pub read: &'a dyn Fn(&Path) -> Option<i64>,
    /// From the earlier point, and the figure now. No child may weigh more than its parent.
    pub weigh: &'a dyn Fn(Option<Point>, i64) -> i64,
    /// The weight from which a cgroup is read in every walk, and its children too.
    pub notable: i64,
    /// Whether lighter branches are followed as well, with what reads are left.
    pub is_thorough: bool,
}

#[derive(Default)]
pub struct Walk(Node);

impl Walk {
    pub fn run(&mut self, mount: &Path, plan: &Plan<'_>, now_ns: i64) -> Vec<Seen> {
        if self.0.count() > MAX_KNOWN {
            self.0 = Node::default();
        }
        let (mut seen, mut left) = (Vec::new(), MAX_READS);
        let mut pending = BinaryHeap::from([(i64::MAX, String::new())]);
        while let Some((_, path)) = pending.pop().filter(|_| left > 0) {
            let mut names = path.split('/').skip(1);
            let Some(node) = names.try_fold(&mut self.0, |node, name| node.children.get_mut(name))
            else {
                continue;
            };
            let folder = mount.join(path.trim_start_matches('/'));
            list(node, &folder, now_ns);
            // The light ones take turns.
            let mut children = Vec::from_iter(&mut node.children);
            children.sort_by_key(|(_, it)| (Reverse(it.weight >= plan.notable), it.last));
            for (name, child) in children.into_iter().take(left.min(MAX_CHILDREN)) {
                left -= 1;
                let before = child.last;
                let value = (plan.read)(&folder.join(name));
                child.last = value.map(|value| (now_ns, value));
                let Some(value) = value else { continue };
                child.weight = (plan.weigh)(before, value);
                let path = format!("{path}/{name}");
                if plan.is_thorough || child.weight >= plan.notable {
                    pending.push((child.weight, path.clone()));
                }
                seen.push(Seen { path, before, value, weight: child.weight });
            }
        }
        seen
    }
}

fn list(node: &mut Node, folder: &Path, now_ns: i64) {
    let Ok(entries) = fs::read_dir(folder) else { return };
    let (mut old, listed_ns) = (std::mem::take(&mut node.children), node.listed_ns.replace(now_ns));
    for entry in entries.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())) {
        let Ok(name) = entry.file_name().into_string() else { continue };
        let new = || Node { last: listed_ns.map(|ns| (ns, 0)), listed_ns, ..Node::default() };
        let child = old.remove(&name).unwrap_or_else(new);
        node.children.insert(name, child);
    }
}
