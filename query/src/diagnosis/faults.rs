//! I/O that failed, stuck, or was off the physical block size.

use rustix::io::Errno;

use super::harm::{Cause, Harm};
use super::observe::Observer;
use crate::contention::{Disk, Frontier, Kind, Op, Visit};

pub const STUCK_NS: i64 = 2_000_000_000;
/// The kernel tries an operation to see if it is supported, and a caller may ask not to wait.
pub const HARMLESS_ERRORS: [Errno; 2] = [Errno::OPNOTSUPP, Errno::AGAIN];

impl Observer<'_> {
    pub(super) fn faults(&mut self, disk: &Disk) {
        // Being old is not being stuck: a deep queue takes long. Being the oldest for long is.
        let (mut in_driver, mut anywhere) = (Frontier::default(), Frontier::default());
        let mut dispatched: Vec<_> = disk.visits.iter().filter(|io| io.data_ns > 0).collect();
        dispatched.sort_by_key(|io| io.dispatch_ns);
        for io in dispatched {
            if in_driver.advance(io.dispatch_ns, io.dispatch_ns + io.data_ns) >= STUCK_NS {
                self.fault(Cause::StuckIo, disk, io);
            }
        }
        for io in &disk.visits {
            let is_held = io.data_ns < STUCK_NS
                && anywhere.advance(io.queue_ns, io.end_ns) >= STUCK_NS
                && disk.device.nr_requests.is_some()
                && !makes_progress(disk, io);
            if is_held {
                self.fault(Cause::StuckIo, disk, io);
            }
            let is_harmless = |errno: &Errno| errno.raw_os_error() == i32::from(io.error);
            if io.error != 0 && !HARMLESS_ERRORS.iter().any(is_harmless) {
                self.fault(Cause::IoErrors, disk, io);
            }
        }
        self.misaligned(disk);
    }

    /// One that began before the period still counts in it.
    fn fault(&mut self, cause: Cause, disk: &Disk, io: &Visit) {
        if self.period.touches(io.queue_ns, io.end_ns) {
            let victim = disk.parties.all[io.party as usize].owner.clone();
            let harm = Harm::of_wait(victim, io.queue_ns, io.latency_ns());
            let harm = Harm { blocked_ns: io.blocked_ns as f64, ..harm };
            self.found.harms.add(cause, &disk.name, None, harm);
        }
    }

    /// A few are in every workload. A tenth of the I/Os, or of the writes, is a habit.
    fn misaligned(&mut self, disk: &Disk) {
        let ios = disk.visits.iter().filter(|io| self.period.contains(io.queue_ns));
        let ios = ios.filter_map(|io| Some((io, io.kind?)));
        let is_habit = |is_wanted: fn(Op) -> bool| {
            let wanted = ios.clone().filter(|(_, kind)| is_wanted(kind.op));
            let misaligned = wanted.clone().filter(|(_, kind)| kind.is_misaligned).count();
            misaligned > 0 && misaligned * 10 >= wanted.count()
        };
        if !is_habit(|op| matches!(op, Op::Write | Op::DurableWrite)) && !is_habit(|_| true) {
            return;
        }
        let norms = self.norms.disk(&disk.name);
        for (io, kind) in ios.filter(|(_, kind)| kind.is_misaligned) {
            // The cost is known only where aligned I/O of the same kind shows it.
            let [own_ns, aligned_ns] =
                [kind, Kind { is_misaligned: false, ..kind }].map(|kind| norms.usual_ns(kind));
            let part = own_ns.zip(aligned_ns).map_or(0.0, |(own, aligned)| 1.0 - aligned / own);
            let part = part.max(0.0);
            let victim = disk.parties.all[io.party as usize].owner.clone();
            let whole = Harm::of_wait(victim, io.queue_ns, io.latency_ns());
            let (blocked_ns, excess_ns) = (io.blocked_ns as f64 * part, whole.total_ns * part);
            let harm = Harm { blocked_ns, excess_ns, ..whole };
            self.found.harms.add(Cause::Misaligned, &disk.name, None, harm);
        }
    }
}

/// Whether the disk went on taking requests, with no long pause, while this one waited.
fn makes_progress(disk: &Disk, io: &Visit) -> bool {
    let first = disk.services.partition_point(|service| service.start_ns < io.queue_ns);
    let starts = disk.services[first..].iter().map(|service| service.start_ns);
    let mut last_ns = io.queue_ns;
    let mut moments = starts.take_while(|&ns| ns < io.end_ns).chain([io.end_ns]);
    moments.all(|ns| ns - std::mem::replace(&mut last_ns, ns) < STUCK_NS)
}
