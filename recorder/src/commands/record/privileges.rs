//! The recorder's priority and capabilities once its probes are attached.

use std::io;
use std::path::PathBuf;

use rustix::process::{getpriority_process, setpriority_process};
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs,
};

use crate::folder::create::check_writable;
use crate::kernel::permission::may_call_bpf;

const NICE: i32 = -15;

/// Busy CPUs are when a recording matters, and at equal priority the rings then overflow. This
/// comes after the command has started, so that it does not inherit the priority.
/// Returns the one that it had.
pub fn raise_priority() -> i32 {
    let priority = getpriority_process(None).unwrap_or(0);
    // A priority that the user chose stands. Without CAP_SYS_NICE, so does the default.
    if priority == 0 {
        let _ = setpriority_process(None, NICE);
    }
    priority
}

/// Attached probes need no privilege, but for `CAP_BPF` on some older kernels. Besides that, root keeps
/// only those to write to another user's folder and to end a command that may change its user, if it
/// has such.
///
/// Call it before there is a second thread, as `capset` changes only its caller:
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/capability.c#L236>
pub fn drop_privileges(folders: &[PathBuf], has_command: bool) -> io::Result<()> {
    let keep = |effective, permitted| {
        set_capabilities(
            None,
            CapabilitySets { effective, permitted, inheritable: CapabilitySet::empty() },
        )
    };
    let (none, held) = (CapabilitySet::empty(), capabilities(None)?.permitted);
    keep(none, held)?;
    let mut kept = if has_command { held & CapabilitySet::KILL } else { none };
    if folders.iter().any(|folder| check_writable(folder).is_err()) {
        kept |= held & CapabilitySet::DAC_OVERRIDE;
    }
    if !may_call_bpf() {
        let has_bpf = held.contains(CapabilitySet::BPF);
        kept |= held & if has_bpf { CapabilitySet::BPF } else { CapabilitySet::SYS_ADMIN };
    }
    keep(kept, kept)?;
    Ok(set_no_new_privs(true)?)
}
