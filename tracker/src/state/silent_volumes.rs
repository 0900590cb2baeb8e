//! Finds the bio that a clone serves when its volume sends no remap, as LVM's RAID, dm-verity,
//! dm-integrity and bcache do not.
//!
//! A clone shares its original's list of pages, so the two have the same address for it. A volume
//! counts as silent until it sends a remap, and only then do its bios need that address.

use std::collections::{BTreeMap, BTreeSet};

use iorec_abi::records::block::{Bio, OP_MASK, OP_WRITE, Vectors};
use rustc_hash::{FxHashMap, FxHashSet};

/// Addresses that may wait for their bio's Q, which is the probe's next record.
const MAX_EXPECTED: usize = 1 << 12;

/// A device directly beneath a volume.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Lower {
    /// The partition, or the disk again.
    pub partition: u32,
    pub disk: u32,
}

/// A volume, a list of pages and an operation.
type Key = (u32, u64, u32);

#[derive(Default)]
pub struct SilentVolumes {
    volumes: BTreeMap<u32, Vec<Lower>>,
    /// Those and the disks beneath them.
    disks: FxHashSet<u32>,
    has_changed: bool,
    /// By bio.
    expected: FxHashMap<u64, u64>,
    open: FxHashMap<Key, Vec<u32>>,
    keys: FxHashMap<u32, Key>,
}

/// What the address of a queued bio's list says.
#[derive(Default)]
pub struct Found {
    /// The volume above it, and the bio that it serves there.
    pub parent: Option<(u32, u32)>,
    /// Whether it must be removed when it ends.
    pub is_listed: bool,
}

impl SilentVolumes {
    pub fn add(&mut self, volume: u32, lower: Vec<Lower>) {
        if self.volumes.get(&volume) != Some(&lower) {
            self.volumes.insert(volume, lower);
            self.list_disks();
        }
    }

    /// For a volume that has sent a remap, or a number that is no longer a volume's.
    pub fn remove(&mut self, volume: u32) {
        if self.volumes.remove(&volume).is_some() {
            self.list_disks();
        }
    }

    fn list_disks(&mut self) {
        let lower = self.volumes.values().flatten().map(|lower| lower.disk);
        self.disks = self.volumes.keys().copied().chain(lower).collect();
        self.has_changed = true;
    }

    #[inline(always)]
    pub fn concern(&self, disk: u32) -> bool {
        !self.disks.is_empty() && self.disks.contains(&disk)
    }

    /// The disks whose bios need their addresses, if those have changed since the last call.
    pub fn take_changed(&mut self) -> Option<BTreeSet<u32>> {
        std::mem::take(&mut self.has_changed).then(|| self.disks.iter().copied().collect())
    }

    pub fn expect(&mut self, record: &Vectors) {
        if self.expected.len() >= MAX_EXPECTED {
            self.expected.clear();
        }
        if self.concern(record.disk) {
            self.expected.insert(record.bio, record.address);
        }
    }

    /// Where several open bios share the list, as pieces of one do, none is taken for the parent.
    pub fn queue(&mut self, id: u32, bio: &Bio) -> Found {
        let op = bio.op_flags & OP_MASK;
        let has_pages = |&address: &u64| address != 0 && bio.bytes > 0 && op <= OP_WRITE;
        let Some(address) = self.expected.remove(&bio.address).filter(has_pages) else {
            return Found::default();
        };
        let is_beneath = |lower: &Lower| lower.partition == bio.partition;
        let above = self.volumes.iter().filter(|(_, lower)| lower.iter().any(is_beneath));
        let mut sharing = above.flat_map(|(&volume, _)| {
            self.open.get(&(volume, address, op)).into_iter().flatten().map(move |&id| (volume, id))
        });
        let parent = sharing.next().filter(|_| sharing.next().is_none());
        let is_listed = self.volumes.contains_key(&bio.disk);
        if is_listed {
            self.open.entry((bio.disk, address, op)).or_default().push(id);
            self.keys.insert(id, (bio.disk, address, op));
        }
        Found { parent, is_listed }
    }

    pub fn end(&mut self, id: u32) {
        let Some(key) = self.keys.remove(&id) else { return };
        let sharing = self.open.entry(key).or_default();
        sharing.retain(|&other| other != id);
        if sharing.is_empty() {
            self.open.remove(&key);
        }
    }

    /// For when bios may have ended unseen, and their lists gone to others.
    pub fn forget_bios(&mut self) {
        self.expected.clear();
        self.open.clear();
        self.keys.clear();
    }
}
