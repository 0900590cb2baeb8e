//! The table of kernel functions that gives each sleep its kind. The first rule that holds decides.
//!
//! Names are separated by white space, and a `*` at either end stands for anything. A sleeper's stack
//! lacks the scheduler's functions and those that take locks, and a compiler inlines many more. So a
//! rule names callers too, and a lock is best known by how it is released.

use crate::kind::Kind::{self, *};

pub enum Sign {
    /// The sleeper's stack has one of these.
    In(&'static str),
    NotIn(&'static str),
    /// Its innermost function is one of these.
    At(&'static str),
    /// The waker's stack has one of these.
    WokenFrom(&'static str),
    NotWokenFrom(&'static str),
    /// The waker is a process, and neither a kernel thread nor an interrupt.
    WokenByProcess,
    /// It has not been woken, and has not told the scheduler that it waits for I/O.
    StillAsleep,
    /// The kernel counts it as stalled for memory.
    ForMemory,
}

use Sign::*;

const UNLOCKS: &str =
    "rwsem_wake rwsem_downgrade_wake __mutex_unlock_slowpath up_write up_read mutex_unlock
    rt_mutex_slowunlock";
const TAKES_MAPPING_LOCK: &str = "do_user_addr_fault do_page_fault lock_mm_and_find_vma vm_mmap_pgoff
    __vm_munmap do_mprotect_pkey *_sys_brk *_sys_mremap do_madvise madvise_lock __access_remote_vm dup_mmap
    __mm_populate do_mlock *_sys_msync __vma_start_write __vma_enter_locked m_start exit_mm";
const TAKES_FILE_LOCK: &str = "ext4_buffered_write_iter ext4_dio_write_iter ext4_dio_write_checks
    ext4_file_write_iter ext4_file_read_iter ext4_fallocate ext4_setattr ext4_page_mkwrite ext4_map_blocks
    ext4_llseek xfs_ilock btrfs_inode_lock btrfs_file_write_iter f2fs_file_write_iter nfs_start_io_* fuse_lock_inode
    fuse_file_write_iter generic_file_write_iter ovl_write_iter do_truncate do_unlinkat vfs_unlink do_rmdir
    vfs_rmdir vfs_rename lock_rename lock_two_* filename_create open_last_lookups path_openat walk_component
    lookup_slow d_alloc_parallel iterate_dir chmod_common chown_common vfs_utimes __fdget_pos fdget_pos
    page_cache_ra_unbounded page_cache_ra_order";
const FILE_CODE: &str = "ext4_* xfs_* btrfs_* f2fs_* zfs_* zpl_* nfs_* cifs_* fuse_* ceph_* ovl_* blkdev_*
    vfs_* filemap_* filename_* path_* do_unlinkat do_rmdir do_renameat2 do_truncate iterate_dir chmod_common
    chown_common __fdget_pos fdget_pos";
/// These are reached through the same system calls as files are.
const NOT_STORAGE: &str =
    "kernfs_* proc_* seq_read* tty_* n_tty_* pipe_* anon_pipe_* sock_* chrdev_open
    devkmsg_* shmem_* bpf_* perf_*";
/// The rest of those who take a per-CPU semaphore, of which a frozen file system holds three.
const NOT_FREEZES: &str = "cgroup_* copy_process exit_signals do_exit begin_new_exec cpus_read_lock
    percpu_down_write ext4_writepages ext4_do_writepages *_lock_inode";
const WAITS_FOR_PAGE: &str =
    "folio_wait_bit_common wait_on_page_bit_common __folio_lock* __lock_page*";
const NFS: &str = "nfs_* nfs3_* nfs4_* _nfs4_* __nfs_* rpc_* __rpc_execute nlmclnt_*";
const SMB: &str = "cifs_* smb2_* SMB2_* smb3_* compound_send_recv wait_for_response";
const FUSE: &str = "request_wait_answer fuse_* __fuse_*";

#[rustfmt::skip]
pub const RULES: &[(Kind, &[Sign])] = &[
    (Reclaim, &[In("mem_cgroup_handle_over_high __mem_cgroup_handle_over_high try_to_free_mem_cgroup_pages
        try_to_free_pages shrink_node balance_pgdat throttle_direct_reclaim reclaim_throttle
        __alloc_pages_direct_compact try_to_compact_pages __alloc_pages_slowpath mem_cgroup_oom*")]),
    (SwapIn, &[In("do_swap_page swapin_readahead shmem_swapin_*")]),
    (DirtyThrottle, &[In("balance_dirty_pages*")]),
    (Sync, &[In("ksys_sync sync_filesystem freeze_super dm_suspend __dm_suspend cleanup_mnt deactivate_super
        ext4_trim_fs xfs_ioc_trim btrfs_trim_fs blk_ioctl_discard blk_mq_freeze_queue* mddev_suspend")]),
    (FrozenFileSystem, &[In("percpu_rwsem_wait __percpu_down_read"), WokenFrom("thaw_super* sb_freeze_unlock")]),
    (FrozenFileSystem, &[At("percpu_rwsem_wait __percpu_down_read"), NotIn(NOT_FREEZES), In("vfs_write vfs_writev
        do_iter_write mnt_want_write* vfs_fallocate vfs_copy_file_range do_sendfile do_splice* aio_write io_write
        do_sys_ftruncate do_ftruncate do_page_mkwrite xfs_trans_alloc start_transaction ext4_evict_inode")]),
    (FrozenQueue, &[At("blk_queue_enter __bio_queue_enter md_handle_request")]),
    (AdvisoryLock, &[At("locks_lock_inode_wait flock_lock_inode_wait posix_lock_inode_wait fcntl_setlk*
        do_lock_file_wait *_sys_flock")]),
    (MappingLock, &[At(TAKES_MAPPING_LOCK), WokenFrom(UNLOCKS)]),
    (MappingLock, &[At(TAKES_MAPPING_LOCK), StillAsleep]),
    (Other, &[WokenFrom(UNLOCKS), In(NOT_STORAGE)]),
    (Journal, &[At("jbd2_* __jbd2_* xlog_* btrfs_sync_log start_log_trans"), WokenFrom(UNLOCKS)]),
    (FileLock, &[In(FILE_CODE), WokenFrom(UNLOCKS)]),
    (FileLock, &[At(TAKES_FILE_LOCK), StillAsleep, NotIn(NOT_STORAGE)]),
    (FileLock, &[At("d_alloc_parallel lock_extent* __lock_extent wait_extent_bit"), WokenByProcess]),
    (Nfs, &[In(NFS)]),
    (Smb, &[In(SMB)]),
    (Fuse, &[In(FUSE), NotIn("fuse_dev_*")]),
    (Ceph, &[In("ceph_* __ceph_*")]),
    (NineP, &[In("p9_* v9fs_*")]),
    (Nfs, &[In(WAITS_FOR_PAGE), WokenFrom(NFS)]),
    (Smb, &[In(WAITS_FOR_PAGE), WokenFrom(SMB)]),
    (Fuse, &[In(WAITS_FOR_PAGE), WokenFrom(FUSE)]),
    (NineP, &[In(WAITS_FOR_PAGE), WokenFrom("p9_* v9fs_*")]),
    (Journal, &[At("jbd2_log_wait_commit jbd2_complete_transaction wait_transaction_locked
        wait_transaction_switching add_transaction_credits start_this_handle do_get_write_access
        jbd2_journal_wait_updates jbd2_journal_lock_updates jbd2_fc_begin_commit jbd2_journal_stop")]),
    (Journal, &[In("__jbd2_log_wait_for_space jbd2_log_do_checkpoint xlog_grant_head_wait xlog_wait_on_iclog
        xlog_cil_force_* xlog_cil_commit xfs_log_commit_cil xlog_state_get_iclog_space xfs_log_force* xlog_force_lsn
        xfs_iunpin_wait xfs_buf_wait_unpin wait_current_trans wait_for_commit wait_log_commit
        wait_for_writer __reserve_bytes btrfs_commit_transaction f2fs_issue_checkpoint txg_wait_* zil_commit*"),
        NotIn("transaction_kthread")]),
    (IoThrottle, &[In("rq_qos_wait wbt_wait ioc_rqos_throttle blkcg_maybe_throttle_*")]),
    (Request, &[In("blk_mq_get_tag")]),
    (Raid, &[At("wait_barrier _wait_barrier wait_read_barrier raise_barrier raid5_get_active_stripe
        raid5_make_request raid1_read_request raid1_write_request regular_request_wait md_write_start
        md_flush_request md_super_wait md_do_sync md_bitmap_* raid1_sync_request raid5_sync_request raid10_sync_request")]),
    (Writeback, &[In("folio_wait_writeback* wait_on_page_writeback* wb_wait_for_completion
        inode_sleep_on_writeback *inode_wait_for_writeback btrfs_start_ordered_extent* btrfs_wait_ordered_*")]),
    (PageLock, &[In(WAITS_FOR_PAGE), WokenByProcess, NotWokenFrom("bio_endio blk_update_request folio_end_*
        end_page_writeback netfs_*")]),
    (Refault, &[In("filemap_* page_cache_* read_pages generic_file_buffered_read"), ForMemory]),
    (Read, &[In("filemap_read filemap_fault filemap_get_pages filemap_update_page filemap_splice_read
        do_read_cache_folio do_read_cache_page generic_file_buffered_read")]),
    (Io, &[In("submit_bio_wait bio_await_chain blkdev_issue_* *iomap_dio_rw iomap_dio_simple* *blkdev_direct_IO*
        *blockdev_direct_IO inode_dio_wait __wait_on_buffer __lock_buffer *sync_dirty_buffer ext4_bread*
        ext4_read_bh* __ext4_get_inode_loc ext4_wait_block_bitmap __ext4_find_entry xfs_buf_iowait xfs_buf_lock
        *xfs_buf_submit xfs_buf_read_map xfs_buf_delwri_submit btrfs_read_extent_buffer
        read_extent_buffer_pages write_all_supers jbd2_journal_commit_transaction blk_execute_rq dm_io sync_io")]),
    (Other, &[In("synchronize_rcu* __wait_rcu_gp rcu_barrier *synchronize_srcu rcu_sync_enter kernel_clone
        __kthread_create_on_node kthread_stop call_usermodehelper_exec affine_move_task stop_one_cpu
        stop_two_cpus __lru_add_drain_all cgroup_* rtnl_* tty_* n_tty_* load_module text_poke_* drm_*")]),
];

/// How a task waits, which says nothing of what for. The site is the first function that is not.
pub const MEANS_OF_WAITING: &str = "? schedule* io_schedule* msleep* usleep_range* wait_for_completion*
    __wait_for_common wait_woken *wait_on_bit* bit_wait* folio_wait_bit* wait_on_page_bit* __folio_lock*
    __lock_page* percpu_rwsem_wait __percpu_down_read rwsem_down_* down_* __down* mutex_lock* __mutex_lock* rpc_wait_bit_killable
    __flush_work flush_work blk_io_schedule blk_wait_io";
