//! Learns from BTF everything in which kernels differ. No version number is ever consulted.

use std::path::Path;

use iorec_schema::operation;
use iorec_schema::probe::{Config, OP_MASK, Offsets, kind};
use rustc_hash::FxHashMap;

use super::btf::Parameter::{Bytes, PointerTo};
use super::btf::{Btf, Parameter};
use crate::cli::Detail;
use crate::error::Error;

pub const BTF_PATH: &str = "/sys/kernel/btf/vmlinux";
/// `RQF_FLUSH_SEQ` on the kernels that define it as a macro, which BTF does not show.
const FLUSH_SEQUENCE_MACRO_BIT: u32 = 4;

pub struct Tracepoint {
    /// Also the name of its program.
    pub name: &'static str,
    pub kind: u8,
    /// The leading parameters, as far as the program reads them.
    parameters: &'static [Parameter<'static>],
    pub detail: Detail,
    /// For one that a supported kernel may lack, what then goes unseen.
    pub if_missing: Option<&'static str>,
}

const fn tracepoint(
    name: &'static str,
    kind: u8,
    parameters: &'static [Parameter<'static>],
) -> Tracepoint {
    Tracepoint { name, kind, parameters, detail: Detail::Standard, if_missing: None }
}

const BIO: Parameter = PointerTo("bio");
const REQUEST: Parameter = PointerTo("request");
const QUEUE: Parameter = PointerTo("request_queue");

pub static TRACEPOINTS: [Tracepoint; 16] = [
    tracepoint("block_bio_queue", kind::QUEUE, &[BIO]),
    tracepoint("block_getrq", kind::GET_REQUEST, &[BIO]),
    tracepoint("block_bio_backmerge", kind::BACK_MERGE, &[BIO]),
    tracepoint("block_bio_frontmerge", kind::FRONT_MERGE, &[BIO]),
    tracepoint("block_split", kind::SPLIT, &[BIO, Bytes(4)]),
    tracepoint("block_bio_remap", kind::REMAP, &[BIO, Bytes(4), Bytes(8)]),
    tracepoint("block_bio_complete", kind::BIO_COMPLETE, &[QUEUE, BIO]),
    tracepoint("block_rq_insert", kind::INSERT, &[REQUEST]),
    tracepoint("block_rq_issue", kind::DISPATCH, &[REQUEST]),
    tracepoint("block_rq_requeue", kind::REQUEUE, &[REQUEST]),
    tracepoint("block_rq_merge", kind::REQUEST_MERGE, &[REQUEST]),
    tracepoint("block_rq_complete", kind::COMPLETE, &[REQUEST, Bytes(1), Bytes(4)]),
    tracepoint("block_rq_remap", kind::REQUEST_REMAP, &[REQUEST, Bytes(4)]),
    Tracepoint { detail: Detail::Full, ..tracepoint("block_plug", kind::PLUG, &[QUEUE]) },
    Tracepoint {
        detail: Detail::Full,
        ..tracepoint("block_unplug", kind::UNPLUG, &[QUEUE, Bytes(4), Bytes(1)])
    },
    Tracepoint {
        if_missing: Some("waits for a free request get no S event; their time is still in Q2G"),
        ..tracepoint("block_rq_tag_wait", kind::TAG_WAIT, &[QUEUE])
    },
];

/// What the probes and the recorder need to know about the running kernel.
pub struct Fit {
    /// Its ring and filter settings are still zero.
    pub config: Config,
    pub operations: Operations,
    pub present: Vec<&'static Tracepoint>,
    pub missing: Vec<&'static Tracepoint>,
}

impl Fit {
    pub fn running_kernel(detail: Detail) -> Result<Self, Error> {
        Self::from_file(Path::new(BTF_PATH), detail)
    }

    fn from_file(path: &Path, detail: Detail) -> Result<Self, Error> {
        let no_btf = |cause| Error::NoBtf { path: path.to_owned(), cause };
        let data = std::fs::read(path).map_err(no_btf)?;
        Self::new(&Btf::parse(&data).map_err(no_btf)?, detail)
            .map_err(|problem| Error::UnknownKernel { problem })
    }

    fn new(btf: &Btf<'_>, detail: Detail) -> Result<Self, String> {
        let (mut present, mut missing) = (Vec::new(), Vec::new());
        for tracepoint in TRACEPOINTS.iter().filter(|tracepoint| tracepoint.detail <= detail) {
            match btf.tracepoint(tracepoint.name) {
                Some(parameters) if parameters.starts_with(tracepoint.parameters) => {
                    present.push(tracepoint)
                }
                _ if tracepoint.if_missing.is_some() => missing.push(tracepoint),
                Some(_) => {
                    return Err(format!(
                        "gives tracepoint {} unexpected parameters",
                        tracepoint.name
                    ));
                }
                None => return Err(format!("has no tracepoint {}", tracepoint.name)),
            }
        }
        let offsets = Offsets::resolve(|structure, path, size| match btf.field(structure, path) {
            Some(field) if size == 0 || field.size == size => Ok(field.offset),
            Some(field) => {
                Err(format!("has {} bytes in {structure}.{path}, not {size}", field.size))
            }
            None => Err(format!("has no field {path} in struct {structure}")),
        })?;
        let values =
            btf.enumerators(&["REQ_OP_", "__REQ_", "__RQF_", "BIO_TRACE_", "MQ_RQ_", "io_cgrp_id"]);
        let value =
            |name| values.get(name).copied().ok_or_else(|| format!("does not define {name}"));
        let config = Config {
            offsets,
            request_struct_size: btf.struct_size("request").ok_or("has no struct request")?,
            flush_sequence: 1 << value("__RQF_FLUSH_SEQ").unwrap_or(FLUSH_SEQUENCE_MACRO_BIT),
            bio_queued: 1 << value("BIO_TRACE_COMPLETION")?,
            request_idle: value("MQ_RQ_IDLE")?,
            op_flush: value("REQ_OP_FLUSH")?,
            io_controller: value("io_cgrp_id")?,
            ..Config::ZERO
        };
        Ok(Self { config, operations: Operations::new(&values), present, missing })
    }
}

/// The kernel's numbers for operations and request flags.
#[derive(Clone)]
pub struct Operations {
    names: FxHashMap<u32, String>,
    /// The kernel's mask and ours.
    flags: Vec<(u32, i64)>,
}

impl Operations {
    fn new(values: &FxHashMap<&str, u32>) -> Self {
        let names =
            values.iter().filter_map(|(name, &number)| match name.strip_prefix("REQ_OP_")? {
                "DRV_IN" | "DRV_OUT" => Some((number, operation::PASSTHROUGH.to_owned())),
                // These two are not operations.
                "LAST" | "BITS" => None,
                name => Some((number, name.to_ascii_lowercase())),
            });
        let flags = operation::flag::KERNEL_NAMES.iter().filter_map(|&(ours, name)| {
            Some((1 << values.get(format!("__REQ_{name}").as_str())?, ours))
        });
        Self { names: names.collect(), flags: flags.collect() }
    }

    pub fn describe(&self, op_flags: u32) -> (String, i64) {
        let op = op_flags & OP_MASK;
        let name = self.names.get(&op).cloned().unwrap_or_else(|| format!("op_{op}"));
        (
            name,
            self.flags.iter().filter(|(mask, _)| op_flags & mask != 0).map(|(_, ours)| ours).sum(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_move_between_kernels_keep_their_names() {
        let kernel = |append, polled| {
            Operations::new(&FxHashMap::from_iter([
                ("REQ_OP_ZONE_APPEND", append),
                ("__REQ_POLLED", polled),
            ]))
        };
        assert_eq!(kernel(13, 24).describe(13 | 1 << 24), ("zone_append".into(), 512));
        assert_eq!(kernel(7, 22).describe(7 | 1 << 22), ("zone_append".into(), 512));
        assert_eq!(kernel(7, 22).describe(13 | 1 << 24), ("op_13".into(), 0));
    }

    #[test]
    fn the_running_kernel_names_the_operations_whose_numbers_are_fixed() {
        let operations = Fit::running_kernel(Detail::Full).unwrap().operations;
        let names = [2, 3, 34, 35].map(|op| operations.describe(op).0);
        assert_eq!(names, ["flush", "discard", "passthrough", "passthrough"]);
    }

    #[test]
    fn a_kernel_without_btf_gets_advice() {
        let error =
            Fit::from_file(Path::new("/nonexistent/vmlinux"), Detail::Standard).err().unwrap();
        assert!(error.to_string().contains("CONFIG_DEBUG_INFO_BTF=y"), "{error}");
    }
}
