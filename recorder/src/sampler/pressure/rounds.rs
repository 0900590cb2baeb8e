//! One round of samples after another: which cgroups get a row, and what has changed in each.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iorec_schema::readings::Pressure;

use super::figures::{difference, merge};
use super::hierarchies::{Controller, Hierarchies};
use super::search::{Reach, Search};
use super::{cgroup, host};
use crate::host::text::join_words;

/// Active cgroups that have a row in one round, with their ancestors.
const MAX_CGROUPS: usize = 256;
/// Processes whose cgroups are looked up in one round, under version 1.
const MAX_PROCESSES: usize = 256;
const MAX_PIDS: usize = 16;

/// A cgroup, by the path that events give, that did I/O, made calls or slept.
pub struct Active {
    pub cgroup: String,
    pub pid: Option<u32>,
    pub blocked_ns: i64,
}

/// By path, the hierarchies in which to read it, each with the processes that are known to be there.
type Wanted = BTreeMap<String, BTreeMap<Controller, Vec<u32>>>;

pub struct Rounds {
    root: PathBuf,
    trees: Hierarchies,
    reach: Reach,
    search: Search,
    /// The last round's time, and its sample of the host.
    last: Option<(i64, Pressure)>,
    /// Its samples of cgroups, by their folder's inode, as a path may be used again.
    samples: BTreeMap<(Controller, u64), Pressure>,
    /// Where its processes were, for those that have gone since.
    homes: BTreeMap<u32, Vec<(Controller, String)>>,
}

impl Rounds {
    pub fn new(root: &Path, reach: Reach) -> Self {
        Self {
            root: root.to_owned(),
            trees: Hierarchies::find(root),
            reach,
            search: Search::default(),
            last: None,
            samples: BTreeMap::new(),
            homes: BTreeMap::new(),
        }
    }

    /// The rows for the time since the last round. `active` has the most blocked first.
    pub fn sample(&mut self, active: &[Active], now_ns: i64) -> Vec<Pressure> {
        let sample = host::read(&self.root);
        let last = self.last.replace((now_ns, sample.clone()));
        let (ts_ns, before) = last.unwrap_or((now_ns, Pressure::default()));
        let host = Pressure { ts_ns, dur_ns: now_ns - ts_ns, ..difference(sample, before) };
        let earlier = self.search.run(self.reach, &self.trees, &host, now_ns);
        let mut wanted = self.want(active);

        // What a cgroup had before it was found. One that was active then has a row already.
        let mut rows = Vec::new();
        let memory = self.trees.or_unified(Controller::Memory);
        for (path, (read_ns, bytes)) in earlier {
            if self.inode(memory, &path).is_none_or(|it| !self.samples.contains_key(&(memory, it)))
            {
                let (cgroup, memory_bytes) = (Some(path), Some(bytes));
                rows.push(Pressure { ts_ns: read_ns, cgroup, memory_bytes, ..Pressure::default() });
            }
        }
        for (controller, path) in self.search.found() {
            add(&mut wanted, *controller, path, None);
        }
        let mut before = std::mem::take(&mut self.samples);
        for (path, controllers) in wanted {
            // One path in two hierarchies is one cgroup only if it has the same processes.
            let mut by_pids = BTreeMap::<Vec<u32>, Pressure>::new();
            for (controller, pids) in controllers {
                let Some(change) = self.read(controller, &path, &mut before) else { continue };
                let row = by_pids.entry(pids).or_default();
                *row = merge(change, row.clone());
            }
            rows.extend(by_pids.into_iter().map(|(pids, row)| Pressure {
                ts_ns,
                dur_ns: host.dur_ns,
                cgroup: Some(path.clone()),
                pids: join_words(pids.iter().map(u32::to_string)),
                ..row
            }));
        }
        rows.push(host);
        if ts_ns == now_ns { Vec::new() } else { rows }
    }

    fn inode(&self, controller: Controller, path: &str) -> Option<u64> {
        Some(self.trees.folder(controller, path)?.metadata().ok()?.ino())
    }

    fn read(
        &mut self,
        controller: Controller,
        path: &str,
        before: &mut BTreeMap<(Controller, u64), Pressure>,
    ) -> Option<Pressure> {
        let key = (controller, self.inode(controller, path)?);
        let sample = cgroup::read(controller, &self.trees.folder(controller, path)?);
        self.samples.insert(key, sample.clone());
        Some(difference(sample, before.remove(&key).unwrap_or_default()))
    }

    fn want(&mut self, active: &[Active]) -> Wanted {
        let (mut wanted, mut placed) = (Wanted::new(), BTreeSet::new());
        let mut old_homes = std::mem::take(&mut self.homes);
        let processes = active.iter().filter_map(|it| Some((it.pid?, &it.cgroup)));
        for (pid, cgroup) in processes.filter(|_| self.trees.has_v1).take(MAX_PROCESSES) {
            if wanted.len() >= MAX_CGROUPS || self.homes.contains_key(&pid) {
                continue;
            }
            let homes = Some(self.trees.of_process(pid)).filter(|homes| !homes.is_empty());
            let Some(homes) = homes.or_else(|| old_homes.remove(&pid)) else { continue };
            homes.iter().for_each(|(tree, path)| add(&mut wanted, *tree, path, Some(pid)));
            self.homes.insert(pid, homes);
            placed.insert(cgroup);
        }
        for Active { cgroup, .. } in active {
            if wanted.len() < MAX_CGROUPS && placed.insert(cgroup) {
                self.trees.controllers().for_each(|tree| add(&mut wanted, tree, cgroup, None));
            }
        }
        wanted
    }
}

/// With its ancestors, but for the root, which the host's row stands for.
fn add(wanted: &mut Wanted, controller: Controller, mut path: &str, pid: Option<u32>) {
    while let Some((parent, _)) = path.rsplit_once('/').filter(|_| path != "/") {
        let pids = wanted.entry(path.to_owned()).or_default().entry(controller).or_default();
        pids.extend(pid.filter(|_| pids.len() < MAX_PIDS));
        path = parent;
    }
}
