//! The processes behind contexts.

use iorec_abi::records::task::Task;
use rustc_hash::FxHashMap;

/// For a caller that never takes them.
const MAX_SEEN: usize = 1 << 14;

/// A process under the name of one of its threads. The name tells it from most others that had its
/// id, and from what it was before an exec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProcessKey {
    pub pid: u32,
    pub comm: [u64; 2],
}

/// The fields of [`iorec_schema::rows::Context`] that have these names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub program: String,
    pub title: Option<String>,
    pub parent_pid: Option<u32>,
    pub parent_comm: Option<String>,
}

/// The processes that have lately acted, and for each whether the thread was its first.
#[derive(Default)]
pub struct SeenProcesses(pub FxHashMap<ProcessKey, bool>);

impl SeenProcesses {
    #[inline(never)]
    pub(crate) fn add(&mut self, &Task { tid, pid, comm }: &Task) {
        if pid != 0 && self.0.len() < MAX_SEEN {
            *self.0.entry(ProcessKey { pid, comm }).or_default() |= tid == pid;
        }
    }
}
