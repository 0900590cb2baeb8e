//! `ioquery events`: the timeline, in blkparse's line formats.

use datafusion::arrow::array::{
    Array, AsArray, BooleanArray, Int64Array, RecordBatch, StringArray,
};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{Int64Type, TimestampMicrosecondType};
use datafusion::execution::SendableRecordBatchStream as Batches;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{StreamExt, TryStreamExt};
use iorec_blktrace::{ActionMask, EventRow, LineFormat};
use iorec_schema::operation;
use iorec_schema::rows::major_minor;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use super::Analysis;
use super::filter::Filter;
use crate::cli::{EventsOptions, Format};
use crate::error::Error;
use crate::output::{self, Output, text::for_terminal};
use crate::time;

pub async fn run(options: &EventsOptions) -> Result<(), Error> {
    let mut timeline = Timeline::new(options)?;
    let mut analysis = Analysis::open(&options.scope)?;
    let sql = query(&analysis.filter);
    if options.scope.show_sql {
        return analysis.print_plainly(&sql).await.map(drop);
    }
    let batches = analysis.engine.run_script(&sql).await?;
    if !analysis.is_for_people() {
        return analysis.output.print(masked(batches, &options.masks)).await;
    }
    require_one_host(analysis.filter.has_several_hosts)?;
    timeline.print(batches, &mut analysis.output).await?;
    if timeline.first_ns.is_none() {
        output::report("note", "no event matches");
    }
    Ok(())
}

pub fn query(filter: &Filter) -> String {
    format!("SELECT * FROM events\nWHERE {}\nORDER BY ts_ns, event_id", filter.every_layer())
}

pub(super) fn require_one_host(has_several: bool) -> Result<(), Error> {
    let advice = "blkparse's lines do not name a host; choose one with --host, or use --format csv";
    if has_several { Err(Error::Usage(advice.into())) } else { Ok(()) }
}

/// The events that are in any of the masks, or all if there is none.
pub(super) fn masked(batches: Batches, masks: &[ActionMask]) -> Batches {
    if masks.is_empty() {
        return batches;
    }
    let (schema, mask) = (batches.schema(), masks.iter().copied().collect::<ActionMask>());
    let batches = batches.map(move |batch| {
        let batch = batch?;
        let wanted = event_rows(&batch).map(|row| mask.matches(&row));
        Ok(filter_record_batch(&batch, &BooleanArray::from(wanted.collect::<Vec<_>>()))?)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, batches))
}

/// From the result of [`query`]. blktrace has zero for what it does not know.
pub fn event_rows(batch: &RecordBatch) -> impl Iterator<Item = EventRow<'_>> {
    fn word(column: &StringArray, row: usize) -> &str {
        if column.is_valid(row) { column.value(row) } else { "" }
    }
    let number =
        |column: &Int64Array, row| if column.is_valid(row) { column.value(row) } else { 0 };
    let numbers = |name| batch[name].as_primitive::<Int64Type>();
    let [ts_ns, device, cpu, sector, bytes, error] =
        ["ts_ns", "device_number", "cpu", "sector", "bytes", "error"].map(numbers);
    let [tid, source, source_sector, split_sector, unplugged, request] =
        ["tid", "source_number", "source_sector", "split_sector", "unplugged", "request_id"]
            .map(numbers);
    let [action, op, rwbs, comm] =
        ["action", "op", "rwbs", "comm"].map(|name| batch[name].as_string::<i32>());
    let ts = batch["ts"].as_primitive::<TimestampMicrosecondType>();
    (0..batch.num_rows()).map(move |row| EventRow {
        ts_us: ts.value(row),
        ts_ns: number(ts_ns, row),
        device_number: number(device, row),
        cpu: number(cpu, row),
        action: word(action, row),
        op: word(op, row),
        rwbs: word(rwbs, row),
        sector: number(sector, row),
        bytes: number(bytes, row),
        error: number(error, row),
        tid: number(tid, row),
        comm: word(comm, row),
        source_number: number(source, row),
        source_sector: number(source_sector, row),
        split_sector: number(split_sector, row),
        unplugged: number(unplugged, row),
        has_request: request.is_valid(row),
    })
}

pub(super) struct Timeline {
    format: Option<LineFormat>,
    /// As in blkparse, the events that it hides still count in times and sequence numbers.
    mask: ActionMask,
    first_ns: Option<i64>,
    /// Lines so far, by device and CPU.
    sequences: FxHashMap<(i64, i64), u64>,
}

impl Timeline {
    pub fn new(options: &EventsOptions) -> Result<Self, Error> {
        if options.line_format.is_some() && options.scope.source.format != Format::Table {
            return Err(Error::Usage("a line format cannot go with --format".into()));
        }
        Ok(Self {
            format: options.line_format.clone(),
            mask: options.masks.iter().copied().collect(),
            first_ns: None,
            sequences: FxHashMap::default(),
        })
    }

    pub async fn print(&mut self, mut batches: Batches, output: &mut Output) -> Result<(), Error> {
        while let Some(batch) = batches.try_next().await? {
            let lines = event_rows(&batch)
                .filter_map(|row| Some(self.line(&row)).filter(|_| self.mask.matches(&row)));
            output.text(&lines.collect::<String>())?;
        }
        Ok(())
    }

    fn line(&mut self, event: &EventRow) -> String {
        let &EventRow { ts_ns, device_number, cpu, tid, action, rwbs, .. } = event;
        let first_ns = *self.first_ns.get_or_insert_with(|| {
            let start = time::zoned(event.ts_us * 1000, &TimeZone::system());
            output::report(
                "note",
                format!("times are seconds since {}", start.strftime("%F %T%.6f %Z")),
            );
            ts_ns
        });
        if let Some(format) = &mut self.format {
            return format.render(&EventRow { comm: &for_terminal(event.comm), ..*event });
        }
        let sequence =
            self.sequences.entry((device_number, cpu)).and_modify(|lines| *lines += 1).or_insert(1);
        let (major, minor) = major_minor(device_number as u32);
        let (seconds, nanoseconds) =
            ((ts_ns - first_ns) / 1_000_000_000, (ts_ns - first_ns) % 1_000_000_000);
        format!(
            "{major:3},{minor:<3} {cpu:2} {sequence:8} {seconds:5}.{nanoseconds:09} {tid:5} {action:>2} {rwbs:>3} {}\n",
            tail(event)
        )
    }
}

fn tail(event: &EventRow) -> String {
    let &EventRow { sector, bytes, .. } = event;
    let (sectors, comm, error) = (bytes >> 9, for_terminal(event.comm), -event.error);
    let is_passthrough = event.op == operation::PASSTHROUGH;
    match event.action {
        "C" | "R" if is_passthrough => format!("[{error}]"),
        "C" | "R" if sectors == 0 => format!("{sector} [{error}]"),
        "C" | "R" => format!("{sector} + {sectors} [{error}]"),
        "A" => {
            let (major, minor) = major_minor(event.source_number as u32);
            format!("{sector} + {sectors} <- ({major},{minor}) {}", event.source_sector)
        }
        "X" => format!("{sector} / {} [{comm}]", event.split_sector),
        "U" | "UT" => format!("[{comm}] {}", event.unplugged),
        _ if is_passthrough => format!("{bytes} [{comm}]"),
        _ if sectors == 0 => format!("[{comm}]"),
        _ => format!("{sector} + {sectors} [{comm}]"),
    }
}
