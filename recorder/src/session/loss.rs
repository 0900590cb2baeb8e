//! Puts on record what the probes could not deliver.

use iorec_abi::{failure, kind};
use iorec_schema::rows::loss_source;

use super::output::Output;
use crate::kernel::hooks;
use crate::kernel::rings::Overflow;

impl Output {
    pub fn count_overflow(&mut self, overflow: &Overflow, checked_ns: u64, drained_ns: u64) {
        let steady = |monotonic_ns| self.clock.steady_ns(monotonic_ns);
        let since_check = (steady(checked_ns), steady(self.clock.monotonic_ns()));
        let during = (steady(overflow.start_ns.unwrap_or(checked_ns)), steady(overflow.end_ns));
        if overflow.end_ns != 0 {
            self.writer.mark_gap(steady(drained_ns), during.1);
            self.loss_end_ns = during.1;
            self.probes.forget_dirtiers();
        }
        if overflow.failures[failure::BIO_LINK] > 0 {
            self.writer.mark_skip(since_check.1);
        }
        let dropped = (0..).zip(overflow.records).map(|(kind, count)| {
            let during = (during.0.min(during.1), during.1);
            (loss_source::RING_OVERFLOW, hooks::record_name(kind), during, count)
        });
        let failed = failure::NAMES.into_iter().zip(overflow.failures);
        let failed =
            failed.map(|(name, count)| (loss_source::MAP_FAILURE, name, since_check, count));
        for (source, name, during, count) in dropped.chain(failed).filter(|&(.., count)| count > 0)
        {
            self.writer.count_loss(source, name, during, count as i64);
        }
    }

    /// Counts the probe runs that the kernel has skipped since the last call, made at `since_ns`.
    pub fn count_skipped(&mut self, since_ns: u64) {
        let Self { probes, clock, writer, calls_doubtful_until_ns, fault, .. } = self;
        let skipped = probes.programs.take_skipped().unwrap_or_else(|error| {
            fault.get_or_insert(error.into());
            Vec::new()
        });
        let during = (clock.steady_ns(since_ns), clock.steady_ns(clock.monotonic_ns()));
        // Only without one of these can an I/O that has ended look as if it had not.
        let ending = [
            kind::COMPLETE.code(),
            kind::BIO_COMPLETE.code(),
            kind::DISPATCH.code(),
            kind::REQUEST_MERGE.code(),
        ];
        if skipped.iter().any(|(probe, _)| ending.contains(&probe.kind)) {
            writer.mark_skip(during.1);
        }
        if skipped.iter().any(|(probe, _)| probe.kind == kind::CALL.code()) {
            *calls_doubtful_until_ns = clock.monotonic_ns();
        }
        for (probe, runs) in skipped {
            writer.count_loss(loss_source::PROBE_SKIPPED, probe.target, during, runs as i64);
        }
    }
}
