//! Learns from BTF everything in which kernels differ. No version number is ever consulted.

mod older;

use std::path::Path;

use iorec_abi::config::{Config, FieldGroup, Offsets};
use iorec_schema::subject;
use rustc_hash::FxHashMap;

use super::architecture::Architecture;
use super::btf::Btf;
use super::error::Error;
use super::families::{Detail, Family};
use super::hooks::{self, Attachment, Hook, Subject};
use super::operations::Operations;
use crate::host::facts::KernelSettings;

pub const BTF_PATH: &str = "/sys/kernel/btf/vmlinux";
/// `RQF_FLUSH_SEQ` on the kernels that define it as a macro, which BTF does not show:
/// <https://github.com/gregkh/linux/blob/v6.1.195/include/linux/blk-mq.h#L33>
const FLUSH_SEQUENCE_MACRO_BIT: u32 = 4;
/// How the names of the enumerators that are needed begin.
const ENUMERATORS: [&str; 10] = [
    "REQ_OP_",
    "__REQ_",
    "__RQF_",
    "BIO_CHAIN",
    "BIO_TRACE_",
    "MQ_RQ_",
    "io_cgrp_id",
    "PG_",
    "WB_REASON_",
    "BPF_FUNC_",
];
// What is looked up besides those, the probes' fields and the hooks. The tests list these too.
const SIZED_STRUCTS: [(FieldGroup, &str); 2] =
    [(FieldGroup::Block, "request"), (FieldGroup::Pages, "bio_vec")];
const IO_WAIT_BIT: (&str, &str) = ("task_struct", "in_iowait");
const MEMORY_STALL_BIT: (&str, &str) = ("task_struct", "in_memstall");
const CAST_FUNCTION: &str = "bpf_rdonly_cast";
const CAST_STRUCT: &str = "file";

/// A subject that was asked for.
#[derive(Clone)]
pub struct FittedSubject {
    pub subject: &'static Subject,
    /// The hooks that fit this kernel, or what it lacks.
    pub hooks: Result<Vec<&'static Hook>, String>,
}

/// What the probes and the recorder need to know about the running kernel.
pub struct Fit {
    /// It lacks the settings of the rings and the filters.
    pub config: Config,
    /// Only the older build of the probes can work here.
    pub is_older: bool,
    pub detail: Detail,
    /// `None` for one whose system calls are not known.
    pub architecture: Option<&'static Architecture>,
    pub operations: Operations,
    pub subjects: Vec<FittedSubject>,
}

impl Fit {
    pub fn running_kernel(families: &[Family], detail: Detail) -> Result<Self, Error> {
        Self::from_file(Path::new(BTF_PATH), KernelSettings::of_this_host(), families, detail)
    }

    fn from_file(
        path: &Path,
        settings: KernelSettings,
        families: &[Family],
        detail: Detail,
    ) -> Result<Self, Error> {
        let no_btf = |cause| Error::NoBtf { path: path.to_owned(), cause };
        let data = std::fs::read(path).map_err(no_btf)?;
        Self::new(&Btf::parse(&data).map_err(no_btf)?, settings, families, detail)
            .map_err(|problem| Error::UnknownKernel { problem })
    }

    fn new(
        btf: &Btf<'_>,
        settings: KernelSettings,
        families: &[Family],
        detail: Detail,
    ) -> Result<Self, String> {
        let values = btf.enumerators(&ENUMERATORS);
        let mut lacks = Vec::new();
        let architecture = Architecture::named(settings.architecture);
        let mut config = configure(btf, settings, architecture, &values, &mut lacks);
        let lack_in = |groups: &[FieldGroup]| {
            let lack = lacks.iter().find(|(group, _)| groups.contains(group));
            lack.map_or(Ok(()), |(_, problem)| Err(problem.clone()))
        };
        lack_in(&[FieldGroup::Block])?;
        let is_older;
        (config.older, is_older) = older::configure(btf, &values, lack_in)?;
        if lack_in(&[FieldGroup::Workers]).is_err() {
            config.offsets.worker_description = 0;
        }
        config.follows_paths = lack_in(&[FieldGroup::Lookups]).is_ok().into();
        let needs_files = families.contains(&Family::Writeback) || families.contains(&Family::Vfs);
        config.finds_files =
            (needs_files && lack_in(&[FieldGroup::Files, FieldGroup::Pages]).is_ok()).into();

        let mut subjects = Vec::new();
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
            subjects.push(FittedSubject { subject, hooks });
        }
        let has = |name| subjects.iter().any(|one| one.subject.name == name && one.hooks.is_ok());
        config.records_waits = has(subject::WAITS).into();
        // Only these two show which processes use a device.
        config.filters_waits =
            (has(subject::WAITS) && (has(subject::BLOCK) || has(subject::VFS))).into();
        let operations = Operations::new(&values);
        Ok(Self { config, is_older, detail, architecture, operations, subjects })
    }
}

/// The first of the hooks that fits. `None` if the kernel cannot do what they watch.
fn choose(btf: &Btf<'_>, choices: &'static [Hook]) -> Result<Option<&'static Hook>, String> {
    let mut problem = format!("has no {}", choices[0].target);
    for hook in choices {
        let parameters = match hook.attachment {
            Attachment::ModuleTracepoint => return Ok(Some(hook)),
            Attachment::Tracepoint | Attachment::RawTracepoint => btf.tracepoint(hook.target),
            Attachment::Entry | Attachment::Exit | Attachment::TaskList => {
                btf.function(hook.target)
            }
        };
        // A function's result comes after all its parameters (`btf_ctx_access`):
        // https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/btf.c#L6673-L6680
        let must_be_all = hook.attachment == Attachment::Exit && !hook.parameters.is_empty();
        match parameters {
            Some(found) if found == hook.parameters => return Ok(Some(hook)),
            Some(found) if hook.place_in(&found).is_some() && !must_be_all => {
                return Ok(Some(hook));
            }
            Some(_) => problem = format!("gives {} unexpected parameters", hook.target),
            None if hook.is_optional => return Ok(None),
            None => {}
        }
    }
    Err(problem)
}

/// Each struct and path by which a field may be known.
fn spellings<'a>(structures: &'a str, paths: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    structures.split('|').flat_map(move |name| paths.split('|').map(move |path| (name, path)))
}

/// What the kernel lacks is left at zero and added to `lacks`.
fn configure(
    btf: &Btf<'_>,
    settings: KernelSettings,
    architecture: Option<&Architecture>,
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
        let field = spellings(structure, paths).find_map(|(name, path)| btf.field(name, path));
        let problem = match field {
            Some(field) => format!("has {} bytes in {structure}.{paths}, not {size}", field.size),
            None => format!("has no field {paths} in struct {structure}"),
        };
        let field = field.filter(|field| size == 0 || field.size == size);
        require(group, field.map(|field| field.offset), problem)
    });
    let [request_struct_size, vector_struct_size] = SIZED_STRUCTS.map(|(group, name)| {
        require(group, btf.struct_size(name), format!("has no struct {name}"))
    });
    let io_wait_bit =
        require(Sleeps, btf.bit(IO_WAIT_BIT.0, IO_WAIT_BIT.1), "has no in_iowait".into());
    let memory_stall_bit = btf.bit(MEMORY_STALL_BIT.0, MEMORY_STALL_BIT.1);
    let in_32_bit_call = architecture.map(|known| known.in_32_bit_call);
    let in_32_bit_call = require(Syscalls, in_32_bit_call, "is not for x86-64 or arm64".into());
    let mut value = |group, name: &str| {
        require(group, values.get(name).copied(), format!("does not define {name}"))
    };
    let (request_idle, op_flush) = (value(Block, "MQ_RQ_IDLE"), value(Block, "REQ_OP_FLUSH"));
    let io_controller = value(Block, "io_cgrp_id");
    let mut mask = |group, names: &[&str]| names.iter().map(|name| 1 << value(group, name)).sum();
    Config {
        offsets,
        in_32_bit_call,
        opened_direct: architecture.map_or(libc::O_DIRECT as u32, |known| known.opened_direct),
        reorders_stores: architecture.is_none_or(|known| known.reorders_stores).into(),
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
        page_shift: settings.page_bytes.ilog2(),
        io_wait_byte: io_wait_bit / 8,
        io_wait_mask: 1 << (io_wait_bit % 8),
        memory_stall_byte: memory_stall_bit.map_or(0, |bit| bit / 8),
        memory_stall_mask: memory_stall_bit.map_or(0, |bit| 1 << (bit % 8)),
        comm_rest: offsets.task_comm + 8,
        io_subsystem: offsets.css_set_subsystems + 8 * io_controller,
        cast_function: btf.function_id(CAST_FUNCTION).filter(|_| settings.has_jit).unwrap_or(0),
        reuses_files: btf.function_id(CAST_FUNCTION).is_some().into(),
        is_unified: settings.is_io_on_cgroup_v2.into(),
        file_type: btf.struct_id(CAST_STRUCT).unwrap_or(0),
        ..Config::ZERO
    }
}

#[cfg(test)]
mod tests;
