//! Learns from BTF everything in which kernels differ. No version number is ever consulted.

use std::path::Path;

use iorec_schema::probe::OP_MASK;
use iorec_schema::probe::config::{Config, FieldGroup, Offsets};
use iorec_schema::{operation, subject};
use rustc_hash::FxHashMap;

use super::btf::Btf;
use super::hooks::{self, Attachment, Hook, Subject};
use crate::cli::{Detail, Family};
use crate::error::Error;
use crate::host::read_text;

pub const BTF_PATH: &str = "/sys/kernel/btf/vmlinux";
/// `RQF_FLUSH_SEQ` on the kernels that define it as a macro, which BTF does not show.
const FLUSH_SEQUENCE_MACRO_BIT: u32 = 4;
const ENUMERATORS: [&str; 8] =
    ["REQ_OP_", "__REQ_", "__RQF_", "BIO_TRACE_", "MQ_RQ_", "io_cgrp_id", "PG_", "WB_REASON_"];

/// A subject that was asked for.
#[derive(Clone)]
pub struct Wanted {
    pub subject: &'static Subject,
    /// The hooks that fit this kernel, or what it lacks.
    pub hooks: Result<Vec<&'static Hook>, String>,
}

/// What the probes and the recorder need to know about the running kernel.
pub struct Fit {
    /// Its ring and filter settings are still zero.
    pub config: Config,
    pub operations: Operations,
    pub wanted: Vec<Wanted>,
}

impl Fit {
    pub fn running_kernel(families: &[Family], detail: Detail) -> Result<Self, Error> {
        Self::from_file(Path::new(BTF_PATH), families, detail)
    }

    fn from_file(path: &Path, families: &[Family], detail: Detail) -> Result<Self, Error> {
        let no_btf = |cause| Error::NoBtf { path: path.to_owned(), cause };
        let data = std::fs::read(path).map_err(no_btf)?;
        Self::new(&Btf::parse(&data).map_err(no_btf)?, families, detail)
            .map_err(|problem| Error::UnknownKernel { problem })
    }

    fn new(btf: &Btf<'_>, families: &[Family], detail: Detail) -> Result<Self, String> {
        let values = btf.enumerators(&ENUMERATORS);
        let mut lacks = Vec::new();
        let mut config = configure(btf, &values, &mut lacks);
        let lack_in = |groups: &[FieldGroup]| {
            let lack = lacks.iter().find(|(group, _)| groups.contains(group));
            lack.map_or(Ok(()), |(_, problem)| Err(problem.clone()))
        };
        lack_in(&[FieldGroup::Block])?;
        if lack_in(&[FieldGroup::Workers]).is_err() {
            config.offsets.worker_description = 0;
        }
        let has_more_than_block = families.iter().any(|&family| family != Family::Block);
        config.finds_files = (has_more_than_block
            && lack_in(&[FieldGroup::Files, FieldGroup::Pages]).is_ok())
        .into();

        let mut wanted = Vec::new();
        config.is_lite = (detail == Detail::Lite).into();
        let has_hooks =
            |subject: &Subject| subject.needs.iter().any(|choices| choices[0].detail <= detail);
        for subject in hooks::SUBJECTS
            .iter()
            .filter(|subject| (subject.is_wanted)(families) && has_hooks(subject))
        {
            let needs = subject.needs.iter().filter(|choices| choices[0].detail <= detail);
            let hooks = needs.filter_map(|choices| choose(btf, choices).transpose()).collect();
            let hooks = lack_in(subject.fields).and(hooks);
            if let (subject::BLOCK, Err(problem)) = (subject.name, &hooks) {
                return Err(problem.clone());
            }
            wanted.push(Wanted { subject, hooks });
        }
        Ok(Self { config, operations: Operations::new(&values), wanted })
    }
}

/// The first of the hooks that fits. `None` if the kernel cannot do what they watch.
fn choose(btf: &Btf<'_>, choices: &'static [Hook]) -> Result<Option<&'static Hook>, String> {
    let mut problem = format!("has no {}", choices[0].target);
    for hook in choices {
        let parameters = match hook.attachment {
            Attachment::ModuleTracepoint => return Ok(Some(hook)),
            Attachment::Tracepoint | Attachment::RawTracepoint => btf.tracepoint(hook.target),
            Attachment::Entry | Attachment::Exit => btf.function(hook.target),
        };
        // A function's result comes after all its parameters.
        let must_be_all = hook.attachment == Attachment::Exit && !hook.parameters.is_empty();
        match parameters {
            Some(found) if found == hook.parameters => return Ok(Some(hook)),
            Some(found) if found.starts_with(hook.parameters) && !must_be_all => {
                return Ok(Some(hook));
            }
            Some(_) => problem = format!("gives {} unexpected parameters", hook.target),
            None if hook.is_optional => return Ok(None),
            None => {}
        }
    }
    Err(problem)
}

/// What the kernel lacks is left at zero and added to `lacks`.
fn configure(
    btf: &Btf<'_>,
    values: &FxHashMap<&str, u32>,
    lacks: &mut Vec<(FieldGroup, String)>,
) -> Config {
    use FieldGroup::{Block, Pages, Sleeps, Syscalls};

    let mut require = |group, found: Option<u32>, problem: String| {
        found.unwrap_or_else(|| {
            lacks.push((group, problem));
            0
        })
    };
    let offsets = Offsets::resolve(|group, structure, paths, size| {
        let field = paths.split('|').find_map(|path| btf.field(structure, path));
        let problem = match field {
            Some(field) => format!("has {} bytes in {structure}.{paths}, not {size}", field.size),
            None => format!("has no field {paths} in struct {structure}"),
        };
        let field = field.filter(|field| size == 0 || field.size == size);
        require(group, field.map(|field| field.offset), problem)
    });
    let [request_struct_size, vector_struct_size] =
        [(Block, "request"), (Pages, "bio_vec")].map(|(group, name)| {
            require(group, btf.struct_size(name), format!("has no struct {name}"))
        });
    let io_wait_bit =
        require(Sleeps, btf.bit("task_struct", "in_iowait"), "has no in_iowait".into());
    require(Syscalls, cfg!(target_arch = "x86_64").then_some(0), "is not for x86-64".into());
    let mut value = |group, name: &str| {
        require(group, values.get(name).copied(), format!("does not define {name}"))
    };
    let (request_idle, op_flush) = (value(Block, "MQ_RQ_IDLE"), value(Block, "REQ_OP_FLUSH"));
    let io_controller = value(Block, "io_cgrp_id");
    let mut mask = |group, names: &[&str]| names.iter().map(|name| 1 << value(group, name)).sum();
    Config {
        offsets,
        request_struct_size,
        vector_struct_size,
        flush_sequence: 1 << values.get("__RQF_FLUSH_SEQ").unwrap_or(&FLUSH_SEQUENCE_MACRO_BIT),
        bio_queued: mask(Block, &["BIO_TRACE_COMPLETION"]),
        request_idle,
        op_flush,
        op_metadata: mask(Pages, &["__REQ_META"]),
        op_readahead: mask(Pages, &["__REQ_RAHEAD"]),
        op_journal: mask(Pages, &["__REQ_META", "__REQ_SYNC", "__REQ_IDLE"]),
        page_locked: mask(Pages, &["PG_locked"]),
        page_writeback: mask(Pages, &["PG_writeback"]),
        page_swapping: mask(Pages, &["PG_swapbacked", "PG_swapcache"]),
        page_shift: rustix::param::page_size().ilog2(),
        io_wait_byte: io_wait_bit / 8,
        io_wait_mask: 1 << (io_wait_bit % 8),
        io_subsystem: offsets.css_set_subsystems + 8 * io_controller,
        cast_function: btf.function_id("bpf_rdonly_cast").filter(|_| has_jit()).unwrap_or(0),
        is_unified: is_unified().into(),
        file_type: btf.struct_id("file").unwrap_or(0),
        ..Config::ZERO
    }
}

/// A cgroup v1 hierarchy lists its controllers.
fn is_unified() -> bool {
    read_text("/proc/self/cgroup").is_some_and(|memberships| {
        let mut controllers = memberships.lines().filter_map(|line| line.split(':').nth(1));
        !controllers.any(|names| names.split(',').any(|name| name == "blkio"))
    })
}

/// The interpreter cannot call kernel functions.
fn has_jit() -> bool {
    read_text("/proc/sys/net/core/bpf_jit_enable").is_none_or(|setting| setting != "0")
}

/// The kernel's numbers for operations, request flags and the reasons for writeback.
#[derive(Clone)]
pub struct Operations {
    names: FxHashMap<u32, String>,
    /// The kernel's mask and ours.
    flags: Vec<(u32, i64)>,
    reasons: FxHashMap<u32, String>,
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
        let reasons = values.iter().filter_map(|(name, &number)| {
            Some((number, name.strip_prefix("WB_REASON_")?.to_ascii_lowercase()))
        });
        Self { names: names.collect(), flags: flags.collect(), reasons: reasons.collect() }
    }

    pub fn writeback_reason(&self, code: u8) -> String {
        self.reasons.get(&code.into()).cloned().unwrap_or_else(|| format!("reason_{code}"))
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
    fn reasons_for_writeback_take_the_kernel_s_own_numbers() {
        let kernel =
            |number| Operations::new(&FxHashMap::from_iter([("WB_REASON_FS_FREE_SPACE", number)]));
        assert_eq!(kernel(5).writeback_reason(5), "fs_free_space");
        assert_eq!(kernel(4).writeback_reason(4), "fs_free_space");
        assert_eq!(kernel(4).writeback_reason(5), "reason_5");
    }

    #[test]
    fn the_running_kernel_names_the_operations_whose_numbers_are_fixed() {
        let operations = Fit::running_kernel(&[Family::Block], Detail::Full).unwrap().operations;
        let names = [2, 3, 34, 35].map(|op| operations.describe(op).0);
        assert_eq!(names, ["flush", "discard", "passthrough", "passthrough"]);
    }

    #[test]
    fn a_kernel_without_btf_gets_advice() {
        let error =
            Fit::from_file(Path::new("/nonexistent/vmlinux"), &[Family::Block], Detail::Standard)
                .err()
                .unwrap();
        assert!(error.to_string().contains("CONFIG_DEBUG_INFO_BTF=y"), "{error}");
    }
}
