//! A made-up host for tests and benchmarks, as the pieces that a recorder would gather from it.

mod host;
mod second;

use std::ops::Range;

use iorec_schema::rows::Segment;

use self::host::Host;
use crate::piece::Piece;

const SECOND_NS: i64 = 1_000_000_000;
/// 2026-01-01 00:00 UTC.
pub const START_NS: i64 = 1_767_225_600 * SECOND_NS;
pub const SEGMENT_SECONDS: i64 = 10;
pub const DISKS: [&str; 4] = ["nvme0n1", "nvme1n1", "nvme2n1", "nvme3n1"];
/// Positions in [`DISKS`].
pub const SLOW_DISK: usize = 1;
pub const FLOODED_DISK: usize = 2;
pub const BACKUP_CGROUP: &str = "/system.slice/backup.service";

/// Times are seconds from [`START_NS`].
#[derive(Clone)]
pub struct Plan {
    pub host: String,
    /// Hosts with the same seed have the same disks, by their world-wide identifiers.
    pub seed: u64,
    pub seconds: Range<i64>,
    /// The mean over a day.
    pub iops: f64,
    pub cgroups: usize,
    /// [`SLOW_DISK`] takes 20 times as long.
    pub slow_disk: Range<i64>,
    /// [`BACKUP_CGROUP`] reads [`FLOODED_DISK`], whose other users wait 10 times as long.
    pub flood: Range<i64>,
}

impl Default for Plan {
    fn default() -> Self {
        // Neither begins with a segment or a minute.
        let (slow_from, flood_from) = (41 * 60 + 23, 90 * 60 + 7);
        Self {
            host: "synthetic".into(),
            seed: 1,
            seconds: 0..86_400,
            iops: 50_000.0,
            cgroups: 200,
            slow_disk: slow_from..slow_from + 40,
            flood: flood_from..flood_from + 180,
        }
    }
}

pub fn ts_ns(second: i64) -> i64 {
    START_NS + second * SECOND_NS
}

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
