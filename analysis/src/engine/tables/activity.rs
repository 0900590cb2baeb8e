//! The tables above the block layer that are on disk much as SQL shows them.

use std::ops::ControlFlow;

use iorec_schema::activity::{Activity, CallCount, Commit, Pass};
use iorec_schema::subject;
use iorec_schema::thinned::Sample;

use super::column::{BATCH_ROWS, columns};
use super::scan::{Deliver, TableRow};
use crate::model::recording::names::Names;
use crate::time::Period;

pub struct Stored<R>(pub R, pub Option<Box<Sample>>);

pub fn deliver_all<R>(
    rows: impl IntoIterator<Item = R>,
    names: &Names,
    deliver: Deliver<'_, R>,
) -> ControlFlow<()> {
    let mut rows = rows.into_iter().peekable();
    while rows.peek().is_some() {
        deliver(&mut rows.by_ref().take(BATCH_ROWS).collect(), names)?;
    }
    ControlFlow::Continue(())
}

/// Shares sums out by time, so that the parts of a window add up to exactly the whole.
pub fn cut<'a>(
    period: Period,
    ts_ns: &mut i64,
    dur_ns: &mut i64,
    sums: impl IntoIterator<Item = &'a mut i64>,
) {
    let whole = Period { start_ns: *ts_ns, end_ns: ts_ns.saturating_add(*dur_ns) };
    let part = whole.within(period);
    if part != whole && part.length_ns() > 0 {
        let by = |sum: i64, ns: i64| {
            (i128::from(sum) * i128::from(ns - whole.start_ns) / i128::from(*dur_ns)) as i64
        };
        sums.into_iter().for_each(|sum| *sum = by(*sum, part.end_ns) - by(*sum, part.start_ns));
        (*ts_ns, *dur_ns) = (part.start_ns, part.length_ns());
    }
}

/// The part of [`TableRow`] that is the same for each [`Stored`] table.
macro_rules! stored {
    () => {
        const STORED_IN: Option<&'static str> = Some(Self::TABLE);

        fn read(
            unit: &$crate::model::recording::WorkUnit,
            _reading: &$crate::engine::tables::scan::Reading,
            deliver: $crate::engine::tables::scan::Deliver<'_, Self>,
        ) -> Result<std::ops::ControlFlow<()>, $crate::error::Error> {
            let names = $crate::model::recording::names::Names::read(&unit.segment)?;
            let rows = unit.sampled(&names)?.into_iter().map(|it| Self(it.row, it.sample));
            Ok($crate::engine::tables::activity::deliver_all(rows, &names, deliver))
        }

        fn ts_ns(&self) -> i64 {
            self.0.ts_ns()
        }

        fn context(&self) -> u32 {
            self.0.context() as u32
        }

        fn sample(&self) -> Option<&iorec_schema::thinned::Sample> {
            self.1.as_deref()
        }
    };
}
pub(super) use stored;

impl TableRow for Stored<CallCount> {
    const TABLE: &'static str = "vfs_histogram";
    const MEANING: &'static str = "A count of the file operations, however fast, that ended in one period and \
        took about as long. There are four buckets to each doubling.";
    const SUBJECTS: &'static [&'static str] =
        &[subject::VFS, subject::FAULTS, subject::LIBAIO, subject::IO_URING];

    stored!();

    fn cut_to(&mut self, period: Period) {
        let CallCount { ts_ns, dur_ns, count, .. } = &mut self.0;
        cut(period, ts_ns, dur_ns, [count]);
    }

    columns! { |row, names, context|
        ..start,
        /// Length of the period: about a second.
        dur_ns: Integer = Some(row.0.dur_ns),
        /// As in vfs.
        op: Text = Some(context().row.op.as_str()),
        ..device,
        /// The callers' cgroup.
        cgroup: Text = context().cgroup(),
        ..workload,
        /// The calls took longer than this.
        gt_ns: Integer = Some(row.0.gt_ns),
        /// And no longer than this.
        le_ns: Integer = Some(row.0.le_ns),
        /// Calls in this bucket alone.
        count: Integer = Some(row.0.count),
    }
}

impl TableRow for Stored<Pass> {
    const TABLE: &'static str = "writeback";
    const MEANING: &'static str =
        "A flusher's pass over a disk's dirty files. What fsync writes by itself is no pass.";
    const SUBJECTS: &'static [&'static str] = &[subject::WRITEBACK];
    const IS_SAMPLED: bool = true;

    stored!();

    columns! { |pass, names, context|
        ..start,
        /// How long the flusher took to submit the pages. Their I/O may end later.
        dur_ns: Integer = pass.0.dur_ns,
        /// For a pass that had not ended, how long it had lasted when the recording did.
        open_ns: Integer = pass.0.open_ns,
        ..device,
        /// background, periodic, sync, vmscan and so on, as the recorded kernel names it.
        reason: Text = Some(context().row.op.as_str()),
        /// Pages that it wrote. NULL for a flusher without a disk of its own, as of btrfs or NFS.
        pages: Integer = pass.0.pages,
        /// The same in bytes.
        bytes: Integer = names.bytes_in(pass.0.pages),
        /// The kernel worker that made the pass.
        pid: Integer = context().row.pid,
        /// Its name.
        comm: Text = context().row.comm.as_deref(),
        /// The cgroup whose files it wrote. Without cgroup v2's memory and io controllers, /.
        cgroup: Text = context().cgroup(),
        ..workload,
    }
}

impl TableRow for Stored<Commit> {
    const TABLE: &'static str = "journal";
    const MEANING: &'static str = "A commit of ext4's journal, or a write to XFS's log.";
    const SUBJECTS: &'static [&'static str] = &[subject::JOURNAL];
    const IS_SAMPLED: bool = true;

    stored!();

    columns! { |commit, names, context|
        ..start,
        /// How long it took, with the data and the flushes that it waited for.
        dur_ns: Integer = Some(commit.0.dur_ns),
        ..device,
        /// jbd2 or xfs.
        kind: Text = Some(context().row.op.as_str()),
        /// jbd2's number for the transaction.
        transaction_id: Integer = commit.0.transaction,
        /// Identifies the commit within this recording.
        journal_id: Integer = Some(names.id_base + commit.0.id),
    }
}
