//! `pressure` and `device_state`, which the recorder reads from the host.

use std::ops::ControlFlow;

use iorec_schema::readings::{DeviceState, Pressure};
use iorec_schema::subject;

use super::activity::deliver_all;
use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::recording::names::Names;
use crate::model::recording::workload::Workload;
use crate::model::recording::{Directory, WorkUnit};

pub struct PressureRow(Pressure, Workload);

impl TableRow for PressureRow {
    const TABLE: &'static str = "pressure";
    const MEANING: &'static str = "A cgroup, with those below it, or the host during about a second. Sizes \
        and limits are as at its end, and the rest is what happened in it. What the kernel does not count is NULL.";
    const SUBJECTS: &'static [&'static str] = &[subject::PRESSURE];

    fn read(
        unit: &WorkUnit,
        _: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let directory = Directory::read(&unit.segment.files)?;
        let rows = unit.segment.files.rows::<Pressure>()?.into_iter().map(|row| {
            let workload =
                row.cgroup.as_deref().map(|path| directory.workload(path)).unwrap_or_default();
            Self(row, workload)
        });
        Ok(deliver_all(rows, &Names::without_contexts(&unit.segment), deliver))
    }

    fn ts_ns(&self) -> i64 {
        self.0.ts_ns
    }

    columns! { |row, names, context|
        ..start,
        /// Length of the period.
        dur_ns: Integer = Some(row.0.dur_ns),
        /// Path of the cgroup, or NULL for the host.
        cgroup: Text = row.0.cgroup.as_deref(),
        /// The container that the cgroup's path names.
        container_id: Text = row.1.container_id.as_deref(),
        /// The Kubernetes pod that it names.
        pod_uid: Text = row.1.pod_uid.as_deref(),
        /// The innermost systemd unit that it names.
        systemd_unit: Text = row.1.systemd_unit.as_deref(),
        /// The pod's namespace. This and the next two are NULL unless the recorder found them.
        pod_namespace: Text = row.1.pod_namespace.as_deref(),
        /// The pod's name.
        pod_name: Text = row.1.pod_name.as_deref(),
        /// The container's name.
        container_name: Text = row.1.container_name.as_deref(),
        /// As findings name the cgroup: NAMESPACE/POD (container NAME), container NAME, or a unit.
        workload: Text = row.1.name.as_deref(),
        /// Under cgroup v1, where each controller has paths of its own, up to 16 of the processes in it
        /// that waited, separated by spaces.
        pids: Text = row.0.pids.as_deref(),
        /// Time in which some task waited for I/O.
        io_some_ns: Integer = row.0.io_some_ns,
        /// Time in which all that had work did.
        io_full_ns: Integer = row.0.io_full_ns,
        /// Time in which some task reclaimed memory, or waited for a page that had been evicted.
        memory_some_ns: Integer = row.0.memory_some_ns,
        /// Time in which all that had work did.
        memory_full_ns: Integer = row.0.memory_full_ns,
        /// Time in which some task waited for a CPU.
        cpu_some_ns: Integer = row.0.cpu_some_ns,
        /// Memory in use, with the page cache.
        memory_bytes: Integer = row.0.memory_bytes,
        /// The lower of its own memory.high and memory.max. For the host, all of its memory.
        memory_limit_bytes: Integer = row.0.memory_limit_bytes,
        /// Memory of processes that no file backs, with shared memory.
        anon_bytes: Integer = row.0.anon_bytes,
        /// The page cache.
        cache_bytes: Integer = row.0.cache_bytes,
        /// The part of that which is waiting to be written.
        dirty_bytes: Integer = row.0.dirty_bytes,
        /// The part that is being written.
        writeback_bytes: Integer = row.0.writeback_bytes,
        /// Swap in use.
        swap_bytes: Integer = row.0.swap_bytes,
        /// Times that it met its own memory limit. For the host, that a task had to reclaim for want
        /// of free memory, or kswapd was set to work.
        limit_hits: Integer = row.0.limit_hits,
        /// Memory that was reclaimed from it.
        reclaimed_bytes: Integer = row.0.reclaimed_bytes,
        /// Pages of files that were read again after they had been evicted.
        refaulted_bytes: Integer = row.0.refaulted_bytes,
        /// Memory that was read back from swap.
        swapped_in_bytes: Integer = row.0.swapped_in_bytes,
        /// Memory that was written to swap.
        swapped_out_bytes: Integer = row.0.swapped_out_bytes,
        /// Processes that were killed for want of memory.
        oom_kills: Integer = row.0.oom_kills,
        /// CPU time that it used.
        cpu_used_ns: Integer = row.0.cpu_used_ns,
        /// CPU time that its own quota allows in a second.
        cpu_quota_ns: Integer = row.0.cpu_quota_ns,
        /// Time for which that quota held it, summed over CPUs.
        cpu_throttled_ns: Integer = row.0.cpu_throttled_ns,
    }
}

pub struct StateRow(DeviceState);

impl TableRow for StateRow {
    const TABLE: &'static str = "device_state";
    const MEANING: &'static str = "A value that an array, volume, pool or file system had, from when it changed \
        or was first seen. A period has the rows that held during it.";
    const SUBJECTS: &'static [&'static str] = &[subject::DEVICE_STATE];

    fn read(
        unit: &WorkUnit,
        _: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let mut rows = unit.segment.files.rows::<DeviceState>()?;
        rows.retain(|row| row.open_ns.is_none() || unit.next.is_none());
        Ok(deliver_all(
            rows.into_iter().map(Self),
            &Names::without_contexts(&unit.segment),
            deliver,
        ))
    }

    fn ts_ns(&self) -> i64 {
        self.0.ts_ns
    }

    fn last_ns(&self) -> i64 {
        self.0.end_ns()
    }

    columns! { |row, names, context|
        ..start,
        /// How long the value held.
        dur_ns: Integer = row.0.dur_ns,
        /// For one that still held, how long it had when the recording ended.
        open_ns: Integer = row.0.open_ns,
        /// Kernel name of the disk, partition or volume, or the number of a file system that has none.
        device: Text = Some(row.0.device.as_str()),
        /// What it is a value of, such as frozen, suspended, sync_action or used_pct.
        name: Text = Some(row.0.name.as_str()),
        /// A number, or a word of the kernel's.
        value: Text = Some(row.0.value.as_str()),
        /// For a file system, where it is mounted.
        mount_point: Text = row.0.mount_point.as_deref(),
        /// For a mount, what is mounted, such as server:/export.
        source: Text = row.0.source.as_deref(),
        /// Process that set the value, if that was seen.
        pid: Integer = row.0.pid,
        /// Its thread's name.
        comm: Text = row.0.comm.as_deref(),
        /// Its cgroup.
        cgroup: Text = row.0.cgroup.as_deref(),
    }
}
