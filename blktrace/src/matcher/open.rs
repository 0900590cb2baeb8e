//! The bios and requests that have begun and not ended, by sector.

use std::collections::BTreeMap;

use iorec_tracker::import::{MergedBio, Operation, RequestHandle};

use crate::trace::Trace;

/// Where that which has no extent is kept: flushes, zone operations and passthrough commands.
pub const NOWHERE: u64 = u64::MAX;
/// Entries looked at in one search, which bounds the work when many overlap.
pub const MAX_CANDIDATES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Remapped, with its Q still to come.
    Announced,
    Queued,
    /// Part of a request, which the next event of that request will show.
    BackMerged,
    FrontMerged,
    /// It has a request, or is one.
    Placed,
    Dispatched,
    /// Its data is written, and it goes on through its flush sequence.
    Flushing,
}

/// A bio, or a request with its bios.
#[derive(Clone, Debug)]
pub struct Open {
    /// Orders those at one sector by age.
    pub serial: u64,
    pub sector: u64,
    pub bytes: u32,
    pub op: Operation,
    pub stage: Stage,
    /// Those of its first event. A request loses its flush and FUA flags on the way:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-flush.c#L415-L417>
    pub categories: u32,
    pub tid: u32,
    pub cpu: u16,
    pub partition: u32,
    pub born_ns: i64,
    pub dispatched_ns: i64,
    pub request: Option<RequestHandle>,
    /// The bio that the request was made for, as it would be if the request merged into another.
    pub bio: Option<MergedBio>,
    pub merged: Vec<MergedBio>,
    /// It is what a split has left.
    pub is_remainder: bool,
    /// A volume sent it here.
    pub is_from_above: bool,
    pub has_clone: bool,
    /// For a clone, the request on the device above.
    pub original: Option<RequestHandle>,
}

/// A position and a serial number.
pub type Key = (u64, u64);

pub fn position_of(trace: &Trace, op: Operation) -> u64 {
    position(trace.sector, trace.bytes, op)
}

fn position(sector: u64, bytes: u32, op: Operation) -> u64 {
    if bytes == 0 || op == Operation::Passthrough { NOWHERE } else { sector }
}

impl Open {
    pub fn key(&self) -> Key {
        (position(self.sector, self.bytes, self.op), self.serial)
    }

    pub fn end(&self) -> u64 {
        self.sector + u64::from(self.bytes >> 9)
    }

    /// A bio that asks for a flush and no more, as opposed to the request that serves it.
    pub fn is_empty_flush(&self) -> bool {
        self.op == Operation::Flush && self.bio.is_some()
    }

    /// `bytes` must be less than its own.
    pub fn drop_front(&mut self, bytes: u32) {
        (self.sector, self.bytes) = (self.sector + u64::from(bytes >> 9), self.bytes - bytes);
    }
}

#[derive(Default)]
pub struct BySector(BTreeMap<Key, Open>);

impl BySector {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn put(&mut self, open: Open) {
        self.0.insert(open.key(), open);
    }

    /// The key must be that of an entry.
    pub fn take(&mut self, key: Key) -> Open {
        self.0.remove(&key).expect("the key was found in this table")
    }

    pub fn get_mut(&mut self, key: Key) -> &mut Open {
        self.0.get_mut(&key).expect("the key was found in this table")
    }

    pub fn all(&self) -> impl Iterator<Item = &Open> {
        self.0.values()
    }

    pub fn oldest_at(&self, position: u64) -> impl Iterator<Item = &Open> {
        let later = self.0.range((position, 0)..).take(MAX_CANDIDATES);
        later.take_while(move |(key, _)| key.0 == position).map(|(_, open)| open)
    }

    pub fn newest_at(&self, position: u64) -> impl Iterator<Item = &Open> {
        self.up_to(position).take_while(move |open| open.key().0 == position)
    }

    /// Those that begin at or before a position, nearest first.
    pub fn up_to(&self, position: u64) -> impl Iterator<Item = &Open> {
        self.0.range(..=(position, u64::MAX)).rev().take(MAX_CANDIDATES).map(|(_, open)| open)
    }

    /// Those that lie wholly between two sectors.
    pub fn within(&self, start: u64, end: u64) -> impl Iterator<Item = &Open> {
        let later = self.0.range((start, 0)..).take(MAX_CANDIDATES);
        let begun = later.take_while(move |(key, _)| key.0 < end).map(|(_, open)| open);
        begun.filter(move |open| open.end() <= end)
    }
}
