//! Where a finding is.

use std::fmt;

use iorec_schema::rows::major_minor;

use crate::model::recording::DiskName;
use crate::model::recording::names::{NamedContext, Names};

/// What a cause acted on. It is shown without its host, unless it is the host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// A disk or volume, with the file systems on it.
    Disk(DiskName),
    /// A file system, by the name that its calls have in the `device` column: that of its disk or,
    /// if it has none, its own device number.
    FileSystem(DiskName),
    /// A cgroup, with those below it.
    Cgroup {
        host: String,
        path: String,
    },
    Host(String),
}

impl Scope {
    /// The context's disk or, without one, its file system.
    pub(super) fn of(names: &Names, context: &NamedContext) -> Self {
        let name = DiskName { host: names.host.clone(), device: context.device.clone() };
        if has_disk(context) { Self::Disk(name) } else { Self::FileSystem(name) }
    }

    pub fn host(&self) -> &str {
        match self {
            Self::Disk(name) | Self::FileSystem(name) => &name.host,
            Self::Cgroup { host, .. } | Self::Host(host) => host,
        }
    }

    /// `None` for a cgroup and for a host.
    pub fn device(&self) -> Option<&DiskName> {
        match self {
            Self::Disk(name) | Self::FileSystem(name) => Some(name),
            Self::Cgroup { .. } | Self::Host(_) => None,
        }
    }

    /// The device's name, the cgroup's path or the host's name.
    pub fn name(&self) -> &str {
        match self {
            Self::Disk(name) | Self::FileSystem(name) => &name.device,
            Self::Cgroup { path, .. } => path,
            Self::Host(host) => host,
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// A file system that is not on one block device gets major number 0 from `get_anon_bdev`:
/// <https://github.com/gregkh/linux/blob/v6.12.122/fs/super.c#L1212-L1229>
pub fn has_disk(context: &NamedContext) -> bool {
    major_minor(context.row.disk as u32).0 != 0
}
