//! The open segment's contexts, by number.

use iorec_abi::calls::{op, via};
use iorec_abi::records::block::Content;
use iorec_abi::records::task::Task;
use iorec_abi::sleepers::reason;
use iorec_schema::activity::throttle_kind;
use iorec_schema::operation::{self, flag};
use iorec_schema::rows::{Context, name_from_bytes};
use iorec_schema::waits::wait_reason;
use rustc_hash::FxHashMap;

use super::key::{ContextKey, Label, Owner, OwnerSource};
use super::namer::Namer;
use super::process::{ProcessKey, SeenProcesses};
use super::used::Used;

/// A context with what the tracker needs to know about its operation.
#[derive(Clone, Copy)]
pub struct Entry {
    pub key: ContextKey,
    pub owner: Owner,
    /// Position in [`Contexts::disks`].
    pub disk_index: u32,
    pub is_passthrough: bool,
    pub is_flush: bool,
    pub wants_preflush: bool,
    pub wants_fua: bool,
    pub is_awaited: bool,
    /// Whether it is in [`Contexts::used`].
    is_used: bool,
}

impl Entry {
    /// The owner's or, where none was found, the submitter's.
    fn owning_process(&self) -> Option<ProcessKey> {
        let Self { key, owner, .. } = self;
        let (pid, comm) = match owner.source {
            OwnerSource::Submitter | OwnerSource::Dirtier => (owner.pid, owner.comm),
            OwnerSource::Recorder => return None,
            OwnerSource::Undecided | OwnerSource::Unknown if key.by_kernel => return None,
            OwnerSource::Undecided | OwnerSource::Unknown => (key.pid, key.comm),
        };
        (pid != 0).then_some(ProcessKey { pid, comm })
    }
}

#[derive(Default)]
pub struct Contexts {
    entries: Vec<Entry>,
    numbers: FxHashMap<ContextKey, u32>,
    /// Consecutive I/Os mostly share a context, and a comparison is cheaper than a hash.
    last: u32,
    disks: FxHashMap<u32, u32>,
    pub used: Used,
    pub seen: SeenProcesses,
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
            if !std::mem::replace(&mut self.entries[number as usize].is_used, true) {
                self.used.add(key);
            }
            return number;
        }
        let (op, flags) = describe_operation(key, namer);
        let next_disk = self.disks.len() as u32;
        let entry = Entry {
            key: *key,
            owner: key.decide_owner(&op, flags),
            disk_index: *self.disks.entry(key.disk).or_insert(next_disk),
            is_passthrough: op == operation::PASSTHROUGH,
            is_flush: op == operation::FLUSH,
            wants_preflush: flags & flag::PREFLUSH != 0,
            wants_fua: flags & flag::FUA != 0,
            is_awaited: operation::is_awaited(&op, flags, key.by_kernel),
            is_used: true,
        };
        self.used.add(key);
        if !key.by_kernel_thread && (!key.by_kernel || key.label == Label::Io) {
            // A rival for a CPU has its process's id in place of its thread's.
            let tid = if key.label == Label::Task { 0 } else { key.tid };
            self.seen.add(&Task { tid, pid: key.pid, comm: key.comm });
        }
        self.add(entry)
    }

    /// What has been asked for by [`Self::number`] since the last call.
    pub fn take_used(&mut self) -> Used {
        self.entries.iter_mut().for_each(|entry| entry.is_used = false);
        self.last = u32::MAX;
        std::mem::take(&mut self.used)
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
        let comm = |comm: [u64; 2]| name_from_bytes(comm.map(u64::to_ne_bytes).as_flattened());
        let cgroup = |id| (id != 0).then(|| namer.cgroup(id)).flatten();
        let row = |(number, entry): (usize, &Entry)| {
            let Entry { key, owner, .. } = entry;
            let process = entry.owning_process().and_then(|key| namer.process(key));
            let process = process.as_ref();
            let (op, flags) = describe_operation(key, namer);
            let has_task = key.tid != 0 || key.comm != [0; 2];
            // A blktrace capture gives a thread, and not its process.
            let is_thread_only = key.tid != 0 && key.pid == 0;
            Context {
                context: number as i64,
                disk: key.disk.into(),
                partition: (key.partition != key.disk && key.partition != 0)
                    .then_some(key.partition.into()),
                op,
                flags,
                pid: (has_task && !is_thread_only).then_some(key.pid.into()),
                tid: (has_task && key.tid != ContextKey::UNKNOWN_TID).then_some(key.tid.into()),
                comm: (key.comm != [0; 2] || key.pid != 0).then(|| comm(key.comm)),
                cgroup: cgroup(key.cgroup),
                by_kernel: key.by_kernel,
                via: match key.label {
                    Label::Call { via, .. } => Some(via::name(via).to_owned()),
                    _ => None,
                },
                content: content_name(key.content).map(str::to_owned),
                file: (key.file != 0).then(|| namer.file(key.file)).flatten(),
                owner_source: match owner.source {
                    OwnerSource::Submitter => Some("submitter".to_owned()),
                    OwnerSource::Dirtier => Some("dirtier".to_owned()),
                    OwnerSource::Recorder => Some(Context::OF_RECORDER.to_owned()),
                    OwnerSource::Undecided | OwnerSource::Unknown => None,
                },
                owner_pid: (owner.pid != 0).then_some(owner.pid.into()),
                owner_comm: (owner.comm != [0; 2]).then(|| comm(owner.comm)),
                owner_cgroup: cgroup(owner.cgroup),
                program: process.map(|process| process.program.clone()),
                title: process.and_then(|process| process.title.clone()),
                parent_pid: process.and_then(|process| process.parent_pid).map(i64::from),
                parent_comm: process.and_then(|process| process.parent_comm.clone()),
            }
        };
        self.entries.iter().enumerate().map(row).collect()
    }
}

pub fn describe_operation(key: &ContextKey, namer: &dyn Namer) -> (String, i64) {
    let name = match key.label {
        Label::Io => return namer.operation(key.op_flags),
        Label::Pass { reason } => return (namer.writeback_reason(reason), 0),
        Label::Task => operation::NONE,
        Label::Call { op, .. } | Label::Calls { op } => op::name(op),
        Label::Dirty => throttle_kind::DIRTY,
        Label::Limit => throttle_kind::IO_MAX,
        Label::Qos => throttle_kind::QOS,
        Label::Tag => throttle_kind::TAG,
        Label::Journal => "jbd2",
        Label::Log => "xfs",
        Label::Sleeps { reason: reason::IO } => wait_reason::IO,
        Label::Sleeps { reason: reason::MEMORY } => wait_reason::MEMORY,
        Label::Sleeps { .. } => wait_reason::OTHER,
    };
    (name.to_owned(), 0)
}

fn content_name(content: Content) -> Option<&'static str> {
    Some(match content {
        Content::Unknown => return None,
        Content::Cached => "cached",
        Content::Direct => "direct",
        Content::Metadata => "metadata",
        Content::Journal | Content::Log => "journal",
        Content::Swap => "swap",
    })
}
