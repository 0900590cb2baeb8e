//! What a segment says about the host, and what the probes need to know of it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use iorec_schema::rows::Segment;
use rustix::time::{ClockId, clock_getres};

use super::text::{join_words, list_folder, read_text};

/// The marker fields that need no probe.
pub fn describe_host() -> Segment {
    let system = rustix::system::uname();
    Segment {
        host: host_name(),
        kernel: system.release().to_string_lossy().into_owned(),
        boot_id: read_text("/proc/sys/kernel/random/boot_id"),
        cpus: online_cpus().len() as i64,
        clock_source: read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource"),
        recorder: concat!("iorec ", env!("CARGO_PKG_VERSION")).to_owned(),
        page_bytes: Some(rustix::param::page_size() as i64),
        // The coarse clock moves once a jiffy (`posix_get_coarse_res`):
        // https://github.com/gregkh/linux/blob/v6.12.122/kernel/time/posix-timers.c#L188-L191
        tick_ns: Some(clock_getres(ClockId::MonotonicCoarse).tv_nsec),
        cgroup_version: Some(if is_io_on_cgroup_v2() { 2 } else { 1 }),
        ..Segment::default()
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// What the probes depend on that BTF does not show.
#[derive(Clone, Copy)]
pub struct KernelSettings {
    /// As Rust names it.
    pub architecture: &'static str,
    pub page_bytes: usize,
    pub is_io_on_cgroup_v2: bool,
    /// The interpreter cannot call kernel functions (`add_kfunc_call`):
    /// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/verifier.c#L2957>
    pub has_jit: bool,
}

impl KernelSettings {
    pub fn of_this_host() -> Self {
        let jit = read_text("/proc/sys/net/core/bpf_jit_enable");
        Self {
            architecture: std::env::consts::ARCH,
            page_bytes: rustix::param::page_size(),
            is_io_on_cgroup_v2: is_io_on_cgroup_v2(),
            has_jit: jit.is_none_or(|setting| setting != "0"),
        }
    }
}

/// A cgroup v1 hierarchy lists its controllers (`proc_cgroup_show`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/cgroup/cgroup.c#L6476-L6479>
fn is_io_on_cgroup_v2() -> bool {
    read_text("/proc/self/cgroup").is_some_and(|memberships| {
        let mut controllers = memberships.lines().filter_map(|line| line.split(':').nth(1));
        !controllers.any(|names| names.split(',').any(|name| name == "blkio"))
    })
}

pub fn dirty_settings() -> Option<String> {
    let names = list_folder("/proc/sys/vm").into_iter().filter(|name| name.starts_with("dirty_"));
    join_words(
        names.filter_map(|name| {
            Some(format!("{name}={}", read_text(format!("/proc/sys/vm/{name}"))?))
        }),
    )
}

/// This process's pid, and the device and inode of the namespace in which it has that pid.
pub fn own_identity() -> std::io::Result<[u32; 3]> {
    let namespace = std::fs::metadata("/proc/self/ns/pid")?;
    Ok([std::process::id(), namespace.dev() as u32, namespace.ino() as u32])
}

/// One ring for each CPU number up to the highest online.
pub fn ring_count() -> u32 {
    online_cpus().into_iter().max().unwrap_or(0) + 1
}

fn online_cpus() -> Vec<u32> {
    aya::util::online_cpus().unwrap_or_else(|_| vec![0])
}

/// Whether a number in this /proc is the same process as in a record.
pub fn sees_host_pids(proc: &Path) -> bool {
    /// What /proc/self/ns/pid leads to in the first PID namespace (`PROC_PID_INIT_INO`).
    const HOST_PIDS: &str = "pid:[4026531836]";
    std::fs::read_link(proc.join("self/ns/pid")).is_ok_and(|link| link == Path::new(HOST_PIDS))
}
