//! The tables that the thinned past has in place of `io`.

use std::ops::ControlFlow;

use iorec_schema::activity::Activity;
use iorec_schema::subject;
use iorec_schema::thinned::{IoCount, IoTotal, SlowIo, bucket_around};

use super::activity::{Stored, cut, deliver_all, stored};
use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;
use crate::time::Period;

/// With the length of its window.
pub struct InWindow<R>(R, i64);

macro_rules! in_window {
    ($row:ty) => {
        const SUBJECTS: &'static [&'static str] = &[subject::BLOCK];

        fn read(
            unit: &WorkUnit,
            _: &Reading,
            deliver: Deliver<'_, Self>,
        ) -> Result<ControlFlow<()>, Error> {
            let names = Names::read(&unit.segment)?;
            let length_ns =
                |ts_ns: i64| unit.segment.window_at(ts_ns + names.wall_drift_ns).length_ns();
            let rows =
                unit.activity::<$row>(&names)?.into_iter().map(|row| (length_ns(row.ts_ns), row));
            Ok(deliver_all(rows.map(|(dur_ns, row)| Self(row, dur_ns)), &names, deliver))
        }

        fn ts_ns(&self) -> i64 {
            self.0.ts_ns
        }

        fn context(&self) -> u32 {
            self.0.context as u32
        }
    };
}

impl TableRow for InWindow<IoTotal> {
    const TABLE: &'static str = "io_totals";
    const MEANING: &'static str = "The exact sums of one owner's I/Os of one sort that ended in a window. \
        Of a window that --since or --until cuts, it has a share by time.";

    in_window!(IoTotal);

    fn cut_to(&mut self, period: Period) {
        let Self(it, dur_ns) = self;
        let counts =
            [&mut it.count, &mut it.failed, &mut it.unaligned, &mut it.bytes, &mut it.requests];
        let times =
            [&mut it.total_ns, &mut it.queue_ns, &mut it.request_wait_ns, &mut it.driver_ns];
        cut(period, &mut it.ts_ns, dur_ns, counts.into_iter().chain(times));
    }

    columns! { |row, names, context|
        ..start,
        /// Length of the window.
        dur_ns: Integer = Some(row.1),
        ..device,
        ..flags,
        ..owner,
        ..workload,
        /// What lighter owners were merged by: name, cgroup, or all if their cgroups are gone too.
        merged_by: Text = [(IoTotal::OF_OTHERS, "all"), (IoTotal::BY_CGROUP, "cgroup"), (IoTotal::BY_NAME, "name")]
            .into_iter().find_map(|(flag, name)| row.0.has(flag).then_some(name)),
        /// How many I/Os there were.
        count: Integer = Some(row.0.count),
        /// Those that failed.
        failed: Integer = Some(row.0.failed),
        /// Those that began or ended off a multiple of 4 KiB.
        unaligned: Integer = Some(row.0.unaligned),
        /// Their bytes.
        bytes: Integer = Some(row.0.bytes),
        /// The sum of their Q2C, or with --detail lite of their D2C.
        total_ns: Integer = Some(row.0.total_ns),
        /// The longest of those.
        max_ns: Integer = Some(row.0.max_ns),
        /// The part of total_ns in which the driver did not have them. 0 on devices without requests.
        queue_ns: Integer = Some(row.0.queue_ns),
        /// The part of that before they had a request.
        request_wait_ns: Integer = Some(row.0.request_wait_ns),
        /// Requests that ended. On a device without any, each I/O is one while it is in no clone.
        requests: Integer = Some(row.0.requests),
        /// The sum of their time in the driver.
        driver_ns: Integer = Some(row.0.driver_ns),
        /// The most that the driver held as one of them ended.
        depth: Integer = Some(row.0.depth),
        ..process,
    }
}

impl TableRow for InWindow<IoCount> {
    const TABLE: &'static str = "io_histogram";
    const MEANING: &'static str = "A count of the I/Os of a row of thinned.io_totals that took about as long. \
        There are two buckets to each doubling.";

    in_window!(IoCount);

    fn cut_to(&mut self, period: Period) {
        cut(period, &mut self.0.ts_ns, &mut self.1, [&mut self.0.count]);
    }

    columns! { |row, names, context|
        ..start,
        /// Length of the window.
        dur_ns: Integer = Some(row.1),
        ..device,
        ..flags,
        ..owner,
        ..workload,
        /// The I/Os took longer than this.
        gt_ns: Integer = Some(bucket_around(row.0.le_ns).0),
        /// And no longer than this.
        le_ns: Integer = Some(bucket_around(row.0.le_ns).1),
        /// I/Os in this bucket alone.
        count: Integer = Some(row.0.count),
        ..process,
    }
}

impl TableRow for Stored<SlowIo> {
    const TABLE: &'static str = "slow_io";
    const MEANING: &'static str =
        "One of a disk's slowest I/Os in its time, or one of the first that failed.";
    const SUBJECTS: &'static [&'static str] = &[subject::BLOCK];
    const IS_SAMPLED: bool = true;

    stored!();

    columns! { |row, names, context|
        ..start,
        /// Its Q2C, or with --detail lite its D2C.
        dur_ns: Integer = row.0.dur_ns,
        /// For one that had not ended, how long it had lasted when the thinned past did.
        open_ns: Integer = row.0.open_ns,
        ..device,
        ..flags,
        /// First 512-byte sector. NULL for a flush.
        sector: Integer = (context().has_sectors() && row.0.bytes > 0).then_some(row.0.sector),
        /// Length.
        bytes: Integer = Some(row.0.bytes),
        /// Time until its last dispatch, if it had one.
        queue_ns: Integer = row.0.queue_ns,
        /// The errno, or 0.
        error: Integer = Some(row.0.error),
        /// Path of the file that it is for.
        file: Text = context().row.file.as_deref(),
        ..owner,
        ..workload,
        ..process,
    }
}
