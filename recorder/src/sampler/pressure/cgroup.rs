//! A sample of one cgroup in one hierarchy.
//!
//! <https://github.com/gregkh/linux/blob/v6.12.122/Documentation/admin-guide/cgroup-v2.rst>
//! <https://github.com/gregkh/linux/blob/v6.12.122/Documentation/admin-guide/cgroup-v1/memory.rst>

use std::path::Path;

use iorec_schema::readings::Pressure;

use super::figures::{Figures, stalls};
use super::hierarchies::Controller;

/// Version 1 spells the lack of a limit as nearly 2^63.
const NO_LIMIT: i64 = 1 << 62;

pub fn read(controller: Controller, folder: &Path) -> Pressure {
    match controller {
        Controller::Unified => unified(folder),
        Controller::Memory => memory(folder),
        Controller::Cpu => Pressure {
            cpu_quota_ns: quota_ns(
                Figures::read(folder, "cpu.cfs_quota_us").at(0),
                Figures::read(folder, "cpu.cfs_period_us").at(0),
            ),
            cpu_throttled_ns: Figures::read(folder, "cpu.stat").get("throttled_time"),
            ..Pressure::default()
        },
        Controller::CpuAccount => {
            Pressure { cpu_used_ns: cpu_used_ns(controller, folder), ..Pressure::default() }
        }
    }
}

pub fn memory_bytes(controller: Controller, folder: &Path) -> Option<i64> {
    let is_v2 = controller == Controller::Unified;
    Figures::read(folder, if is_v2 { "memory.current" } else { "memory.usage_in_bytes" }).at(0)
}

pub fn cpu_used_ns(controller: Controller, folder: &Path) -> Option<i64> {
    match controller {
        Controller::Unified => {
            Figures::read(folder, "cpu.stat").get("usage_usec")?.checked_mul(1000)
        }
        _ => Figures::read(folder, "cpuacct.usage").at(0),
    }
}

fn unified(folder: &Path) -> Pressure {
    let read = |file| Figures::read(folder, file);
    let (memory, cpu, quota) = (read("memory.stat"), read("cpu.stat"), read("cpu.max"));
    let limits = ["memory.high", "memory.max"].into_iter().filter_map(|file| read(file).at(0));
    let nanoseconds = |name| cpu.get(name)?.checked_mul(1000);
    Pressure {
        memory_bytes: memory_bytes(Controller::Unified, folder),
        memory_limit_bytes: limits.min(),
        anon_bytes: memory.sum(&["anon", "shmem"]),
        cache_bytes: memory.get("file").map(|file| file - memory.get("shmem").unwrap_or(0)),
        dirty_bytes: memory.get("file_dirty"),
        writeback_bytes: memory.get("file_writeback"),
        swap_bytes: read("memory.swap.current").at(0),
        limit_hits: read("memory.events.local").sum(&["high", "max"]),
        reclaimed_bytes: memory.pages(&["pgsteal"]),
        refaulted_bytes: memory.pages(&["workingset_refault_file"]),
        // Older kernels count a cgroup's swap-ins only as refaults.
        swapped_in_bytes: memory.pages(&["pswpin"]).or(memory.pages(&["workingset_refault_anon"])),
        swapped_out_bytes: memory.pages(&["pswpout"]),
        oom_kills: read("memory.events").get("oom_kill"),
        cpu_used_ns: nanoseconds("usage_usec"),
        cpu_quota_ns: quota_ns(quota.at(0), quota.at(1)),
        cpu_throttled_ns: nanoseconds("throttled_usec"),
        ..stalls(folder, ".pressure")
    }
}

fn memory(folder: &Path) -> Pressure {
    let read = |file| Figures::read(folder, file);
    let memory = read("memory.stat");
    // A charge that fails against the limit on memory and swap together is not tried against the other.
    let hits = ["memory.failcnt", "memory.memsw.failcnt"].map(|file| read(file).at(0));
    let shared = memory.get("total_shmem").unwrap_or(0);
    Pressure {
        memory_bytes: memory_bytes(Controller::Memory, folder),
        memory_limit_bytes: read("memory.limit_in_bytes").at(0).filter(|&limit| limit < NO_LIMIT),
        anon_bytes: memory.sum(&["total_rss", "total_shmem"]),
        cache_bytes: memory.get("total_cache").map(|cache| cache - shared),
        dirty_bytes: memory.get("total_dirty"),
        writeback_bytes: memory.get("total_writeback"),
        swap_bytes: memory.get("total_swap"),
        limit_hits: hits.into_iter().flatten().reduce(i64::saturating_add),
        refaulted_bytes: memory.pages(&["total_workingset_refault_file"]),
        swapped_in_bytes: memory.pages(&["total_workingset_refault_anon"]),
        oom_kills: read("memory.oom_control").get("oom_kill"),
        ..Pressure::default()
    }
}

fn quota_ns(quota_us: Option<i64>, period_us: Option<i64>) -> Option<i64> {
    let quota = i128::from(quota_us.filter(|&quota| quota > 0)?) * 1_000_000_000;
    quota.checked_div(period_us?.into())?.try_into().ok()
}
