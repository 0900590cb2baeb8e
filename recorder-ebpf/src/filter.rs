//! The `--device` and `--cgroup` filters. The verifier removes whichever is off.

use aya_ebpf::bindings::bpf_pidns_info;
use aya_ebpf::helpers::generated::bpf_get_ns_current_pid_tgid;
use iorec_abi::notes::MAX_CGROUP_DEPTH;
use iorec_abi::records::block::OP_MASK;
use iorec_abi::tables::Tables;
use iorec_abi::{device_filter, reach};

use crate::kernel::{Bio, Cgroup, Request, Task};
use crate::partitions;
use crate::relocations::table;

#[inline(always)]
fn selection(device: u32) -> u64 {
    for step in 0..device_filter::REACH {
        let entry = entry!(devices[device_filter::position(device, step).into()]);
        // SAFETY: the entry is in the tables.
        match unsafe { *entry } {
            entry if entry as u32 == device => return entry >> 32,
            0 => break,
            _ => {}
        }
    }
    0
}

/// What has no bio, such as a cache flush, serves every partition and so is kept.
#[inline(always)]
fn keeps_device(disk: u32, bio: Bio) -> bool {
    if config!(filter_devices) == 0 {
        return true;
    }
    let modes = selection(disk);
    modes & device_filter::ALL != 0
        || (modes & device_filter::SOME_PARTITIONS != 0
            && (bio.0.is_null()
                || partitions::is_unknown(bio)
                || selection(partitions::of(bio)) & device_filter::ALL != 0))
}

/// Selects the disk to which a selected one passes its own bios. The recorder cannot, where the kernel
/// shows no number for a hidden path of NVMe's.
#[inline(always)]
pub fn follow(source: u32, target: u32) {
    if config!(filter_devices) != 0 {
        select_if_beneath(source.into(), target.into());
    }
}

loop_bodies! {
    fn select_if_beneath(source: u64, target: u64) -> u64 {
        if selection(source as u32) & device_filter::BLOCK == 0 || selection(target as u32) != 0 {
            return 0;
        }
        for step in 0..device_filter::REACH {
            let entry = entry!(devices[device_filter::position(target as u32, step).into()]);
            // SAFETY: the entry is in the tables.
            unsafe {
                if *entry == target || *entry == 0 {
                    entry.write_volatile(device_filter::ALL << 32 | target);
                    break;
                }
            }
        }
        0
    }
}

/// A flusher serves every partition of its disk.
#[inline(always)]
pub fn keeps_flusher_of(disk: u32) -> bool {
    config!(filter_devices) == 0 || selection(disk) != 0
}

#[inline(always)]
pub fn keeps_files_on(device: u32) -> bool {
    device == config!(kept_device)
        || config!(filter_devices) == 0
        || selection(device) & (device_filter::ALL | device_filter::FILES) != 0
}

#[inline(always)]
pub fn keeps_cgroup(cgroup: Cgroup) -> bool {
    config!(filter_cgroup) == 0 || is_selected(cgroup)
}

#[inline(always)]
pub fn keeps_cgroup_of_task(task: Task) -> bool {
    config!(filter_cgroup) == 0 || is_selected(task.io_cgroup())
}

/// For the running task.
#[inline(always)]
pub fn keeps_caller(task: Task) -> bool {
    keeps_cgroup_of_task(task) && !is_recorder()
}

/// A wait has no device, so it is kept if its process has used one that is selected.
#[inline(always)]
pub fn note_device_user(task: Task) {
    if config!(filters_waits) != 0 {
        let pid = task.pid();
        let entry = entry!(device_users[pid.into()]);
        // SAFETY: the entry is in the tables. It is read first, as many CPUs may share it.
        unsafe {
            if entry.read_volatile() != pid {
                entry.write_volatile(pid);
            }
        }
    }
}

#[inline(always)]
pub fn is_device_user(task: Task) -> bool {
    config!(filters_waits) == 0 || {
        let entry = entry!(device_users[task.pid().into()]);
        // SAFETY: the entry is in the tables.
        unsafe { *entry == task.pid() }
    }
}

/// Whether the running task is a recorder that writes to a recorded disk.
#[inline(always)]
pub fn is_recorder() -> bool {
    let pid = config!(recorder_pid);
    if pid == 0 {
        return false;
    }
    let (device, inode) = (config!(recorder_device).into(), config!(recorder_inode).into());
    let mut ids = bpf_pidns_info { pid: 0, tgid: 0 };
    let size = size_of_val(&ids) as u32;
    // SAFETY: the helper writes `size` bytes, which are zeros for a task of another namespace:
    // https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/helpers.c#L607-L614
    let status = unsafe { bpf_get_ns_current_pid_tgid(device, inode, &raw mut ids, size) };
    status == 0 && ids.tgid == pid
}

#[inline(always)]
fn is_selected(mut cgroup: Cgroup) -> bool {
    for _ in 0..MAX_CGROUP_DEPTH {
        if cgroup.id() == config!(filter_cgroup) {
            return true;
        }
        let parent = cgroup.parent();
        if parent.0.is_null() {
            break;
        }
        cgroup = parent.cgroup();
    }
    false
}

#[inline(always)]
fn keeps_cgroup_of(bio: Bio) -> bool {
    config!(filter_cgroup) == 0 || {
        let group = bio.group();
        !group.0.is_null() && is_selected(group.controller().cgroup())
    }
}

#[inline(always)]
pub fn keeps_bio(disk: u32, bio: Bio) -> bool {
    disk == config!(kept_device) || (keeps_device(disk, bio) && keeps_cgroup_of(bio))
}

/// Whether the filters keep all of the disk's bios and requests.
#[inline(always)]
pub fn keeps_all_of(disk: u32) -> bool {
    disk == config!(kept_device)
        || (config!(filter_cgroup) == 0
            && (config!(filter_devices) == 0 || selection(disk) & device_filter::ALL != 0))
}

/// One of [`iorec_abi::reach`].
#[inline(always)]
pub fn reach() -> u64 {
    let word = table::<u64, { core::mem::offset_of!(Tables, reach) }>(|tables| &tables.reach);
    // SAFETY: it is a map value, which the recorder may change at any time.
    unsafe { word.read_volatile() }
}

/// For the probes that stay attached when the recorder steps down, as is the next.
#[inline(always)]
pub fn follows_bios() -> Option<()> {
    (reach() < reach::SOME_BIOS).then_some(())
}

#[inline(always)]
pub fn follows_files() -> Option<()> {
    (reach() == reach::FILES).then_some(())
}

/// Of the requests without a bio, a cgroup filter keeps those that may serve its I/O: flushes,
/// and empty ones, which are reads and writes whose bios have gone to another path.
#[inline(always)]
pub fn keeps_request(disk: u32, request: Request, bio: Bio) -> bool {
    if disk == config!(kept_device) {
        return true;
    }
    keeps_device(disk, bio)
        && if bio.0.is_null() {
            config!(filter_cgroup) == 0 || request.op_flags() & OP_MASK <= config!(op_flush)
        } else {
            keeps_cgroup_of(bio)
        }
}

#[inline(always)]
pub fn keeps_task(disk: u32, task: Task) -> bool {
    keeps_device(disk, Bio(core::ptr::null())) && keeps_caller(task)
}
