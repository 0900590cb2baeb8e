//! Gives each combination of device, operation and submitter a number, so that it is written once.

use iorec_schema::operation::{self, flag};
use iorec_schema::rows::{Context, Device, name_from_bytes};
use rustc_hash::FxHashMap;

/// Knows what the numbers in a record mean on the host that produced it.
pub trait Namer {
    /// The operation's name and its flags as recordings spell them.
    fn operation(&self, op_flags: u32) -> (String, i64);
    fn cgroup(&self, id: u32) -> Option<String>;
    fn device(&mut self, number: u32) -> Device;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ContextKey {
    pub disk: u32,
    pub partition: u32,
    /// [`ContextKey::NO_OPERATION`] for an event that concerns no I/O.
    pub op_flags: u32,
    /// Zero for unknown.
    pub cgroup: u32,
    pub tid: u32,
    pub pid: u32,
    /// All zero, with `tid`, when the submitter is unknown.
    pub comm: [u64; 2],
    pub by_kernel: bool,
}

impl ContextKey {
    pub const NO_OPERATION: u32 = u32::MAX;
}

/// A context with what the tracker needs to know about its operation.
#[derive(Clone, Copy)]
pub struct Entry {
    pub key: ContextKey,
    /// Position in [`Contexts::disks`].
    pub disk_index: u32,
    pub is_passthrough: bool,
    pub is_flush: bool,
    pub wants_preflush: bool,
    pub wants_fua: bool,
}

#[derive(Default)]
pub struct Contexts {
    entries: Vec<Entry>,
    numbers: FxHashMap<ContextKey, u32>,
    /// Consecutive I/Os mostly share a context, and a comparison is cheaper than a hash.
    last: u32,
    disks: FxHashMap<u32, u32>,
}

impl Contexts {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn disks(&self) -> usize {
        self.disks.len()
    }

    #[inline]
    pub fn get(&self, context: u32) -> &Entry {
        &self.entries[context as usize]
    }

    #[inline(always)]
    pub fn number(&mut self, key: &ContextKey, namer: &dyn Namer) -> u32 {
        if self.entries.get(self.last as usize).is_none_or(|entry| entry.key != *key) {
            self.last = self.look_up(key, namer);
        }
        self.last
    }

    #[inline(never)]
    fn look_up(&mut self, key: &ContextKey, namer: &dyn Namer) -> u32 {
        if let Some(&number) = self.numbers.get(key) {
            return number;
        }
        let (op, flags) = describe_operation(key, namer);
        let next_disk = self.disks.len() as u32;
        let entry = Entry {
            key: *key,
            disk_index: *self.disks.entry(key.disk).or_insert(next_disk),
            is_passthrough: op == operation::PASSTHROUGH,
            is_flush: op == operation::FLUSH,
            wants_preflush: flags & flag::PREFLUSH != 0,
            wants_fua: flags & flag::FUA != 0,
        };
        self.add(entry)
    }

    fn add(&mut self, entry: Entry) -> u32 {
        *self.numbers.entry(entry.key).or_insert_with(|| {
            self.entries.push(entry);
            self.entries.len() as u32 - 1
        })
    }

    /// Starts afresh with only the contexts that `still_used` points at, and renumbers those.
    pub fn keep_only<'a>(&mut self, still_used: impl Iterator<Item = &'a mut u32>) {
        let old = std::mem::take(&mut self.entries);
        self.numbers.clear();
        for context in still_used {
            *context = self.add(old[*context as usize]);
        }
    }

    pub fn rows(&self, namer: &dyn Namer) -> Vec<Context> {
        let row = |(number, Entry { key, .. }): (usize, &Entry)| {
            let (op, flags) = describe_operation(key, namer);
            let has_task = key.tid != 0 || key.comm != [0; 2];
            Context {
                context: number as i64,
                disk: key.disk.into(),
                partition: (key.partition != key.disk && key.partition != 0)
                    .then_some(key.partition.into()),
                op,
                flags,
                pid: has_task.then_some(key.pid.into()),
                tid: has_task.then_some(key.tid.into()),
                comm: has_task
                    .then(|| name_from_bytes(key.comm.map(u64::to_ne_bytes).as_flattened())),
                cgroup: (key.cgroup != 0).then(|| namer.cgroup(key.cgroup)).flatten(),
                by_kernel: key.by_kernel,
            }
        };
        self.entries.iter().enumerate().map(row).collect()
    }
}

fn describe_operation(key: &ContextKey, namer: &dyn Namer) -> (String, i64) {
    match key.op_flags {
        ContextKey::NO_OPERATION => (operation::NONE.to_owned(), 0),
        op_flags => namer.operation(op_flags),
    }
}
