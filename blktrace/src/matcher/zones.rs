//! A zone append is queued at the start of its zone, and moves to where its data is put.

use iorec_tracker::import::Operation;

use super::open::{BySector, Open, Stage};
use super::step::Step;

/// The start of the zone that holds `sector`, if an append is open there.
fn zone_with_append(table: &BySector, sector: u64) -> Option<u64> {
    let start = table.up_to(sector).find(|open| open.op == Operation::ZoneAppend)?.sector;
    // A zone's size is a power of two, and divides its start.
    (start == 0 || (sector - start) >> start.trailing_zeros() == 0).then_some(start)
}

impl Step<'_, '_> {
    /// Where in `table` to look for what a C ends.
    #[inline]
    pub fn first_sector(&self, table: &BySector) -> u64 {
        match self.op {
            Operation::ZoneAppend => zone_with_append(table, self.trace.sector),
            _ => None,
        }
        .unwrap_or(self.trace.sector)
    }

    /// For a device without appends, such as a SCSI disk, the kernel turns each into a write
    /// between Q and G, in order of arrival. See `blk_zone_wplug_prepare_bio` in block/blk-zoned.c.
    pub fn take_emulated_append(&mut self) -> Option<Open> {
        let (trace, waiting) = (self.trace, &self.device.waiting);
        let zone =
            zone_with_append(waiting, trace.sector).filter(|_| self.op == Operation::Write)?;
        let fits = |bio: &&Open| {
            (bio.op, bio.stage, bio.bytes) == (Operation::ZoneAppend, Stage::Queued, trace.bytes)
        };
        let key = waiting.oldest_at(zone).find(fits)?.key();
        Some(Open { op: Operation::Write, sector: trace.sector, ..self.device.waiting.take(key) })
    }
}
