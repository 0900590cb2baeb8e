//! Who dirties which part of which file, and the flushers' passes.

use iorec_abi::records::writeback::{CHUNK_SHIFT, Dirtied, Pass};
use iorec_abi::{Flags, Kind, kind, mix};

use crate::kernel::{Flusher, Folio, Mapping, Task, Work, address_in};
use crate::probe_read::{Inode, file_type};
use crate::ring::{Ring, describe_task};
use crate::{calls, filter, names, paths};

/// Above this, a cache's flags say whether any of its pages is dirty or being written. The page in
/// hand is marked after the tracepoint:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/xarray.h#L277-L278>
/// <https://github.com/gregkh/linux/blob/v6.12.122/mm/page-writeback.c#L2801-L2803>
const MARKS_SHIFT: u32 = 16;

programs! { btf_tracepoint, BtfTracePointContext:
    writeback_dirty_folio(context) {
        let (mapping, task) = (Mapping(context.arg(1)), Task::current());
        if mapping.0.is_null() {
            return None;
        }
        let (host, chunk) = (mapping.host(), Folio(context.arg(0)).index() >> CHUNK_SHIFT);
        // This runs for every page, so all that decides on a report comes from direct loads.
        let file = mix(mix(0, host.number()), host.generation().into());
        let place = mix(mix(file, host.file_system().device().into()), chunk);
        let (writebacks, seen) = (entry!(writebacks[file]), entry!(seen_chunks[place]));
        let was_clean = mapping.marks() >> MARKS_SHIFT == 0;
        // SAFETY: both are in the tables. A race only repeats a report.
        unsafe {
            let report = mix(mix(place, task.pid().into()), *writebacks);
            // With `||`, the compiler adds instructions to the path that reports nothing.
            if was_clean | (seen.read_volatile() != report) {
                let flags = Dirtied::WAS_CLEAN.when(was_clean);
                let inode = Inode(address_in(mapping.0, config!(offsets.mapping_host)));
                report_dirtier(inode, chunk, task, flags)?;
                seen.write_volatile(report);
            }
        }
        Some(())
    }

    writeback_start(context) {
        report_pass(Flusher(context.arg(0)), Work(context.arg(1)), kind::PASS_START)
    }

    writeback_written(context) {
        report_pass(Flusher(context.arg(0)), Work(context.arg(1)), kind::PASS_END)
    }
}

#[inline(always)]
pub fn note_written(inode: Inode) {
    let file = mix(mix(0, inode.number()), inode.generation().into());
    let count = entry!(writebacks[file]);
    // SAFETY: `count` is in the tables. Whichever of two racing probes wins, it changes.
    unsafe { *count += 1 };
}

/// `None` if the report was wanted and lost.
#[inline(always)]
fn report_dirtier(inode: Inode, chunk: u64, task: Task, flags: Flags<Dirtied>) -> Option<()> {
    let is_device = inode.file_type() == file_type::BLOCK_DEVICE;
    let device = if is_device { inode.device() } else { inode.file_system().device() };
    // A flusher dirties again what it cannot write yet, which does not make that its own.
    let is_flusher = task.workqueue() << 16 == u64::from_ne_bytes(*b"\0\0flush-");
    if device >> 20 == 0 {
        let id = inode.file_system().backing().id();
        let entry = entry!(backing_devices[id]);
        // SAFETY: the entry is in the tables.
        unsafe { *entry = id << 32 | u64::from(device) };
    }
    if is_flusher || !filter::keeps_files_on(device) || (is_device && inode.is_held_device()) {
        return Some(());
    }
    let ring = Ring::current();
    let name = calls::name_cache(inode);
    let (identity, cgroup) = (paths::identify(inode), names::announce_task_cgroup(task));
    let flags = flags | Dirtied::RECORDER.when(filter::is_recorder());
    ring.push(kind::DIRTIED, flags, |record| {
        record.inode = identity;
        record.file = name;
        record.chunk = chunk;
        record.cgroup = cgroup;
        describe_task(&mut record.task, task);
        // Such as a loop device's worker. The kernel's charge says more than its name would.
        if task.is_kernel_thread() {
            (record.task.pid, record.cgroup, record.task.comm) = (0, 0, [0; 2]);
        }
    })
}

/// The flusher's disk or, failing that, its file system. Zero if neither is known.
#[inline(always)]
pub fn device_of(flusher: Flusher) -> u32 {
    let backing = flusher.backing();
    let owner = backing.owner();
    if !owner.0.is_null() {
        return owner.number();
    }
    let entry = entry!(backing_devices[backing.id()]);
    // SAFETY: the entry is in the tables.
    match unsafe { *entry } {
        entry if entry >> 32 == backing.id() => entry as u32,
        _ => 0,
    }
}

#[inline(always)]
fn report_pass(flusher: Flusher, work: Work, kind: Kind<Pass>) -> Option<()> {
    let (device, charged) = (device_of(flusher), flusher.io().cgroup());
    if !filter::keeps_flusher_of(device) || !filter::keeps_cgroup(charged) {
        return None;
    }
    let ring = Ring::current();
    let cgroup = names::announce_cgroup(charged.or_more_exact(flusher.memory().cgroup()));
    ring.push(kind, Flags::NONE, |record| {
        record.budget = work.budget();
        record.reason = work.reason();
        record.device = device;
        record.cgroup = cgroup;
        describe_task(&mut record.task, Task::current());
    })
}
