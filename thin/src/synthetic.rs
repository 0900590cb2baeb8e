//! A made-up host for tests and benchmarks, as the pieces that a recorder would gather from it.

mod host;
mod plan;
mod second;

use iorec_schema::rows::Segment;

use self::host::Host;
pub use self::plan::{BACKUP_CGROUP, DISKS, FLOODED_DISK, Plan, SLOW_DISK, START_NS, ts_ns};
use crate::piece::Piece;

const SEGMENT_SECONDS: i64 = 10;

impl Plan {
    /// One for each segment, with a window for each second.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> + use<> {
        let (plan, mut random) = (self.clone(), fastrand::Rng::with_seed(self.seed));
        let host = Host::new(self, &mut random);
        let starts = self.seconds.clone().step_by(SEGMENT_SECONDS as usize);
        (0..).zip(starts).map(move |(sequence, start)| {
            let end = (start + SEGMENT_SECONDS).min(plan.seconds.end);
            let mut piece = host.description.clone();
            piece.marker = Segment {
                sequence,
                start_ts_ns: ts_ns(start),
                end_ts_ns: ts_ns(end),
                is_last: end == plan.seconds.end,
                ..piece.marker
            };
            (start..end).for_each(|at| second::add(&mut piece, &plan, &host, at, &mut random));
            piece
        })
    }
}
