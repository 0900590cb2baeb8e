//! Follows each path through imports and re-exports to where its item is defined.

use crate::module::{CRATE_ROOT, Mention, Module, ModuleId, ancestry};

/// A use of an item.
pub struct Reference {
    pub from: ModuleId,
    pub line: usize,
    /// The path as the source spells it.
    pub spelling: String,
    pub target: Target,
}

#[derive(Clone)]
pub enum Target {
    /// A module itself. Naming one uses nothing; the paths that go through it do.
    Module(ModuleId),
    /// An item that this module defines.
    Item(ModuleId),
    /// The full path of something in another crate. A macro that needs no import ends in `!`.
    Foreign(String),
}

pub fn references(modules: &[Module]) -> Vec<Reference> {
    let mut resolver = Resolver { modules, under_way: Vec::new() };
    let mut references = Vec::new();
    for (from, module) in modules.iter().enumerate() {
        for mention in &module.names.mentions {
            references.extend(resolver.mention(from, mention).into_iter().map(|target| {
                Reference { from, line: mention.line, spelling: mention.path.join("::"), target }
            }));
        }
    }
    references
}

struct Resolver<'a> {
    modules: &'a [Module],
    /// The look-ups in progress. In `use memchr::memchr` a name seems to be bound to itself, and
    /// two modules may glob each other.
    under_way: Vec<(ModuleId, &'a str)>,
}

impl<'a> Resolver<'a> {
    fn mention(&mut self, from: ModuleId, mention: &'a Mention) -> Vec<Target> {
        let [name] = mention.path.as_slice() else { return self.path(from, &mention.path) };
        if !mention.is_macro_call {
            // A single word that the module does not know is a variable or is in the prelude.
            return self.name(from, name);
        }
        let modules = self.modules;
        match ancestry(modules, from).find_map(|id| modules[id].macros.get(name)) {
            Some(&home) => vec![Target::Item(home)],
            None => or(self.name(from, name), Target::Foreign(format!("{name}!"))),
        }
    }

    fn path(&mut self, from: ModuleId, path: &'a [String]) -> Vec<Target> {
        let Some((first, rest)) = path.split_first() else { return Vec::new() };
        let mut targets = or(self.name(from, first), Target::Foreign(first.clone()));
        for name in rest {
            // Where a module and a function share a name, a longer path goes through the module.
            if targets.iter().any(|target| matches!(target, Target::Module(_))) {
                targets.retain(|target| matches!(target, Target::Module(_)));
            }
            targets = targets.into_iter().flat_map(|target| self.member(target, name)).collect();
        }
        targets
    }

    fn member(&mut self, of: Target, name: &'a str) -> Vec<Target> {
        match of {
            // An item that cannot be found was defined by a macro that the module calls.
            Target::Module(id) => or(self.name(id, name), Target::Item(id)),
            Target::Item(_) => vec![of],
            Target::Foreign(path) => vec![Target::Foreign(format!("{path}::{name}"))],
        }
    }

    /// Everything that `name` stands for in a module.
    fn name(&mut self, id: ModuleId, name: &'a str) -> Vec<Target> {
        let module = &self.modules[id];
        match name {
            "crate" => return vec![Target::Module(CRATE_ROOT)],
            "self" => return vec![Target::Module(id)],
            "super" => return module.parent.map(Target::Module).into_iter().collect(),
            _ => {}
        }
        let mut targets = Vec::new();
        targets.extend(module.children.get(name).copied().map(Target::Module));
        targets.extend(module.names.defined.contains(name).then_some(Target::Item(id)));
        if self.under_way.contains(&(id, name)) {
            return targets;
        }
        self.under_way.push((id, name));
        for path in module.names.bound.get(name).into_iter().flatten() {
            targets.extend(self.path(id, path));
        }
        if targets.is_empty() {
            targets = self.through_globs(id, name);
        }
        self.under_way.pop();
        targets
    }

    /// Only this crate's modules are searched, as the names in other crates are not known.
    fn through_globs(&mut self, id: ModuleId, name: &'a str) -> Vec<Target> {
        let mut targets = Vec::new();
        for glob in &self.modules[id].names.globs {
            for source in self.path(id, glob) {
                if let Target::Module(source) = source {
                    targets.extend(self.name(source, name));
                }
            }
        }
        targets
    }
}

fn or(targets: Vec<Target>, fallback: Target) -> Vec<Target> {
    if targets.is_empty() { vec![fallback] } else { targets }
}
