//! What is wrong with a device, cgroup or folder that the user named, and the remedy.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no block device {name:?}; this host has: {known}")]
    UnknownDevice { name: String, known: String },
    #[error("cannot record cgroup {path:?}: {problem}")]
    Cgroup { path: String, problem: CgroupProblem },
    #[error(
        "{} is on {chain}, which is being recorded\n  \
         That is a feedback loop: each write of the recording would be recorded, and would load the disk that it watches.\n  \
         Use a tmpfs such as /run or /dev/shm, or another disk; record only other disks, with --device;\n  \
         send segments off the host with --upload; or pass --allow-feedback to leave the recorder's own I/O out.",
        path.display()
    )]
    Feedback { path: PathBuf, chain: String },
    #[error(
        "{path}: --snapshot-on pressure needs it; boot with psi=1, on a kernel with CONFIG_PSI"
    )]
    NoPressure { path: &'static str },
}

#[derive(Debug, thiserror::Error)]
pub enum CgroupProblem {
    #[error("no cgroup file system is mounted")]
    NotMounted,
    #[error("there is no such cgroup under {}", mount.display())]
    NotFound { mount: PathBuf },
    #[error(
        "it has no io controller, so the kernel charges its I/O to an ancestor\n  \
         Write +io to cgroup.subtree_control in each cgroup above it, or set IOAccounting=yes on its systemd unit."
    )]
    NoIoController,
}
