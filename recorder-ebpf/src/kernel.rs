//! Kernel objects, read at offsets that the recorder took from BTF.

use core::arch::asm;
use core::ffi::c_void;
use core::ptr::from_mut;

use aya_ebpf::helpers::generated::{bpf_get_current_task, bpf_get_current_task_btf, bpf_loop};

use crate::IS_OLDER;
use crate::probe_read::{Device, peek};
use crate::relocations::{Pointer, Scalar, cast};

/// The verifier allows no arithmetic on a pointer until a helper has copied it.
#[inline(always)]
pub fn address_of(pointer: Pointer) -> u64 {
    address_in((&raw const pointer).cast(), 0)
}

/// The address in a pointer field, as a number.
#[inline(always)]
pub fn address_in(object: Pointer, offset: u32) -> u64 {
    peek(object.wrapping_add(offset as usize) as u64)
}

/// The low half of a pointer, which the verifier does let a program compute with.
#[inline(always)]
pub fn low_half(pointer: Pointer) -> u32 {
    let half: u64;
    // SAFETY: it only narrows a register.
    unsafe { asm!("w0 = w0", inout("r0") pointer as u64 => half, options(pure, nomem, nostack)) };
    half as u32
}

/// Calls `step` until it returns non-zero, at most `limit` times, and returns how often it did.
/// The verifier checks such a loop once. In the older build it unrolls it: see `loop_bodies`.
#[inline(always)]
pub fn repeat<T>(limit: u32, state: &mut T, step: extern "C" fn(u64, &mut T) -> i64) -> u32 {
    if IS_OLDER {
        return (0..limit)
            .find(|&turn| step(turn.into(), state) != 0)
            .map_or(limit, |last| last + 1);
    }
    // SAFETY: `step` has the signature that the helper expects, and `state` outlives the call.
    unsafe { bpf_loop(limit, step as *mut c_void, from_mut(state).cast(), 0) as u32 }
}

/// As `field`, for an object that the running task may have led to.
macro_rules! task_field {
    ($object:expr, $($field:ident).+) => {
        if older!(lacks_typed_task) {
            copied_field!($object, $($field).+)
        } else {
            field!($object, $($field).+)
        }
    };
}

/// As `field`, through a helper, for an object whose type the verifier may not know.
macro_rules! copied_field {
    ($object:expr, $($field:ident).+) => {
        crate::probe_read::copy($object.wrapping_add(config!($($field).+) as usize))
    };
}

macro_rules! kernel_object {
    ($name:ident $fields:tt) => {
        kernel_object!($name by field $fields);
    };
    ($name:ident by $read:ident { $($method:ident: $type:ty = $offset:ident),* $(,)? }) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub Pointer);

        // SAFETY: it is a transparent wrapper of a pointer.
        unsafe impl Scalar for $name {}

        impl $name {
            $(
                #[inline(always)]
                pub fn $method(self) -> $type {
                    $read!(self.0, offsets.$offset)
                }
            )*
        }
    };
}

kernel_object!(Bio {
    next: Bio = bio_next,
    device: BlockDevice = bio_bdev,
    own_disk: Disk = bio_disk,
    partition_index: u8 = bio_partition,
    op_flags: u32 = bio_op_flags,
    flags: u16 = bio_flags,
    status: u8 = bio_status,
    sector: u64 = bio_sector,
    size: u32 = bio_size,
    private: u64 = bio_private,
    vector_index: u32 = bio_vector_index,
    vectors: Vector = bio_vectors,
    group: BlockGroup = bio_blkg,
});
kernel_object!(Vector { page: Page = vector_page });
kernel_object!(Page {
    flags: u64 = page_flags,
    head: Pointer = page_head,
    mapping: Pointer = folio_mapping,
});
kernel_object!(BlockDevice { number: u32 = bdev_number, disk: Disk = bdev_disk });
kernel_object!(Disk {
    major: u32 = disk_major,
    minor: u32 = disk_minor,
    sequence: u64 = disk_sequence,
    queue: Queue = disk_queue,
    lowers: Object = disk_lowers,
    partitions: Partitions = disk_partitions,
});
kernel_object!(Object { node: Node = object_node });
kernel_object!(Partitions { length: u32 = partitions_length });
kernel_object!(Queue { disk: Disk = queue_disk, operations: Pointer = queue_operations });
kernel_object!(Request {
    queue: Queue = request_queue,
    own_disk: Disk = request_disk,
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
kernel_object!(Subsystem by task_field { cgroup: Cgroup = css_cgroup });
// The root's parent is null. An `Option` would leave a register undefined on paths that the
// verifier cannot rule out.
kernel_object!(Cgroup by task_field {
    node: Node = cgroup_node,
    hierarchy: Pointer = cgroup_root,
    parent: Subsystem = cgroup_parent_css
});
kernel_object!(Node by task_field { id: u64 = node_id });
kernel_object!(Task by task_field {
    flags: u32 = task_flags,
    tid: u32 = task_tid,
    pid: u32 = task_pid,
    parent: Task = task_parent,
    leader: Task = task_leader,
    pending_bios: Pointer = task_bio_list,
    cgroups: CgroupSet = task_css_set,
    state: u32 = task_state,
    status: u32 = task_status,
    switches: u64 = task_switches,
    kernel_thread: u64 = task_kernel_thread,
    files: Files = task_files,
    file_system: Pointer = task_fs,
});
kernel_object!(Files by task_field { table: FileTable = files_table });
kernel_object!(FileTable by task_field { length: u32 = table_length, files: u64 = table_files });
kernel_object!(OpenFile {
    inode: Host = file_inode,
    flags: u32 = file_flags,
    dentry: Dentry = file_dentry,
});
kernel_object!(Dentry {});
/// The older build works out where they are, which leaves them without a type.
macro_rules! register {
    ($($read:tt)+) => {
        if IS_OLDER { copied_field!($($read)+) } else { field!($($read)+) }
    };
}

kernel_object!(Registers by register {
    number: u32 = registers_number,
    first: u64 = registers_first,
    first_low: u32 = registers_first,
    second: u64 = registers_second,
    third: u64 = registers_third,
    first_32: u32 = registers_first_32,
    second_32: u32 = registers_second_32,
    third_32: u32 = registers_third,
});
kernel_object!(Flusher {
    backing: Backing = flusher_backing,
    io: Subsystem = flusher_io_css,
    memory: Subsystem = flusher_memory_css,
});
kernel_object!(Backing {
    id: u64 = backing_id,
    capabilities: u32 = backing_capabilities,
    owner: Owner = backing_owner
});
kernel_object!(Owner { number: u32 = owner_number });
kernel_object!(Work { budget: i64 = work_budget, reason: u32 = work_reason });
kernel_object!(DirtyLevels {
    dirty: u64 = levels_dirty,
    limit: u64 = levels_limit,
    background: u64 = levels_background,
    device_dirty: u64 = levels_device_dirty,
    device_limit: u64 = levels_device_limit,
});
kernel_object!(Folio { index: u64 = folio_index });
kernel_object!(Mapping { host: Host = mapping_host, marks: u32 = mapping_marks });
kernel_object!(Host {
    mode: u16 = inode_mode,
    device: u32 = inode_device,
    number: u64 = inode_number,
    generation: u32 = inode_generation,
    file_system: FileSystem = inode_super,
});
kernel_object!(FileSystem {
    device: u32 = super_device,
    magic: u64 = super_magic,
    backing: Backing = super_backing
});
kernel_object!(CgroupSet by task_field { unified: Cgroup = css_set_unified });

/// `struct bpf_iter__task`.
#[repr(C)]
pub struct Listing {
    /// `struct bpf_iter_meta`, which begins with the file to write to.
    pub meta: *const *mut c_void,
    pub task: Pointer,
}

/// They are macros, which BTF lacks. /proc and the sched tracepoints make them stable:
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/sched.h#L99-L129>
pub mod task_state {
    pub const RUNNING: u32 = 0;
    pub const INTERRUPTIBLE: u32 = 0x1;
    pub const UNINTERRUPTIBLE: u32 = 0x2;
    pub const DEAD: u32 = 0x80;
    pub const KILLABLE: u32 = 0x102;
    /// With it, an uninterruptible sleep is that of a kernel thread with nothing to do.
    pub const NO_LOAD: u32 = 0x400;
}

impl Bio {
    #[inline(always)]
    pub fn disk(self) -> Disk {
        if older!(has_bio_disk) { self.own_disk() } else { self.device().disk() }
    }
}

impl Request {
    /// Null for one that is for no block device, as on NVMe's admin queue.
    #[inline(always)]
    pub fn disk(self) -> Disk {
        if older!(has_request_disk) { self.own_disk() } else { self.queue().disk() }
    }
}

impl Queue {
    #[inline(always)]
    pub fn takes_requests(self) -> bool {
        address_of(self.operations()) != 0
    }

    #[inline(always)]
    pub fn disk_number(self) -> Option<u32> {
        if older!(has_request_disk) {
            // In sysfs, its folder lies in the disk's.
            let folder = address_in(self.0, config!(offsets.queue_parent));
            return (folder != 0).then(|| Device::around(folder).number());
        }
        Some(self.disk()).filter(|disk| !disk.0.is_null()).map(Disk::number)
    }
}

impl Disk {
    /// It differs from that of an earlier disk with the same number.
    #[inline(always)]
    pub fn identity(self) -> u32 {
        (if older!(has_request_disk) { self.lowers().node().id() } else { self.sequence() }) as u32
    }

    #[inline(always)]
    pub fn number(self) -> u32 {
        self.major() << 20 | self.minor()
    }

    /// One of the four words of the name.
    #[inline(always)]
    pub fn name_word(self, index: u32) -> u64 {
        field!(self.0.wrapping_add(8 * index as usize), offsets.disk_name)
    }
}

impl Dentry {
    /// The verifier knows only the two halves.
    #[inline(always)]
    pub fn hash_and_length(self) -> u64 {
        let hash: u32 = field!(self.0, offsets.dentry_hash_and_length);
        let length: u32 = field!(self.0.wrapping_add(4), offsets.dentry_hash_and_length);
        u64::from(length) << 32 | u64::from(hash)
    }
}

impl Cgroup {
    /// The inode number of its folder, which no other live cgroup has.
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.node().id() as u32
    }

    /// Under cgroup v2, a controller's cgroup may be only an ancestor of `own`:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/cgroup/cgroup.c#L531-L550>
    #[inline(always)]
    pub fn or_more_exact(self, own: Self) -> Self {
        if own.0 == self.0 || own.hierarchy() == self.hierarchy() { own } else { self }
    }
}

impl Task {
    /// `PF_KTHREAD`. It is a macro, so BTF lacks it; /proc/PID/stat makes it stable:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/sched.h#L1717>
    const KERNEL_THREAD: u32 = 0x0020_0000;
    /// `PF_WQ_WORKER`:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/sched.h#L1700>
    const WORKER: u32 = 0x20;
    /// `PF_MEMALLOC`, from the same list.
    const RECLAIMS: u32 = 0x800;

    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: the helpers take no arguments and are allowed in tracing programs.
        unsafe {
            if older!(lacks_typed_task) {
                return Self(bpf_get_current_task() as _);
            }
            Self(bpf_get_current_task_btf().cast())
        }
    }

    #[inline(always)]
    pub fn comm(self) -> [u64; 2] {
        if older!(lacks_typed_task) {
            return peek(self.0.wrapping_add(config!(offsets.task_comm) as usize) as u64);
        }
        [field!(self.0, offsets.task_comm), field!(self.0, comm_rest)]
    }

    #[inline(always)]
    pub fn is_kernel_thread(self) -> bool {
        self.flags() & Self::KERNEL_THREAD != 0
    }

    /// The first eight bytes of what a kernel worker says that it is doing. Otherwise zero.
    #[inline(always)]
    pub fn workqueue(self) -> u64 {
        let description = config!(offsets.worker_description);
        if description == 0 || self.flags() & Self::WORKER == 0 {
            return 0;
        }
        let worker: u64 =
            peek(self.kernel_thread() + u64::from(config!(offsets.kernel_thread_data)));
        peek(worker + u64::from(description))
    }

    #[inline(always)]
    pub fn is_in_io_wait(self) -> bool {
        let byte: u8 = task_field!(self.0, io_wait_byte);
        u32::from(byte) & config!(io_wait_mask) != 0
    }

    /// Whether it is reclaiming memory or, where the kernel tracks pressure, waiting for a page that
    /// was evicted.
    #[inline(always)]
    pub fn is_stalled_for_memory(self) -> bool {
        self.flags() & Self::RECLAIMS != 0
            || (config!(memory_stall_mask) != 0 && {
                let byte: u8 = task_field!(self.0, memory_stall_byte);
                u32::from(byte) & config!(memory_stall_mask) != 0
            })
    }

    /// All the time for which it has waited for a CPU, or zero if the kernel does not count that.
    #[inline(always)]
    pub fn run_delay_ns(self) -> u64 {
        match config!(offsets.task_run_delay) {
            0 => 0,
            _ => task_field!(self.0, offsets.task_run_delay),
        }
    }

    /// A task has a list of pending bios only while it is inside a driver's or blk-mq's
    /// `submit_bio`:
    /// <https://github.com/gregkh/linux/blob/v6.12.122/block/blk-core.c#L665-L720>
    #[inline(always)]
    pub fn acts_for_kernel(self) -> bool {
        self.is_kernel_thread() || !self.pending_bios().is_null()
    }

    #[inline(always)]
    pub fn io_cgroup(self) -> Cgroup {
        let subsystem: Subsystem = task_field!(self.cgroups().0, io_subsystem);
        subsystem.cgroup()
    }

    /// The file of a descriptor, or null, in the form whose fields take no helper call to read.
    /// `None` where the kernel has no way to it, as on Linux 6.1 once the task has had many open.
    #[inline(always)]
    pub fn open_file(self, descriptor: u32) -> Option<OpenFile> {
        /// A task's first table of descriptors is an array inside its `files_struct`:
        /// <https://github.com/gregkh/linux/blob/v6.12.122/fs/file.c#L336>
        const FIRST_TABLE_LENGTH: u32 = 64;
        if older!(lacks_typed_task) {
            return None;
        }
        let files = self.files();
        let table = files.table();
        let length = table.length();
        if descriptor >= length {
            return None;
        }
        if config!(cast_function) != 0 {
            return Some(OpenFile::at(peek(table.files() + 8 * u64::from(descriptor))));
        }
        (length == FIRST_TABLE_LENGTH).then(|| files.first_file(descriptor))
    }
}

impl OpenFile {
    /// Null on a kernel that cannot give an address a type.
    #[inline(always)]
    pub fn at(address: u64) -> Self {
        Self(cast(address, config!(file_type)))
    }
}

/// [`peek`] without a helper call, where the kernel lets the address pass for that of a file's flags.
#[inline(always)]
pub fn glance(address: u64) -> u32 {
    if IS_OLDER || config!(cast_function) == 0 {
        return peek(address);
    }
    OpenFile::at(address.wrapping_sub(config!(offsets.file_flags).into())).flags()
}

/// In halves, on this little-endian target, as a field that is a pointer would not give a number.
#[inline(always)]
pub fn glance_wide(address: u64) -> u64 {
    if IS_OLDER || config!(cast_function) == 0 {
        return peek(address);
    }
    u64::from(glance(address)) | u64::from(glance(address.wrapping_add(4))) << 32
}

impl Files {
    /// The file of a descriptor below 64, while the task has its first table.
    #[inline(always)]
    #[expect(clippy::pointers_in_nomem_asm_block, reason = "it only adds to the pointer")]
    pub fn first_file(self, descriptor: u32) -> OpenFile {
        let mut shifted = self.0;
        // SAFETY: it only adds to a register. The verifier allows a typed pointer constant steps
        // alone, so there is one for each bit of the index.
        unsafe {
            asm!(
                "if {index} < 32 goto +2", "{index} -= 32", "{at} += 256",
                "if {index} < 16 goto +2", "{index} -= 16", "{at} += 128",
                "if {index} < 8 goto +2", "{index} -= 8", "{at} += 64",
                "if {index} < 4 goto +2", "{index} -= 4", "{at} += 32",
                "if {index} < 2 goto +2", "{index} -= 2", "{at} += 16",
                "if {index} < 1 goto +1", "{at} += 8",
                index = inout(reg) u64::from(descriptor) => _,
                at = inout(reg) shifted,
                options(pure, nomem, nostack),
            );
        }
        field!(shifted, offsets.files_first)
    }
}
