//! What a page says of each cause, and which of its pictures show it.

use iorec_schema::subject::{BLOCK, DIRTY, IO_MAX, VFS, WAITS};

pub struct Cause {
    pub name: &'static str,
    pub title: &'static str,
    /// What must have been recorded for it to be found.
    pub needs: &'static str,
    /// Whether it shows in the driver alone, which is all that `--detail lite` sees.
    pub is_in_driver: bool,
    /// The most telling first.
    pub panels: &'static [&'static str],
}

const fn cause(
    name: &'static str,
    title: &'static str,
    needs: &'static str,
    panels: &'static [&'static str],
) -> Cause {
    Cause { name, title, needs, is_in_driver: false, panels }
}

const fn in_driver(
    name: &'static str,
    title: &'static str,
    panels: &'static [&'static str],
) -> Cause {
    Cause { is_in_driver: true, ..cause(name, title, BLOCK, panels) }
}

pub const ALL: &[Cause] = &[
    in_driver("io_errors", "I/O errors", &["heat", "notices"]),
    in_driver("stuck_io", "Stuck I/O", &["heat", "waits", "notices"]),
    in_driver("slow_device", "Slow device", &["heat", "stages"]),
    in_driver("slow_flush", "Slow cache flushes", &["heat", "syncs"]),
    in_driver("device_limit", "Device at its limit", &["throughput", "heat"]),
    in_driver("misaligned", "Misaligned I/O", &["heat", "throughput"]),
    in_driver("discard_burst", "Burst of discards", &["heat", "throughput"]),
    in_driver("rebuild", "RAID check or rebuild", &["heat", "throughput", "notices"]),
    cause("noisy_neighbour", "Noisy neighbour", BLOCK, &["heat", "throughput"]),
    cause("writeback_burst", "Writeback burst", BLOCK, &["heat", "throughput", "writeback"]),
    cause("queue_wait", "Waiting in the queue", BLOCK, &["heat", "stages"]),
    cause("cgroup_limit", "Held by a cgroup limit", IO_MAX, &["heat", "throttle", "stages"]),
    cause("dirty_throttle", "Throttled for dirty pages", DIRTY, &["throttle", "writeback"]),
    cause("cache_miss", "Page cache misses", VFS, &["throughput", "heat"]),
    cause("filesystem_wait", "Waiting in the file system", VFS, &["waits", "syncs"]),
    cause("no_space", "Out of space", VFS, &["notices", "waits"]),
    cause("unexplained_stall", "Stall of unknown cause", VFS, &["waits", "pressure", "syncs"]),
    cause("frozen", "Frozen or suspended", WAITS, &["waits", "notices"]),
    cause("memory_pressure", "Short of memory", WAITS, &["pressure", "waits"]),
    cause("cpu_starved", "Waiting for a CPU", WAITS, &["pressure", "waits"]),
    cause("lock_wait", "Waiting for a lock", WAITS, &["waits"]),
    cause("journal_wait", "Held up by the journal", WAITS, &["waits", "syncs"]),
    cause("remote_filesystem", "Waiting for a file server", WAITS, &["waits", "notices"]),
];

pub fn named(name: &str) -> Option<&'static Cause> {
    ALL.iter().find(|cause| cause.name == name)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn they_are_the_documented_causes() {
        let lines = include_str!("../../../docs/diagnosis.md").lines();
        let table = lines.skip_while(|line| !line.starts_with("| Cause | Found when")).skip(2);
        let documented = table.map_while(|line| line.strip_prefix("| `")?.split('`').next());
        let own = super::ALL.iter().map(|cause| cause.name);
        assert_eq!(BTreeSet::from_iter(own), BTreeSet::from_iter(documented));
    }
}
