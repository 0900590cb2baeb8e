//! Adds up the I/Os of several segments by device, cgroup, operation and latency.

use std::collections::{BTreeMap, BTreeSet};

use iorec_abi::calls::bucket_end_ns;
use iorec_abi::records::block::OP_MASK;
use iorec_schema::operation;
use iorec_schema::rows::{Segment, Summary};
use iorec_schema::thinned::IoTotal;
use rustc_hash::FxHashMap;

use crate::contexts::{Namer, OwnerSource};
use crate::state::totals::{CLONED, Totals, TotalsKey};
use crate::tracker::Tracker;

/// Cgroups that a period tells apart. This keeps a summary small while cgroups come and go.
const MAX_CGROUPS: usize = 64;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group {
    device: String,
    mapper_name: Option<String>,
    cgroup: Option<String>,
    op: String,
    is_top_layer: bool,
}

#[derive(Default)]
pub struct Summaries {
    pub start_ns: i64,
    pub lost_events: i64,
    groups: BTreeMap<Group, BTreeMap<u8, Totals>>,
    cgroups: BTreeSet<u32>,
    /// Those of the open segment.
    cells: FxHashMap<TotalsKey, Totals>,
}

impl Summaries {
    pub fn new(start_ns: i64) -> Self {
        Self { start_ns, ..Self::default() }
    }

    pub fn count(&mut self, cells: &FxHashMap<TotalsKey, Totals>, is_lite: bool) {
        let counts = |key: &TotalsKey| is_lite || key.flags() & CLONED == 0;
        for (&key, &totals) in cells.iter().filter(|(key, _)| counts(key)) {
            *self.cells.entry(key).or_default() += totals;
        }
    }

    /// Adds up what was counted in the segment, while its contexts and names are at hand.
    pub fn add<N: Namer>(&mut self, tracker: &mut Tracker<N>) {
        let mut numbered = BTreeMap::<_, BTreeMap<u8, Totals>>::new();
        let mut counts = BTreeMap::<u32, u64>::new();
        for (key, totals) in self.cells.drain() {
            let entry = tracker.contexts.get(key.context());
            if entry.owner.source == OwnerSource::Recorder {
                continue;
            }
            let cgroup =
                if entry.owner.cgroup == 0 { entry.key.cgroup } else { entry.owner.cgroup };
            let is_flush = key.flags() & IoTotal::EMPTY_FLUSH != 0;
            let op = (!is_flush).then_some(entry.key.op_flags & OP_MASK);
            let buckets = numbered
                .entry((entry.key.disk, cgroup, op, key.flags() & IoTotal::HAS_PARENT == 0))
                .or_default();
            *buckets.entry(key.bucket()).or_default() += totals;
            *counts.entry(cgroup).or_default() += totals.count;
        }
        let mut by_count = Vec::from_iter(counts);
        by_count.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        for (cgroup, _) in by_count {
            if self.cgroups.len() < MAX_CGROUPS {
                self.cgroups.insert(cgroup);
            }
        }
        for ((disk, cgroup, op, is_top_layer), buckets) in numbered {
            let device = tracker.namer.device(disk);
            let group = Group {
                device: device.device,
                mapper_name: device.mapper_name,
                cgroup: self.cgroups.get(&cgroup).and_then(|&id| tracker.namer.cgroup(id)),
                op: op.map_or(operation::FLUSH.to_owned(), |op| tracker.namer.operation(op).0),
                is_top_layer,
            };
            let sums = self.groups.entry(group).or_default();
            buckets
                .into_iter()
                .for_each(|(bucket, totals)| *sums.entry(bucket).or_default() += totals);
        }
    }

    /// Ends the period where the segment of this marker begins.
    pub fn take(&mut self, marker: &Segment) -> Vec<Summary> {
        let Self { start_ns, lost_events, groups, cells, .. } =
            std::mem::replace(self, Self::new(marker.start_ts_ns));
        self.cells = cells;
        let mut rows = Vec::new();
        for (group, buckets) in groups {
            rows.extend(buckets.into_iter().map(|(bucket, totals)| Summary {
                host: marker.host.clone(),
                start_ts_ns: start_ns,
                end_ts_ns: marker.start_ts_ns,
                wall_drift_ns: marker.wall_drift_ns,
                device: group.device.clone(),
                mapper_name: group.mapper_name.clone(),
                cgroup: group.cgroup.clone(),
                op: group.op.clone(),
                is_top_layer: group.is_top_layer,
                gt_ns: bucket.checked_sub(2).map_or(0, bucket_end_ns) as i64,
                le_ns: bucket_end_ns(bucket) as i64,
                count: totals.count as i64,
                bytes: totals.bytes as i64,
                total_ns: totals.total_ns as i64,
                lost_events,
            }));
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use iorec_abi::records::block::{Bio, Complete, Dispatch, Link, Queue, Remap, Request};
    use iorec_abi::{Flags, RingSlot, kind};

    use super::*;
    use crate::contexts::SyntheticReads;

    /// Synthetic: the probes of bios come or go while a request's bios are being submitted.
    #[test]
    fn every_bio_is_counted_whichever_of_its_steps_a_step_of_the_budget_hides() {
        let bio = |number: u64| Bio {
            address: 0x1000 * number,
            sector: 8 * number,
            bytes: 4096,
            disk: 1,
            ..Bio::default()
        };
        let queue = |number| {
            RingSlot::new(kind::QUEUE, Flags::NONE, 0, Queue { bio: bio(number), ..<_>::default() })
        };
        let remap = Remap { bio: bio(1), source_device: 2, ..Remap::default() };
        let remap = RingSlot::new(kind::REMAP, Flags::NONE, 0, remap);
        let (address, first_bio) = (0x9000, bio(1).address);
        let request =
            Request { address, first_bio, sector: 8, bytes: 8192, disk: 1, ..Request::default() };
        let link = Link { bio: bio(2), request: address, ..Link::default() };
        let flags = Dispatch::REQUEST_ONLY | Dispatch::HAS_LINKS;
        let rest = [
            RingSlot::new(kind::LINK, Flags::NONE, 0, link),
            RingSlot::new(kind::DISPATCH, flags, 0, Dispatch { request, ..<_>::default() }),
            RingSlot::new(kind::COMPLETE, Flags::NONE, 0, Complete { request, ..<_>::default() }),
        ];
        let seen = [vec![], vec![queue(1)], vec![queue(1), queue(2)], vec![remap, queue(2)]];
        for (case, is_lite) in (0..seen.len()).flat_map(|case| [(case, false), (case, true)]) {
            let (mut tracker, mut summaries) = (Tracker::new(SyntheticReads), Summaries::new(0));
            for (record, ts_ns) in seen[case].iter().chain(&rest).zip(1..) {
                tracker.push(record, ts_ns);
            }
            summaries.count(&tracker.totals.take(), is_lite);
            summaries.add(&mut tracker);
            let rows = summaries.take(&Segment::default());
            let bytes: i64 = rows.iter().map(|row| row.bytes).sum();
            assert_eq!(bytes, 8192, "case {case}, lite: {is_lite}");
        }
    }
}
