//! Harm that shows in file operations: misses, the journal, and waits inside the file system.

use std::collections::BTreeMap;

use iorec_schema::activity::{CallCount, FileCall};
use iorec_schema::rows::major_minor;
use rustc_hash::FxHashMap;

use super::harm::{Cause, Harm};
use super::observe::Observer;
use crate::contention::{DiskName, Frontier, Op, Owner, Traffic};
use crate::link::{ExplainedCall, is_durable};
use crate::recording::names::Names;

/// A commit is a few writes and flushes in a row, and a sync may sit through two. A lock's holder
/// may be doing as much. Only waits well beyond that need a cause of their own.
const IOS_IN_A_WAIT: f64 = 12.0;
const LEAST_WAIT_NS: f64 = 50e6;
/// A call that took this long was not served from the cache.
const MISS_NS: i64 = 1_000_000;

/// The reads of one cgroup on one disk in about a second.
#[derive(Clone, Copy, Default)]
struct Reads {
    count: f64,
    misses: f64,
    total_ns: f64,
}

/// The lowest and highest share of misses, and mean latency, in any such period.
#[derive(Clone, Copy)]
pub struct CacheRange([(f64, f64); 2]);

impl CacheRange {
    pub fn add(&mut self, other: Self) {
        for ((low, high), other) in self.0.iter_mut().zip(other.0) {
            (*low, *high) = (low.min(other.0), high.max(other.1));
        }
    }

    /// Whether the cache served these reads far better at another time.
    pub fn has_changed(self) -> bool {
        self.0.iter().all(|&(low, high)| low * 4.0 < high)
    }
}

impl Observer<'_> {
    pub(super) fn calls(&mut self, traffic: &Traffic, mut calls: Vec<ExplainedCall>) {
        let (names, files) = (&traffic.names, read_in_order(traffic));
        calls.sort_by_key(|explained| explained.call.ts_ns);
        let (mut threads, mut long_ns) =
            (FxHashMap::<_, Frontier>::default(), FxHashMap::default());
        for ExplainedCall { call, io_wait_ns, journal_ns, waited_for, .. } in &calls {
            let (context, since_ns) =
                (names.context(call.context as u32), call.ts_ns + names.wall_drift_ns);
            let (row, length_ns) = (&context.row, call.dur_ns.or(call.open_ns).unwrap_or(0));
            if context.is_of_recorder()
                || context.is_syncfs()
                || !self.period.touches(since_ns, since_ns + length_ns)
            {
                continue;
            }
            let long_ns = *long_ns
                .entry(&context.device)
                .or_insert_with(|| self.long_wait_ns(&Self::disk_of(names, context)));
            let is_in_order = row.file.as_deref().and_then(|file| files.get(file));
            let (io_wait_ns, journal_ns) = (io_wait_ns.unwrap_or(0), journal_ns.unwrap_or(0));
            // Without a disk, a wait for a page is a wait for the file system's server.
            let has_disk = major_minor(row.disk as u32).0 != 0;
            let elsewhere_ns = match call.dur_ns {
                None => length_ns,
                Some(_) if has_disk || is_in_order.is_some() => {
                    call.other_wait_ns.unwrap_or(0) - journal_ns
                }
                Some(_) => call.other_wait_ns.unwrap_or(0) + io_wait_ns,
            };
            let is_cached_read =
                matches!(row.op.as_str(), "read" | "fault") && call.flags & FileCall::DIRECT == 0;
            // These also wait for a flusher, a pipe or a socket, by design.
            let waits_by_design = row.op.contains("sync")
                || matches!(row.via.as_deref(), Some("sendfile" | "splice"));
            let (cause, wait_ns) = match () {
                () if is_durable(call, context) && journal_ns as f64 >= long_ns => {
                    (Cause::SlowJournal, journal_ns)
                }
                () if !waits_by_design && elsewhere_ns as f64 >= long_ns => {
                    (Cause::FilesystemWait, elsewhere_ns)
                }
                () if is_cached_read && *waited_for == Some("device") && is_in_order.is_some() => {
                    (Cause::CacheMiss, io_wait_ns)
                }
                () => continue,
            };
            let (victim, disk) = (Owner::of(context), Self::disk_of(names, context));
            if cause == Cause::CacheMiss && is_in_order == Some(&false) {
                self.found.scattered.insert((disk.clone(), victim.cgroup.clone()));
            }
            let new_ns =
                threads.entry(row.tid).or_default().advance(since_ns, since_ns + length_ns);
            let harm = Harm {
                file: row.file.clone(),
                blocked_ns: wait_ns.min(new_ns) as f64,
                lost_ns: wait_ns as f64,
                excess_ns: wait_ns as f64,
                ..Harm::of_wait(victim, since_ns, length_ns)
            };
            self.found.harms.add(cause, &disk, None, harm);
        }
    }

    fn long_wait_ns(&self, disk: &DiskName) -> f64 {
        let usual_ns = |disk: &DiskName| self.norms.disk(disk).usual_small_ns(|op| op != Op::Other);
        let one_ns: f64 = self.stacks.beneath(disk).iter().filter_map(usual_ns).sum();
        (one_ns * IOS_IN_A_WAIT).max(LEAST_WAIT_NS)
    }

    pub(super) fn cache(&mut self, names: &Names, counts: &[CallCount]) {
        let mut periods = BTreeMap::<_, Reads>::new();
        for count in counts {
            let context = names.context(count.context as u32);
            if matches!(context.row.op.as_str(), "read" | "fault") {
                let key = (Self::disk_of(names, context), context.cgroup(), count.ts_ns);
                let (reads, calls) = (periods.entry(key).or_default(), count.count as f64);
                reads.count += calls;
                reads.misses += if count.gt_ns >= MISS_NS { calls } else { 0.0 };
                reads.total_ns += calls * count.le_ns as f64;
            }
        }
        for ((disk, cgroup, _), reads) in
            periods.into_iter().filter(|(_, reads)| reads.count >= 16.0)
        {
            let range = CacheRange(
                [reads.misses, reads.total_ns].map(|sum| (sum / reads.count, sum / reads.count)),
            );
            let known = self.found.cache.entry((disk, cgroup.map(str::to_owned)));
            known.and_modify(|known| known.add(range)).or_insert(range);
        }
    }
}

/// For each file that was read into the cache, whether that was mostly in order.
fn read_in_order(traffic: &Traffic) -> FxHashMap<&str, bool> {
    // The next sector, and how many more reads followed on than did not.
    let mut files = FxHashMap::<&str, (i64, i64)>::default();
    for io in traffic.disks.iter().flat_map(|disk| &disk.visits) {
        let row = &traffic.names.context(io.context).row;
        if let (Some(file), Some("cached"), "read") =
            (&row.file, row.content.as_deref(), row.op.as_str())
        {
            let (next, balance) = files.entry(file).or_insert((io.sector, 0));
            *balance += if *next == io.sector { 1 } else { -1 };
            *next = io.sector.saturating_add(i64::from(io.bytes >> 9));
        }
    }
    files.into_iter().map(|(file, (_, balance))| (file, balance > 0)).collect()
}
