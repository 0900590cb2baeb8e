//! The rows of one second on the made-up host.

use std::cmp::Reverse;
use std::f64::consts::TAU;

use fastrand::Rng;
use iorec_schema::activity::{CallCount, FileCall};
use iorec_schema::readings::Pressure;
use iorec_schema::thinned::{
    IoCount, IoTotal, SLOW_REQUEST_NS, Sample, SlowIo, Window, bucket_around,
};
use iorec_schema::waits::{Wait, WaitTotal};

use super::host::{Cgroup, Host, Stream, VFS_MIN_NS, WAIT_MIN_NS};
use super::plan::{BACKUP_CGROUP, DISKS, FLOODED_DISK, Plan, SECOND_NS, SLOW_DISK, ts_ns};
use crate::kept::{Kept, Timed};
use crate::piece::Piece;

/// The load is this much above its mean at noon, and below it at midnight.
const DAILY_SWING: f64 = 0.3;
/// Of each I/O, before its dispatch.
const QUEUE_NS: i64 = 2_000;
/// The short sleeps that one sample stands for.
const SAMPLED_NS: i64 = 200_000_000;
/// The share of completions that are evenly spaced by chance.
const EVEN_BY_CHANCE: f64 = 0.3;
const SLOWEST_KEPT: usize = 4;
/// Pressure is read on a timer of its own.
const PRESSURE_LAG_NS: i64 = 300_000_000;

struct Second<'a> {
    piece: &'a mut Piece,
    random: &'a mut Rng,
    ts_ns: i64,
    /// Of the disk at hand.
    slowest: Vec<SlowIo>,
}

pub fn add(piece: &mut Piece, plan: &Plan, host: &Host, at: i64, random: &mut Rng) {
    let mut second = Second { piece, random, ts_ns: ts_ns(at), slowest: Vec::new() };
    second.piece.windows.push(Window { ts_ns: second.ts_ns, dur_ns: SECOND_NS });
    let swing = 1.0 - DAILY_SWING * (TAU * at as f64 / 86_400.0).cos();
    let mut host_blocked_ns = 0;
    for disk in 0..DISKS.len() {
        // Threads that wait longer get less done.
        let (slowing, pace) = match disk {
            SLOW_DISK if plan.slow_disk.contains(&at) => (20.0, 0.25),
            FLOODED_DISK if plan.flood.contains(&at) => (10.0, 0.7),
            _ => (1.0, 1.0),
        };
        let (slowing, first) = (slowing * second.noise(0.12), second.piece.io_totals.len());
        for (rank, cgroup) in host.cgroups.iter().enumerate().filter(|(_, it)| it.disk == disk) {
            let load = match &*cgroup.path {
                BACKUP_CGROUP if plan.flood.contains(&at) => 1.0,
                BACKUP_CGROUP => continue,
                _ => {
                    let own_period = 600.0 + 37.0 * rank as f64;
                    let tide = 1.0 + 0.2 * (TAU * at as f64 / own_period + rank as f64).sin();
                    swing * tide * pace * second.noise(0.4)
                }
            };
            host_blocked_ns += second.add_cgroup(cgroup, load, slowing);
        }
        second.finish_disk(first);
    }
    second.add_pressure(None, host_blocked_ns / 32, 96 << 30);
}

impl Second<'_> {
    /// A factor around 1, and no further from it than `spread`.
    fn noise(&mut self, spread: f64) -> f64 {
        1.0 + spread * (self.random.f64() - self.random.f64())
    }

    fn round(&mut self, value: f64) -> i64 {
        (value + self.random.f64()) as i64
    }

    /// Returns the time for which it was blocked.
    fn add_cgroup(&mut self, cgroup: &Cgroup, load: f64, slowing: f64) -> i64 {
        let (ts_ns, context) = (self.ts_ns, cgroup.wait_context);
        let mut sleeps = WaitTotal { ts_ns, dur_ns: SECOND_NS, context, ..WaitTotal::default() };
        for stream in &cgroup.streams {
            let count = self.round(stream.iops * load);
            if count > 0 {
                self.add_stream(stream, count, stream.median_ns * slowing, &mut sleeps);
            }
        }
        let blocked_ns = sleeps.short_ns + sleeps.long_ns;
        if blocked_ns > 0 {
            sleeps.runqueue_ns = (sleeps.short_count as f64 * 4e3 * self.noise(0.5)) as i64;
            self.piece.wait_totals.push(sleeps);
        }
        self.add_pressure(Some(&cgroup.path), blocked_ns, cgroup.anon_bytes);
        blocked_ns
    }

    /// Latencies are log-logistic, with a 99th percentile of about three times the median.
    fn add_stream(&mut self, stream: &Stream, count: i64, median_ns: f64, sleeps: &mut WaitTotal) {
        let (ts_ns, context, flags) = (self.ts_ns, stream.io_context, stream.io_flags);
        let mut total = IoTotal { ts_ns, context, flags, ..IoTotal::default() };
        let (mut le_ns, chance) = (median_ns as i64 / 2, self.random.f64());
        while total.count < count {
            let gt_ns;
            (gt_ns, le_ns) = bucket_around(le_ns + 1);
            let within = 1.0 / (1.0 + (median_ns / le_ns as f64).powi(4));
            let here = ((count as f64 * within + chance) as i64).min(count) - total.count;
            if here == 0 {
                continue;
            }
            let scatter = (self.random.f64() - 0.5) / (here as f64).sqrt();
            let each_ns = gt_ns + 1 + ((le_ns - gt_ns - 1) as f64 * (0.5 + scatter)) as i64;
            total.count += here;
            total.total_ns += here * each_ns;
            total.max_ns = each_ns;
            total.slow += if each_ns >= SLOW_REQUEST_NS { here } else { 0 };
            self.piece.io_counts.push(IoCount { ts_ns, context, flags, le_ns, count: here });
            self.add_call_counts(stream, (gt_ns, le_ns), here);
            self.add_calls(stream, each_ns, here, sleeps);
        }
        let queue_ns = (count as f64 * QUEUE_NS as f64 * self.noise(0.2)) as i64;
        let slowest = SlowIo {
            ts_ns: self.start_of(total.max_ns),
            dur_ns: Some(total.max_ns),
            context,
            flags,
            sector: 8 * self.random.i64(0..1 << 28),
            bytes: stream.bytes,
            queue_ns: Some(QUEUE_NS),
            driver_ns: total.max_ns - QUEUE_NS,
            ..SlowIo::default()
        };
        self.slowest.push(slowest);
        let even = self.round(total.slow as f64 * EVEN_BY_CHANCE);
        self.piece.io_totals.push(IoTotal {
            bytes: count * stream.bytes,
            queue_ns,
            request_wait_ns: queue_ns / 4,
            blocked_ns: total.total_ns.min(SECOND_NS.max(total.max_ns)),
            requests: count,
            driver_ns: total.total_ns - queue_ns,
            even,
            ..total
        });
    }

    /// Of something that ends in this second.
    fn start_of(&mut self, length_ns: i64) -> i64 {
        self.ts_ns + self.random.i64(0..SECOND_NS) - length_ns
    }

    /// Calls have two buckets to each of the I/Os'.
    fn add_call_counts(&mut self, stream: &Stream, (gt_ns, le_ns): (i64, i64), count: i64) {
        let (middle_ns, lower) = (gt_ns.midpoint(le_ns), self.round(count as f64 / 2.0));
        let (ts_ns, dur_ns, context) = (self.ts_ns, SECOND_NS, stream.count_context);
        for (gt_ns, le_ns, count) in [(gt_ns, middle_ns, lower), (middle_ns, le_ns, count - lower)]
        {
            if count > 0 {
                let row = CallCount { ts_ns, dur_ns, context, gt_ns, le_ns, count };
                self.piece.call_counts.push(row);
            }
        }
    }

    /// One row stands for all that were as long, as after a recorder's first thinning.
    fn add_calls(&mut self, stream: &Stream, each_ns: i64, count: i64, sleeps: &mut WaitTotal) {
        let (ts_ns, total_ns) = (self.start_of(each_ns), count * each_ns);
        let sleep = Wait {
            ts_ns,
            dur_ns: Some(each_ns),
            context: stream.sleep_context,
            id: ts_ns,
            flags: Wait::FOR_IO,
            stack: Some(stream.stack),
            ..Wait::default()
        };
        if each_ns >= WAIT_MIN_NS {
            sleeps.long_count += count;
            sleeps.long_ns += total_ns;
            let kept = self.standing_for(sleep, count);
            self.piece.waits.push(kept);
        } else {
            sleeps.short_count += count;
            sleeps.short_ns += total_ns;
            if self.random.i64(0..SAMPLED_NS) < total_ns {
                let (flags, sampled_ns) = (sleep.flags | Wait::SHORT, total_ns.max(SAMPLED_NS));
                let sample = Wait { flags, sampled_ns: Some(sampled_ns), ..sleep };
                self.piece.waits.push(Kept::new(sample));
            }
        }
        if each_ns >= VFS_MIN_NS {
            let call = FileCall {
                ts_ns,
                dur_ns: Some(each_ns),
                context: stream.call_context,
                id: ts_ns,
                flags: FileCall::DIRECT,
                result: Some(stream.bytes),
                io_wait_ns: Some(each_ns),
                other_wait_ns: Some(0),
                ..FileCall::default()
            };
            let kept = self.standing_for(call, count);
            self.piece.calls.push(kept);
        }
    }

    fn standing_for<R: Timed>(&self, row: R, count: i64) -> Kept<R> {
        let mut kept = Kept::new(row);
        if count > 1 {
            let total_ns = (count - 1) * kept.sample.total_ns;
            let others = Sample { count: count - 1, total_ns, ..Sample::default() };
            kept.stand_for(others, (self.ts_ns, self.ts_ns + SECOND_NS - 1));
        }
        kept
    }

    /// Fills in what depends on all of a disk's totals, which begin at `first`. Requests arrive at
    /// random, so the driver is empty for e^-depth of the time.
    fn finish_disk(&mut self, first: usize) {
        let totals = &mut self.piece.io_totals[first..];
        let driver_ns = totals.iter().map(|total| total.driver_ns).sum::<i64>() as f64;
        let depth = driver_ns / SECOND_NS as f64;
        let idle = (-depth).exp();
        for total in totals {
            total.busy_ns = (total.driver_ns as f64 / depth * (1.0 - idle)) as i64;
            total.alone = (total.requests as f64 * idle / 2.0 + self.random.f64()) as i64;
            total.alone_ns = total.driver_ns * total.alone / total.requests * 9 / 10;
            total.depth = (1.0 + depth + depth.sqrt() * (2.0 + self.random.f64())) as i64;
        }
        self.slowest.sort_unstable_by_key(|io| Reverse(io.length_ns()));
        self.piece.slow_ios.extend(self.slowest.drain(..).take(SLOWEST_KEPT).map(Kept::new));
    }

    fn add_pressure(&mut self, cgroup: Option<&str>, blocked_ns: i64, anon_bytes: i64) {
        let io_some_ns = (SECOND_NS as f64 * (1.0 - (-blocked_ns as f64 / 1e9).exp())) as i64;
        let anon_bytes = (anon_bytes as f64 * self.noise(0.02)) as i64 & !4095;
        let cpu_used_ns = (40e6 * self.noise(0.5)) as i64;
        self.piece.pressure.push(Pressure {
            ts_ns: self.ts_ns - PRESSURE_LAG_NS,
            dur_ns: SECOND_NS,
            cgroup: cgroup.map(str::to_owned),
            io_some_ns: Some(io_some_ns),
            io_full_ns: Some(io_some_ns / 2),
            memory_some_ns: Some(0),
            memory_full_ns: Some(0),
            cpu_some_ns: Some(cpu_used_ns / 50),
            memory_bytes: Some(anon_bytes + anon_bytes / 2),
            memory_limit_bytes: cgroup.is_none().then_some(256 << 30),
            anon_bytes: Some(anon_bytes),
            cache_bytes: Some(anon_bytes / 2),
            limit_hits: Some(0),
            cpu_used_ns: Some(cpu_used_ns),
            ..Pressure::default()
        });
    }
}
