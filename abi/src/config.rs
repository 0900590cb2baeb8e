//! What the recorder tells the probes about the kernel and the run.

use zerocopy::{FromBytes, Immutable, IntoBytes, transmute, transmute_ref};

use crate::older::Older;

macro_rules! kernel_fields {
    ($($(#[doc = $doc:literal])* $group:ident {
        $($name:ident: $structure:literal, $path:literal, $size:literal;)*
    })*) => {
        /// Fields that are needed together. A kernel may lack any group but `Block`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum FieldGroup {
            $($(#[doc = $doc])* $group,)*
        }

        /// Where the running kernel keeps each field that a probe reads, in bytes.
        #[repr(C)]
        #[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
        pub struct Offsets {
            $($(pub $name: u32,)*)*
        }

        impl Offsets {
            /// Asks `offset_of` for each field, given its group, struct, dotted path and expected
            /// size (zero for any). Where kernels differ, `|` separates the structs or the paths.
            pub fn resolve(
                mut offset_of: impl FnMut(FieldGroup, &'static str, &'static str, u32) -> u32,
            ) -> Self {
                Self { $($($name: offset_of(FieldGroup::$group, $structure, $path, $size),)*)* }
            }
        }
    };
}

kernel_fields! {
    Block {
        bio_next: "bio", "bi_next", 8;
        bio_op_flags: "bio", "bi_opf", 4;
        bio_flags: "bio", "bi_flags", 2;
        bio_status: "bio", "bi_status", 1;
        bio_sector: "bio", "bi_iter.bi_sector", 8;
        bio_size: "bio", "bi_iter.bi_size", 4;
        bio_private: "bio", "bi_private", 8;
        bio_blkg: "bio", "bi_blkg", 8;
        disk_major: "gendisk", "major", 4;
        disk_minor: "gendisk", "first_minor", 4;
        disk_name: "gendisk", "disk_name", 32;
        disk_queue: "gendisk", "queue", 8;
        queue_operations: "request_queue", "mq_ops", 8;
        request_queue: "request", "q", 8;
        request_op_flags: "request", "cmd_flags", 4;
        request_flags: "request", "rq_flags", 4;
        request_size: "request", "__data_len", 4;
        request_sector: "request", "__sector", 8;
        request_bio: "request", "bio", 8;
        request_state: "request", "state", 4;
        request_end_io_data: "request", "end_io_data", 8;
        blkg_blkcg: "blkcg_gq", "blkcg", 8;
        blkcg_cgroup: "blkcg", "css.cgroup", 8;
        css_cgroup: "cgroup_subsys_state", "cgroup", 8;
        cgroup_node: "cgroup", "kn", 8;
        cgroup_root: "cgroup", "root", 8;
        cgroup_parent_css: "cgroup", "self.parent", 8;
        node_id: "kernfs_node", "id", 8;
        node_name: "kernfs_node", "name", 8;
        task_flags: "task_struct", "flags", 4;
        task_tid: "task_struct", "pid", 4;
        task_pid: "task_struct", "tgid", 4;
        task_comm: "task_struct", "comm", 0;
        task_bio_list: "task_struct", "bio_list", 8;
        task_css_set: "task_struct", "cgroups", 8;
        css_set_unified: "css_set", "dfl_cgrp", 8;
        css_set_subsystems: "css_set", "subsys", 0;
    }
    /// From a bio to its partition and disk.
    BioDevice {
        bio_bdev: "bio", "bi_bdev", 8;
        bdev_number: "block_device", "bd_dev", 4;
        bdev_disk: "block_device", "bd_disk", 8;
    }
    /// The same before Linux 5.12.
    BioDisk {
        bio_disk: "bio", "bi_disk", 8;
        bio_partition: "bio", "bi_partno", 1;
        disk_partitions: "gendisk", "part_tbl", 8;
        partitions_length: "disk_part_tbl", "len", 4;
        partitions_first: "disk_part_tbl", "part", 0;
        partition_number: "hd_struct|block_device", "__dev.devt|bd_dev", 4;
        partition_start: "hd_struct|block_device", "start_sect|bd_start_sect", 8;
        partition_length: "hd_struct|block_device", "nr_sects|bd_inode", 8;
        inode_bytes: "inode", "i_size", 8;
    }
    /// From a queue to its disk, and what tells that from an earlier one with its number.
    QueueDisk {
        queue_disk: "request_queue", "disk", 8;
        disk_sequence: "gendisk", "diskseq", 8;
    }
    /// The same before Linux 5.15.
    RequestDisk {
        request_disk: "request", "rq_disk", 8;
        queue_parent: "request_queue", "kobj.parent", 8;
        disk_lowers: "gendisk", "slave_dir", 8;
        object_node: "kobject", "sd", 8;
    }
    /// The name of the workqueue that a kernel worker is serving.
    Workers {
        task_kernel_thread: "task_struct", "worker_private|set_child_tid", 8;
        kernel_thread_data: "kthread", "data", 8;
        worker_description: "worker", "desc", 0;
    }
    Files {
        task_files: "task_struct", "files", 8;
        task_fs: "task_struct", "fs", 8;
        fs_root_mount: "fs_struct", "root.mnt", 8;
        files_table: "files_struct", "fdt", 8;
        files_first: "files_struct", "fd_array", 512;
        table_length: "fdtable", "max_fds", 4;
        table_files: "fdtable", "fd", 8;
        file_inode: "file", "f_inode", 8;
        file_mapping: "file", "f_mapping", 8;
        file_flags: "file", "f_flags", 4;
        file_dentry: "file", "f_path.dentry", 8;
        file_mount: "file", "f_path.mnt", 8;
        file_private: "file", "private_data", 8;
        inode_mode: "inode", "i_mode", 2;
        inode_number: "inode", "i_ino", 8;
        inode_generation: "inode", "i_generation", 4;
        inode_flags: "inode", "i_flags", 4;
        inode_device: "inode", "i_rdev", 4;
        inode_super: "inode", "i_sb", 8;
        inode_mapping: "inode", "i_mapping", 8;
        inode_first_alias: "inode", "i_dentry.first", 8;
        super_device: "super_block", "s_dev", 4;
        super_flags: "super_block", "s_flags", 8;
        super_root: "super_block", "s_root", 8;
        super_magic: "super_block", "s_magic", 8;
        super_backing: "super_block", "s_bdi", 8;
        backing_capabilities: "backing_dev_info", "capabilities", 4;
        backing_id: "backing_dev_info", "id", 8;
        dentry_parent: "dentry", "d_parent", 8;
        dentry_inode: "dentry", "d_inode", 8;
        dentry_super: "dentry", "d_sb", 8;
        dentry_hash_and_length: "dentry", "d_name.hash_len", 8;
        dentry_name: "dentry", "d_name.name", 8;
        dentry_alias: "dentry", "d_u.d_alias|d_alias", 16;
        mount_parent: "mount", "mnt_parent", 8;
        mount_point: "mount", "mnt_mountpoint", 8;
        mount_public: "mount", "mnt", 0;
        mount_root: "mount", "mnt.mnt_root", 8;
        mapping_host: "address_space", "host", 8;
        iocb_file: "kiocb", "ki_filp", 8;
        iocb_flags: "kiocb", "ki_flags", 4;
    }
    /// From a path to its file, and from a file of sysfs to its device.
    Lookups {
        task_lookup: "task_struct", "nameidata", 8;
        lookup_dentry: "nameidata", "path.dentry", 8;
        fs_root_dentry: "fs_struct", "root.dentry", 8;
        fs_current_mount: "fs_struct", "pwd.mnt", 8;
        fs_current_dentry: "fs_struct", "pwd.dentry", 8;
        dentry_children: "dentry", "d_children|d_subdirs", 0;
        dentry_sibling: "dentry", "d_sib|d_child", 16;
        dentry_hashed: "dentry", "d_hash.pprev", 8;
        mount_children: "mount", "mnt_mounts", 16;
        mount_sibling: "mount", "mnt_child", 16;
        inode_link: "inode", "i_link", 8;
        inode_private: "inode", "i_private", 8;
        node_object: "kernfs_node", "priv", 8;
        device_object: "device", "kobj", 0;
        device_number: "device", "devt", 4;
    }
    /// From a bio to the file that it is for.
    Pages {
        bio_vectors: "bio", "bi_io_vec", 8;
        bio_vector_index: "bio", "bi_iter.bi_idx", 4;
        vector_page: "bio_vec", "bv_page", 8;
        page_flags: "page", "flags", 8;
        page_head: "page", "compound_head|compound_info", 8;
        folio_mapping: "folio|page", "mapping", 8;
        mapping_marks: "address_space", "i_pages.xa_flags", 4;
        folio_index: "folio|page", "index", 8;
        bdev_holder: "block_device", "bd_holder", 8;
        bdev_inode_inode: "bdev_inode", "vfs_inode", 0;
        direct_io_bio: "blkdev_dio", "bio", 0;
    }
    /// Only later kernels have this shortcut for direct reads.
    SimpleDirect {
        simple_direct_io_bio: "iomap_dio_simple", "bio", 0;
    }
    Writeback {
        flusher_backing: "bdi_writeback", "bdi", 8;
        flusher_io_css: "bdi_writeback", "blkcg_css", 8;
        flusher_memory_css: "bdi_writeback", "memcg_css", 8;
        backing_owner: "backing_dev_info", "owner", 8;
        owner_number: "device", "devt", 4;
        work_budget: "wb_writeback_work", "nr_pages", 8;
        work_reason: "wb_writeback_work", "reason", 4;
    }
    DirtyLevels {
        levels_dirty: "dirty_throttle_control", "dirty", 8;
        levels_limit: "dirty_throttle_control", "thresh", 8;
        levels_background: "dirty_throttle_control", "bg_thresh", 8;
        levels_device_dirty: "dirty_throttle_control", "wb_dirty", 8;
        levels_device_limit: "dirty_throttle_control", "wb_thresh", 8;
    }
    Sleeps {
        task_switches: "task_struct", "nvcsw", 8;
    }
    Waits {
        task_state: "task_struct", "__state|state", 0;
    }
    /// Without it, a wait for a CPU counts as part of the sleep before it.
    RunDelay {
        task_run_delay: "task_struct", "sched_info.run_delay", 8;
    }
    /// x86-64's or arm64's, with the arguments of 32-bit programs second.
    Syscalls {
        task_status: "task_struct", "thread_info.status|thread_info.flags", 0;
        task_stack: "task_struct", "stack", 8;
        registers_number: "pt_regs", "orig_ax|syscallno", 0;
        registers_first: "pt_regs", "di|orig_x0", 8;
        registers_second: "pt_regs", "si|regs[1]", 8;
        registers_third: "pt_regs", "dx|regs[2]", 8;
        registers_first_32: "pt_regs", "bx|orig_x0", 8;
        registers_second_32: "pt_regs", "cx|regs[1]", 8;
    }
    Parents {
        task_parent: "task_struct", "real_parent", 8;
        task_leader: "task_struct", "group_leader", 8;
    }
    Faults {
        area_file: "vm_area_struct", "vm_file", 8;
    }
    /// A process's mappings, before Linux 6.1.
    AreaTree {
        task_memory: "task_struct", "mm", 8;
        memory_areas: "mm_struct", "mm_rb.rb_node", 8;
        area_left: "vm_area_struct", "vm_rb.rb_left", 8;
        area_right: "vm_area_struct", "vm_rb.rb_right", 8;
        area_node: "vm_area_struct", "vm_rb", 0;
        area_start: "vm_area_struct", "vm_start", 8;
        area_end: "vm_area_struct", "vm_end", 8;
    }
    Uring {
        uring_file: "io_kiocb", "file", 8;
        uring_command: "io_kiocb", "cmd", 0;
        uring_opcode: "io_kiocb", "opcode", 1;
        uring_flags: "io_kiocb", "flags", 0;
        uring_descriptor: "io_kiocb", "cqe.fd", 4;
        uring_result: "io_kiocb", "cqe.res", 4;
        uring_sync_flags: "io_sync", "flags", 4;
    }
}

/// The probes' read-only settings. The verifier sees each as a constant.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Config {
    pub offsets: Offsets,
    pub older: Older,
    /// `O_DIRECT`, and the bit of `task_status` that marks a 32-bit system call.
    pub opened_direct: u32,
    pub in_32_bit_call: u32,
    /// Non-zero if other CPUs may see one's stores out of order, as on arm64.
    pub reorders_stores: u32,
    pub request_struct_size: u32,
    pub vector_struct_size: u32,
    /// `RQF_FLUSH_SEQ`, as a mask.
    pub flush_sequence: u32,
    /// `BIO_TRACE_COMPLETION`, as a mask.
    pub bio_queued: u32,
    /// `MQ_RQ_IDLE`.
    pub request_idle: u32,
    /// `REQ_OP_FLUSH`.
    pub op_flush: u32,
    /// `REQ_META`, as a mask.
    pub op_metadata: u32,
    /// `REQ_RAHEAD`.
    pub op_readahead: u32,
    /// `REQ_META | REQ_SYNC | REQ_IDLE`, with which journals write.
    pub op_journal: u32,
    /// `PG_locked` and `PG_writeback`, as masks.
    pub page_locked: u32,
    pub page_writeback: u32,
    /// `PG_swapbacked | PG_swapcache`.
    pub page_swapping: u32,
    pub page_shift: u32,
    /// The byte of `task_struct` that holds the `in_iowait` bit, and the bit's mask.
    pub io_wait_byte: u32,
    pub io_wait_mask: u32,
    /// The same for `in_memstall`. The mask is zero on a kernel without pressure stall information.
    pub memory_stall_byte: u32,
    pub memory_stall_mask: u32,
    /// Where a task keeps the second word of its name.
    pub comm_rest: u32,
    /// Where a `css_set` keeps the I/O controller's state.
    pub io_subsystem: u32,
    pub rings: u32,
    /// In each ring. It is a power of two.
    pub ring_slots: u32,
    /// One less, and [`crate::RING_MARGIN`] less, which spares each probe the subtractions.
    pub ring_mask: u32,
    pub ring_room: u32,
    /// The recorder is woken at positions that have none of these bits.
    pub wake_mask: u32,
    /// From one [`crate::tables::PerRing`] to the next.
    pub ring_stride: u32,
    /// Non-zero when the slots have a map of their own.
    pub has_large_rings: u32,
    /// Non-zero when the I/O controller is on the cgroup v2 hierarchy.
    pub is_unified: u32,
    /// Non-zero when the device filter applies.
    pub filter_devices: u32,
    /// A device of which neither filter drops anything, so that it needs no look-up. Otherwise no
    /// device's number.
    pub kept_device: u32,
    /// The cgroup whose subtree is recorded, or zero for all.
    pub filter_cgroup: u32,
    /// Non-zero when the probes find out which file each bio is for.
    pub finds_files: u32,
    /// Non-zero when the kernel has the fields of [`FieldGroup::Lookups`].
    pub follows_paths: u32,
    /// If the recorder writes to a recorded disk: its pid, and the device and inode of its PID
    /// namespace. Otherwise zero.
    pub recorder_pid: u32,
    pub recorder_device: u32,
    pub recorder_inode: u32,
    /// The halves of `--vfs-min` in nanoseconds.
    pub slow_call_low: u32,
    pub slow_call_high: u32,
    /// The same, or as much of it as an instruction can hold.
    pub brief_call_ns: u32,
    pub records_waits: u32,
    /// Non-zero when only those of the processes that use a selected device are recorded.
    pub filters_waits: u32,
    /// The halves of `--wait-min` in nanoseconds.
    pub long_wait_low: u32,
    pub long_wait_high: u32,
    /// The BTF ids of `bpf_rdonly_cast`, which is zero before Linux 6.2, and of `struct file`.
    pub cast_function: u32,
    pub file_type: u32,
    /// Non-zero on a kernel that has that function, as it may also reuse a `struct file` at once.
    pub reuses_files: u32,
}

impl Config {
    pub const ZERO: Self = transmute!([0u8; size_of::<Config>()]);

    pub fn words(&self) -> &[u32; size_of::<Self>() / 4] {
        transmute_ref!(self)
    }
}
