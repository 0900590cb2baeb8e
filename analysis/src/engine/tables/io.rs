use std::ops::ControlFlow;

use iorec_schema::subject;

use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::link::Calls;
use crate::model::pair::pair_segment;
use crate::model::pair::rows::{IoRow, between};
use crate::model::recording::WorkUnit;
use crate::model::stage::Stage;

impl TableRow for IoRow {
    const TABLE: &'static str = "io";
    const MEANING: &'static str = "An I/O queued to a device (a bio). A split I/O is one row, with the stages of the \
        piece that finished last.";
    const IS_CARRIED: bool = true;
    const PREFILTERED_BY: &'static [&'static str] = &["q2c_ns", "d2c_ns", "io_id"];
    const SUBJECTS: &'static [&'static str] = &[subject::BLOCK];

    fn read(
        unit: &WorkUnit,
        reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let calls =
            reading.wanted.index_of("vfs_id").is_ok().then(|| Calls::around(unit)).transpose()?;
        Ok(pair_segment(unit, |rows: &mut Vec<Self>, names| {
            reading.prefilter.apply(rows, |name, rows| Self::column(name, rows, names));
            if let Some(calls) = &calls {
                rows.iter_mut().for_each(|io| io.vfs_id = calls.waiting_for(io, names));
            }
            deliver(rows, names)
        })?)
    }

    fn context(&self) -> u32 {
        self.extent.context
    }

    fn ts_ns(&self) -> i64 {
        self.ts_ns
    }

    columns! { |io, names, context|
        /// Name of the recorded host.
        host: Text = Some(names.host.as_str()),
        /// When the I/O was queued or, if that was missed, first seen, on the wall clock.
        ts: Timestamp = names.shows.times.then_some(io.ts_ns + names.wall_drift_ns),
        /// The same in Unix nanoseconds, on a clock that never jumps within a run.
        ts_ns: Integer = names.shows.times.then_some(io.ts_ns),
        /// Kernel name of the disk.
        device: Text = Some(context().device.as_str()),
        /// The disk's device-mapper name, such as vg0-root.
        mapper_name: Text = context().mapper_name.as_deref(),
        /// Kernel name of the partition, if the I/O was addressed to one.
        partition: Text = context().partition.as_deref(),
        /// read, write, flush, discard, write_zeroes, secure_erase, zone_append and so on.
        op: Text = names.shows.extents.then(|| context().op(io.is_empty_flush)),
        /// blkparse's letters: F (preflush), then R, W, D or N, then F (FUA), A, S and M.
        rwbs: Text = names.shows.extents.then(|| context().rwbs.as_str()),
        /// First 512-byte sector, counted from the start of the disk. NULL for a flush.
        sector: Integer = (context().has_sectors() && !io.is_empty_flush).then_some(io.extent.sector),
        /// Length.
        bytes: Integer = names.shows.extents.then_some(io.extent.bytes.into()),
        /// complete, in_flight (no completion by the end) or partial (an event is missing).
        state: Text = Some(io.outcome.state()),
        /// start: its Q was not seen, as when it was in flight when recording began. events: it
        /// was open during a loss or lacks a step, so it has no latencies. Otherwise NULL.
        missing: Text = io.outcome.missing(),
        /// The errno, 0 for success, or NULL if the result was not seen.
        error: Integer = io.error.filter(|_| names.shows.errors),
        /// Time since the previous I/O was queued to the same disk, by anyone.
        q2q_ns: Integer = io.q2q_ns.filter(|_| names.shows.times),
        /// Queued until it got a request. Includes waits for a free tag, wbt and iocost.
        q2g_ns: Integer = between(io.queue_ns, io.steps.get_request_ns),
        /// Got a request until that was inserted into the scheduler or a software queue.
        g2i_ns: Integer = between(io.steps.get_request_ns, io.steps.insert_ns),
        /// Queued until it was merged into another I/O's request.
        q2m_ns: Integer = between(io.queue_ns, io.steps.merge_ns),
        /// Inserted until the last dispatch.
        i2d_ns: Integer = between(io.steps.insert_ns, io.steps.dispatch_ns),
        /// Merged until the last dispatch.
        m2d_ns: Integer = between(io.steps.merge_ns, io.steps.dispatch_ns),
        /// Queued until the last dispatch. NULL on devices without requests, such as LVM and zram.
        q2d_ns: Integer = io.time_in(Stage::Q2d),
        /// Last dispatch until completed. For a flush, that of the cache flush that served it.
        d2c_ns: Integer = io.time_in(Stage::D2c),
        /// Queued until completed: the whole latency in the block layer.
        q2c_ns: Integer = io.time_in(Stage::Q2c),
        /// The part of q2c_ns that the device spent on cache flushes for this I/O.
        flush_ns: Integer = io.steps.flush_ns,
        /// The part of q2c_ns spent below the lowest driver, followed down through stacked devices.
        device_ns: Integer = io.steps.device_ns,
        /// Times that it was split.
        splits: Integer = names.shows.bios.then_some(io.splits.into()),
        /// Times that its request was requeued.
        requeues: Integer = io.steps.request_id.and(names.requeues(io.steps.requeues)),
        /// Process that submitted it, even if io.max held it. For buffered writes this is often a
        /// kernel worker.
        pid: Integer = context().row.pid,
        /// Thread that submitted it.
        tid: Integer = context().row.tid,
        /// That thread's name.
        comm: Text = context().row.comm.as_deref(),
        /// The owner's cgroup or, where the owner is unknown, the one that the kernel charged.
        cgroup: Text = context().cgroup(),
        /// Identifies the I/O within this recording.
        io_id: Integer = Some(io.id),
        /// Its row in requests.
        request_id: Integer = io.steps.request_id,
        /// The I/O on the device above that this one serves.
        parent_io_id: Integer = io.parent_id,
        /// The device above that sent it here.
        parent_device: Text = names.device(io.source).map(|device| device.device.as_str()),
        /// False if it is also counted on a recorded device above. Sum only the true rows.
        is_top_layer: Boolean = Some(!names.is_recorded(io.source) && !context().is_from_above),
        /// What it carries: cached (a file's pages), direct, metadata, journal or swap.
        content: Text = context().row.content.as_deref(),
        /// Path of the file that it is for.
        file: Text = context().row.file.as_deref(),
        /// Process that caused it. NULL if that is unknown, or if it was several.
        owner_pid: Integer = context().row.owner_pid,
        /// Name of that process's thread, or the name that several share.
        owner_comm: Text = context().row.owner_comm.as_deref(),
        /// How the owner was found: submitter, dirtier (it wrote to those pages), or cgroup (only
        /// the kernel's charge is known). An I/O beneath a volume has its parent's owner.
        owner_source: Text = context().owner_source(),
        ..workload,
        /// The row in vfs of the call that waited for it. Set on the highest layer only.
        vfs_id: Integer = io.vfs_id,
        ..process,
    }
}
