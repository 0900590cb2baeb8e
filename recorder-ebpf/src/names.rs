//! Sends each disk's and cgroup's name once, while it is sure to exist.
//!
//! An entry is marked as seen only after its announcement is committed, so no record can refer
//! to a name that has not been sent.

use aya_ebpf::bindings::{BPF_F_MMAPABLE, BPF_RB_FORCE_WAKEUP};
use aya_ebpf::helpers::generated::bpf_probe_read_kernel_str;
use aya_ebpf::macros::map;
use aya_ebpf::maps::Array;
use iorec_schema::probe::{CgroupName, MAX_CGROUP_DEPTH, SEEN_ENTRIES, kind};

use crate::kernel::{Bio, Cgroup, Disk, repeat};
use crate::ring::{NOTES, Ring, wake_recorder};

/// Indexed by sequence number, which changes when a device number is reused.
#[map]
static SEEN_DISKS: Array<u64> = Array::with_max_entries(SEEN_ENTRIES, 0);
/// Indexed by the I/O controller's own ids, which are dense.
#[map]
static SEEN_CGROUPS: Array<u64> = Array::with_max_entries(SEEN_ENTRIES, BPF_F_MMAPABLE);

#[inline(always)]
fn announce_once(
    seen: &Array<u64>,
    index: u32,
    identity: u64,
    announce: impl FnOnce() -> Option<()>,
) {
    let Some(entry) = seen.get_ptr_mut(index % SEEN_ENTRIES) else { return };
    // SAFETY: `entry` is a map value. A race only repeats an announcement.
    unsafe {
        if entry.read_volatile() != identity && announce().is_some() {
            entry.write_volatile(identity);
        }
    }
}

#[inline(always)]
pub fn announce_disk(ring: Ring, disk: Disk, number: u32) {
    let sequence = disk.sequence();
    announce_once(
        &SEEN_DISKS,
        sequence as u32,
        sequence,
        #[inline(always)]
        || {
            ring.push(kind::DISK, 0, |record| {
                record.disk = number;
                record.object = disk.name_word(0);
                record.peer = disk.name_word(1);
                record.comm = [disk.name_word(2), disk.name_word(3)];
            })?;
            // The recorder should read sysfs before a short-lived device is gone.
            wake_recorder();
            Some(())
        },
    );
}

/// The id of the cgroup that `bio` is charged to, or zero.
#[inline(always)]
pub fn announce_cgroup(ring: Ring, bio: Bio) -> u32 {
    let group = bio.group();
    if group.0.is_null() {
        return 0;
    }
    let controller = group.controller();
    let cgroup = controller.cgroup();
    let id = cgroup.id();
    announce_once(&SEEN_CGROUPS, controller.id(), id.into(), || {
        let mut walk = PathWalk { cgroup, failed: 0 };
        repeat(MAX_CGROUP_DEPTH, &mut walk, send_level);
        if walk.failed != 0 {
            ring.count_lost_name();
            return None;
        }
        Some(())
    });
    id
}

struct PathWalk {
    cgroup: Cgroup,
    failed: u64,
}

extern "C" fn send_level(_step: u64, walk: &mut PathWalk) -> i64 {
    let (cgroup, parent) = (walk.cgroup, walk.cgroup.parent());
    let Some(mut entry) = NOTES.reserve::<CgroupName>(0) else {
        walk.failed = 1;
        return 1;
    };
    let note = entry.as_mut_ptr();
    // SAFETY: `note` is the reserved entry. The helper stays within the length given, ends the
    // name with a NUL, and zeroes it if the source cannot be read.
    unsafe {
        (*note).id = cgroup.id();
        (*note).parent = if parent.0.is_null() { 0 } else { parent.cgroup().id() };
        let name = &raw mut (*note).name;
        bpf_probe_read_kernel_str(
            name.cast(),
            size_of_val(&*name) as u32,
            cgroup.node().name() as _,
        );
    }
    entry.submit(BPF_RB_FORCE_WAKEUP.into());
    if parent.0.is_null() {
        return 1;
    }
    walk.cgroup = parent.cgroup();
    0
}
