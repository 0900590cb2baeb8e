//! The names of the pods and containers that cgroups belong to. A thread reads them from the files
//! of kubelet and the runtimes, while those exist. Nothing here asks a daemon.

mod containerd;
mod docker;
mod kubelet;
mod names;
mod node;
mod state_files;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use iorec_schema::rows::NamedCgroup;

use self::names::{Ids, Names};
use self::node::Node;
use super::generations::Generations;
use super::pool::Pool;

/// kubelet makes a container's link only after the container has started. So one that is not found
/// is looked for again after this time, then after twice that, and so on.
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
/// Beyond so many tries, it is looked for only while it is in use.
const EAGER_TRIES: u32 = 6;
const MAX_WAITING: usize = 1 << 12;
const MAX_AT_ONCE: usize = 1 << 9;

#[derive(Default)]
struct Entry {
    names: Names,
    tries: u32,
    /// It is in the queue, or being looked for.
    is_awaited: bool,
    retry_at: Option<Instant>,
}

pub struct Workloads {
    root: PathBuf,
    /// They outlive their containers, whose dirty pages are written later.
    known: Generations<Ids, Entry, { 1 << 12 }>,
    /// By when each is due. `None` is at once.
    queue: BTreeSet<(Option<Instant>, Ids)>,
    reader: Pool<Vec<(Ids, Names)>>,
}

impl Default for Workloads {
    fn default() -> Self {
        Self::under("/".into())
    }
}

impl Workloads {
    fn under(root: PathBuf) -> Self {
        let reader = Pool::new("iorec-names", 1);
        Self { root, known: Generations::default(), queue: BTreeSet::new(), reader }
    }

    /// Takes note that the cgroup is in use, and gives what is known of it so far.
    pub fn meet(&mut self, cgroup: &str) -> Option<&Names> {
        let ids = Ids::in_path(cgroup)?;
        // Put back, it is of the newest generation.
        let mut entry = self.known.remove(&ids).unwrap_or_default();
        if !entry.is_awaited && !entry.names.are_all_of(&ids) && self.queue.len() < MAX_WAITING {
            entry.is_awaited = true;
            self.queue.insert((entry.retry_at, ids.clone()));
        }
        self.known.insert(ids.clone(), entry);
        Some(&self.known.get(&ids)?.names)
    }

    pub fn describe(&mut self, cgroup: &str) -> Option<NamedCgroup> {
        let names = self.meet(cgroup).filter(|&names| *names != Names::default())?.clone();
        let (pod_namespace, pod_name) = names.pod.map(|pod| (pod.namespace, pod.name)).unzip();
        let container_name = names.container;
        Some(NamedCgroup { cgroup: cgroup.to_owned(), pod_namespace, pod_name, container_name })
    }

    /// Takes in what has been read, and asks for what is due. It waits until the deadline, if there is
    /// one. The first call that has something to ask starts a thread.
    pub fn collect(&mut self, now: Instant, deadline: Option<Instant>) {
        self.take_answers(now, deadline);
        let mut due = Vec::new();
        while self.reader.is_idle()
            && due.len() < MAX_AT_ONCE
            && self.queue.first().is_some_and(|(at, _)| *at <= Some(now))
        {
            due.extend(self.queue.pop_first().map(|(_, ids)| ids));
        }
        if !due.is_empty() {
            let root = self.root.clone();
            self.reader.grow();
            self.reader.ask("names", move || {
                let node = Node::under(&root);
                due.into_iter().map(|ids| (ids.clone(), node.look_up(&ids))).collect()
            });
            self.take_answers(now, deadline);
        }
    }

    fn take_answers(&mut self, now: Instant, deadline: Option<Instant>) {
        for (ids, found) in self.reader.answers(deadline).into_iter().flat_map(|(_, all)| all) {
            let Some(entry) = self.known.get_mut(&ids) else { continue };
            entry.names.fill_from(found);
            let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(entry.tries));
            (entry.tries, entry.retry_at) = (entry.tries + 1, Some(now + pause.min(LONGEST_RETRY)));
            entry.is_awaited = entry.tries < EAGER_TRIES && !entry.names.are_all_of(&ids);
            if entry.is_awaited {
                self.queue.insert((entry.retry_at, ids));
            }
        }
    }
}
