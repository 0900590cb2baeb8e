//! Sends each disk's and cgroup's name once, while it is sure to exist.
//!
//! An entry is marked as seen only after its announcement is committed, so no record can refer
//! to a name that has not been sent.

use aya_ebpf::bindings::BPF_RB_FORCE_WAKEUP;
use aya_ebpf::helpers::generated::bpf_probe_read_kernel_str;
use iorec_abi::notes::{CgroupName, MAX_CGROUP_DEPTH};
use iorec_abi::tables::SEEN_ENTRIES;
use iorec_abi::{Flags, failure, kind, spread};

use crate::kernel::{Bio, Cgroup, Disk, Task, address_of, repeat};
use crate::probe_read;
use crate::ring::{NOTES, Ring, count_failure, wake_recorder};

/// An entry holds two ids, so that two that collide do not keep pushing each other out.
#[inline(always)]
fn announce_once(entry: *mut u64, id: u32, announce: impl FnOnce() -> Option<()>) {
    // SAFETY: `entry` is a map value. A race only repeats an announcement.
    unsafe {
        let ids = entry.read_volatile();
        if ids as u32 != id && (ids >> 32) as u32 != id && announce().is_some() {
            entry.write_volatile(ids << 32 | u64::from(id));
        }
    }
}

#[inline(always)]
pub fn announce_disk(ring: Ring, disk: Disk, number: u32) {
    let id = disk.identity();
    announce_once(
        entry!(seen_disks[spread(id, SEEN_ENTRIES).into()]),
        id,
        #[inline(always)]
        || {
            ring.push(kind::DISK, Flags::NONE, |record| {
                record.disk = number;
                // One at a time, as a probe has few registers.
                record.name[0] = disk.name_word(0);
                record.name[1] = disk.name_word(1);
                record.name[2] = disk.name_word(2);
                record.name[3] = disk.name_word(3);
            })?;
            // The recorder should read sysfs before a short-lived device is gone.
            wake_recorder();
            Some(())
        },
    );
}

/// The id of the cgroup that `bio` is for, or zero.
#[inline(always)]
pub fn announce_bio_cgroup(bio: Bio, submitter: Task) -> u32 {
    let group = bio.group();
    if group.0.is_null() {
        return 0;
    }
    let mut cgroup = group.controller().cgroup();
    // Under cgroup v2, a task in a cgroup without the io controller is charged to an ancestor,
    // often the root. Its own cgroup says more:
    // https://github.com/gregkh/linux/blob/v6.12.122/kernel/cgroup/cgroup.c#L531-L550
    let own = submitter.cgroups().unified();
    if own.0 != cgroup.0
        && own.hierarchy() == cgroup.hierarchy()
        && submitter.io_cgroup().0 == cgroup.0
    {
        cgroup = own;
    }
    announce_cgroup(cgroup)
}

/// The id of the task's own cgroup, in the hierarchy that has the I/O controller.
#[inline(always)]
pub fn announce_task_cgroup(task: Task) -> u32 {
    announce_cgroup(if config!(is_unified) != 0 {
        task.cgroups().unified()
    } else {
        task.io_cgroup()
    })
}

#[inline(always)]
pub fn announce_cgroup(cgroup: Cgroup) -> u32 {
    let id = cgroup.id();
    announce_once(entry!(seen_cgroups[spread(id, SEEN_ENTRIES).into()]), id, || {
        (send_cgroup_path(address_of(cgroup.0)) != 0).then_some(())
    });
    id
}

/// What [`send_cgroup`] returns if there is no room for the note.
const UNSENT: u64 = 1;

/// Zero if it fails. The verifier checks an exported function once, and any other at each call.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn send_cgroup_path(mut cgroup: u64) -> u64 {
    #[inline(always)]
    extern "C" fn step(_step: u64, cgroup: &mut u64) -> i64 {
        *cgroup = send_cgroup(*cgroup);
        (*cgroup <= UNSENT).into()
    }
    repeat(MAX_CGROUP_DEPTH, &mut cgroup, step);
    if cgroup == UNSENT {
        count_failure(failure::CGROUP_NAME);
    }
    (cgroup != UNSENT).into()
}

loop_bodies! {
    /// Returns its parent, or zero at the root.
    fn send_cgroup(address: u64) -> u64 {
        let cgroup = probe_read::Cgroup(address);
        let (node, above) = (cgroup.node(), cgroup.parent());
        let parent = if above.0 == 0 { probe_read::Cgroup(0) } else { above.cgroup() };
        let Some(mut entry) = NOTES.reserve::<CgroupName>(0) else { return UNSENT };
        let note = entry.as_mut_ptr();
        // SAFETY: `note` is the reserved entry. The helper stays within the length given, ends the
        // name with a NUL, and zeroes it if the source cannot be read.
        unsafe {
            (*note).id = node.id() as u32;
            (*note).parent = if parent.0 == 0 { 0 } else { parent.node().id() as u32 };
            let name = &raw mut (*note).name;
            bpf_probe_read_kernel_str(name.cast(), size_of_val(&*name) as u32, node.name() as _);
        }
        entry.submit(BPF_RB_FORCE_WAKEUP.into());
        parent.0
    }
}
