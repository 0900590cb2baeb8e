//! The sentences of a chain.

use super::lookup::Who;
use super::root_lookup::{Hold, Limit, Load, State};
use super::sleep_lookup::{CpuWait, Wait};
use crate::model::waits::Kind;
use crate::text::{duration, size};

fn awaited(kind: Kind) -> &'static str {
    match kind {
        Kind::Reclaim => "for memory to be reclaimed",
        Kind::SwapIn => "for its memory to come back from swap",
        Kind::Refault => "for an evicted page to be read again",
        Kind::FrozenFileSystem => "for a frozen file system",
        Kind::FrozenQueue => "for a frozen queue",
        Kind::FileLock => "for a file's lock",
        Kind::PageLock => "for a locked page",
        Kind::MappingLock => "for the lock on its memory map",
        Kind::AdvisoryLock => "for an advisory lock",
        Kind::Journal => "for the journal",
        Kind::DirtyThrottle => "in a pause for dirtying pages",
        Kind::IoThrottle => "for wbt, iolatency or iocost",
        Kind::Request => "for a free request",
        Kind::Raid => "for an array",
        Kind::Writeback => "for cached data to be written",
        Kind::Read => "for data to be read",
        Kind::Io => "for I/O",
        Kind::Sync => "for a sync, freeze, trim or unmount",
        _ if kind.is_remote() => "for a file system's server",
        _ => "in the kernel",
    }
}

fn name(who: &Who) -> String {
    who.name().unwrap_or_else(|| "A task".into())
}

/// `queued` other threads were waiting for the same lock ahead of it. The first link's wait for a CPU
/// has a sentence of its own.
pub fn link(wait: &Wait, queued: usize, is_first: bool) -> String {
    let (kind, length_ns) = (wait.kind(), wait.span.length_ns.unwrap_or(0));
    let mut text = format!(
        "{} {} {}{} {}",
        name(&wait.who),
        if wait.span.is_open { "has waited" } else { "waited" },
        if wait.span.is_open || wait.began_earlier { "over " } else { "" },
        duration(length_ns as f64),
        awaited(kind),
    );
    if let (Some(op), Some(file)) = (&wait.op, &wait.file) {
        text += &format!(", in its {op} of {file}");
    }
    if wait.is_short {
        text += ", as one of many short sleeps";
    }
    match queued {
        0 => {}
        1 => text += ", queued behind one other thread",
        _ => text += &format!(", queued behind {queued} other threads"),
    }
    text += &match (wait.holder(), wait.waker()) {
        (Some(holder), _) if wait.span.is_open => format!(". {holder} probably holds it."),
        (Some(holder), _) => format!(". {holder} held it."),
        (None, Some(waker)) if kind.depends_on_waker() || kind.is_frozen() => {
            format!(", until {waker} woke it.")
        }
        _ => ".".to_owned(),
    };
    if let Some(ns) = wait.runqueue_ns.filter(|&ns| !is_first && ns > length_ns / 2) {
        text += &format!(" It then waited {} for a CPU.", duration(ns as f64));
    }
    if let (Kind::Unknown | Kind::Other, Some(stack)) = (kind, &wait.stack) {
        text += &format!(" Its stack was {stack}.");
    }
    text
}

pub fn cpu_wait(who: &Who, wait: &CpuWait) -> String {
    let rival = match wait.who.name() {
        Some(rival) => format!("which {rival} had last"),
        None => "which was idle".to_owned(),
    };
    let length = duration(wait.matched_ns as f64);
    format!("Once woken, {} waited {length} for a CPU, {rival}.", name(who))
}

pub fn state(state: &State) -> String {
    let State { span, value, mount_point, source, who } = state;
    let device = span.device.as_deref().unwrap_or_default();
    let place = mount_point.as_ref().map_or(device.to_owned(), |path| format!("{path} ({device})"));
    let was = match span.what.as_str() {
        "mount" => {
            let source = source.as_ref().map(|source| format!(" of {source}")).unwrap_or_default();
            return format!("{place} is a mount{source}, of type {value}.");
        }
        flag @ ("frozen" | "suspended") => format!("was {flag}"),
        "used_pct" => "was full".to_owned(),
        "inodes_used_pct" => "had no free inode".to_owned(),
        "metadata_used_pct" => "had no room for metadata".to_owned(),
        other => format!("had the {} {value}", other.replace('_', " ")),
    };
    format!(
        "{place} {was} for {}{}{}.",
        if span.is_open { "over " } else { "" },
        duration(span.length_ns.unwrap_or(0) as f64),
        who.name().map(|name| format!(", by {name}")).unwrap_or_default()
    )
}

pub fn memory(limit: &Limit) -> String {
    let (hits, period) = (limit.amount, duration(limit.period_ns as f64));
    let times = if hits == 1 { "once".to_owned() } else { format!("{hits} times") };
    let of = limit.ceiling.map(|bytes| format!(" of {}", size(bytes as f64))).unwrap_or_default();
    match &limit.cgroup {
        Some(cgroup) => {
            format!("{cgroup} met its memory limit{of} {times} in the {period} around that.")
        }
        None => format!("The host ran short of free memory {times} in the {period} around that."),
    }
}

pub fn quota(limit: &Limit) -> String {
    let of = limit.ceiling.map(|ns| format!(" of {} a second", duration(ns as f64)));
    format!(
        "The CPU quota{} held {} for {}, summed over CPUs, in the {} around that.",
        of.unwrap_or_default(),
        limit.cgroup.as_deref().unwrap_or("the host"),
        duration(limit.amount as f64),
        duration(limit.period_ns as f64)
    )
}

pub fn hold(hold: &Hold) -> String {
    format!(
        "Meanwhile io.max held back {} of {} on {}, for up to {}.",
        if hold.ios == 1 { "an I/O".to_owned() } else { format!("{} I/Os", hold.ios) },
        hold.cgroup.as_deref().unwrap_or("an unknown cgroup"),
        hold.device,
        duration(hold.longest_ns as f64)
    )
}

pub fn ios(load: &Load, length_ns: i64) -> String {
    let depth = load.outstanding_ns / length_ns.max(1) as f64;
    let done = load.mean_ns.map_or("none".to_owned(), |ns| {
        format!("{} with a mean latency of {}", load.ios, duration(ns))
    });
    format!(
        "During that sleep {} had {depth:.2} I/Os outstanding on average, and completed {done}.",
        load.device
    )
}

pub fn requests(load: &Load, length_ns: i64) -> String {
    let per_ns = |amount: f64| amount / length_ns.max(1) as f64;
    let done = load.mean_ns.map_or("none".to_owned(), |ns| {
        let rate = size(per_ns(load.bytes as f64) * 1e9);
        format!("{} ({rate}/s) in a mean of {}", load.ios, duration(ns))
    });
    let (device, depth) = (&load.device, per_ns(load.outstanding_ns));
    format!("The driver of {device} held {depth:.2} requests on average, and completed {done}.")
}
