//! Adds an I/O's parts to its party's waits.

use super::bursts::InBurst;
use super::disk::{Disk, Io};
use super::parts::Parts;
use super::request_kind::Op;
use super::thresholds::LEAST_DELAY_NS;
use super::window::{IoWaits, Stage};

/// Adds all that is not shared among the requests in the way.
#[inline(always)]
pub fn charge(waits: &mut IoWaits, io: &Io, parts: &Parts, disk: &Disk) {
    count(waits, io, parts);
    match parts.burst {
        Some(burst) => charge_to_burst(waits, parts, burst, disk),
        None => charge_to_disk(waits, io, parts),
    }
}

#[inline(always)]
fn count(waits: &mut IoWaits, io: &Io, parts: &Parts) {
    waits.until_ns = waits.until_ns.max(io.end_ns);
    waits.ios += parts.ios;
    waits.has_other_threads |= io.thread != waits.first_thread;
    waits.latency_ns += parts.ios * io.latency_ns();
    if io.kind.is_some_and(|kind| kind.op == Op::Read) {
        waits.reads_ns += parts.ios * io.latency_ns();
    }
    waits.blocked_ns += parts.ios * io.blocked_ns;
    waits.request_wait_ns += parts.ios * io.request_wait_ns;
    waits.by_stage_ns[Stage::Queue as usize] += parts.queue.wait_ns as i64;
    waits.by_stage_ns[Stage::Device as usize] += (parts.data.wait_ns + parts.flush.wait_ns) as i64;
}

#[inline(always)]
fn charge_to_disk(waits: &mut IoWaits, io: &Io, parts: &Parts) {
    waits.is_slow_for_long |= parts.is_slow_for_long;
    if parts.slow_ns() == 0.0 {
        return;
    }
    let lost =
        if parts.is_slow_for_syncs { &mut waits.to_slow_flushes } else { &mut waits.to_slow_disk };
    lost.total_ns += parts.slow_ns();
    lost.blocked_ns += parts.slow_ns() * io.blocked_ns as f64 / io.latency_ns().max(1) as f64;
}

/// All that is neither usual nor shared among the requests in the way.
fn charge_to_burst(waits: &mut IoWaits, parts: &Parts, burst: &InBurst, disk: &Disk) {
    let [queue_ns, data_ns, flush_ns] = [&parts.queue, &parts.data, &parts.flush]
        .map(|part| (part.unusual_ns - part.shared_ns).floor().max(0.0));
    waits.to_burst_ns[Stage::Queue as usize] += queue_ns;
    waits.to_burst_ns[Stage::Device as usize] += data_ns + flush_ns;
    let all_ns = queue_ns + data_ns + flush_ns;
    waits.shareable_ns += all_ns;
    waits.slow_in_burst_ns += parts.slow_ns().min(all_ns);
    let delay_ns = parts.queue.unusual_ns + parts.data.unusual_ns + parts.flush.unusual_ns;
    waits.long_in_burst_ns +=
        if delay_ns >= LEAST_DELAY_NS * parts.ios as f64 { delay_ns } else { 0.0 };
    waits.after_burst_ns += if burst.is_over { all_ns } else { 0.0 };
    if waits.writers.is_empty() {
        let number = |(party, share): &_| Some((disk.parties.find(party)?, *share));
        waits.writers.extend(burst.writers.iter().filter_map(number));
    }
}
