//! Who wrote how much to a disk in each window.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::disk::Disk;
use super::party::{Party, Role};
use super::request_kind::Op;
use super::thresholds::LEAST_BURST_BYTES_PER_S;

/// Kept for each window. The lighter ones are left out of a burst.
const MAX_WRITERS: usize = 8;
/// A write counts in at most this many windows before its last.
const MAX_SPREAD: i64 = 120;

/// What was written in a window.
#[derive(Clone, Debug, Default)]
pub struct Written {
    pub bytes: f64,
    /// Summed over the writes.
    pub in_driver_ns: f64,
    /// Empty if it is too little for a burst.
    pub by_party: Vec<(Party, f64)>,
}

impl Written {
    pub fn by_window(disk: &Disk, window_ns: i64) -> BTreeMap<i64, Self> {
        let mut sums = BTreeMap::<i64, (f64, FxHashMap<u32, f64>)>::new();
        for request in disk.requests.iter().filter(|request| request.is_measured) {
            // A commit or a rebuild has no writer, and causes of its own.
            let role = disk.parties.all[request.party as usize].role;
            if matches!(request.kind.op, Op::Write | Op::DurableWrite)
                && !matches!(role, Role::Array | Role::Background)
            {
                // A volume's write can be many megabytes, and take seconds.
                let last = request.end_ns.div_euclid(window_ns);
                let windows =
                    ((request.end_ns - request.start_ns) / window_ns).clamp(0, MAX_SPREAD) + 1;
                for window in last + 1 - windows..=last {
                    let (in_driver_ns, by_party) = sums.entry(window).or_default();
                    *in_driver_ns += ((request.end_ns - request.start_ns) / windows) as f64;
                    *by_party.entry(request.party).or_default() +=
                        f64::from(request.bytes) / windows as f64;
                }
            }
        }
        let written = |(ns, by_party)| Self::new(disk, ns, by_party, window_ns);
        sums.into_iter().map(|(window, sums)| (window, written(sums))).collect()
    }

    pub fn new(
        disk: &Disk,
        in_driver_ns: f64,
        by_party: FxHashMap<u32, f64>,
        window_ns: i64,
    ) -> Self {
        let (bytes, mut sums) = (by_party.values().sum(), Vec::from_iter(by_party));
        sums.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
        // A segment may end in the middle of a window.
        sums.truncate(if 2.0 * bytes >= least_bytes(window_ns) { MAX_WRITERS } else { 0 });
        let named = |(party, bytes)| (disk.parties.all[party as usize].clone(), bytes);
        Self { bytes, in_driver_ns, by_party: sums.into_iter().map(named).collect() }
    }

    pub fn add(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.in_driver_ns += other.in_driver_ns;
        self.by_party.extend(other.by_party);
    }
}

/// In a window of a burst.
pub fn least_bytes(window_ns: i64) -> f64 {
    LEAST_BURST_BYTES_PER_S * window_ns as f64 / 1e9
}
