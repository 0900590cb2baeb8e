//! Offsets, enumerators and prototypes, against what bpftool reads in each kernel's whole BTF.

use iorec_abi::config::Offsets;

use super::stored::{SETTINGS, StoredKernel};
use crate::host::facts::KernelSettings;
use crate::kernel::btf::{Btf, Parameter};
use crate::kernel::families::{Detail, Family};
use crate::kernel::fit::{Fit, spellings};
use crate::kernel::probes::{OBJECT, OLDER_OBJECT};
use crate::kernel::relocations;

/// Our answer to a lookup, spelled as refresh.py spells bpftool's.
fn answer(btf: &Btf<'_>, lookup: &str) -> Option<String> {
    let prototype = |parameters: Vec<Parameter<'_>>| {
        let words = parameters.iter().map(|parameter| match parameter {
            Parameter::PointerTo(name) => format!("*{name}"),
            Parameter::Bytes(size) => size.to_string(),
        });
        format!("({})", Vec::from_iter(words).join(" "))
    };
    match lookup.split(' ').collect::<Vec<_>>()[..] {
        ["field", structure, path] => {
            btf.field(structure, path).map(|field| format!("{} {}", field.offset, field.size))
        }
        ["bit", structure, name] => btf.bit(structure, name).map(|bit| bit.to_string()),
        ["size", structure] => btf.struct_size(structure).map(|size| size.to_string()),
        ["tracepoint", name] => btf.tracepoint(name).map(prototype),
        ["function", name] => btf.function(name).map(prototype),
        ["enumerators", prefix] => {
            let values = btf.enumerators(&[prefix]).into_iter();
            let mut words = Vec::from_iter(values.map(|(name, value)| format!("{name}={value}")));
            words.sort();
            (!words.is_empty()).then(|| words.join(" "))
        }
        _ => panic!("{lookup:?} is no lookup"),
    }
}

#[test]
fn every_lookup_gives_what_bpftool_gives() {
    for kernel in StoredKernel::all() {
        let btf = Btf::parse(&kernel.btf).unwrap();
        for (lookup, expected) in &kernel.answers {
            let found = answer(&btf, lookup).unwrap_or("absent".into());
            assert_eq!(&found, expected, "{lookup} on {}", kernel.version);
        }
    }
}

#[test]
fn each_field_gets_its_offset_or_zero_if_it_is_absent_or_of_another_size() {
    for kernel in StoredKernel::all() {
        let expected = Offsets::resolve(|_, structure, paths, size| {
            let answer =
                |(name, path)| kernel.answers[&format!("field {name} {path}")].split_once(' ');
            let found = spellings(structure, paths).find_map(answer);
            let fitting = found.filter(|(_, bytes)| size == 0 || *bytes == size.to_string());
            fitting.map_or(0, |(offset, _)| offset.parse().unwrap())
        });
        let found = kernel.fit_all().unwrap().config.offsets;
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{}", kernel.version);
    }
}

#[test]
fn masks_and_sizes_are_the_kernel_s() {
    for kernel in StoredKernel::all() {
        let config = kernel.fit_all().unwrap().config;
        let number = |lookup| kernel.number(lookup).unwrap();
        let value = |name| kernel.enumerator(name).unwrap();
        let bit = |name| 1 << value(name);
        let io_wait = number("bit task_struct in_iowait");
        let pairs = [
            (config.request_struct_size, number("size request")),
            (config.vector_struct_size, number("size bio_vec")),
            (config.bio_queued, bit("BIO_TRACE_COMPLETION")),
            (config.request_idle, value("MQ_RQ_IDLE")),
            (config.op_flush, value("REQ_OP_FLUSH")),
            (config.op_metadata, bit("__REQ_META")),
            (config.op_readahead, bit("__REQ_RAHEAD")),
            (config.op_journal, bit("__REQ_META") | bit("__REQ_SYNC") | bit("__REQ_IDLE")),
            (config.page_locked, bit("PG_locked")),
            (config.page_writeback, bit("PG_writeback")),
            (config.page_swapping, bit("PG_swapbacked") | bit("PG_swapcache")),
            (config.page_shift, 12),
            (config.io_wait_byte * 8 + config.io_wait_mask.ilog2(), io_wait),
            (config.io_subsystem, number("field css_set subsys") + 8 * value("io_cgrp_id")),
        ];
        assert_eq!(pairs.map(|pair| pair.0), pairs.map(|pair| pair.1), "{}", kernel.version);
    }
}

/// `RQF_FLUSH_SEQ` is a macro in the one and comes from an enum in the other:
/// <https://github.com/gregkh/linux/blob/v6.1.195/include/linux/blk-mq.h#L33>
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/blk-mq.h#L33-L35>
#[test]
fn the_flush_sequence_s_flag_is_as_in_the_source() {
    let mask = |version| StoredKernel::load(version).fit_all().unwrap().config.flush_sequence;
    assert_eq!([mask("6.1"), mask("6.12")], [1 << 4, 1 << 1]);
}

#[test]
fn operations_and_reasons_get_each_kernel_s_numbers() {
    for kernel in StoredKernel::all() {
        let operations = kernel.fit_all().unwrap().operations;
        let value = |name| kernel.enumerator(name).unwrap();
        let names = ["REQ_OP_WRITE", "REQ_OP_ZONE_APPEND", "REQ_OP_ZONE_RESET", "REQ_OP_DRV_OUT"]
            .map(|name| operations.describe(value(name)).0);
        assert_eq!(names, ["write", "zone_append", "zone_reset", "passthrough"]);
        let reason = value("WB_REASON_FS_FREE_SPACE") as u8;
        assert_eq!(operations.writeback_reason(reason), "fs_free_space");
    }
}

#[test]
fn the_cast_is_called_only_where_the_kernel_has_it_and_a_jit() {
    let calls = |version, has_jit| {
        let (kernel, settings) =
            (StoredKernel::load(version), KernelSettings { has_jit, ..SETTINGS });
        let fit = Fit::new(&Btf::parse(&kernel.btf).unwrap(), settings, &Family::ALL, Detail::Full);
        fit.unwrap().config.cast_function != 0
    };
    assert_eq!(
        [calls("6.1", true), calls("6.12", true), calls("6.12", false)],
        [false, true, false]
    );
}

#[test]
fn direct_io_has_this_machine_s_flag() {
    let config = Fit::running_kernel(&[Family::Vfs], Detail::Full).unwrap().config;
    assert_eq!(config.opened_direct, libc::O_DIRECT as u32);
}

#[test]
fn every_offset_fits_its_instruction() {
    for kernel in StoredKernel::all() {
        let config = kernel.fit_all().unwrap().config;
        for object in [OBJECT, OLDER_OBJECT] {
            let relocated = relocations::apply(object, &config, |position| (3, position));
            assert_eq!(relocated.err(), None, "{}", kernel.version);
        }
    }
}

#[test]
fn the_running_kernel_names_the_operations_whose_numbers_are_fixed() {
    let operations = Fit::running_kernel(&[Family::Block], Detail::Full).unwrap().operations;
    let names = [2, 3, 34, 35].map(|op| operations.describe(op).0);
    assert_eq!(names, ["flush", "discard", "passthrough", "passthrough"]);
}
