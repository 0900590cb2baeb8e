//! Why the probes cannot run, with the remedy. `check` and `record` print the same text.

use std::io;
use std::path::PathBuf;

use crate::error::SystemError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "this process lacks {missing}, which loading eBPF probes needs\n  \
         Run it as root (sudo iorec ...), or grant them: setcap cap_bpf,cap_perfmon+ep \"$(command -v iorec)\".\n  \
         In a container, add the BPF and PERFMON capabilities."
    )]
    Unprivileged { missing: String },
    #[error(
        "cannot read the kernel's type information (BTF) at {}: {cause}\n  \
         iorec needs Linux 5.10 or later, built with CONFIG_DEBUG_INFO_BTF=y as most distributions' kernels are.\n  \
         In a container, mount the host's /sys/kernel/btf.",
        path.display()
    )]
    NoBtf { path: PathBuf, cause: io::Error },
    #[error(
        "this kernel {problem}\n  \
         iorec needs Linux 5.10 or later with block tracepoints and CONFIG_BLK_CGROUP=y. \
         If the kernel is newer than this iorec, upgrade iorec."
    )]
    UnknownKernel { problem: String },
    #[error("the kernel refused to {action}: {cause}\n  {advice}")]
    Refused { action: String, cause: String, advice: String },
    #[error("this kernel can record nothing that --probes asks for: it {0}")]
    NothingToRecord(String),
    #[error("too many devices to filter in the kernel; leave out --device to record all of them")]
    TooManyDevices,
    #[error("--buffer is too small: {cpus} CPUs need at least {least} KiB")]
    BufferTooSmall { cpus: u32, least: u64 },
    #[error(transparent)]
    System(#[from] SystemError),
}
