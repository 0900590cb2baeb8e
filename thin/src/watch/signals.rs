//! What is compared with its own past. Each is a time for each I/O or call, so that doing more of the
//! same is no departure.

use std::collections::BTreeMap;

use iorec_schema::activity::FileCall;
use iorec_schema::operation;
use iorec_schema::rows::{Context, Device};
use iorec_schema::thinned::IoTotal;
use rustc_hash::FxHashMap;

use crate::piece::Piece;

/// What writing part of a physical block is taken to cost, as the disk must read it first.
const PARTIAL_WRITE_NS: f64 = 4e6;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Signal {
    /// A request's time in the driver. Sizes go by factors of four.
    Disk {
        disk: i64,
        op: String,
        size: u32,
    },
    /// The time for which a cgroup's threads, or a program's in the root, were blocked on each I/O.
    Owner {
        owner: String,
        disk: i64,
        op: String,
        size: u32,
    },
    /// A cgroup's sleeps and waits for a CPU, for each of the calls that it spent most time in. A
    /// program that starts, or turns to other work, is then not set against unlike times.
    Blocked {
        cgroup: String,
        disk: i64,
        work: Work,
    },
    Syncs {
        cgroup: String,
        disk: i64,
    },
    /// Stalls for memory in each second. The host has an empty path.
    Memory {
        cgroup: String,
    },
    PartialWrites {
        disk: i64,
    },
}

/// Calls that can stand for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Work {
    Reads,
    Faults,
    Writes,
    Names,
}

impl Work {
    fn of(op: &str) -> Self {
        match op {
            "read" => Self::Reads,
            "fault" => Self::Faults,
            op if op == "write" || op == "copy" || op.contains("sync") => Self::Writes,
            _ => Self::Names,
        }
    }
}

/// What a cgroup did in one window.
#[derive(Default)]
struct Doings {
    /// By disk and work.
    calls: BTreeMap<(i64, Work), Reading>,
    asleep_ns: f64,
    in_slow_calls_ns: f64,
    /// By disk, with I/O outstanding, which with libaio or io_uring takes no sleep that is counted.
    awaiting_io_ns: FxHashMap<i64, f64>,
}

/// One signal in one window.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    pub total_ns: f64,
    pub count: f64,
}

impl Reading {
    pub fn mean_ns(self) -> f64 {
        self.total_ns / self.count
    }
}

/// By signal, a reading for each of the piece's windows.
pub struct Readings {
    pub all: FxHashMap<Signal, Vec<Reading>>,
    windows: usize,
}

impl Readings {
    pub fn of(piece: &Piece) -> Self {
        let mut readings = Self { all: FxHashMap::default(), windows: piece.windows.len() };
        readings.add_io(piece);
        readings.add_calls(piece);
        for row in &piece.pressure {
            let signal = Signal::Memory { cgroup: row.cgroup.clone().unwrap_or_default() };
            let window = piece.window_at(row.ts_ns + row.dur_ns / 2);
            let stalled_ns = row.memory_some_ns.unwrap_or(0) as f64;
            readings.add(signal, window, stalled_ns, row.dur_ns as f64 / 1e9);
        }
        readings
    }

    fn add(&mut self, signal: Signal, window: usize, total_ns: f64, count: f64) {
        let all = self.all.entry(signal).or_insert_with(|| vec![Reading::default(); self.windows]);
        all[window].total_ns += total_ns;
        all[window].count += count;
    }

    fn add_io(&mut self, piece: &Piece) {
        for total in &piece.io_totals {
            let (context, window) =
                (&piece.contexts[total.context as usize], piece.window_at(total.ts_ns));
            let op = if total.has(IoTotal::EMPTY_FLUSH) { operation::FLUSH } else { &context.op };
            if ![operation::READ, operation::WRITE, operation::FLUSH].contains(&op)
                || context.is_of_recorder()
            {
                continue;
            }
            let (disk, count) = (context.disk, total.count as f64);
            let size = (total.bytes / total.count.max(1) / 4096).max(1).ilog(4);
            let signal = Signal::Disk { disk, op: op.to_owned(), size };
            self.add(signal, window, total.driver_ns as f64, total.requests as f64);
            let cgroup = context.owners_cgroup().filter(|&path| path != "/");
            if let Some(owner) = cgroup.or(context.comm.as_deref()).filter(|_| is_awaited(context))
            {
                let signal =
                    Signal::Owner { owner: owner.to_owned(), disk, op: op.to_owned(), size };
                self.add(signal, window, total.blocked_ns as f64, count);
            }
            let has_large_blocks = |device: &Device| device.physical_block_size >= Some(4096);
            if op == operation::WRITE && device(piece, disk).is_some_and(has_large_blocks) {
                let cost_ns = total.unaligned as f64 * PARTIAL_WRITE_NS;
                self.add(Signal::PartialWrites { disk }, window, cost_ns, count);
            }
        }
    }

    fn add_calls(&mut self, piece: &Piece) {
        let context = |number: i64| &piece.contexts[number as usize];
        // The root cgroup's sleeps are mostly the kernel's own.
        let own_cgroup = |number| context(number).cgroup.as_deref().filter(|&path| path != "/");
        let mut sums = FxHashMap::<(&str, usize), Doings>::default();
        for row in &piece.call_counts {
            let (context, window) =
                (context(row.context), piece.window_at(row.ts_ns + row.dur_ns / 2));
            let total_ns = row.count as f64 * row.gt_ns.midpoint(row.le_ns) as f64;
            if matches!(&*context.op, "fsync" | "fdatasync") {
                let cgroup = context.cgroup.clone().unwrap_or_default();
                self.add(
                    Signal::Syncs { cgroup, disk: context.disk },
                    window,
                    total_ns,
                    row.count as f64,
                );
            }
            if let Some(cgroup) = own_cgroup(row.context) {
                let calls = &mut sums.entry((cgroup, window)).or_default().calls;
                let calls = calls.entry((context.disk, Work::of(&context.op))).or_default();
                calls.total_ns += total_ns;
                calls.count += row.count as f64;
            }
        }
        for row in &piece.wait_totals {
            if let Some(cgroup) = own_cgroup(row.context) {
                let sums = sums.entry((cgroup, piece.window_at(row.ts_ns + row.dur_ns / 2)));
                sums.or_default().asleep_ns +=
                    (row.short_ns + row.long_ns + row.runqueue_ns) as f64;
            }
        }
        // A wait for a server can be interrupted, and so is in no total.
        for kept in piece.calls.iter().filter(|kept| kept.row.dur_ns.is_some()) {
            let of_call = context(kept.row.context);
            let is_blocking = !of_call.is_async() && !FileCall::is_patient(&of_call.op);
            if let Some(cgroup) = own_cgroup(kept.row.context).filter(|_| is_blocking) {
                let sums = sums.entry((cgroup, piece.window_at(kept.span().1)));
                sums.or_default().in_slow_calls_ns += kept.sample.total_ns as f64;
            }
        }
        for total in piece.io_totals.iter().filter(|total| is_awaited(context(total.context))) {
            if let Some(cgroup) = own_cgroup(total.context) {
                let sums = sums.entry((cgroup, piece.window_at(total.ts_ns))).or_default();
                *sums.awaiting_io_ns.entry(context(total.context).disk).or_default() +=
                    total.blocked_ns as f64;
            }
        }
        for ((cgroup, window), doings) in sums {
            let Doings { calls, asleep_ns, in_slow_calls_ns, awaiting_io_ns } = doings;
            let blocked_ns =
                awaiting_io_ns.into_values().fold(asleep_ns.max(in_slow_calls_ns), f64::max);
            let main = calls.into_iter().max_by_key(|(_, calls)| calls.total_ns as i64);
            if let Some(((disk, work), calls)) = main {
                let signal = Signal::Blocked { cgroup: cgroup.to_owned(), disk, work };
                self.add(signal, window, blocked_ns, calls.count);
            }
        }
    }
}

impl Signal {
    /// A smaller rise could be a busy CPU.
    pub fn least_rise_ns(&self) -> f64 {
        match self {
            Self::Memory { .. } => 200e6,
            _ => 1e6,
        }
    }

    /// Those whose slowness would show in it.
    pub fn disks(&self, piece: &Piece) -> Vec<i64> {
        match self {
            Self::Owner { disk, .. } | Self::Syncs { disk, .. } => vec![*disk],
            Self::Blocked { cgroup, .. } => {
                let own = piece.contexts.iter().filter(|it| it.owners_cgroup() == Some(cgroup));
                own.map(|context| context.disk).collect()
            }
            Self::Disk { .. } | Self::Memory { .. } | Self::PartialWrites { .. } => Vec::new(),
        }
    }

    /// The disk or cgroup that it is about.
    pub fn subject(&self, piece: &Piece) -> String {
        match self {
            Self::Disk { disk, .. } | Self::PartialWrites { disk } => device_name(piece, *disk),
            Self::Owner { owner: cgroup, .. }
            | Self::Blocked { cgroup, .. }
            | Self::Syncs { cgroup, .. }
            | Self::Memory { cgroup } => {
                if cgroup.is_empty() {
                    "the host".to_owned()
                } else {
                    cgroup.clone()
                }
            }
        }
    }

    /// A sentence, from its time now and its normal one in words.
    pub fn describe(&self, piece: &Piece, now: &str, normal: &str) -> String {
        let (subject, name) = (self.subject(piece), |disk: &i64| device_name(piece, *disk));
        let what = match self {
            Self::Disk { op, .. } => format!("{subject} took {now} for each {op}"),
            Self::Owner { disk, op, .. } => {
                format!("{subject} waited {now} for each {op} on {}", name(disk))
            }
            Self::Blocked { .. } => {
                format!("{subject} was blocked for {now} for each file operation")
            }
            Self::Syncs { disk, .. } => {
                format!("{subject} waited {now} for each sync on {}", name(disk))
            }
            Self::Memory { .. } => {
                format!("{subject} was stalled on memory for {now} of each second")
            }
            Self::PartialWrites { .. } => {
                return format!("writes to {subject} began to be misaligned");
            }
        };
        format!("{what}, against a normal {normal}")
    }
}

/// Whether the task that sent such I/O waits for it.
pub fn is_awaited(context: &Context) -> bool {
    operation::is_awaited(&context.op, context.flags, context.by_kernel)
}

fn device(piece: &Piece, number: i64) -> Option<&Device> {
    piece.devices.iter().find(|device| device.number == number)
}

pub fn device_name(piece: &Piece, number: i64) -> String {
    device(piece, number).cloned().unwrap_or_else(|| Device::unnamed(number as u32)).device
}
