//! Turns the kernel's refusals into advice.

use std::error::Error as StdError;
use std::{fs, io};

use rustix::io::Errno;
use rustix::thread::{CapabilitySet, capabilities};

use super::error::Error;
use super::locked_memory;
use crate::error::SystemError;

/// The end of a verifier log says what it objected to.
const VERIFIER_LINES: usize = 12;

/// `CAP_SYS_ADMIN` stands in for both (`perfmon_capable` and `bpf_capable`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/capability.h#L195-L203>
pub fn require_privileges() -> Result<(), Error> {
    let held = capabilities(None)
        .map_err(SystemError::trying_to("read this process's capabilities"))?
        .effective;
    let needed = [(CapabilitySet::BPF, "CAP_BPF"), (CapabilitySet::PERFMON, "CAP_PERFMON")];
    let missing: Vec<_> = needed
        .iter()
        .filter(|(capability, _)| !held.contains(*capability))
        .map(|(_, name)| *name)
        .collect();
    if missing.is_empty() || held.contains(CapabilitySet::SYS_ADMIN) {
        return Ok(());
    }
    Err(Error::Unprivileged { missing: missing.join(" and ") })
}

/// Whether this thread may still use the probes that it has loaded. Before Linux 5.19, a kernel with
/// `kernel.unprivileged_bpf_disabled` refuses every command of bpf(2) to one without `CAP_BPF`.
pub fn may_call_bpf() -> bool {
    let command = aya_obj::generated::bpf_cmd::BPF_OBJ_GET_INFO_BY_FD as libc::c_int;
    // SAFETY: with no attributes, the kernel reads and writes nothing. The call can only fail.
    unsafe { libc::syscall(libc::SYS_bpf, command, 0, 0) };
    Errno::from_io_error(&io::Error::last_os_error()) != Some(Errno::PERM)
}

/// The errno at the root of an error.
pub fn system_error<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a io::Error> {
    std::iter::successors(Some(error), |&error| error.source())
        .find_map(|error| error.downcast_ref())
}

/// The verifier's lines in an error's text, without the statistics that follow its objection
/// (`print_verification_stats`):
/// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/bpf/verifier.c#L22574-L22586>
pub fn verifier_log(text: &str) -> Vec<&str> {
    let log = text.split_once("Verifier output:").map_or("", |(_, log)| log.trim());
    let is_statistics =
        |line: &str| line.starts_with("verification time") || line.starts_with("processed ");
    log.lines().take_while(|line| !is_statistics(line)).collect()
}

/// Explains why a process that has the capabilities was refused all the same.
pub fn refusal<E: StdError + 'static>(action: impl Into<String>) -> impl FnOnce(E) -> Error {
    |error| {
        let system = system_error(&error);
        let text = error.to_string();
        let lines = verifier_log(&text);
        let mut advice = advice(
            system.and_then(Errno::from_io_error),
            !lines.is_empty(),
            &Restrictions::of_this_process(),
        );
        for line in &lines[lines.len().saturating_sub(VERIFIER_LINES)..] {
            advice += &format!("\n    {line}");
        }
        Error::Refused {
            action: action.into(),
            cause: system.map_or(text.clone(), io::Error::to_string),
            advice,
        }
    }
}

#[derive(Default)]
struct Restrictions {
    user_namespace: bool,
    /// It withholds the helpers that read kernel memory (`LOCKDOWN_BPF_READ_KERNEL`):
    /// <https://github.com/gregkh/linux/blob/v6.12.122/kernel/trace/bpf_trace.c#L1462-L1465>
    confidentiality_lockdown: bool,
    seccomp: bool,
    locked_memory: bool,
}

impl Restrictions {
    fn of_this_process() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let uid_map = read("/proc/self/uid_map");
        Self {
            user_namespace: !uid_map.is_empty() && !uid_map.contains(&u32::MAX.to_string()),
            confidentiality_lockdown: read("/sys/kernel/security/lockdown")
                .contains("[confidentiality]"),
            seccomp: read("/proc/self/status").contains("Seccomp:\t2"),
            locked_memory: locked_memory::is_limited(),
        }
    }
}

fn advice(errno: Option<Errno>, verifier_objected: bool, restrictions: &Restrictions) -> String {
    let denied = matches!(errno, Some(Errno::PERM | Errno::ACCESS | Errno::NOSYS));
    let mut advice = match errno {
        _ if restrictions.confidentiality_lockdown => {
            "The kernel is locked down for confidentiality, which forbids reading its memory. Boot with lockdown=integrity."
        }
        _ if verifier_objected => {
            "Its verifier rejected the probe. iorec needs Linux 5.10 or later; on such a kernel, please report this with the lines below."
        }
        _ if denied && restrictions.user_namespace => {
            "This process is in a user namespace, whose capabilities do not count for eBPF. Run iorec as the host's root."
        }
        _ if denied && restrictions.seccomp => {
            "A seccomp filter may be blocking bpf(2). Allow that call in the container's or service's profile."
        }
        Some(Errno::NOSYS) => "It was built without eBPF. iorec needs CONFIG_BPF_SYSCALL=y and CONFIG_BPF_EVENTS=y.",
        _ if denied => {
            "A security policy (SELinux, AppArmor or a BPF LSM) forbids tp_btf tracing programs. Look in the audit log, and allow them for iorec."
        }
        Some(Errno::NOMEM) => "There is not enough memory. Lower --buffer, or raise this cgroup's memory limit.",
        _ => "It does not offer tp_btf tracing programs. iorec needs Linux 5.10 or later with CONFIG_BPF_EVENTS=y.",
    }
    .to_owned();
    if errno == Some(Errno::PERM) && restrictions.locked_memory && !verifier_objected {
        advice += "\n  On Linux 5.10, the limit on locked memory is the likelier cause. Lift it \
            (ulimit -l unlimited, or LimitMEMLOCK=infinity), or grant CAP_SYS_RESOURCE.";
    }
    advice
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_refusal_has_its_own_remedy() {
        let none = Restrictions::default;
        for (errno, verifier, restrictions, remedy) in [
            (Errno::PERM, false, none(), "security policy"),
            (Errno::PERM, false, Restrictions { seccomp: true, ..none() }, "seccomp"),
            (Errno::PERM, false, Restrictions { user_namespace: true, ..none() }, "user namespace"),
            (
                Errno::INVAL,
                true,
                Restrictions { confidentiality_lockdown: true, ..none() },
                "lockdown=integrity",
            ),
            (Errno::PERM, false, Restrictions { locked_memory: true, ..none() }, "ulimit -l"),
            (Errno::ACCESS, true, none(), "verifier"),
            (Errno::NOMEM, false, none(), "--buffer"),
            (Errno::INVAL, false, none(), "CONFIG_BPF_EVENTS"),
        ] {
            assert!(advice(Some(errno), verifier, &restrictions).contains(remedy), "{remedy}");
        }
    }
}
