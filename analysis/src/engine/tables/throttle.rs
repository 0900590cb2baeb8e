use iorec_schema::activity::{Activity, Throttle};
use iorec_schema::subject;

use super::activity::{Stored, stored};
use super::column::columns;
use super::scan::TableRow;

impl TableRow for Stored<Throttle> {
    const TABLE: &'static str = "throttle";
    const MEANING: &'static str = "A wait that the kernel imposed on a thread or on an I/O.";
    const SUBJECTS: &'static [&'static str] =
        &[subject::DIRTY, subject::IO_MAX, subject::QOS, subject::TAG];
    const IS_SAMPLED: bool = true;

    stored!();

    columns! { |wait, names, context|
        ..start,
        /// How long it lasted. NULL for io_max on a kernel that shows only the release, which ts is then.
        dur_ns: Integer = wait.0.dur_ns.or(wait.0.planned_ns),
        /// False if dur_ns is the pause that the kernel planned, or is NULL.
        is_measured: Boolean = Some(wait.0.dur_ns.is_some()),
        /// For an I/O that was still held, how long it had been when the recording ended.
        open_ns: Integer = wait.0.open_ns,
        /// dirty (too many dirty pages), io_max (a cgroup's limit, before Q), qos (wbt, iolatency
        /// or iocost) or tag (no free request).
        kind: Text = Some(context().row.op.as_str()),
        ..device,
        /// Process that waited, or that submitted the I/O.
        pid: Integer = context().row.pid,
        /// Its thread.
        tid: Integer = context().row.tid,
        /// That thread's name.
        comm: Text = context().row.comm.as_deref(),
        /// The process's cgroup, or the I/O's.
        cgroup: Text = context().cgroup(),
        ..workload,
        /// For dirty, the sleep that the kernel planned.
        planned_ns: Integer = wait.0.planned_ns,
        /// For dirty, the data that was dirty or being written when the stall began: on the host or
        /// in the memory cgroup, whichever throttled harder.
        dirty_bytes: Integer = names.bytes_in(wait.0.dirty_pages),
        /// The level at which background writeback starts. Throttling starts halfway to the next.
        background_bytes: Integer = names.bytes_in(wait.0.background_pages),
        /// The dirty threshold.
        limit_bytes: Integer = names.bytes_in(wait.0.limit_pages),
        /// This device's part of dirty_bytes.
        device_dirty_bytes: Integer = names.bytes_in(wait.0.device_dirty_pages),
        /// Its share of the threshold.
        device_limit_bytes: Integer = names.bytes_in(wait.0.device_limit_pages),
        /// For the other kinds, the I/O's row in io.
        io_id: Integer = wait.0.io_row.map(|row| names.id_base + row),
        /// The file that the I/O is for.
        file: Text = context().row.file.as_deref(),
        ..process,
    }
}
