//! What is under way above the block layer, and the rows of what has ended there.

use std::collections::BTreeMap;

use iorec_abi::calls::CellKey;
use iorec_schema::activity::{CallCount, Commit, FileCall, Pass, Throttle};
use iorec_schema::waits::{CpuWait, Wait, WaitTotal};
use iorec_segment::SegmentWriter;
use rustc_hash::FxHashMap;

use crate::contexts::ContextKey;

/// Rows not yet encoded.
#[derive(Default)]
pub struct ActivityRows {
    pub calls: Vec<FileCall>,
    pub counts: Vec<CallCount>,
    pub throttles: Vec<Throttle>,
    pub passes: Vec<Pass>,
    pub commits: Vec<Commit>,
    pub waits: Vec<Wait>,
    pub cpu_waits: Vec<CpuWait>,
    pub wait_totals: Vec<WaitTotal>,
    /// In all tables.
    pub count: usize,
    /// The calls and the throttles that have been checked for alarms.
    pub checked: (usize, usize),
}

impl ActivityRows {
    pub fn add_throttle(&mut self, row: Throttle) {
        self.throttles.push(row);
        self.count += 1;
    }

    pub fn write_to(&self, segment: &mut SegmentWriter) {
        segment.write_activity(&self.calls);
        segment.write_activity(&self.counts);
        segment.write_activity(&self.throttles);
        segment.write_activity(&self.passes);
        segment.write_activity(&self.commits);
        segment.write_activity(&self.waits);
        segment.write_activity(&self.cpu_waits);
        segment.write_activity(&self.wait_totals);
    }
}

pub struct OpenPass {
    pub start_ns: i64,
    pub budget: i64,
    pub key: ContextKey,
}

/// One or more pauses in a row, which the kernel takes within one stall.
pub struct Stall {
    pub start_jiffies: u32,
    pub row: Throttle,
    pub key: ContextKey,
}

#[derive(Default)]
pub struct Activities {
    pub rows: ActivityRows,
    pub tick_ns: i64,
    pub counted_until_ns: i64,
    pub counts: BTreeMap<CellKey, u64>,
    /// By thread, as are `stalls`.
    pub passes: FxHashMap<u32, OpenPass>,
    pub stalls: FxHashMap<u32, Stall>,
    /// The ids of the calls that were open when the last segment ended, and of those that are at
    /// the end of this one, by thread and start.
    pub open_calls: [FxHashMap<(u32, i64), i64>; 2],
    /// When the oldest of the sleeps that are open at the end of this segment began.
    pub oldest_sleep_ns: Option<i64>,
    pub calls: i64,
    pub commits: i64,
}

impl Activities {
    pub fn forget_passes(&mut self) {
        self.passes.clear();
    }
}
