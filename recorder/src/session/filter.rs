//! Keeps the probes' device filter in step with the selection, and drops what it wrongly let through.

use std::collections::BTreeMap;

use iorec_abi::device_filter::{ALL, BLOCK, FILES};
use iorec_abi::records::block::GetRequest;
use iorec_abi::{Record, RingSlot};

use crate::host::mounts::Mounts;
use crate::host::selection::Selection;
use crate::kernel::Error;
use crate::kernel::probes::Probes;

#[derive(Default)]
pub struct DeviceFilter {
    /// What the probes have been told.
    modes: BTreeMap<u32, u64>,
    /// The number that is written into their instructions, and so always passes.
    built_in: Option<u32>,
    /// Numbers that have gone to another device, and since when on the monotonic clock.
    reused: BTreeMap<u32, u64>,
}

impl DeviceFilter {
    pub fn new(built_in: Option<u32>) -> Self {
        Self { built_in, ..Self::default() }
    }

    pub fn apply(
        &mut self,
        probes: &Probes,
        selection: &Selection,
        mounts: &Mounts,
    ) -> Result<(), Error> {
        let own_numbers = (mounts.backing_devices.iter())
            .filter(|&(_, &device)| selection.modes(device) & FILES != 0)
            .map(|(&number, _)| (number, FILES));
        let old = std::mem::replace(&mut self.modes, selection.all().chain(own_numbers).collect());
        let dropped = old.into_keys().filter(|number| !self.modes.contains_key(number));
        (dropped.map(|number| (number, 0)))
            .chain(self.modes.iter().map(|(&number, &modes)| (number, modes)))
            .try_for_each(|(number, modes)| probes.set_device_modes(number, modes))
    }

    pub fn note_reuse(&mut self, numbers: &[u32], now_ns: u64) {
        self.reused.extend(numbers.iter().map(|&number| (number, now_ns)));
    }

    /// The probes may have met a number's new disk before the recorder did.
    pub fn note_new_disk(&mut self, number: u32, met_ns: u64) {
        self.reused.entry(number).and_modify(|since_ns| *since_ns = met_ns.min(*since_ns));
    }

    /// Returns the numbers whose earlier devices can have no records after `drained_ns`.
    pub fn settle(&mut self, drained_ns: u64) -> Vec<u32> {
        /// For a probe that had passed the filter as that was changed.
        const GRACE_NS: u64 = 1_000_000_000;
        let past = self.reused.iter().filter(|&(_, &since_ns)| since_ns < drained_ns);
        let past = past.map(|(&number, _)| number).collect();
        self.reused.retain(|&number, since_ns| {
            let is_unwanted = self.modes.get(&number).is_none_or(|modes| modes & ALL == 0);
            *since_ns + GRACE_NS > drained_ns || (Some(number) == self.built_in && is_unwanted)
        });
        past
    }

    #[inline]
    pub fn may_drop(&self) -> bool {
        !self.reused.is_empty()
    }

    pub fn drops(&self, slot: &RingSlot) -> bool {
        device_of(slot).is_some_and(|(number, modes)| self.lacks(number, modes, slot.ts_ns))
    }

    pub fn drops_files_on(&self, number: u32, ts_ns: u64) -> bool {
        self.lacks(number, ALL | FILES, ts_ns)
    }

    fn lacks(&self, number: u32, wanted: u64, ts_ns: u64) -> bool {
        self.reused.get(&number).is_some_and(|&since_ns| ts_ns >= since_ns)
            && self.modes.get(&number).is_none_or(|modes| modes & wanted == 0)
    }
}

/// The record's device, and the modes of which that needs one. Those without a device are
/// about a task, or have no effect but through a record that has one.
fn device_of(slot: &RingSlot) -> Option<(u32, u64)> {
    let (block, files) = (|disk| (disk, BLOCK), |device| (device, ALL | FILES));
    let flusher = |disk| (disk, BLOCK | FILES);
    Some(match slot.record()? {
        Record::Queue(record) | Record::LimitMet(record) => block(record.bio.disk),
        Record::GetRequest(record) if record.has(GetRequest::AS_QUEUED) => return None,
        Record::GetRequest(record) => block(record.bio.disk),
        Record::BackMerge(record) | Record::FrontMerge(record) => block(record.bio.disk),
        Record::Split(record) => block(record.bio.disk),
        Record::Remap(record) => block(record.bio.disk),
        Record::BioComplete(record) => block(record.bio.disk),
        Record::Link(record) => block(record.bio.disk),
        Record::Insert(record) | Record::Requeue(record) | Record::RequestMerge(record) => {
            block(record.request.disk)
        }
        Record::Dispatch(record) => block(record.request.disk),
        Record::Complete(record) => block(record.request.disk),
        Record::RequestRemap(record) => block(record.disk),
        Record::Plug(record) => block(record.disk),
        Record::Unplug(record) => block(record.disk),
        Record::TagWait(record) => block(record.disk),
        Record::PassStart(record) | Record::PassEnd(record) => flusher(record.device),
        Record::DirtyPause(record) => flusher(record.device),
        Record::Commit(record) => files(record.device),
        Record::Call(record) => files(record.device),
        Record::CountedCall(record) => files(record.device),
        Record::Disk(_)
        | Record::LimitPassed(_)
        | Record::QosWait(_)
        | Record::Pages(_)
        | Record::Vectors(_)
        | Record::Chained(_)
        | Record::Dirtied(_)
        | Record::Sleep(_)
        | Record::Wake(_)
        | Record::Resume(_)
        | Record::CpuWait(_) => return None,
    })
}
