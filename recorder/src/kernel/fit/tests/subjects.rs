//! What each kernel must support, and through which hooks.

use super::stored::StoredKernel;
use crate::kernel::families::{Detail, Family};
use crate::kernel::fit::Fit;
use crate::kernel::hooks::{Hook, SUBJECTS};

fn hooks(fit: &Fit, name: &str) -> Vec<&'static Hook> {
    let fitted = fit.subjects.iter().find(|fitted| fitted.subject.name == name);
    fitted.unwrap().hooks.clone().unwrap()
}

fn targets(fit: &Fit, name: &str) -> Vec<&'static str> {
    hooks(fit, name).iter().map(|hook| hook.target).collect()
}

/// The subjects that cannot be recorded, and why.
pub fn lacks(fit: &Fit) -> Vec<(&str, &str)> {
    let all = fit.subjects.iter();
    all.filter_map(|fitted| Some((fitted.subject.name, fitted.hooks.as_ref().err()?.as_str())))
        .collect()
}

#[test]
fn every_kernel_but_5_10_has_every_subject() {
    for kernel in StoredKernel::all() {
        let fit = kernel.fit_all().unwrap();
        let names = Vec::from_iter(lacks(&fit).into_iter().map(|(name, _)| name));
        let is_5_10 = kernel.version.starts_with("5.10");
        let expected: &[&str] = match kernel.version {
            "5.10" => &["io_uring"],
            // Its BTF has no static functions.
            "5.10-arm64" => &["libaio", "io_uring"],
            _ => &[],
        };
        assert_eq!(names, expected, "{}", kernel.version);
        assert_eq!(fit.is_older, is_5_10, "{}", kernel.version);
        assert_eq!((fit.subjects.len(), fit.config.finds_files), (SUBJECTS.len(), 1));
    }
}

/// 5.10.223 has had the queue taken from its requests' tracepoints, and not from its bios'.
#[test]
fn an_older_kernel_s_ways_are_found_one_by_one() {
    let older = StoredKernel::load("5.10").fit_all().unwrap().config.older;
    let flags = [
        older.has_bio_disk,
        older.has_request_disk,
        older.has_errno,
        older.lacks_switch_state,
        older.lacks_typed_task,
        older.has_area_tree,
    ];
    assert_eq!((flags, older.has_partition_inode), ([1; 6], 0));
    let at = older.arguments;
    let firsts =
        [at.block_rq_issue, at.block_bio_queue, at.block_bio_backmerge].map(|one| one.first);
    assert_eq!((firsts, at.block_bio_remap.third), ([0, 8, 16], 24));
}

#[test]
fn a_missing_helper_alone_calls_for_the_older_build() {
    let fit = StoredKernel::load("6.1").without("BPF_FUNC_loop").fit_all().unwrap();
    let older = fit.config.older;
    assert!(fit.is_older && lacks(&fit).is_empty());
    assert_eq!([older.has_bio_disk, older.has_errno, older.lacks_typed_task], [0; 3]);
}

#[test]
fn where_kernels_differ_each_gets_its_own_hook() {
    use iorec_schema::subject::{DIRTY, IO_URING, TAG};

    for (version, tag, dirty, uring) in [
        ("6.1", "io_schedule", "dirty_pause_with_levels", "io_uring_submit_sqe"),
        ("6.12", "io_schedule", "dirty_pause_with_levels", "io_uring_submit_req"),
        ("7.3", "block_rq_tag_wait", "dirty_pause_with_struct", "io_uring_submit_req"),
    ] {
        let fit = StoredKernel::load(version).fit_all().unwrap();
        assert_eq!(targets(&fit, TAG), [tag], "{version}");
        assert_eq!(hooks(&fit, DIRTY)[1].program, dirty, "{version}");
        assert_eq!(targets(&fit, IO_URING), ["io_uring_complete", uring], "{version}");
    }
}

#[test]
fn iocost_is_hooked_only_where_it_is_built_in() {
    let qos =
        |kernel: StoredKernel| targets(&kernel.fit_all().unwrap(), iorec_schema::subject::QOS);
    for version in ["6.1", "6.12"] {
        let both = ["rq_qos_wait", "rq_qos_wait", "ioc_rqos_throttle", "ioc_rqos_throttle"];
        assert_eq!(qos(StoredKernel::load(version)), both);
        assert_eq!(qos(StoredKernel::load(version).without("ioc_rqos_throttle")), both[..2]);
    }
}

#[test]
fn the_detail_chooses_the_block_layer_s_hooks() {
    use iorec_schema::subject::BLOCK;

    for kernel in StoredKernel::all() {
        let [lite, standard, full] = [Detail::Lite, Detail::Standard, Detail::Full]
            .map(|detail| kernel.fit(&[Family::Block], detail).unwrap());
        assert_eq!((lite.subjects.len(), lite.config.finds_files), (1, 0));
        assert_eq!(
            targets(&lite, BLOCK),
            ["block_rq_issue", "block_rq_requeue", "block_rq_complete"]
        );
        let plugs = vec!["block_plug", "block_unplug"];
        assert_eq!(targets(&full, BLOCK), [targets(&standard, BLOCK), plugs].concat());
    }
}

#[test]
fn a_family_brings_only_its_own_subjects() {
    use iorec_schema::subject::{
        BLOCK, DIRTY, EXITS, FAULTS, IO_MAX, IO_URING, JOURNAL, LIBAIO, OWNERS, QOS, TAG, VFS,
        WAITS, WRITEBACK,
    };

    let kernel = StoredKernel::load("6.12");
    let subjects = |family| {
        let fit = kernel.fit(&[family], Detail::Standard).unwrap();
        Vec::from_iter(fit.subjects.iter().map(|fitted| fitted.subject.name))
    };
    assert_eq!(subjects(Family::Block), [BLOCK, TAG, QOS, IO_MAX, EXITS]);
    assert_eq!(subjects(Family::Writeback), [WRITEBACK, DIRTY, JOURNAL, OWNERS, EXITS]);
    assert_eq!(subjects(Family::Vfs), [DIRTY, JOURNAL, VFS, FAULTS, LIBAIO, IO_URING, EXITS]);
    assert_eq!(subjects(Family::Waits), [WAITS, EXITS]);
}
