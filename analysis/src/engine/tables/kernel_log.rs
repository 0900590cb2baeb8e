//! `kernel_log`.

use std::ops::ControlFlow;

use iorec_schema::readings::LogLine;
use iorec_schema::subject;

use super::activity::deliver_all;
use super::column::columns;
use super::scan::{Deliver, Reading, TableRow};
use crate::error::Error;
use crate::model::log_kind::LogKind;
use crate::model::recording::WorkUnit;
use crate::model::recording::names::Names;

pub struct LogRow(LogLine);

impl TableRow for LogRow {
    const TABLE: &'static str = "kernel_log";
    const MEANING: &'static str = "A line of the kernel's log that is about storage.";
    const SUBJECTS: &'static [&'static str] = &[subject::KERNEL_LOG];

    fn read(
        unit: &WorkUnit,
        _: &Reading,
        deliver: Deliver<'_, Self>,
    ) -> Result<ControlFlow<()>, Error> {
        let rows = unit.segment.files.rows::<LogLine>()?.into_iter().map(Self);
        Ok(deliver_all(rows, &Names::without_contexts(&unit.segment), deliver))
    }

    fn ts_ns(&self) -> i64 {
        self.0.ts_ns
    }

    columns! { |row, names, context|
        ..start,
        /// emerg, alert, crit, err, warning, notice, info or debug.
        level: Text = Some(row.0.level.as_str()),
        /// Kernel name of the disk, partition or volume that it is about, if it names one.
        device: Text = row.0.device.as_deref(),
        /// timeout, reset, path_failure, not_responding, hung_task, no_space, out_of_memory, io_error
        /// or recovered, if its words say so.
        kind: Text = LogKind::of(&row.0.message).map(LogKind::name),
        /// Its text.
        message: Text = Some(row.0.message.as_str()),
    }
}
