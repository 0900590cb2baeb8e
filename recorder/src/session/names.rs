//! Gives names to the numbers in the probes' records.

use std::time::Instant;

use iorec_schema::rows::{Device, NamedCgroup};
use iorec_tracker::{NamedStack, Namer, Process, ProcessKey};

use crate::host::cgroups::CgroupNames;
use crate::host::devices::Devices;
use crate::host::files::FileNames;
use crate::host::mounts::Mounts;
use crate::host::processes::Processes;
use crate::host::stacks::StackNames;
use crate::kernel::operations::Operations;

pub struct HostNames {
    pub operations: Operations,
    pub cgroups: CgroupNames,
    pub devices: Devices,
    pub files: FileNames,
    pub mounts: Mounts,
    pub processes: Processes,
    pub stacks: StackNames,
}

impl HostNames {
    /// Takes in what other threads have read of pods, containers and mounts, and asks them for what
    /// is due. It waits for them until the deadline, if there is one. It can start a thread.
    pub fn look_around(&mut self, deadline: Option<Instant>) {
        for path in self.cgroups.take_new_paths() {
            self.cgroups.workloads.meet(&path);
        }
        self.cgroups.workloads.collect(Instant::now(), deadline);
        self.devices.mount_points.collect(deadline);
    }
}

impl Namer for HostNames {
    fn operation(&self, op_flags: u32) -> (String, i64) {
        self.operations.describe(op_flags)
    }

    fn cgroup(&self, id: u32) -> Option<String> {
        self.cgroups.path(id)
    }

    fn device(&mut self, number: u32) -> Device {
        self.devices.describe(number)
    }

    fn workload(&mut self, cgroup: &str) -> Option<NamedCgroup> {
        self.cgroups.workloads.describe(cgroup)
    }

    fn file(&self, key: u64) -> Option<String> {
        self.files.path(key).map(str::to_owned)
    }

    fn process(&self, key: ProcessKey) -> Option<Process> {
        self.processes.get(key)
    }

    fn stack(&self, key: u64) -> Option<NamedStack<'_>> {
        self.stacks.get(key)
    }

    fn writeback_reason(&self, code: u8) -> String {
        self.operations.writeback_reason(code)
    }

    fn volume(&self, key: u64) -> Option<u32> {
        self.devices.selected_volume(self.files.volume(key)?)
    }

    fn mount_point(&self, number: u32) -> Option<String> {
        self.mounts.mount_point(number).map(str::to_owned)
    }

    fn backing_device(&self, number: u32) -> u32 {
        self.mounts.backing_devices.get(&number).copied().unwrap_or(number)
    }
}
