//! Kernel objects, read at offsets that the recorder took from BTF.

use core::ffi::c_void;
use core::ptr::{from_mut, read_volatile};

use aya_ebpf::helpers::generated::{bpf_get_current_task_btf, bpf_loop};

/// A pointer whose type the verifier knows. It may be null.
pub type Pointer = *const u8;

#[inline(always)]
fn field<T>(object: Pointer, offset: u32) -> T {
    // SAFETY: the verifier checks the offset and size against the object's BTF type before the
    // program may run, and the kernel turns a load through a bad pointer into zero.
    unsafe { read_volatile(object.wrapping_add(offset as usize).cast()) }
}

/// Calls `step` until it returns non-zero, at most `limit` times, and returns how often it did.
/// The verifier checks such a loop once instead of unrolling it.
#[inline(always)]
pub fn repeat<T>(limit: u32, state: &mut T, step: extern "C" fn(u64, &mut T) -> i64) -> u32 {
    // SAFETY: `step` has the signature that the helper expects, and `state` outlives the call.
    unsafe { bpf_loop(limit, step as *mut c_void, from_mut(state).cast(), 0) as u32 }
}

macro_rules! kernel_object {
    ($name:ident { $($method:ident: $type:ty = $offset:ident),* $(,)? }) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub Pointer);

        impl $name {
            $(
                #[inline(always)]
                pub fn $method(self) -> $type {
                    field(self.0, config!(offsets.$offset))
                }
            )*
        }
    };
}

kernel_object!(Bio {
    next: Bio = bio_next,
    device: BlockDevice = bio_bdev,
    op_flags: u32 = bio_op_flags,
    flags: u16 = bio_flags,
    status: u8 = bio_status,
    sector: u64 = bio_sector,
    size: u32 = bio_size,
    private: u64 = bio_private,
    group: BlockGroup = bio_blkg,
});
kernel_object!(BlockDevice { number: u32 = bdev_number, disk: Disk = bdev_disk });
kernel_object!(Disk {
    major: u32 = disk_major,
    minor: u32 = disk_minor,
    sequence: u64 = disk_sequence,
});
kernel_object!(Queue { disk: Disk = queue_disk });
kernel_object!(Request {
    queue: Queue = request_queue,
    op_flags: u32 = request_op_flags,
    flags: u32 = request_flags,
    size: u32 = request_size,
    sector: u64 = request_sector,
    bio: Bio = request_bio,
    state: u32 = request_state,
    end_io_data: u64 = request_end_io_data,
});
kernel_object!(BlockGroup { controller: BlockCgroup = blkg_blkcg });
kernel_object!(BlockCgroup { cgroup: Cgroup = blkcg_cgroup });
kernel_object!(Subsystem { cgroup: Cgroup = css_cgroup });
// The root's parent is null. An `Option` would leave a register undefined on paths that the
// verifier cannot rule out.
kernel_object!(Cgroup {
    node: Node = cgroup_node,
    hierarchy: Pointer = cgroup_root,
    parent: Subsystem = cgroup_parent_css
});
kernel_object!(Node { id: u64 = node_id, name: u64 = node_name });
kernel_object!(Task {
    flags: u32 = task_flags,
    tid: u32 = task_tid,
    pid: u32 = task_pid,
    pending_bios: Pointer = task_bio_list,
    cgroups: CgroupSet = task_css_set,
});
kernel_object!(CgroupSet { unified: Cgroup = css_set_unified });

impl Disk {
    #[inline(always)]
    pub fn number(self) -> u32 {
        self.major() << 20 | self.minor()
    }

    /// One of the four words of the name.
    #[inline(always)]
    pub fn name_word(self, index: u32) -> u64 {
        field(self.0, config!(offsets.disk_name) + 8 * index)
    }
}

impl Cgroup {
    /// The inode number of its folder, which no other live cgroup has.
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.node().id() as u32
    }
}

impl Task {
    /// `PF_KTHREAD`. It is a macro, so BTF lacks it; /proc/PID/stat makes it stable.
    const KERNEL_THREAD: u32 = 0x0020_0000;

    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: the helper takes no arguments and is allowed in tracing programs.
        Self(unsafe { bpf_get_current_task_btf() }.cast())
    }

    #[inline(always)]
    pub fn comm(self) -> [u64; 2] {
        let offset = config!(offsets.task_comm);
        [field(self.0, offset), field(self.0, offset + 8)]
    }

    /// A task has a list of pending bios only while it is inside a driver's `submit_bio`.
    #[inline(always)]
    pub fn acts_for_kernel(self) -> bool {
        self.flags() & Self::KERNEL_THREAD != 0 || !self.pending_bios().is_null()
    }

    #[inline(always)]
    pub fn io_cgroup(self) -> Cgroup {
        let offset = config!(offsets.css_set_subsystems) + 8 * config!(io_controller);
        field::<Subsystem>(self.cgroups().0, offset).cgroup()
    }
}
