use std::ops::ControlFlow;

use iorec_schema::subject;

use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::pair::pair_segment;
use crate::model::pair::rows::RequestRow;
use crate::model::recording::WorkUnit;

impl TableRow for RequestRow {
    const TABLE: &'static str = "requests";
    const MEANING: &'static str =
        "A request given to the driver, including cache flushes and passthrough commands.";
    const IS_CARRIED: bool = true;
    const SUBJECTS: &'static [&'static str] = &[subject::BLOCK];

    fn read(
        unit: &WorkUnit,
        _reading: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        Ok(pair_segment(unit, deliver)?)
    }

    fn context(&self) -> u32 {
        self.extent.context
    }

    fn ts_ns(&self) -> i64 {
        self.ts_ns
    }

    columns! { |request, names, context|
        /// Name of the recorded host.
        host: Text = Some(names.host.as_str()),
        /// When it was last dispatched or, if that was missed, first seen, on the wall clock.
        ts: Timestamp = names.shows.times.then_some(request.ts_ns + names.wall_drift_ns),
        /// The same in Unix nanoseconds, on a clock that never jumps within a run.
        ts_ns: Integer = names.shows.times.then_some(request.ts_ns),
        /// Kernel name of the disk.
        device: Text = Some(context().device.as_str()),
        /// The disk's device-mapper name, such as vg0-root.
        mapper_name: Text = context().mapper_name.as_deref(),
        /// Kernel name of the partition, if known.
        partition: Text = context().partition.as_deref(),
        /// As in io, and also passthrough.
        op: Text = Some(context().row.op.as_str()),
        /// blkparse's letters, as the driver saw them.
        rwbs: Text = Some(context().rwbs.as_str()),
        /// First 512-byte sector. NULL for a flush or a passthrough command.
        sector: Integer = context().has_sectors().then_some(request.extent.sector),
        /// Length as dispatched.
        bytes: Integer = Some(request.extent.bytes.into()),
        /// complete, in_flight or partial, as in io.
        state: Text = Some(request.outcome.state()),
        /// start (its dispatch was not seen), events or NULL, as in io.
        missing: Text = request.outcome.missing(),
        /// The errno, 0 for success, or NULL if the result was not seen.
        error: Integer = request.error.filter(|_| names.shows.errors),
        /// Last dispatch until the driver completed it. A flush that follows is a row of its own.
        d2c_ns: Integer = request.d2c_ns,
        /// Recorded requests that the disk's driver held at that dispatch, this one included.
        depth: Integer = request.depth.filter(|_| names.shows.times),
        /// Times that it was taken back to be dispatched again.
        requeues: Integer = names.requeues(request.requeues),
        /// I/Os, or pieces of them, that it carried.
        ios: Integer = names.shows.bios.then_some(request.ios.into()),
        /// Process that submitted its first I/O. NULL for flushes and passthrough commands.
        pid: Integer = context().row.pid,
        /// Thread that submitted that I/O.
        tid: Integer = context().row.tid,
        /// That thread's name.
        comm: Text = context().row.comm.as_deref(),
        /// That I/O's cgroup.
        cgroup: Text = context().cgroup(),
        /// Identifies the request within this recording.
        request_id: Integer = Some(request.id),
        /// On a dm-multipath path, the request that this is a clone of.
        parent_request_id: Integer = request.parent_id,
        /// False for the clone of a request on a recorded device. Sum only the true rows.
        is_top_layer: Boolean = Some(!names.is_recorded(request.source)),
        ..process,
    }
}
