//! Errors, each with its remedy. `check` and `record` print the same text.

use std::io;
use std::path::PathBuf;

use iorec_segment::WriteError;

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
         iorec needs Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF=y as most distributions' kernels are.\n  \
         In a container, mount the host's /sys/kernel/btf.",
        path.display()
    )]
    NoBtf { path: PathBuf, cause: io::Error },
    #[error(
        "this kernel {problem}\n  \
         iorec needs Linux 6.1 or later with block tracepoints and CONFIG_BLK_CGROUP=y. \
         If the kernel is newer than this iorec, upgrade iorec."
    )]
    UnknownKernel { problem: String },
    #[error("the kernel refused to {action}: {cause}\n  {advice}")]
    Refused { action: String, cause: String, advice: String },
    #[error("this kernel can record nothing that --probes asks for: it {0}")]
    NothingToRecord(String),
    #[error("there is no block device {name:?}; this host has: {known}")]
    UnknownDevice { name: String, known: String },
    #[error("too many devices to filter in the kernel; leave out --device to record all of them")]
    TooManyDevices,
    #[error("cannot record cgroup {path:?}: {problem}")]
    Cgroup { path: String, problem: String },
    #[error("--buffer is too small: {cpus} CPUs need at least {least} KiB")]
    BufferTooSmall { cpus: u32, least: u64 },
    #[error("cannot record into {}: {cause}\n  Choose another folder with --out.", path.display())]
    Folder { path: PathBuf, cause: io::Error },
    #[error("another iorec is recording into {}\n  Choose another folder with --out.", path.display())]
    FolderInUse { path: PathBuf },
    #[error(
        "{} is on {chain}, which is being recorded\n  \
         That is a feedback loop: each write of the recording would be recorded, and would load the disk that it watches.\n  \
         Use a tmpfs such as /run or /dev/shm, or another disk; record only other disks, with --device;\n  \
         send segments off the host with --upload; or pass --allow-feedback to leave the recorder's own I/O out.",
        path.display()
    )]
    Feedback { path: PathBuf, chain: String },
    #[error("cannot upload to {url}: {problem}")]
    Upload { url: String, problem: String },
    #[error("{}: {problem}", path.display())]
    File { path: PathBuf, problem: String },
    #[error("no iorec is recording into {}\n  Name its folder with --out.", .0.display())]
    NoRecorder(PathBuf),
    #[error("only the recorder's own user and root may control it")]
    NotAllowed,
    #[error("{0}")]
    Other(String),
    #[error("{0}\n  The last segment is lost. Those sealed before it are intact.")]
    Write(#[from] WriteError),
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
}

impl Error {
    pub fn file<E: std::fmt::Display>(path: &std::path::Path) -> impl FnOnce(E) -> Self {
        |cause| Self::File { path: path.to_owned(), problem: cause.to_string() }
    }

    pub fn system<E: Into<io::Error>>(action: impl Into<String>) -> impl FnOnce(E) -> Self {
        |cause| Self::System { action: action.into(), cause: cause.into() }
    }
}
