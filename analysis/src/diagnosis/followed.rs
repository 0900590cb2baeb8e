//! Counts the I/O on each volume that could not be followed to a device beneath it.

use std::collections::BTreeMap;

use iorec_schema::rows::words;

use super::note::Note;
use super::thresholds::INCOMPLETE_ONE_IN;
use crate::contention::{Disk, Io};
use crate::model::recording::DiskName;
use crate::model::recording::stack::Stacks;

/// By volume, its reads and writes, and those of them that had no clone.
#[derive(Default)]
pub struct Followed(BTreeMap<DiskName, (usize, usize)>);

impl Followed {
    pub fn count(&mut self, disk: &Disk) {
        if disk.device.lower.is_some() && disk.device.nr_requests.is_none() && disk.sums.is_empty()
        {
            let is_data = |io: &&Io| io.error == 0 && io.kind.is_some_and(|kind| kind.op.is_data());
            let all = disk.ios.iter().filter(is_data);
            let alone = all.clone().filter(|io| io.data_ns == io.latency_ns());
            self.add(disk.name.clone(), (all.count(), alone.count()));
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(volume, counts)| self.add(volume, counts));
    }

    fn add(&mut self, volume: DiskName, (all, alone): (usize, usize)) {
        let sum = self.0.entry(volume).or_default();
        *sum = (sum.0 + all, sum.1 + alone);
    }

    pub fn notes(&self, stacks: &Stacks) -> Vec<Note> {
        let often = self.0.iter().filter(|&(_, &(all, alone))| {
            alone > 0 && alone as f64 * INCOMPLETE_ONE_IN >= all as f64
        });
        let note = |(volume, &(all, alone)): (&DiskName, &(usize, usize))| {
            let lower = stacks.device(volume).into_iter().flat_map(|device| words(&device.lower));
            let lower = Vec::from_iter(lower).join(", ");
            Note::NotFollowed { volume: volume.clone(), lower, alone, all }
        };
        often.map(note).collect()
    }
}
