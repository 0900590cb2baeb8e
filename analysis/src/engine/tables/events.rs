use std::ops::ControlFlow;

use iorec_schema::event::Action;
use iorec_schema::{operation, subject};

use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::pair::pair_segment;
use crate::model::pair::rows::EventRow;
use crate::model::recording::WorkUnit;

impl TableRow for EventRow {
    const TABLE: &'static str = "events";
    const MEANING: &'static str = "A raw block-layer event.";
    const ORDER: &'static [&'static str] = &["ts_ns", "event_id"];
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
        self.event.ts_ns
    }

    columns! { |row, names, context|
        /// Name of the recorded host.
        host: Text = Some(names.host.as_str()),
        /// When it happened, on the wall clock.
        ts: Timestamp = names.shows.times.then_some(row.event.ts_ns + names.wall_drift_ns),
        /// The same in Unix nanoseconds, on a clock that never jumps within a run.
        ts_ns: Integer = names.shows.times.then_some(row.event.ts_ns),
        /// Kernel name of the disk.
        device: Text = Some(context().device.as_str()),
        /// The disk's number: major * 1048576 + minor.
        device_number: Integer = names.shows.device_numbers.then(|| context().row.disk),
        /// The disk's device-mapper name, such as vg0-root.
        mapper_name: Text = context().mapper_name.as_deref(),
        /// Kernel name of the partition, if known.
        partition: Text = context().partition.as_deref(),
        /// CPU on which it happened.
        cpu: Integer = names.shows.cpus.then_some(row.event.cpu.into()),
        /// blktrace's letter: A remap, Q queue, X split, G get request, S tag wait, M back or
        /// request merge, F front merge, I insert, D dispatch, R requeue, C complete, P plug,
        /// U unplug, UT unplug on sleep.
        action: Text = row.event.action.letters(),
        /// As in requests. NULL for P, U, UT and S.
        op: Text = Some(context().op(row.is_empty_flush)).filter(|&op| op != operation::NONE),
        /// blkparse's letters for the operation and its flags at this step.
        rwbs: Text = names.shows.extents.then(|| context().rwbs.as_str()),
        /// First 512-byte sector, where there is one.
        sector: Integer = (context().has_sectors() && !row.is_empty_flush).then_some(row.extent.sector),
        /// Length. For C, the bytes completed.
        bytes: Integer = (context().row.op != operation::NONE).then_some(row.extent.bytes.into()),
        /// For C, the errno, or 0 for success.
        error: Integer = (row.event.action.is_completion() && names.shows.errors).then(|| row.event.value.unwrap_or(0)),
        /// Process that submitted the I/O, whichever task was running at this step. NULL for an
        /// A that comes before its Q. For P, U, UT and S, the process that did it.
        pid: Integer = context().row.pid,
        /// Its thread.
        tid: Integer = context().row.tid,
        /// That thread's name.
        comm: Text = context().row.comm.as_deref(),
        /// The I/O's cgroup.
        cgroup: Text = context().cgroup(),
        /// For A, the device or partition that the I/O came from.
        source_device: Text = names.device(row.remapped_from()).map(|device| device.device.as_str()),
        /// That device's number.
        source_number: Integer = (row.remapped_from() != 0).then_some(row.remapped_from().into()),
        /// For A, the sector there.
        source_sector: Integer = match row.event.action {
            Action::Remap => row.event.value,
            Action::RequestRemap => Some(row.extent.sector),
            _ => None,
        },
        /// For X, the sector at which the remainder starts.
        split_sector: Integer = match row.event.action {
            Action::Split => Some(row.extent.sector.saturating_add((row.extent.bytes >> 9).into())),
            Action::Trim => Some(row.extent.sector),
            _ => None,
        },
        /// For U and UT, the requests released.
        unplugged: Integer = row.event.value.filter(|_| matches!(row.event.action, Action::Unplug | Action::SleepUnplug)),
        /// Identifies the event within this recording, and orders events with the same ts_ns.
        event_id: Integer = Some(row.id),
        /// Its row in io. NULL for a request known to carry several I/Os, or none.
        io_id: Integer = row.io_id,
        /// For a request's events, its row in requests, which it has if it was dispatched.
        request_id: Integer = row.request_id,
    }
}
