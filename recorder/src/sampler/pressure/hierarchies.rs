//! Where cgroups' files are, and which cgroups a process is in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::figures::Figures;
use crate::host::facts::sees_host_pids;

/// All but the first are of cgroup v1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Controller {
    Unified,
    Memory,
    Cpu,
    CpuAccount,
}

impl Controller {
    fn named(name: &str) -> Option<Self> {
        match name {
            "" => Some(Self::Unified),
            "memory" => Some(Self::Memory),
            "cpu" => Some(Self::Cpu),
            "cpuacct" => Some(Self::CpuAccount),
            _ => None,
        }
    }
}

pub struct Hierarchies {
    proc: PathBuf,
    mounts: BTreeMap<Controller, PathBuf>,
    /// Whether the paths in events may be of another hierarchy than these.
    pub has_v1: bool,
    /// Elsewhere, a number in /proc is another process than in an event.
    sees_host_pids: bool,
}

impl Hierarchies {
    pub fn find(root: &Path) -> Self {
        let proc = root.join("proc");
        let (mut mounts, mut has_v1) = (BTreeMap::new(), false);
        let table = fs::read(proc.join("self/mounts")).unwrap_or_default();
        for line in String::from_utf8_lossy(&table).lines() {
            let [_, mount, kind @ ("cgroup" | "cgroup2"), options, ..] =
                Vec::from_iter(line.split(' '))[..]
            else {
                continue;
            };
            let folder = root.join(mount.trim_start_matches('/'));
            // A container may see its own cgroup in the root's place. These files tell them apart.
            let (names, is_root) = match kind {
                "cgroup2" => ("", !folder.join("cgroup.type").exists()),
                _ => (options, folder.join("release_agent").exists()),
            };
            for name in names.split(',') {
                has_v1 |= ["blkio", "memory", "cpu"].contains(&name);
                if let Some(controller) = Controller::named(name).filter(|_| is_root) {
                    mounts.entry(controller).or_insert_with(|| folder.clone());
                }
            }
        }
        let sees_host_pids = sees_host_pids(&proc);
        Self { proc, mounts, has_v1, sees_host_pids }
    }

    pub fn controllers(&self) -> impl Iterator<Item = Controller> {
        self.mounts.keys().copied()
    }

    /// That one if it is mounted, and otherwise version 2.
    pub fn or_unified(&self, controller: Controller) -> Controller {
        if self.mounts.contains_key(&controller) { controller } else { Controller::Unified }
    }

    pub fn folder(&self, controller: Controller, path: &str) -> Option<PathBuf> {
        Some(self.mounts.get(&controller)?.join(path.trim_start_matches('/')))
    }

    /// None if the process has gone.
    pub fn of_process(&self, pid: u32) -> Vec<(Controller, String)> {
        if !self.sees_host_pids {
            return Vec::new();
        }
        let mut found = Vec::new();
        for line in Figures::read(&self.proc, &format!("{pid}/cgroup")).0.lines() {
            let [_, names, path] = Vec::from_iter(line.splitn(3, ':'))[..] else { continue };
            // Such a path leads out of this process's cgroup namespace.
            if !path.starts_with("/..") {
                let controllers = names.split(',').filter_map(Controller::named);
                found.extend(controllers.map(|controller| (controller, path.to_owned())));
            }
        }
        found
    }
}
