//! What happens on the made-up host, and when.

use std::ops::Range;

pub const SECOND_NS: i64 = 1_000_000_000;
/// 2026-01-01 00:00 UTC.
pub const START_NS: i64 = 1_767_225_600 * SECOND_NS;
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
