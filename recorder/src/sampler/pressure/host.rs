//! A sample of the whole host.

use std::path::Path;

use iorec_schema::readings::Pressure;

use super::figures::{Figures, stalls};

const SHORTAGES: [&str; 6] = [
    "pageoutrun",
    "allocstall_dma",
    "allocstall_dma32",
    "allocstall_normal",
    "allocstall_movable",
    "allocstall_device",
];
/// The places on the first line of /proc/stat of user, nice, system, irq and softirq time.
const BUSY: [usize; 5] = [1, 2, 3, 6, 7];

pub fn read(root: &Path) -> Pressure {
    let proc = root.join("proc");
    let [memory, events, times] = ["meminfo", "vmstat", "stat"].map(|it| Figures::read(&proc, it));
    let bytes = |names: &[&str]| memory.sum(names)?.checked_mul(1024);
    let used = |all, free| Some(bytes(&[all])? - bytes(&[free])?);
    let tick_ns = 1_000_000_000 / rustix::param::clock_ticks_per_second() as i64;
    let busy_ticks: Option<i64> = BUSY.into_iter().map(|position| times.at(position)).sum();
    Pressure {
        memory_bytes: used("MemTotal:", "MemFree:"),
        memory_limit_bytes: bytes(&["MemTotal:"]),
        anon_bytes: bytes(&["AnonPages:", "Shmem:"]),
        cache_bytes: bytes(&["Cached:", "Buffers:"]).zip(bytes(&["Shmem:"])).map(|(a, b)| a - b),
        dirty_bytes: bytes(&["Dirty:"]),
        writeback_bytes: bytes(&["Writeback:"]),
        swap_bytes: used("SwapTotal:", "SwapFree:"),
        limit_hits: events.sum(&SHORTAGES),
        // Unlike pgsteal_kswapd and pgsteal_direct, these count what cgroups' limits took too.
        reclaimed_bytes: events.pages(&["pgsteal_anon", "pgsteal_file"]),
        refaulted_bytes: events.pages(&["workingset_refault_file"]),
        swapped_in_bytes: events.pages(&["pswpin"]),
        swapped_out_bytes: events.pages(&["pswpout"]),
        oom_kills: events.get("oom_kill"),
        cpu_used_ns: busy_ticks.and_then(|ticks| ticks.checked_mul(tick_ns)),
        ..stalls(&proc.join("pressure"), "")
    }
}
