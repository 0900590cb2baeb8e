//! What the check knows about a module.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// A module's index among those of its crate.
pub type ModuleId = usize;

pub const CRATE_ROOT: ModuleId = 0;

#[derive(Default)]
pub struct Module {
    /// Relative to the checkout. An inline module has its parent's file.
    pub file: PathBuf,
    pub parent: Option<ModuleId>,
    pub children: HashMap<String, ModuleId>,
    /// The `macro_rules!` that it and its descendants can call without a path, and their homes.
    pub macros: HashMap<String, ModuleId>,
    pub names: Names,
}

/// The names that a module's own code defines and uses.
#[derive(Default)]
pub struct Names {
    pub defined: HashSet<String>,
    /// The paths that `use` binds to each name. A name can be a type, a value and a macro at once.
    pub bound: HashMap<String, Vec<Vec<String>>>,
    /// The paths before `::*`.
    pub globs: Vec<Vec<String>>,
    pub mentions: Vec<Mention>,
}

/// A path as the source spells it.
pub struct Mention {
    pub path: Vec<String>,
    pub line: usize,
    pub is_macro_call: bool,
}

/// A module, then its parent, and so on up to the crate's root.
pub fn ancestry(modules: &[Module], id: ModuleId) -> impl Iterator<Item = ModuleId> {
    std::iter::successors(Some(id), |&id| modules[id].parent)
}
