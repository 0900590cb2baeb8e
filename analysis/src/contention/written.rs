//! Who wrote how much to a disk in each window.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::disk::Disk;
use super::party::{Party, Role};
use super::request_kind::Op;
use super::thresholds::LEAST_BURST_BYTES_PER_S;

/// Kept for each window. The lighter ones are left out of a burst.
const MAX_WRITERS: usize = 8;

/// What was written in a window.
#[derive(Clone, Debug, Default)]
pub struct Written {
    pub bytes: f64,
    /// Empty if it is too little for a burst.
    pub by_party: Vec<(Party, f64)>,
}

impl Written {
    pub fn by_window(disk: &Disk, window_ns: i64) -> BTreeMap<i64, Self> {
        let mut sums = BTreeMap::<i64, FxHashMap<u32, f64>>::new();
        for request in disk.requests.iter().filter(|request| request.is_measured) {
            // A commit or a rebuild has no writer, and causes of its own.
            let role = disk.parties.all[request.party as usize].role;
            if matches!(request.kind.op, Op::Write | Op::DurableWrite)
                && !matches!(role, Role::Array | Role::Background)
            {
                let window = sums.entry(request.end_ns.div_euclid(window_ns)).or_default();
                *window.entry(request.party).or_default() += f64::from(request.bytes);
            }
        }
        let written = |sums: FxHashMap<u32, f64>| {
            let (bytes, mut sums) = (sums.values().sum(), Vec::from_iter(sums));
            sums.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
            // A segment may end in the middle of a window.
            sums.truncate(if 2.0 * bytes >= least_bytes(window_ns) { MAX_WRITERS } else { 0 });
            let named = |(party, bytes)| (disk.parties.all[party as usize].clone(), bytes);
            Self { bytes, by_party: sums.into_iter().map(named).collect() }
        };
        sums.into_iter().map(|(window, sums)| (window, written(sums))).collect()
    }

    pub fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.by_party.extend(other.by_party);
    }
}

/// In a window of a burst.
pub fn least_bytes(window_ns: i64) -> f64 {
    LEAST_BURST_BYTES_PER_S * window_ns as f64 / 1e9
}
