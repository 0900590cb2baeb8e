//! The cgroups, processes and devices that have lately been in a row.

use rustc_hash::{FxHashMap, FxHashSet};

use super::key::ContextKey;

/// For a caller that never takes them.
const MAX_TASKS: usize = 1 << 14;

#[derive(Default)]
pub struct Used {
    /// How long each has been blocked, by cgroup id and process. Process 0 is the cgroup as a whole.
    pub tasks: FxHashMap<(u32, u32), i64>,
    pub devices: FxHashSet<u32>,
}

impl Used {
    #[cold]
    pub(crate) fn add(&mut self, key: &ContextKey) {
        self.devices.extend([key.disk, key.partition]);
        let is_kernel = key.by_kernel || key.by_kernel_thread;
        self.add_blocked(key.cgroup, if is_kernel { 0 } else { key.pid }, 0);
        self.add_blocked(key.owner.cgroup, key.owner.pid, 0);
    }

    pub(crate) fn add_blocked(&mut self, cgroup: u32, pid: u32, blocked_ns: i64) {
        if cgroup != 0 && self.tasks.len() < MAX_TASKS {
            let total_ns = self.tasks.entry((cgroup, pid)).or_default();
            *total_ns = total_ns.saturating_add(blocked_ns);
        }
    }
}
