//! Each file operation that has a row, with what it waited for.

use iorec_segment::ReadError;
use rustc_hash::FxHashMap;

use crate::contention::thresholds::SMALL_REQUEST_BYTES;
use crate::contention::{Baselines, Disk, InBurst, IntervalUnion, Io, Op, Traffic};
use crate::diagnosis::harm::Harm;
use crate::diagnosis::scope::Scope;
use crate::diagnosis::thresholds::{IOS_IN_A_LONG_WAIT, LEAST_LONG_WAIT_NS};
use crate::model::link::{ExplainedCall, explain_calls};
use crate::model::owner::Owner;
use crate::model::recording::names::NamedContext;
use crate::model::recording::stack::Stacks;
use crate::model::recording::{DiskName, WorkUnit};
use crate::time::Period;

/// How most of a file's reads into the page cache went.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReadOrder {
    Sequential,
    Scattered,
}

impl ReadOrder {
    /// From how many more reads followed on than did not.
    fn of(balance: i64) -> Self {
        if balance > 0 { Self::Sequential } else { Self::Scattered }
    }
}

pub struct Call<'a> {
    pub explained: &'a ExplainedCall,
    pub context: &'a NamedContext,
    /// So far, if it has not returned.
    pub length_ns: i64,
    /// `None` if no disk was seen to read its file into the cache.
    pub read_order: Option<ReadOrder>,
    long_wait_ns: f64,
    since_ns: i64,
    traffic: &'a Traffic,
    baselines: &'a Baselines,
    stacks: &'a Stacks,
    /// By thread, the time that harms have taken so far.
    counted: &'a mut FxHashMap<Option<i64>, IntervalUnion>,
}

impl<'a> Call<'a> {
    /// A burst of writes that lasted for half of the call, on the lowest disk beneath that shows one.
    pub fn burst(&self) -> Option<(&'a Disk, &'a InBurst)> {
        let name =
            DiskName { host: self.traffic.names.host.clone(), device: self.context.device.clone() };
        let (beneath, window_ns) = (self.stacks.beneath(&name), self.baselines.window_ns);
        let disks = self.traffic.disks.iter().filter(|disk| beneath.contains(&disk.name));
        let bursts = disks.filter_map(|disk| {
            let baseline = self.baselines.disk(&disk.name);
            let [first, last] = [self.since_ns, self.since_ns + self.length_ns]
                .map(|ns| baseline.window_at(ns, window_ns));
            let burst = baseline.bursts_in(first..=last).next()?;
            (burst.lingers_until >= first.midpoint(last)).then_some((disk, burst))
        });
        bursts.min_by_key(|(disk, _)| disk.device.lower.is_some())
    }

    /// The part of the call in which the disk had no I/O that counts as its thread's.
    pub fn time_without_io_ns(&self, disk: &Disk) -> i64 {
        (self.length_ns - self.own_ios(disk).map(|io| io.blocked_ns).sum::<i64>()).max(0)
    }

    /// The most that its thread sent to any one disk meanwhile, as far as the segment shows.
    pub fn bytes_sent(&self) -> i64 {
        let (caller, until_ns) = (Owner::of(self.context), self.since_ns + self.length_ns);
        let sent = |disk: &Disk| {
            // The thinned past knows only what its process sent.
            let sums = disk.sums.iter().filter(|sum| {
                sum.window.touches(self.since_ns, until_ns)
                    && caller.is_part_of(&disk.parties.all[sum.party as usize].owner)
            });
            let of_thread = self.own_ios(disk).map(|io| i64::from(io.bytes)).sum();
            sums.map(|sum| sum.total.bytes).sum::<i64>().max(of_thread)
        };
        self.traffic.disks.iter().map(sent).max().unwrap_or(0)
    }

    fn own_ios<'d>(&self, disk: &'d Disk) -> impl Iterator<Item = &'d Io> {
        let [first, end] = [self.since_ns, self.since_ns + self.length_ns]
            .map(|ns| disk.ios.partition_point(|io| io.queue_ns < ns));
        let tid = self.context.row.tid;
        disk.ios[first..end].iter().filter(move |io| Some(i64::from(io.thread)) == tid)
    }

    pub fn scope(&self) -> Scope {
        Scope::of(&self.traffic.names, self.context)
    }

    /// Whether a wait is well beyond what a few I/Os take beneath this file system.
    pub fn is_long(&self, wait_ns: i64) -> bool {
        wait_ns as f64 >= self.long_wait_ns
    }

    /// That much of the call as a harm. Its thread's time is then counted, so a call is taken only
    /// once.
    pub fn take(&mut self, wait_ns: i64) -> Harm {
        let thread = self.counted.entry(self.context.row.tid).or_default();
        let new_ns = thread.add(self.since_ns, self.since_ns + self.length_ns);
        let own = Harm { blocked_ns: wait_ns.min(new_ns) as f64, ..self.own_harm(wait_ns) };
        own.standing_for(self.explained.sample.as_deref())
    }

    /// The same, without counting the time.
    pub fn harm(&self, wait_ns: i64) -> Harm {
        self.own_harm(wait_ns).standing_for(self.explained.sample.as_deref())
    }

    /// Of this call alone, whatever others its row stands for.
    pub fn own_harm(&self, wait_ns: i64) -> Harm {
        Harm {
            file: self.context.row.file.clone(),
            blocked_ns: wait_ns as f64,
            lost_ns: wait_ns as f64,
            excess_ns: wait_ns as f64,
            ..Harm::of_wait(Owner::of(self.context), self.since_ns, self.length_ns)
        }
    }
}

/// Visits those that touch the period, in order of their start.
pub fn each_call(
    unit: &WorkUnit,
    traffic: &Traffic,
    baselines: &Baselines,
    stacks: &Stacks,
    period: Period,
    mut visit: impl FnMut(&mut Call),
) -> Result<(), ReadError> {
    let names = &traffic.names;
    let mut calls = explain_calls(unit, names)?;
    if calls.is_empty() {
        return Ok(());
    }
    calls.sort_by_key(|explained| explained.call.ts_ns);
    let (orders, of_readers) = (read_orders(traffic), readers_orders(traffic));
    let (counted, mut long_waits_ns) = (&mut FxHashMap::default(), FxHashMap::default());
    for explained in &calls {
        let call = &explained.call;
        let context = names.context(call.context as u32);
        let since_ns = call.ts_ns + names.wall_drift_ns;
        let length_ns = call.dur_ns.or(call.open_ns).unwrap_or(0);
        // Without its device, there is nothing to judge a call by. Its sleeps are judged still.
        if context.is_of_recorder()
            || context.row.disk == 0
            || !period.touches(since_ns, since_ns + length_ns)
        {
            continue;
        }
        let long_wait_ns = *long_waits_ns.entry(&context.device).or_insert_with(|| {
            let disk = DiskName { host: names.host.clone(), device: context.device.clone() };
            (usual_io_ns(&disk, baselines, stacks) * IOS_IN_A_LONG_WAIT).max(LEAST_LONG_WAIT_NS)
        });
        let read_order = match unit.segment.is_thinned() {
            true => of_readers.get(&(&*context.device, context.cgroup())).copied(),
            false => context.row.file.as_deref().and_then(|file| orders.get(file)).copied(),
        };
        visit(&mut Call {
            explained,
            context,
            length_ns,
            read_order,
            long_wait_ns,
            since_ns,
            traffic,
            baselines,
            stacks,
            counted,
        });
    }
    Ok(())
}

/// What one small I/O takes, through the disk and all beneath it.
pub(super) fn usual_io_ns(disk: &DiskName, baselines: &Baselines, stacks: &Stacks) -> f64 {
    let usual_ns =
        |disk: &DiskName| baselines.disk(disk).usual.small_request_ns(|op| op != Op::Other);
    stacks.beneath(disk).iter().filter_map(usual_ns).sum()
}

/// For each file that was read into the cache.
fn read_orders(traffic: &Traffic) -> FxHashMap<&str, ReadOrder> {
    // The next sector, and how many more reads followed on than did not.
    let mut files = FxHashMap::<&str, (i64, i64)>::default();
    for io in traffic.disks.iter().flat_map(|disk| &disk.ios) {
        let row = &traffic.names.context(io.context).row;
        if let (Some(file), Some("cached"), "read") =
            (&row.file, row.content.as_deref(), row.op.as_str())
        {
            let (next, balance) = files.entry(file).or_insert((io.sector, 0));
            *balance += if *next == io.sector { 1 } else { -1 };
            *next = io.sector.saturating_add(i64::from(io.bytes >> 9));
        }
    }
    files.into_iter().map(|(file, (_, balance))| (file, ReadOrder::of(balance))).collect()
}

/// The thinned past knows no files, so by disk and cgroup: only readahead makes reads large.
fn readers_orders(traffic: &Traffic) -> FxHashMap<(&str, Option<&str>), ReadOrder> {
    let mut balances = FxHashMap::<_, i64>::default();
    for sum in traffic.disks.iter().flat_map(|disk| &disk.sums) {
        let context = traffic.names.context(sum.total.context as u32);
        if context.row.op == "read" && context.row.content.as_deref() == Some("cached") {
            *balances.entry((&*context.device, context.cgroup())).or_default() +=
                if sum.total.bytes <= sum.total.count * i64::from(SMALL_REQUEST_BYTES) {
                    -sum.total.count
                } else {
                    sum.total.count
                };
        }
    }
    balances.into_iter().map(|(reader, balance)| (reader, ReadOrder::of(balance))).collect()
}
