//! Which hosts, devices and processes an analysis looks at.

use std::collections::BTreeSet;

use super::owner::Owner;
use super::recording::{Directory, Recording};
use super::workload_filter::WorkloadFilter;
use crate::text::shell_word;

/// The kernel cuts thread names to this many bytes.
/// <https://github.com/gregkh/linux/blob/v6.12.122/include/linux/sched.h#L306>
const COMM_BYTES: usize = 15;

/// An empty list selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub hosts: Vec<String>,
    /// Disks or partitions: sda, /dev/sda, 8:0, 8,0, or a mapper or by-id link, a mount point or a cloud's volume.
    pub devices: Vec<String>,
    /// Each with those below it.
    pub cgroups: Vec<String>,
    pub workloads: WorkloadFilter,
    pub pids: Vec<u32>,
    pub comms: Vec<String>,
}

/// A selection that takes everyone's I/O.
#[derive(Clone, Debug, Default)]
pub struct Places {
    pub hosts: Vec<String>,
    pub devices: Vec<String>,
}

impl From<Places> for Selection {
    fn from(Places { hosts, devices }: Places) -> Self {
        Self { hosts, devices, ..Self::default() }
    }
}

impl Selection {
    pub fn has_host(&self, host: &str) -> bool {
        any(&self.hosts, |chosen| chosen == host)
    }

    /// The selected hosts that have segments in the recording's period.
    pub fn hosts_in<'a>(&self, recording: &'a Recording) -> BTreeSet<&'a str> {
        recording
            .segments()
            .map(|segment| segment.host())
            .filter(|host| self.has_host(host))
            .collect()
    }

    pub fn is_by_cgroup(&self) -> bool {
        !(self.cgroups.is_empty() && self.workloads.is_empty())
    }

    pub fn is_by_process(&self) -> bool {
        !(self.pids.is_empty() && self.comms.is_empty())
    }

    /// As flags, but for the hosts.
    pub(crate) fn within_hosts(&self) -> Vec<String> {
        let pids = Vec::from_iter(self.pids.iter().map(u32::to_string));
        let plain = [
            ("device", &self.devices),
            ("cgroup", &self.cgroups),
            ("pid", &pids),
            ("comm", &self.comms),
        ];
        let plain = plain.into_iter().flat_map(|(flag, all)| all.iter().map(move |it| (flag, it)));
        let workloads = self.workloads.0.iter().map(|(by, given)| (by.name(), given));
        plain.chain(workloads).map(|(flag, it)| format!("--{flag} {}", shell_word(it))).collect()
    }

    /// Whether the cgroups, workloads, pids and names select the owner.
    pub(crate) fn selects(&self, owner: &Owner, directory: &Directory) -> bool {
        let is_chosen = |path: &String| self.workloads.selects(&directory.workload(path));
        any(&self.cgroups, |given| owner.is_in_cgroup(cgroup_path(given)))
            && (self.workloads.is_empty() || owner.cgroup.as_ref().is_some_and(is_chosen))
            && any(&self.pids, |&pid| owner.pid == Some(pid.into()))
            && any(&self.comms, |name| {
                owner.comm.as_ref().is_some_and(|comm| comm == name || *comm == cut_comm(name))
            })
    }
}

fn any<T>(given: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    given.is_empty() || given.iter().any(matches)
}

/// Without the slashes at its ends.
pub(super) fn cgroup_path(given: &str) -> &str {
    ["/sys/fs/cgroup/blkio/", "/sys/fs/cgroup/unified/", "/sys/fs/cgroup/"]
        .iter()
        .find_map(|mount| given.strip_prefix(mount))
        .unwrap_or(given)
        .trim_matches('/')
}

pub(super) fn cut_comm(name: &str) -> String {
    iorec_schema::rows::name_from_bytes(&name.as_bytes()[..name.len().min(COMM_BYTES)])
}
