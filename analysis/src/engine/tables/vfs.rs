use std::ops::ControlFlow;

use iorec_schema::activity::FileCall;
use iorec_schema::subject;
use iorec_schema::table::Row;
use iorec_schema::thinned::Sample;

use super::activity::deliver_all;
use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::link::{ExplainedCall, explain_calls};
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

impl TableRow for ExplainedCall {
    const TABLE: &'static str = "vfs";
    const MEANING: &'static str = "An operation on a file, a folder or a block device that took at least --vfs-min, found no \
         space, or acted on a whole device.";
    const SUBJECTS: &'static [&'static str] = &[
        subject::VFS,
        subject::FAULTS,
        subject::LIBAIO,
        subject::IO_URING,
        subject::IO_MAX,
        subject::QOS,
    ];
    const IS_SAMPLED: bool = true;
    const STORED_IN: Option<&'static str> = Some(FileCall::TABLE);

    fn read(
        unit: &WorkUnit,
        _reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let names = Names::read(&unit.segment)?;
        Ok(deliver_all(explain_calls(unit, &names)?, &names, deliver))
    }

    fn ts_ns(&self) -> i64 {
        self.call.ts_ns
    }

    fn context(&self) -> u32 {
        self.call.context as u32
    }

    fn sample(&self) -> Option<&Sample> {
        self.sample.as_deref()
    }

    columns! { |row, names, context|
        ..start,
        /// How long it took. For libaio and io_uring, from submission to completion.
        dur_ns: Integer = row.call.dur_ns,
        /// For a call that had not returned, how long it had lasted when the recording ended.
        open_ns: Integer = row.call.open_ns,
        /// read, write, copy (from file to file), fsync, fdatasync, sync_file_range, msync, syncfs,
        /// sync, open, close, fault, stat, readdir, truncate, fallocate, setattr, mkdir, create,
        /// rename, unlink, lock, umount, freeze, thaw, suspend, resume, trim, discard or check.
        op: Text = Some(context().row.op.as_str()),
        /// syscall, sendfile, splice, copy_file_range, mmap, libaio or io_uring.
        via: Text = context().row.via.as_deref(),
        /// Path of the file. For a copy, of the target. For a rename, the old one.
        file: Text = context().row.file.as_deref(),
        /// Bytes read, written or copied.
        bytes: Integer = row.call.result.filter(|_| matches!(context().row.op.as_str(), "read" | "write" | "copy")).map(|result| result.max(0)),
        /// What it returned. A negative number is an errno.
        result: Integer = row.call.result,
        /// Whether the file was opened with O_DIRECT.
        is_direct: Boolean = Some(row.call.flags & FileCall::DIRECT != 0),
        ..device,
        /// Process that made the call.
        pid: Integer = context().row.pid,
        /// Its thread.
        tid: Integer = context().row.tid,
        /// That thread's name.
        comm: Text = context().row.comm.as_deref(),
        /// That thread's cgroup.
        cgroup: Text = context().cgroup(),
        ..workload,
        /// Where most of the time went: device (io_wait_ns and journal_ns), throttled, or neither
        /// (a lock, a CPU or the file system itself). NULL if that is unknown.
        waited_for: Text = row.waited_for,
        /// The part of dur_ns spent waiting for I/O that no throttle held.
        io_wait_ns: Integer = row.io_wait_ns,
        /// The part spent waiting for journal commits.
        journal_ns: Integer = row.journal_ns,
        /// The part spent in the waits that the throttle table lists.
        throttled_ns: Integer = row.throttled_ns,
        /// The row in journal of the last commit that it waited for.
        journal_id: Integer = row.journal_id,
        /// Identifies the call within this recording.
        vfs_id: Integer = Some(names.id_base + row.call.id),
        ..process,
    }
}
