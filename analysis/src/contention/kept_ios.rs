//! Which I/Os a pass holds. It holds all requests, as any of them can be in the way.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::sync_waiters::is_for_another;
use crate::model::recording::names::{NamedContext, Names};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeptIos<'a> {
    None,
    All,
    /// At least those that it takes to give these cgroups' waits.
    ForCgroups(&'a BTreeSet<Option<String>>),
}

impl KeptIos<'_> {
    /// By context.
    pub(super) fn each(self, names: &Names) -> Vec<bool> {
        let (contexts, cgroups) = (&names.contexts, self.chosen());
        let Some(cgroups) = cgroups else { return vec![self != Self::None; contexts.len()] };
        let is_chosen = |it: &&NamedContext| it.cgroup().is_some_and(|it| cgroups.contains(it));
        // How long an I/O blocks its thread depends on all of that thread's.
        let threads = contexts.iter().filter(is_chosen).map(|context| context.row.tid);
        let threads = FxHashSet::from_iter(threads);
        let shares_thread =
            |it: &NamedContext| it.row.tid.is_some() && threads.contains(&it.row.tid);
        contexts
            .iter()
            .map(|it| is_chosen(&it) || shares_thread(it) || is_for_another(it))
            .collect()
    }

    /// On a crowded disk, anyone's party can lose its cgroup.
    fn chosen(&self) -> Option<FxHashSet<&str>> {
        let Self::ForCgroups(cgroups) = self else { return None };
        cgroups.iter().map(Option::as_deref).collect()
    }
}
