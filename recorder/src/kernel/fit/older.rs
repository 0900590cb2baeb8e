//! Finds the ways in which a kernel is older than the first build of the probes can cope with.

use iorec_abi::config::FieldGroup::{self, AreaTree, BioDevice, BioDisk, QueueDisk, RequestDisk};
use iorec_abi::older::{BlockArguments, Older};
use rustc_hash::FxHashMap;

use crate::kernel::btf::Btf;
use crate::kernel::hooks::{COMPLETIONS, Hook, SUBJECTS, SWITCHES};

const TYPED_TASK: &str = "BPF_FUNC_get_current_task_btf";
/// The helpers that only the first build calls.
pub const HELPERS: [&str; 5] = [
    TYPED_TASK,
    "BPF_FUNC_loop",
    "BPF_FUNC_find_vma",
    "BPF_FUNC_snprintf",
    "BPF_FUNC_task_pt_regs",
];
/// Without it, a partition's length is that of an inode.
pub const PARTITION_STRUCT: &str = "hd_struct";

/// The settings of the older build, and whether the kernel needs it.
pub fn configure(
    btf: &Btf<'_>,
    values: &FxHashMap<&str, u32>,
    lack_in: impl Fn(&[FieldGroup]) -> Result<(), String>,
) -> Result<(Older, bool), String> {
    let stands_in = |newer, older| match lack_in(&[newer]) {
        Ok(()) => Ok(false),
        Err(problem) => lack_in(&[older]).map(|()| true).map_err(|_| problem),
    };
    let place = |hook: &Hook| hook.place_in(&btf.tracepoint(hook.target)?);
    let is_second = |choices: &[Hook]| place(&choices[0]).is_none() && place(&choices[1]).is_some();
    let skipped = |name: &str| {
        let mut hooks = SUBJECTS[0].needs.iter().copied().flatten();
        hooks.find(|hook| hook.target == name).and_then(place).unwrap_or(0) as u32
    };
    let ways @ [has_bio_disk, has_request_disk, has_errno, lacks_switch_state] = [
        stands_in(BioDevice, BioDisk)?,
        stands_in(QueueDisk, RequestDisk)?,
        is_second(COMPLETIONS),
        is_second(SWITCHES),
    ];
    let older = Older {
        has_bio_disk: has_bio_disk.into(),
        has_partition_inode: btf.struct_size(PARTITION_STRUCT).is_none().into(),
        has_request_disk: has_request_disk.into(),
        has_errno: has_errno.into(),
        lacks_switch_state: lacks_switch_state.into(),
        lacks_typed_task: (!values.contains_key(TYPED_TASK)).into(),
        has_area_tree: lack_in(&[AreaTree]).is_ok().into(),
        bio_chain: values.get("BIO_CHAIN").map_or(0, |bit| 1 << bit),
        arguments: BlockArguments::new(skipped),
    };
    let is_needed = ways.contains(&true)
        || BlockArguments::TRACEPOINTS.iter().any(|name| skipped(name) != 0)
        || HELPERS.iter().any(|name| !values.contains_key(name));
    Ok((older, is_needed))
}
