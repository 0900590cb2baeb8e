//! The stacks are real, from Linux 6.1 and 6.12, without their outermost frames.

use crate::{Clues, Kind, classify};

const PAGE: &str = "folio_wait_bit_common filemap_fault __do_fault do_fault";
const WRITE: &str = "ext4_buffered_write_iter vfs_write __x64_sys_pwrite64";

fn woken<'a>(stack: &'a str, waker_stack: &'a str) -> Clues<'a> {
    Clues { stack, waker_stack, ..Clues::default() }
}

#[test]
fn a_stack_gives_the_kind_and_the_site() {
    let cases = [
        (
            woken("percpu_rwsem_wait vfs_write __x64_sys_pwrite64", ""),
            "frozen_filesystem",
            "vfs_write",
        ),
        (woken("jbd2_log_wait_commit ext4_sync_file", ""), "journal", "jbd2_log_wait_commit"),
        (
            woken("jbd2_log_wait_commit ext4_sync_fs sync_filesystem freeze_super", ""),
            "sync",
            "sync_filesystem",
        ),
        (
            woken("folio_wait_bit_common folio_wait_writeback nfs_file_fsync", ""),
            "nfs",
            "nfs_file_fsync",
        ),
        (
            woken("rq_qos_wait wbt_wait __swap_writepage shrink_folio_list shrink_node", ""),
            "reclaim",
            "shrink_node",
        ),
        (
            woken(WRITE, "wake_up_q rwsem_wake ext4_file_write_iter"),
            "file_lock",
            "ext4_buffered_write_iter",
        ),
        (Clues { is_open: true, ..woken(WRITE, "") }, "file_lock", "ext4_buffered_write_iter"),
        (woken(PAGE, "folio_wake_bit bio_endio"), "read", "filemap_fault"),
        (
            woken(PAGE, "folio_wake_bit fuse_readpages_end fuse_dev_do_write"),
            "fuse",
            "filemap_fault",
        ),
        (Clues { is_for_memory: true, ..woken(PAGE, "bio_endio") }, "refault", "filemap_fault"),
    ];
    for (clues, kind, site) in cases {
        let (found, found_site) = classify(clues);
        assert_eq!((found.name(), found_site), (kind, Some(site)), "{}", clues.stack);
    }
}

#[test]
fn what_only_looks_like_storage_is_not_taken_for_it() {
    let fork = woken("percpu_rwsem_wait cgroup_css_set_fork cgroup_can_fork copy_process", "");
    let setting =
        woken("cgroup_kn_lock_live kernfs_fop_write_iter vfs_write", "__mutex_unlock_slowpath");
    assert_eq!([fork, setting].map(|clues| classify(clues).0), [Kind::Other; 2]);
    let driver = Clues { is_for_io: true, ..woken("msleep some_driver_wait some_ioctl", "") };
    assert_eq!(classify(driver), (Kind::Unknown, Some("some_driver_wait")));
}
