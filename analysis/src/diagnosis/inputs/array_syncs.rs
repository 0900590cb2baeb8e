//! When each RAID array was being checked, resynced or recovered.

use std::collections::{BTreeMap, BTreeSet};

use iorec_schema::readings::state;
use iorec_schema::rows::{Device, words};

use super::segment::SegmentData;
use crate::contention::{Op, Role, array_thread};
use crate::diagnosis::thresholds::{LEAST_SYNC_BYTES, PARITY_WRITE_FACTOR};
use crate::model::periods::Periods;
use crate::model::recording::DiskName;
use crate::model::recording::stack::beneath;

/// The jobs for which md starts a thread, which it names after them.
const SYNC_JOBS: [&str; 3] = ["resync", "recovery", "reshape"];

pub struct Array {
    pub name: DiskName,
    /// Itself and all beneath it.
    pub stack: BTreeSet<String>,
    pub syncing: Periods,
}

/// Bytes in one window.
#[derive(Default)]
struct Moved {
    /// To and from the members, by the array's own threads.
    own: i64,
    is_by_sync_thread: bool,
    /// What the array was asked to read and to write.
    read: i64,
    written: i64,
}

/// Every array of the segment, also those that were idle.
pub fn arrays(segment: &SegmentData) -> Vec<Array> {
    let devices = &segment.unit.segment.devices;
    let has_state = |device: &Device| {
        let mut states = segment.readings.states.iter();
        states.any(|row| row.name == state::SYNC_ACTION && row.device == device.device)
    };
    let is_array = |device: &&Device| {
        words(&device.lower).count() > 1
            && (device.device.starts_with("md")
                || has_state(device)
                || has_dm_raid_io(segment, device))
    };
    let array = |device: &Device| {
        let stack = beneath(&device.device, devices).into_iter().map(str::to_owned).collect();
        let name =
            DiskName { host: segment.traffic.names.host.clone(), device: device.device.clone() };
        Array { syncing: syncing(segment, device, &stack), name, stack }
    };
    devices.iter().filter(is_array).map(array).collect()
}

fn has_dm_raid_io(segment: &SegmentData, volume: &Device) -> bool {
    segment.traffic.names.contexts.iter().any(|context| {
        context.row.comm.as_deref().and_then(array_thread).is_some_and(|(array, _)| array == "mdX")
            && words(&volume.lower).any(|member| member == context.volume())
    })
}

fn syncing(segment: &SegmentData, array: &Device, stack: &BTreeSet<String>) -> Periods {
    let (window_ns, names) = (segment.baselines.window_ns, &segment.traffic.names);
    let mut windows = BTreeMap::<(i64, i64), Moved>::new();
    for disk in segment.traffic.disks.iter().filter(|disk| stack.contains(&disk.name.device)) {
        let is_array = disk.name.device == array.device;
        let is_own = |party: u32| disk.parties.all[party as usize].role == Role::Array;
        for amount in disk.amounts().filter(|amount| is_array || is_own(amount.party)) {
            let (context, bytes) = (names.context(amount.context), amount.bytes);
            let start_ns = amount.until_ns - amount.until_ns.rem_euclid(window_ns);
            let window = match segment.is_thinned() {
                true => (amount.since_ns, amount.until_ns),
                false => (start_ns, start_ns + window_ns),
            };
            let moved = windows.entry(window).or_default();
            if is_array && Op::of(&context.row) == Op::Read {
                moved.read += bytes;
            } else if is_array {
                moved.written += bytes;
            } else if words(&array.lower).any(|member| member == context.volume()) {
                let thread = context.row.comm.as_deref().and_then(array_thread);
                moved.own += bytes;
                moved.is_by_sync_thread |= thread.is_some_and(|(_, job)| SYNC_JOBS.contains(&job));
            }
        }
    }
    let members = words(&array.lower).count() as i64;
    // Without the array's own I/O, all of its members' would seem to be a sync's.
    let is_seen = array.recorded && !names.is_lite;
    let is_syncing = |(period, moved): &((i64, i64), Moved)| {
        let least_bytes = LEAST_SYNC_BYTES * ((period.1 - period.0) / window_ns).max(1);
        let mut states = segment.readings.states_during(state::SYNC_ACTION, *period);
        let is_said_to = states.any(|row| row.device == array.device && is_at_work(&row.value));
        // With parity, the thread that syncs also does the array's writes and its degraded reads.
        let is_beyond = |asked: i64| moved.own >= least_bytes + asked;
        let for_writes = moved.written * PARITY_WRITE_FACTOR;
        moved.is_by_sync_thread
            || (is_said_to && is_beyond(for_writes))
            || (is_seen && is_beyond((for_writes + moved.read) * members))
    };
    windows.into_iter().filter(is_syncing).map(|(period, _)| period).collect()
}

/// For a value of [`state::SYNC_ACTION`].
fn is_at_work(action: &str) -> bool {
    !matches!(action, "idle" | "frozen")
}
