//! What a segment says about the host.

use std::os::unix::fs::MetadataExt;

use iorec_schema::rows::Segment;
use rustix::time::{ClockId, clock_getres};

use super::{join_words, list_folder, read_text};

/// The marker fields that need no probe.
pub fn describe_host() -> Segment {
    let system = rustix::system::uname();
    Segment {
        host: system.nodename().to_string_lossy().into_owned(),
        kernel: system.release().to_string_lossy().into_owned(),
        boot_id: read_text("/proc/sys/kernel/random/boot_id"),
        cpus: online_cpus().len() as i64,
        clock_source: read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource"),
        recorder: concat!("iorec ", env!("CARGO_PKG_VERSION")).to_owned(),
        page_bytes: Some(rustix::param::page_size() as i64),
        // The coarse clock moves once a jiffy.
        tick_ns: Some(clock_getres(ClockId::MonotonicCoarse).tv_nsec),
        ..Segment::default()
    }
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
