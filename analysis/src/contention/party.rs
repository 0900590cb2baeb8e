//! The parties at a disk: each an owner, with whether anyone waits for that part of its I/O.

use std::cmp::Reverse;

use iorec_schema::operation::{self, flag};
use rustc_hash::FxHashMap;

use crate::model::owner::{Owner, Relation};
use crate::model::recording::names::NamedContext;

/// Beyond this many parties on a disk, the lighter ones lose their process id, then their name.
const MAX_WITH_PROCESS: usize = 256;
/// And beyond this their cgroup too, which bounds the matrix.
const MAX_PARTIES: usize = 2048;
/// The heaviest keep their process whatever happens.
const ALWAYS_EXACT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Role {
    /// Reads and direct I/O.
    Data,
    /// Syncs and metadata, which a task waits for too.
    SyncOrMetadata,
    /// A flusher's writes.
    Writeback,
    /// Discards, whose sender asked to wait for them.
    Discard,
    /// What an md array's own threads send to its members, for nobody that is known.
    Array,
    /// Whatever else nobody waits for.
    Background,
}

impl Role {
    pub fn of(context: &NamedContext, owner: &Owner) -> Self {
        let row = &context.row;
        let is_of_task = !row.by_kernel || owner.pid.is_some() || owner.has_own_cgroup();
        match (row.op.as_str(), row.content.as_deref()) {
            (operation::DISCARD | operation::SECURE_ERASE, _) => Self::Discard,
            _ if !is_of_task && row.comm.as_deref().and_then(array_thread).is_some() => Self::Array,
            (_, Some("direct")) => Self::Data,
            (operation::READ, _) if !is_of_task => Self::Background,
            (operation::READ, Some("metadata")) => Self::SyncOrMetadata,
            (operation::READ, _) => Self::Data,
            (operation::WRITE, Some("cached")) if row.by_kernel => Self::Writeback,
            _ if is_synchronous(context) && row.by_kernel => Self::Background,
            _ if is_synchronous(context) => Self::SyncOrMetadata,
            (operation::WRITE, Some("cached") | None) => Self::Writeback,
            _ => Self::Background,
        }
    }

    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Data | Self::SyncOrMetadata)
    }
}

/// The array and the job in the name of an md thread, such as md0_resync or md0_raid5. Under dm-raid
/// the array is mdX.
pub fn array_thread(comm: &str) -> Option<(&str, &str)> {
    comm.rsplit_once('_').filter(|(array, _)| array.starts_with("md"))
}

pub fn is_synchronous(context: &NamedContext) -> bool {
    context.row.flags & (flag::SYNC | flag::PREFLUSH | flag::FUA) != 0
        || context.row.content.as_deref() == Some("journal")
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Party {
    pub owner: Owner,
    pub role: Role,
}

/// Numbers the parties of one disk.
#[derive(Default)]
pub struct Parties {
    pub all: Vec<Party>,
    numbers: FxHashMap<Party, u32>,
}

impl Parties {
    pub fn number(&mut self, party: Party) -> u32 {
        *self.numbers.entry(party).or_insert_with_key(|party| {
            self.all.push(party.clone());
            self.all.len() as u32 - 1
        })
    }

    /// Its number, or that of what it was merged into.
    pub fn find(&self, Party { owner, role }: &Party) -> Option<usize> {
        let levels = [Relation::Process, Relation::Name, Relation::Cgroup].into_iter();
        let mut forms = levels.map(|level| Party { owner: owner.at(level), role: *role });
        forms.find_map(|party| self.numbers.get(&party)).map(|&number| number as usize)
    }

    /// Merges the lighter parties until few enough are left, and gives each one's new number.
    pub fn reduce(&mut self, requests: &[u64]) -> Vec<u32> {
        let mut by_weight: Vec<_> = (0..self.all.len()).collect();
        by_weight.sort_by_key(|&number| Reverse(requests[number]));
        let mut numbers = vec![0; self.all.len()];
        for relation in [Relation::Name, Relation::Cgroup] {
            let mut fewer = Self::default();
            for (rank, &number) in by_weight.iter().enumerate() {
                let Party { owner, role } = &self.all[number];
                let owner = if rank < ALWAYS_EXACT { owner.clone() } else { owner.at(relation) };
                let mut party = Party { owner, role: *role };
                if fewer.all.len() >= MAX_PARTIES && !fewer.numbers.contains_key(&party) {
                    party.owner = Owner::default();
                }
                numbers[number] = fewer.number(party);
            }
            if fewer.all.len() <= MAX_WITH_PROCESS || relation == Relation::Cgroup {
                *self = fewer;
                break;
            }
        }
        numbers
    }

    pub fn are_too_many(&self) -> bool {
        self.all.len() > MAX_WITH_PROCESS
    }
}
