//! What is said of a kernel that lacks something. Each such kernel is synthetic.

use std::path::Path;

use iorec_schema::subject;

use super::stored::{SETTINGS, StoredKernel};
use super::subjects::lacks;
use crate::kernel::btf::{Btf, Parameter};
use crate::kernel::error::Error;
use crate::kernel::families::{Detail, Family};
use crate::kernel::fit::{Fit, choose};
use crate::kernel::hooks::{Hook, SUBJECTS};

#[test]
fn what_the_block_layer_needs_is_named_with_advice() {
    for (name, problem) in [
        ("bi_bdev", "has no field bi_bdev in struct bio"),
        ("blkcg_gq", "has no field blkcg in struct blkcg_gq"),
        ("MQ_RQ_IDLE", "does not define MQ_RQ_IDLE"),
        ("btf_trace_block_rq_issue", "has no block_rq_issue"),
    ] {
        let error = StoredKernel::load("6.1").without(name).fit_all().err().unwrap().to_string();
        let expected = format!("this kernel {problem}\n  iorec needs Linux 5.10 or later");
        assert!(error.starts_with(&expected), "{error}");
    }
}

#[test]
fn anything_else_costs_only_the_subjects_that_need_it() {
    for (name, subject, problem) in [
        ("io_sync", subject::IO_URING, "has no field flags in struct io_sync"),
        ("aio_read", subject::LIBAIO, "has no aio_read"),
        ("btf_trace_writeback_start", subject::WRITEBACK, "has no writeback_start"),
        ("wb_thresh", subject::DIRTY, "has no field wb_thresh in struct dirty_throttle_control"),
    ] {
        let fit = StoredKernel::load("6.12").without(name).fit_all().unwrap();
        assert_eq!(lacks(&fit), [(subject, problem)]);
    }
}

#[test]
fn without_the_way_from_a_bio_to_its_file_the_probes_do_not_try_it() {
    let fit = StoredKernel::load("6.12").without("bv_page").fit_all().unwrap();
    assert_eq!(lacks(&fit), [(subject::OWNERS, "has no field bv_page in struct bio_vec")]);
    assert_eq!(fit.config.finds_files, 0);
}

#[test]
fn a_tracepoint_with_other_parameters_is_not_used() {
    let kernel = StoredKernel::load("6.1");
    let queue = &SUBJECTS[0].needs[0][0];
    let other = Hook { parameters: &[Parameter::PointerTo("request_queue")], ..*queue };
    let chosen = choose(&Btf::parse(&kernel.btf).unwrap(), vec![other].leak());
    assert_eq!(chosen.err().unwrap(), "gives block_bio_queue unexpected parameters");
}

#[test]
fn truncated_btf_is_refused() {
    let whole = StoredKernel::load("6.12").btf;
    for length in [0, 10, 24, whole.len() / 2, whole.len() - 1] {
        let kernel = StoredKernel { btf: whole[..length].to_vec(), ..StoredKernel::load("6.12") };
        let error = kernel.fit_all().err().unwrap();
        assert!(matches!(error, Error::NoBtf { .. }), "{error}");
        assert!(error.to_string().contains("it is not BTF that this iorec understands"), "{error}");
    }
}

#[test]
fn a_kernel_without_btf_gets_advice() {
    let path = Path::new("/nonexistent/vmlinux");
    let error = Fit::from_file(path, SETTINGS, &[Family::Block], Detail::Standard).err().unwrap();
    assert!(error.to_string().contains("CONFIG_DEBUG_INFO_BTF=y"), "{error}");
}
